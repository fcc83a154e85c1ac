// One table of facts about the primitives of abi.h, for the host and for
// backends. Classify a primitive by its row, never by its number: later
// versions append primitives of any class.

#ifndef CORE_PLUGIN_PRIMITIVES_H_
#define CORE_PLUGIN_PRIMITIVES_H_

#include <cstdint>
#include <iterator>
#include <span>
#include <string_view>

#include "core/plugin/abi.h"

namespace tracefn::sdk {

// A primitive has one class. They are bits, so that `|` makes a set of them.
enum OpClass : uint32_t {
  kArithmetic = 1 << 0,  // Element-wise work of a few machine instructions.
  kDivision = 1 << 1,
  kFunction = 1 << 2,  // Roots, powers, logarithms, angles and the like.
  kComparison = 1 << 3,
  kCast = 1 << 4,
  kSelect = 1 << 5,
  kAlongAxes = 1 << 6,  // Reduces, scans or sorts.
  kView = 1 << 7,       // Reads its input with other strides or another shape.
  kMovement = 1 << 8,   // Puts the elements of its inputs in other places.
  kGenerator = 1 << 9,  // Makes each element from its index.
  kMatMul = 1 << 10,
  kConvolution = 1 << 11,  // Or a gradient of one.
  kPool = 1 << 12,         // Likewise.
  kControl = 1 << 13,      // Runs its regions.
  kList = 1 << 14,
  kComposite = 1 << 15,

  kElementwise =
      kArithmetic | kDivision | kFunction | kComparison | kCast | kSelect,
};

// The data that makes a primitive fail. The first two concern integers only.
enum class Failure : uint8_t {
  kNone,
  kZeroDivisor,
  kNegativeExponent,
  kBadIndex,  // Or a list's negative length.
};

// A set of dtypes, with the bit of each one's number.
template <typename... Each>
constexpr uint32_t DTypes(Each... dtypes) {
  return ((uint32_t{1} << dtypes) | ...);
}

struct Primitive {
  static constexpr int kVariadic = -1;

