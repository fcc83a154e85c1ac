// Element-wise ops, reductions and matrix products, for the rules and builders
// of other ops. Each means what it means in TensorFlow's Python API. A family's
// header declares only what other files call.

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

// clang-format off
inline Value Abs(const Value& x) { return Apply("Abs", {x}); }
inline Value Cos(const Value& x) { return Apply("Cos", {x}); }
inline Value Cosh(const Value& x) { return Apply("Cosh", {x}); }
inline Value Erfc(const Value& x) { return Apply("Erfc", {x}); }
inline Value Exp(const Value& x) { return Apply("Exp", {x}); }
inline Value Floor(const Value& x) { return Apply("Floor", {x}); }
inline Value IsFinite(const Value& x) { return Apply("IsFinite", {x}); }
inline Value IsInf(const Value& x) { return Apply("IsInf", {x}); }
inline Value IsNan(const Value& x) { return Apply("IsNan", {x}); }
inline Value Log(const Value& x) { return Apply("Log", {x}); }
inline Value Log1p(const Value& x) { return Apply("Log1p", {x}); }
inline Value LogicalNot(const Value& x) { return Apply("LogicalNot", {x}); }
inline Value Reciprocal(const Value& x) { return Apply("Reciprocal", {x}); }
inline Value Rsqrt(const Value& x) { return Apply("Rsqrt", {x}); }
inline Value Sigmoid(const Value& x) { return Apply("Sigmoid", {x}); }
inline Value Sign(const Value& x) { return Apply("Sign", {x}); }
inline Value Sin(const Value& x) { return Apply("Sin", {x}); }
inline Value Sinh(const Value& x) { return Apply("Sinh", {x}); }
inline Value Softplus(const Value& x) { return Apply("Softplus", {x}); }
inline Value Sqrt(const Value& x) { return Apply("Sqrt", {x}); }
inline Value Square(const Value& x) { return Apply("Square", {x}); }
inline Value Equal(const Value& x, const Value& y) { return Apply("Equal", {x, y}); }
inline Value FloorDiv(const Value& x, const Value& y) { return Apply("FloorDiv", {x, y}); }
inline Value FloorMod(const Value& x, const Value& y) { return Apply("FloorMod", {x, y}); }
inline Value Greater(const Value& x, const Value& y) { return Apply("Greater", {x, y}); }
inline Value GreaterEqual(const Value& x, const Value& y) { return Apply("GreaterEqual", {x, y}); }
inline Value Less(const Value& x, const Value& y) { return Apply("Less", {x, y}); }
inline Value LessEqual(const Value& x, const Value& y) { return Apply("LessEqual", {x, y}); }
inline Value LogicalAnd(const Value& x, const Value& y) { return Apply("LogicalAnd", {x, y}); }
inline Value LogicalOr(const Value& x, const Value& y) { return Apply("LogicalOr", {x, y}); }
inline Value Maximum(const Value& x, const Value& y) { return Apply("Maximum", {x, y}); }
inline Value Minimum(const Value& x, const Value& y) { return Apply("Minimum", {x, y}); }
inline Value NotEqual(const Value& x, const Value& y) { return Apply("NotEqual", {x, y}); }
inline Value Pow(const Value& x, const Value& y) { return Apply("Pow", {x, y}); }
// clang-format on

// These give a real `x` back, but for Imag, which gives zeros.
Value Conj(const Value& x);
Value Real(const Value& x);
Value Imag(const Value& x);
Value Complex(const Value& real, const Value& imag);

Value Cast(const Aux& x, DType dtype);
Value Divide(const Value& x, const Value& y);  // Integers give floats.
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
Value Cumsum(const Value& x, const Aux& axis, bool exclusive, bool reverse);
Value Cumprod(const Value& x, const Aux& axis, bool exclusive, bool reverse);

Value Matmul(const Value& a, const Value& b, bool transpose_a = false,
             bool transpose_b = false);

}  // namespace tfn

#endif  // CORE_OPS_MATH_MATH_H_
