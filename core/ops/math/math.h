// Element-wise ops, reductions and matrix products.
//
// Like those of the other families, each function here is also a Builder, under
// its name in TensorFlow's Python API, which is its own name in snake case
// unless a comment gives another. It means what it means there.
//
// A Builder that no other file calls is not declared in a header: see the
// RegisterBuilder lines of its family. For one op, Apply serves as well.

#ifndef CORE_OPS_MATH_MATH_H_
#define CORE_OPS_MATH_MATH_H_

#include <optional>

#include "core/ops/kit/builder.h"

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

#endif  // CORE_OPS_MATH_MATH_H_
