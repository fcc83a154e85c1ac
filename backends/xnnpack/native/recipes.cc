#include "backends/xnnpack/native/recipes.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <iterator>

#include "backends/xnnpack/native/emitter.h"
#include "backends/xnnpack/simd/element_fn.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"
#include "xbyak/xbyak.h"

namespace tfn::cpu {
namespace {

namespace sdk = tracefn::sdk;
using Xbyak::Ymm;

#define TFN_DO(...)                                                        \
  [](Emitter& e, const Ymm& r, const Ymm& x, const Ymm& y, const Ymm& z) { \
    __VA_ARGS__;                                                           \
  }
#define TFN_ONE(name) TFN_DO(e.name(r, x, y))
#define TFN_NOT(...) TFN_DO(__VA_ARGS__; e.vpcmpeqd(r, r, Ymm(kZero)))
#define TFN_KEEPING_NAN(name, p) \
  TFN_DO(e.vcmpunord##p(z, x, y); e.name(r, x, y); e.vorps(r, r, z))
// clang-format off
#define TFN_FLOAT_RECIPES(dtype, p, one, sign)                                \
  {TFN_OP_ADD, dtype, TFN_ONE(vadd##p)},                                      \
  {TFN_OP_SUB, dtype, TFN_ONE(vsub##p)},                                      \
  {TFN_OP_MUL, dtype, TFN_ONE(vmul##p)},                                      \
  {TFN_OP_DIV, dtype, TFN_ONE(vdiv##p)},                                      \
  {TFN_OP_EQ, dtype, TFN_ONE(vcmpeq##p)},                                     \
  {TFN_OP_NE, dtype, TFN_ONE(vcmpneq##p)},                                    \
  {TFN_OP_LT, dtype, TFN_ONE(vcmplt##p)},                                     \
  {TFN_OP_LE, dtype, TFN_ONE(vcmple##p)},                                     \
  {TFN_OP_NEG, dtype, TFN_ONE(vxorps), sign},                                 \
  {TFN_OP_ABS, dtype, TFN_DO(e.vandnps(r, y, x)), sign},                      \
  {TFN_OP_CAST, dtype, TFN_ONE(vandps), one},                                 \
  {TFN_OP_ROUND, dtype, TFN_DO(e.vround##p(r, x, 8))},                        \
  {TFN_OP_FLOOR, dtype, TFN_DO(e.vround##p(r, x, 9))},                        \
  {TFN_OP_CEIL, dtype, TFN_DO(e.vround##p(r, x, 10))},                        \
  {TFN_OP_SQRT, dtype, TFN_DO(e.vsqrt##p(r, x))},                             \
  {TFN_OP_RSQRT, dtype, TFN_DO(e.vsqrt##p(z, x); e.vdiv##p(r, y, z)), one},   \
  {TFN_OP_MAX, dtype, TFN_KEEPING_NAN(vmax##p, p)},                           \
  {TFN_OP_MIN, dtype, TFN_KEEPING_NAN(vmin##p, p)}
#define TFN_BIT_RECIPES(dtype)                                                \
  {TFN_OP_AND, dtype, TFN_ONE(vpand)},                                        \
  {TFN_OP_OR, dtype, TFN_ONE(vpor)},                                          \
  {TFN_OP_XOR, dtype, TFN_ONE(vpxor)},                                        \
  {TFN_OP_NOT, dtype, TFN_ONE(vpxor), -1}
#define TFN_INTEGER_RECIPES(dtype, p)                                         \
  TFN_BIT_RECIPES(dtype),                                                     \
  {TFN_OP_ADD, dtype, TFN_ONE(vpadd##p)},                                     \
  {TFN_OP_SUB, dtype, TFN_ONE(vpsub##p)},                                     \
  {TFN_OP_NEG, dtype, TFN_DO(e.vpsub##p(r, Ymm(kZero), x))},                  \
  {TFN_OP_CAST, dtype, TFN_ONE(vpand), 1},                                    \
  {TFN_OP_EQ, dtype, TFN_ONE(vpcmpeq##p)},                                    \
  {TFN_OP_NE, dtype, TFN_NOT(e.vpcmpeq##p(r, x, y))},                         \
  {TFN_OP_LT, dtype, TFN_DO(e.vpcmpgt##p(r, y, x))},                          \
  {TFN_OP_LE, dtype, TFN_NOT(e.vpcmpgt##p(r, x, y))}
// clang-format on

constexpr Recipe kRecipes[] = {
    TFN_FLOAT_RECIPES(TFN_FLOAT32, ps, std::bit_cast<int32_t>(1.0f), INT32_MIN),
    TFN_FLOAT_RECIPES(TFN_FLOAT64, pd, std::bit_cast<int64_t>(1.0), INT64_MIN),
    TFN_INTEGER_RECIPES(TFN_INT32, d),
    TFN_INTEGER_RECIPES(TFN_INT64, q),
    TFN_BIT_RECIPES(TFN_UINT32),
    TFN_BIT_RECIPES(TFN_BOOL),
    {TFN_OP_MUL, TFN_INT32, TFN_ONE(vpmulld)},
    {TFN_OP_MAX, TFN_INT32, TFN_ONE(vpmaxsd)},
    {TFN_OP_MIN, TFN_INT32, TFN_ONE(vpminsd)},
    {TFN_OP_ABS, TFN_INT32, TFN_DO(e.vpabsd(r, x))},
    {TFN_OP_SHR, TFN_UINT32,
     TFN_DO(const Ymm count(kFirstSpare + 2); e.vpminud(count, y, z);
            e.vpsrlvd(r, x, count)),
     31},
};
// These two are for any dtype of 4 or 8 bytes.
constexpr Recipe kCopy = {0, 0, TFN_DO(if (r != x) e.vmovaps(r, x))};
constexpr Recipe kSelect = {0, 0, TFN_DO(e.vblendvps(r, z, y, x))};

constexpr Recipe kToFloat = {0, 0, TFN_DO(e.vcvtdq2ps(r, x))};

#undef TFN_INTEGER_RECIPES
#undef TFN_BIT_RECIPES
#undef TFN_FLOAT_RECIPES
#undef TFN_KEEPING_NAN
#undef TFN_NOT
#undef TFN_ONE
#undef TFN_DO

}  // namespace

const Recipe* FindRecipe(const ElementOp& op) {
  const bool copies = op.op == TFN_OP_RESHAPE || op.op == TFN_OP_STRIDED;
  if (copies || op.op == TFN_OP_SELECT) {
    if (sdk::DTypeSize(op.result) < 4) return nullptr;
    return copies ? &kCopy : &kSelect;
  }
  tfn_dtype dtype = op.operand;
  if (op.op == TFN_OP_CAST) {
    if (dtype == TFN_INT32 && op.result == TFN_FLOAT32) return &kToFloat;
    if (dtype != TFN_BOOL) return nullptr;
    dtype = op.result;
  }
  const Recipe* found = std::ranges::find_if(kRecipes, [&](const Recipe& r) {
    return r.op == op.op && r.dtype == dtype;
  });
  return found == std::end(kRecipes) ? nullptr : found;
}

}  // namespace tfn::cpu
