#include "tracefn/math_ops.h"

#include "frontends/cpp/bridge.h"

namespace tracefn {
namespace {

using internal::Bridge;
using internal::Call;

bool IsBool(const Operand& x) {
  return Bridge::DTypeOf(x) == tfn::DType::kBool;
}

}  // namespace

Tensor operator-(const Operand& x) { return negative(x); }
Tensor operator+(const Operand& x, const Operand& y) { return add(x, y); }
Tensor operator-(const Operand& x, const Operand& y) { return subtract(x, y); }
Tensor operator*(const Operand& x, const Operand& y) { return multiply(x, y); }
Tensor operator/(const Operand& x, const Operand& y) { return divide(x, y); }
Tensor operator%(const Operand& x, const Operand& y) { return floormod(x, y); }
Tensor operator==(const Operand& x, const Operand& y) { return equal(x, y); }
Tensor operator!=(const Operand& x, const Operand& y) {
  return not_equal(x, y);
}
Tensor operator<(const Operand& x, const Operand& y) { return less(x, y); }
Tensor operator<=(const Operand& x, const Operand& y) {
  return less_equal(x, y);
}
Tensor operator>(const Operand& x, const Operand& y) { return greater(x, y); }
Tensor operator>=(const Operand& x, const Operand& y) {
  return greater_equal(x, y);
}
Tensor operator~(const Operand& x) {
  return IsBool(x) ? logical_not(x) : invert(x);
}
Tensor operator&(const Operand& x, const Operand& y) {
  return IsBool(x) ? logical_and(x, y) : bitwise_and(x, y);
}
Tensor operator|(const Operand& x, const Operand& y) {
  return IsBool(x) ? logical_or(x, y) : bitwise_or(x, y);
}
Tensor operator^(const Operand& x, const Operand& y) {
  return IsBool(x) ? logical_xor(x, y) : bitwise_xor(x, y);
}
Tensor abs(const Operand& x) { return Call("abs", {x}); }
Tensor acos(const Operand& x) { return Call("acos", {x}); }
Tensor acosh(const Operand& x) { return Call("acosh", {x}); }
Tensor asin(const Operand& x) { return Call("asin", {x}); }
Tensor asinh(const Operand& x) { return Call("asinh", {x}); }
Tensor atan(const Operand& x) { return Call("atan", {x}); }
Tensor atanh(const Operand& x) { return Call("atanh", {x}); }
Tensor ceil(const Operand& x) { return Call("ceil", {x}); }
Tensor cos(const Operand& x) { return Call("cos", {x}); }
Tensor cosh(const Operand& x) { return Call("cosh", {x}); }
Tensor erf(const Operand& x) { return Call("erf", {x}); }
Tensor erfc(const Operand& x) { return Call("erfc", {x}); }
Tensor exp(const Operand& x) { return Call("exp", {x}); }
Tensor expm1(const Operand& x) { return Call("expm1", {x}); }
Tensor floor(const Operand& x) { return Call("floor", {x}); }
Tensor invert(const Operand& x) { return Call("invert", {x}); }
Tensor is_finite(const Operand& x) { return Call("is_finite", {x}); }
Tensor is_inf(const Operand& x) { return Call("is_inf", {x}); }
Tensor is_nan(const Operand& x) { return Call("is_nan", {x}); }
Tensor log(const Operand& x) { return Call("log", {x}); }
Tensor log1p(const Operand& x) { return Call("log1p", {x}); }
Tensor logical_not(const Operand& x) { return Call("logical_not", {x}); }
Tensor negative(const Operand& x) { return Call("negative", {x}); }
Tensor reciprocal(const Operand& x) { return Call("reciprocal", {x}); }
Tensor rint(const Operand& x) { return Call("rint", {x}); }
Tensor round(const Operand& x) { return Call("round", {x}); }
Tensor rsqrt(const Operand& x) { return Call("rsqrt", {x}); }
Tensor sigmoid(const Operand& x) { return Call("sigmoid", {x}); }
Tensor sign(const Operand& x) { return Call("sign", {x}); }
Tensor sin(const Operand& x) { return Call("sin", {x}); }
Tensor sinh(const Operand& x) { return Call("sinh", {x}); }
Tensor softplus(const Operand& x) { return Call("softplus", {x}); }
Tensor sqrt(const Operand& x) { return Call("sqrt", {x}); }
Tensor square(const Operand& x) { return Call("square", {x}); }
Tensor tan(const Operand& x) { return Call("tan", {x}); }
Tensor tanh(const Operand& x) { return Call("tanh", {x}); }
Tensor add(const Operand& x, const Operand& y) { return Call("add", {x, y}); }
Tensor atan2(const Operand& x, const Operand& y) {
  return Call("atan2", {x, y});
}
Tensor bitwise_and(const Operand& x, const Operand& y) {
  return Call("bitwise_and", {x, y});
}
Tensor bitwise_or(const Operand& x, const Operand& y) {
  return Call("bitwise_or", {x, y});
}
Tensor bitwise_xor(const Operand& x, const Operand& y) {
  return Call("bitwise_xor", {x, y});
}
Tensor divide(const Operand& x, const Operand& y) {
  return Call("divide", {x, y});
}
Tensor divide_no_nan(const Operand& x, const Operand& y) {
  return Call("divide_no_nan", {x, y});
}
Tensor equal(const Operand& x, const Operand& y) {
  return Call("equal", {x, y});
}
Tensor floordiv(const Operand& x, const Operand& y) {
  return Call("floordiv", {x, y});
}
Tensor floormod(const Operand& x, const Operand& y) {
  return Call("floormod", {x, y});
}
Tensor greater(const Operand& x, const Operand& y) {
  return Call("greater", {x, y});
}
Tensor greater_equal(const Operand& x, const Operand& y) {
  return Call("greater_equal", {x, y});
}
Tensor left_shift(const Operand& x, const Operand& y) {
  return Call("left_shift", {x, y});
}
Tensor less(const Operand& x, const Operand& y) { return Call("less", {x, y}); }
Tensor less_equal(const Operand& x, const Operand& y) {
  return Call("less_equal", {x, y});
}
Tensor logical_and(const Operand& x, const Operand& y) {
  return Call("logical_and", {x, y});
}
Tensor logical_or(const Operand& x, const Operand& y) {
  return Call("logical_or", {x, y});
}
Tensor logical_xor(const Operand& x, const Operand& y) {
  return Call("logical_xor", {x, y});
}
Tensor maximum(const Operand& x, const Operand& y) {
  return Call("maximum", {x, y});
}
Tensor minimum(const Operand& x, const Operand& y) {
  return Call("minimum", {x, y});
}
Tensor multiply(const Operand& x, const Operand& y) {
  return Call("multiply", {x, y});
}
Tensor multiply_no_nan(const Operand& x, const Operand& y) {
  return Call("multiply_no_nan", {x, y});
}
Tensor not_equal(const Operand& x, const Operand& y) {
  return Call("not_equal", {x, y});
}
Tensor pow(const Operand& x, const Operand& y) { return Call("pow", {x, y}); }
Tensor right_shift(const Operand& x, const Operand& y) {
  return Call("right_shift", {x, y});
}
Tensor squared_difference(const Operand& x, const Operand& y) {
  return Call("squared_difference", {x, y});
}
Tensor subtract(const Operand& x, const Operand& y) {
  return Call("subtract", {x, y});
}
Tensor xlogy(const Operand& x, const Operand& y) {
  return Call("xlogy", {x, y});
}
Tensor cast(const Operand& x, DType dtype) {
  return Call("cast", {Bridge::Widest(x), dtype});
}
Tensor add_n(const Operands& inputs) { return Call("add_n", {inputs}); }
Tensor clip_by_value(const Operand& x, const Operand& low,
                     const Operand& high) {
  return Call("clip_by_value", {x, low, high});
}
Tensor where(const Operand& condition, const Operand& x, const Operand& y) {
  return Call("select", {condition, x, y});
}
Tensor reduce_sum(const Operand& x, const Operand& axes, bool keepdims) {
  return Call("reduce_sum", {x, axes, keepdims});
}
Tensor reduce_mean(const Operand& x, const Operand& axes, bool keepdims) {
  return Call("reduce_mean", {x, axes, keepdims});
}
Tensor reduce_prod(const Operand& x, const Operand& axes, bool keepdims) {
  return Call("reduce_prod", {x, axes, keepdims});
}
Tensor reduce_max(const Operand& x, const Operand& axes, bool keepdims) {
  return Call("reduce_max", {x, axes, keepdims});
}
Tensor reduce_min(const Operand& x, const Operand& axes, bool keepdims) {
  return Call("reduce_min", {x, axes, keepdims});
}
Tensor reduce_all(const Operand& x, const Operand& axes, bool keepdims) {
  return Call("reduce_all", {x, axes, keepdims});
}
Tensor reduce_any(const Operand& x, const Operand& axes, bool keepdims) {
  return Call("reduce_any", {x, axes, keepdims});
}
Tensor argmax(const Operand& x, const Operand& axis, DType output_type) {
  return Call("argmax", {x, axis, output_type});
}
Tensor argmin(const Operand& x, const Operand& axis, DType output_type) {
  return Call("argmin", {x, axis, output_type});
}
Tensor cumsum(const Operand& x, const Operand& axis, bool exclusive,
              bool reverse) {
  return Call("cumsum", {x, axis, exclusive, reverse});
}
Tensor cumprod(const Operand& x, const Operand& axis, bool exclusive,
               bool reverse) {
  return Call("cumprod", {x, axis, exclusive, reverse});
}
Tensor matmul(const Operand& a, const Operand& b, bool transpose_a,
              bool transpose_b) {
  return Call("matmul", {a, b, transpose_a, transpose_b});
}
Tensor log_sigmoid(const Operand& x) { return Call("log_sigmoid", {x}); }
Tensor bitcast(const Operand& x, DType dtype) {
  return Call("bitcast", {x, dtype});
}
Tensor reduce_logsumexp(const Operand& x, const Operand& axes, bool keepdims) {
  return Call("reduce_logsumexp", {x, axes, keepdims});
}
Tensor reduce_variance(const Operand& x, const Operand& axes, bool keepdims) {
  return Call("reduce_variance", {x, axes, keepdims});
}
Tensor reduce_std(const Operand& x, const Operand& axes, bool keepdims) {
  return Call("reduce_std", {x, axes, keepdims});
}
Tensor count_nonzero(const Operand& x, const Operand& axes, bool keepdims,
                     DType dtype) {
  return Call("count_nonzero", {x, axes, keepdims, dtype});
}

}  // namespace tracefn