  tfn_op op = 0;
  std::string_view name;
  OpClass op_class = {};
  int arity = 0;        // The number of inputs.
  uint32_t dtypes = 0;  // Of the data, as opposed to indices and conditions.
  Failure failure = Failure::kNone;
};

namespace primitive_table {

inline constexpr uint32_t kFloats =
    DTypes(TFN_FLOAT16, TFN_BFLOAT16, TFN_FLOAT32, TFN_FLOAT64);
inline constexpr uint32_t kIntegers =
    DTypes(TFN_INT8, TFN_INT16, TFN_INT32, TFN_INT64, TFN_UINT8, TFN_UINT16,
           TFN_UINT32, TFN_UINT64);
inline constexpr uint32_t kNumbers = kFloats | kIntegers;
inline constexpr uint32_t kBits = kIntegers | DTypes(TFN_BOOL);
inline constexpr uint32_t kAny = kFloats | kBits;

// A row's index is its primitive's number. Row 0 stands for unknown ones.
inline constexpr Primitive kRows[] = {
    {},
    {TFN_OP_EXP, "exp", kFunction, 1, kFloats},
    {TFN_OP_EXPM1, "expm1", kFunction, 1, kFloats},
    {TFN_OP_LOG, "log", kFunction, 1, kFloats},
    {TFN_OP_LOG1P, "log1p", kFunction, 1, kFloats},
    {TFN_OP_SQRT, "sqrt", kFunction, 1, kFloats},
    {TFN_OP_RSQRT, "rsqrt", kFunction, 1, kFloats},
    {TFN_OP_SIN, "sin", kFunction, 1, kFloats},
    {TFN_OP_COS, "cos", kFunction, 1, kFloats},
    {TFN_OP_TAN, "tan", kFunction, 1, kFloats},
    {TFN_OP_ASIN, "asin", kFunction, 1, kFloats},
    {TFN_OP_ACOS, "acos", kFunction, 1, kFloats},
    {TFN_OP_ATAN, "atan", kFunction, 1, kFloats},
    {TFN_OP_SINH, "sinh", kFunction, 1, kFloats},
    {TFN_OP_COSH, "cosh", kFunction, 1, kFloats},
    {TFN_OP_TANH, "tanh", kFunction, 1, kFloats},
    {TFN_OP_ASINH, "asinh", kFunction, 1, kFloats},
    {TFN_OP_ACOSH, "acosh", kFunction, 1, kFloats},
    {TFN_OP_ATANH, "atanh", kFunction, 1, kFloats},
    {TFN_OP_SIGMOID, "sigmoid", kFunction, 1, kFloats},
    {TFN_OP_ERF, "erf", kFunction, 1, kFloats},
    {TFN_OP_ERFC, "erfc", kFunction, 1, kFloats},
    {TFN_OP_FLOOR, "floor", kArithmetic, 1, kFloats},
    {TFN_OP_CEIL, "ceil", kArithmetic, 1, kFloats},
    {TFN_OP_ROUND, "round", kArithmetic, 1, kFloats},
    {TFN_OP_NEG, "neg", kArithmetic, 1, kNumbers},
    {TFN_OP_ABS, "abs", kArithmetic, 1, kNumbers},
    {TFN_OP_SIGN, "sign", kArithmetic, 1, kNumbers},
    {TFN_OP_NOT, "not", kArithmetic, 1, kBits},
    {TFN_OP_CAST, "cast", kCast, 1, kAny},
    {TFN_OP_ADD, "add", kArithmetic, 2, kNumbers},
    {TFN_OP_SUB, "sub", kArithmetic, 2, kNumbers},
    {TFN_OP_MUL, "mul", kArithmetic, 2, kNumbers},
    {TFN_OP_DIV, "div", kDivision, 2, kNumbers, Failure::kZeroDivisor},
    {TFN_OP_REM, "rem", kDivision, 2, kNumbers, Failure::kZeroDivisor},
    {TFN_OP_FLOOR_DIV, "floor_div", kDivision, 2, kNumbers,
     Failure::kZeroDivisor},
    {TFN_OP_FLOOR_MOD, "floor_mod", kDivision, 2, kNumbers,
     Failure::kZeroDivisor},
    {TFN_OP_POW, "pow", kFunction, 2, kNumbers, Failure::kNegativeExponent},
    {TFN_OP_ATAN2, "atan2", kFunction, 2, kFloats},
    {TFN_OP_MAX, "max", kArithmetic, 2, kNumbers},
    {TFN_OP_MIN, "min", kArithmetic, 2, kNumbers},
    {TFN_OP_AND, "and", kArithmetic, 2, kBits},
    {TFN_OP_OR, "or", kArithmetic, 2, kBits},
    {TFN_OP_XOR, "xor", kArithmetic, 2, kBits},
    {TFN_OP_SHL, "shl", kArithmetic, 2, kIntegers},
    {TFN_OP_SHR, "shr", kArithmetic, 2, kIntegers},
    {TFN_OP_EQ, "eq", kComparison, 2, kAny},
    {TFN_OP_NE, "ne", kComparison, 2, kAny},
    {TFN_OP_LT, "lt", kComparison, 2, kNumbers},
    {TFN_OP_LE, "le", kComparison, 2, kNumbers},
    {TFN_OP_SELECT, "select", kSelect, 3, kAny},
    {TFN_OP_REDUCE, "reduce", kAlongAxes, 1, kAny},
    {TFN_OP_ARG_REDUCE, "arg_reduce", kAlongAxes, 1, kNumbers},
    {TFN_OP_SCAN, "scan", kAlongAxes, 1, kNumbers},
    {TFN_OP_ARG_SORT, "arg_sort", kAlongAxes, 1, kNumbers},
    {TFN_OP_RESHAPE, "reshape", kView, 1, kAny},
    {TFN_OP_STRIDED, "strided", kView, 1, kAny},
    {TFN_OP_CONCAT, "concat", kMovement, Primitive::kVariadic, kAny},
    {TFN_OP_PAD, "pad", kMovement, 2, kAny},
    {TFN_OP_IOTA, "iota", kGenerator, 0, DTypes(TFN_INT32, TFN_INT64)},
    {TFN_OP_GATHER, "gather", kMovement, 2, kAny, Failure::kBadIndex},
    {TFN_OP_SCATTER, "scatter", kMovement, 3, kAny, Failure::kBadIndex},
    {TFN_OP_RANDOM_BITS, "random_bits", kGenerator, 2, DTypes(TFN_UINT32)},
    {TFN_OP_MATMUL, "matmul", kMatMul, 2, kNumbers},
    {TFN_OP_CONV, "conv", kConvolution, 2, kFloats},
    {TFN_OP_CONV_INPUT_GRAD, "conv_input_grad", kConvolution, 2, kFloats},
    {TFN_OP_CONV_FILTER_GRAD, "conv_filter_grad", kConvolution, 2, kFloats},
    {TFN_OP_MAX_POOL, "max_pool", kPool, 1, kFloats},
    {TFN_OP_MAX_POOL_GRAD, "max_pool_grad", kPool, 2, kFloats},
    {TFN_OP_AVG_POOL, "avg_pool", kPool, 1, kFloats},
    {TFN_OP_AVG_POOL_GRAD, "avg_pool_grad", kPool, 1, kFloats},
    {TFN_OP_IF, "if", kControl, Primitive::kVariadic, kAny},
    {TFN_OP_WHILE, "while", kControl, Primitive::kVariadic, kAny},
    {TFN_OP_LIST_NEW, "list_new", kList, 1, kAny, Failure::kBadIndex},
    {TFN_OP_LIST_LENGTH, "list_length", kList, 1, kAny},
    {TFN_OP_LIST_RESIZE, "list_resize", kList, 2, kAny, Failure::kBadIndex},
    {TFN_OP_LIST_GET, "list_get", kList, 2, kAny, Failure::kBadIndex},
    {TFN_OP_LIST_SET, "list_set", kList, 3, kAny, Failure::kBadIndex},
    {TFN_OP_COMPOSITE, "composite", kComposite, Primitive::kVariadic, kAny},
};

}  // namespace primitive_table

// One more than the greatest primitive.
inline constexpr tfn_op kPrimitiveLimit = std::size(primitive_table::kRows);

// For a number that this SDK does not know, a row with no name and no class.
constexpr const Primitive& PrimitiveOf(tfn_op op) {
  return primitive_table::kRows[op > 0 && op < kPrimitiveLimit ? op : 0];
}

constexpr std::string_view OpName(tfn_op op) { return PrimitiveOf(op).name; }

// Whether the primitive is of one of these classes.
constexpr bool Is(tfn_op op, uint32_t classes) {
  return (PrimitiveOf(op).op_class & classes) != 0;
}
constexpr bool IsElementwise(tfn_op op) { return Is(op, kElementwise); }

constexpr bool Takes(tfn_op op, tfn_dtype dtype) {
  return dtype > 0 && dtype < 32 &&
         (PrimitiveOf(op).dtypes & DTypes(dtype)) != 0;
}

// Whether the primitive fails on some data of this dtype.
constexpr bool CanFail(tfn_op op, tfn_dtype dtype) {
  const Failure failure = PrimitiveOf(op).failure;
  return failure == Failure::kBadIndex ||
         (failure != Failure::kNone &&
          (DTypes(dtype) & primitive_table::kIntegers) != 0);
}

// The terms that a matmul, convolution or pool adds up or compares in all; 0
// for any other primitive. The shapes are of its first and last inputs, and of
// its output.
inline double TermCount(tfn_op op, std::span<const int64_t> params,
                        std::span<const int64_t> first,
                        std::span<const int64_t> last,
                        std::span<const int64_t> output) {
  const auto count = [](std::span<const int64_t> dims) {
    double product = 1;
    for (const int64_t size : dims) product *= static_cast<double>(size);
    return product;
  };
  switch (op) {
    case TFN_OP_MATMUL:
      return count(output) * count(first.last(params[0] != 0 ? 2 : 1).first(1));
    // Each pixel of the convolution's output meets the whole filter.
    case TFN_OP_CONV:
      return count(output.first(3)) * count(last);
    case TFN_OP_CONV_INPUT_GRAD:
      return count(first.first(3)) * count(last);
    case TFN_OP_CONV_FILTER_GRAD:
      return count(last.first(3)) * count(output);
    case TFN_OP_MAX_POOL:
    case TFN_OP_AVG_POOL:
      return count(output) * count(params.subspan(TFN_WINDOW_HEIGHT, 2));
    case TFN_OP_MAX_POOL_GRAD:
    case TFN_OP_AVG_POOL_GRAD:
      return count(last) * count(params.subspan(TFN_WINDOW_HEIGHT, 2));
    default:
      return 0;
  }
}

}  // namespace tracefn::sdk

#endif  // CORE_PLUGIN_PRIMITIVES_H_
