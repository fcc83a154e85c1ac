// The AVX2 instructions of each primitive that a chain can hold. They give the
// bits of its ElementFn. In a register, a bool is a lane of all ones or zeros.

#ifndef BACKENDS_XNNPACK_NATIVE_RECIPES_H_
#define BACKENDS_XNNPACK_NATIVE_RECIPES_H_

#include <cstdint>

#include "backends/xnnpack/native/emitter.h"
#include "backends/xnnpack/simd/element_fn.h"
#include "core/plugin/abi.h"
#include "xbyak/xbyak.h"

namespace tfn::cpu {

// Values get the vector registers below these. Operand i is fetched into
// kFirstSpare + i if it has none.
inline constexpr int kFirstSpare = 12;
inline constexpr int kZero = 15;

// The result may be the register of an operand. With fewer than three operands,
// `z` is free for use.
using Emit = void (*)(Emitter& e, const Xbyak::Ymm& result, const Xbyak::Ymm& x,
                      const Xbyak::Ymm& y, const Xbyak::Ymm& z);

struct Recipe {
  tfn_op op;
  tfn_dtype dtype;  // Of the operands, but of the result for a cast of bools.
  Emit emit;
  int64_t constant = 0;  // If not 0, the bits of one more operand.
};

// `op` is as in a Link. Null if a chain cannot hold it.
const Recipe* FindRecipe(const ElementOp& op);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_NATIVE_RECIPES_H_
