// Element-wise ops, reductions and matrix products.
//
// Like those of the other families, each function here is also a Builder, under
// its name in TensorFlow's Python API, which is its own name in snake case
// unless a comment gives another. It means what it means there.
//
// These Builders have no C++ function, since Apply serves as well:
//   (x)     abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc exp
//   expm1
//           floor invert is_finite is_inf is_nan log log1p logical_not negative
//           reciprocal rint round rsqrt sigmoid sign sin sinh softplus sqrt
//           square tan tanh
//   (x, y)  add atan2 bitwise_and bitwise_or bitwise_xor divide_no_nan equal
//           floordiv floormod greater greater_equal left_shift less less_equal
//           logical_and logical_or maximum minimum multiply multiply_no_nan
//           not_equal pow right_shift squared_difference subtract xlogy

#ifndef CORE_OPS_MATH_H_
#define CORE_OPS_MATH_H_

#include <optional>

#include "core/ops/builder.h"

namespace tfn {

Value operator-(const Value& x);
Value operator+(const Value& x, const Value& y);
Value operator-(const Value& x, const Value& y);
Value operator*(const Value& x, const Value& y);
Value operator/(const Value& x, const Value& y);  // Keeps the dtype.
// A scalar constant with the dtype of `x`.
Value Like(const Value& x, double value);
inline Value operator+(const Value& x, double y) { return x + Like(x, y); }
inline Value operator-(const Value& x, double y) { return x - Like(x, y); }
inline Value operator*(const Value& x, double y) { return x * Like(x, y); }
inline Value operator/(const Value& x, double y) { return x / Like(x, y); }
inline Value operator-(double x, const Value& y) { return Like(y, x) - y; }
inline Value operator/(double x, const Value& y) { return Like(y, x) / y; }

Value Cast(const Aux& x, DType dtype);
Value Divide(const Value& x, const Value& y);  // Integers give floats.
Value LogicalXor(const Value& x, const Value& y);
Value AddN(ValueSpan inputs);
Value ClipByValue(const Value& x, const Value& low, const Value& high);
Value Select(const Aux& condition, const Value& x,
             const Value& y);  // tf.where.

// Over all axes, unless some are given.
using Axes = const std::optional<Aux>&;
Value ReduceSum(const Value& x, Axes axes = {}, bool keepdims = false);
Value ReduceMean(const Value& x, Axes axes = {}, bool keepdims = false);
Value ReduceProd(const Value& x, Axes axes = {}, bool keepdims = false);
Value ReduceMax(const Value& x, Axes axes = {}, bool keepdims = false);
Value ReduceMin(const Value& x, Axes axes = {}, bool keepdims = false);
Value ReduceAll(const Value& x, Axes axes = {}, bool keepdims = false);
Value ReduceAny(const Value& x, Axes axes = {}, bool keepdims = false);
Value Argmax(const Value& x, const Aux& axis, DType output_type);
Value Argmin(const Value& x, const Aux& axis, DType output_type);
Value Cumsum(const Value& x, const Aux& axis, bool exclusive, bool reverse);
Value Cumprod(const Value& x, const Aux& axis, bool exclusive, bool reverse);

Value Matmul(const Value& a, const Value& b, bool transpose_a = false,
             bool transpose_b = false);

}  // namespace tfn

#endif  // CORE_OPS_MATH_H_
