// Element-wise ops, reductions and matrix products.
//
// Each op means what it means in TensorFlow. It runs at once, or is added to
// the current trace.

#ifndef TRACEFN_MATH_OPS_H_
#define TRACEFN_MATH_OPS_H_

#include "tracefn/tensor.h"

namespace tracefn {

// As in Python, `/` gives floats for integers, and `%` has the sign of `y`.
Tensor operator-(const Operand& x);
Tensor operator+(const Operand& x, const Operand& y);
Tensor operator-(const Operand& x, const Operand& y);
Tensor operator*(const Operand& x, const Operand& y);
Tensor operator/(const Operand& x, const Operand& y);
Tensor operator%(const Operand& x, const Operand& y);
Tensor operator==(const Operand& x, const Operand& y);
Tensor operator!=(const Operand& x, const Operand& y);
Tensor operator<(const Operand& x, const Operand& y);
Tensor operator<=(const Operand& x, const Operand& y);
Tensor operator>(const Operand& x, const Operand& y);
Tensor operator>=(const Operand& x, const Operand& y);
// These are logical for bools, and bitwise for integers.
Tensor operator~(const Operand& x);
Tensor operator&(const Operand& x, const Operand& y);
Tensor operator|(const Operand& x, const Operand& y);
Tensor operator^(const Operand& x, const Operand& y);

Tensor abs(const Operand& x);
Tensor acos(const Operand& x);
Tensor acosh(const Operand& x);
Tensor asin(const Operand& x);
Tensor asinh(const Operand& x);
Tensor atan(const Operand& x);
Tensor atanh(const Operand& x);
Tensor ceil(const Operand& x);
Tensor cos(const Operand& x);
Tensor cosh(const Operand& x);
Tensor erf(const Operand& x);
Tensor erfc(const Operand& x);
Tensor exp(const Operand& x);
Tensor expm1(const Operand& x);
Tensor floor(const Operand& x);
Tensor invert(const Operand& x);
Tensor is_finite(const Operand& x);
Tensor is_inf(const Operand& x);
Tensor is_nan(const Operand& x);
Tensor log(const Operand& x);
Tensor log1p(const Operand& x);
Tensor logical_not(const Operand& x);
Tensor negative(const Operand& x);
Tensor reciprocal(const Operand& x);
Tensor rint(const Operand& x);
Tensor round(const Operand& x);
Tensor rsqrt(const Operand& x);
Tensor sigmoid(const Operand& x);
Tensor sign(const Operand& x);
Tensor sin(const Operand& x);
Tensor sinh(const Operand& x);
Tensor softplus(const Operand& x);
Tensor sqrt(const Operand& x);
Tensor square(const Operand& x);
Tensor tan(const Operand& x);
Tensor tanh(const Operand& x);

Tensor log_sigmoid(const Operand& x);

Tensor add(const Operand& x, const Operand& y);
Tensor atan2(const Operand& x, const Operand& y);
Tensor bitwise_and(const Operand& x, const Operand& y);
Tensor bitwise_or(const Operand& x, const Operand& y);
Tensor bitwise_xor(const Operand& x, const Operand& y);
Tensor divide(const Operand& x, const Operand& y);
Tensor divide_no_nan(const Operand& x, const Operand& y);
Tensor equal(const Operand& x, const Operand& y);
Tensor floordiv(const Operand& x, const Operand& y);
Tensor floormod(const Operand& x, const Operand& y);
Tensor greater(const Operand& x, const Operand& y);
Tensor greater_equal(const Operand& x, const Operand& y);
Tensor left_shift(const Operand& x, const Operand& y);
Tensor less(const Operand& x, const Operand& y);
Tensor less_equal(const Operand& x, const Operand& y);
Tensor logical_and(const Operand& x, const Operand& y);
Tensor logical_or(const Operand& x, const Operand& y);
Tensor logical_xor(const Operand& x, const Operand& y);
Tensor maximum(const Operand& x, const Operand& y);
Tensor minimum(const Operand& x, const Operand& y);
Tensor multiply(const Operand& x, const Operand& y);
Tensor multiply_no_nan(const Operand& x, const Operand& y);
Tensor not_equal(const Operand& x, const Operand& y);
Tensor pow(const Operand& x, const Operand& y);
Tensor right_shift(const Operand& x, const Operand& y);
Tensor squared_difference(const Operand& x, const Operand& y);
Tensor subtract(const Operand& x, const Operand& y);
Tensor xlogy(const Operand& x, const Operand& y);

Tensor cast(const Operand& x, DType dtype);
Tensor bitcast(const Operand& x, DType dtype);

Tensor add_n(const Operands& inputs);
Tensor clip_by_value(const Operand& x, const Operand& low, const Operand& high);
Tensor where(const Operand& condition, const Operand& x, const Operand& y);

// Over `axes`, which is one axis or a list of them; by default over all.
Tensor reduce_sum(const Operand& x, const Operand& axes = none,
                  bool keepdims = false);
Tensor reduce_mean(const Operand& x, const Operand& axes = none,
                   bool keepdims = false);
Tensor reduce_prod(const Operand& x, const Operand& axes = none,
                   bool keepdims = false);
Tensor reduce_max(const Operand& x, const Operand& axes = none,
                  bool keepdims = false);
Tensor reduce_min(const Operand& x, const Operand& axes = none,
                  bool keepdims = false);
Tensor reduce_all(const Operand& x, const Operand& axes = none,
                  bool keepdims = false);
Tensor reduce_any(const Operand& x, const Operand& axes = none,
                  bool keepdims = false);
Tensor reduce_logsumexp(const Operand& x, const Operand& axes = none,
                        bool keepdims = false);
Tensor reduce_variance(const Operand& x, const Operand& axes = none,
                       bool keepdims = false);
Tensor reduce_std(const Operand& x, const Operand& axes = none,
                  bool keepdims = false);
Tensor count_nonzero(const Operand& x, const Operand& axes = none,
                     bool keepdims = false, DType dtype = int64);

Tensor argmax(const Operand& x, const Operand& axis = 0,
              DType output_type = int64);
Tensor argmin(const Operand& x, const Operand& axis = 0,
              DType output_type = int64);
Tensor cumsum(const Operand& x, const Operand& axis = 0, bool exclusive = false,
              bool reverse = false);
Tensor cumprod(const Operand& x, const Operand& axis = 0,
               bool exclusive = false, bool reverse = false);

Tensor matmul(const Operand& a, const Operand& b, bool transpose_a = false,
              bool transpose_b = false);

// These rebind `x`; no other copy of it changes.
inline Tensor& operator+=(Tensor& x, const Operand& y) { return x = x + y; }
inline Tensor& operator-=(Tensor& x, const Operand& y) { return x = x - y; }
inline Tensor& operator*=(Tensor& x, const Operand& y) { return x = x * y; }
inline Tensor& operator/=(Tensor& x, const Operand& y) { return x = x / y; }

}  // namespace tracefn

#endif  // TRACEFN_MATH_OPS_H_
