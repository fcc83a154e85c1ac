// The arithmetic that the gradients of element-wise ops are written in.

#ifndef CORE_OPS_KIT_COTANGENT_H_
#define CORE_OPS_KIT_COTANGENT_H_

#include <utility>

#include "core/ops/kit/gradient_context.h"
#include "core/trace/value.h"

namespace tfn {

// A gradient on its way back through an op. Where it is 0 it stays 0, even if
// the slope is infinite or NaN, so an element that a `where` did not choose
// cannot spoil the result. It is still linear there: a second pass sees the
// slope.
class Cotangent {
 public:
  explicit Cotangent(Value value) : value_(std::move(value)) {}
  const Value& value() const { return value_; }

  Cotangent operator*(const Value& slope) const;
  Cotangent operator/(const Value& divisor) const;
  Cotangent operator*(double finite) const;
  Cotangent operator-() const;

  // As `*`, and also 0 where the slope is 0 and this is infinite or NaN.
  Cotangent TimesOrZero(const Value& slope) const;

  // This where the condition holds, or where it does not; elsewhere 0.
  Cotangent Where(const Value& condition) const;
  Cotangent Unless(const Value& condition) const;

 private:
  Value value_;
};

// Gives an input a gradient of zeros rather than none, at no cost.
inline void AddZeros(GradientContext& c, int i) {
  c.Add(i, [] { return Value(); });
}

// A slope that has the digits of `exact` and the derivatives of `formula`,
// which is finite and equals it but for rounding and a constant.
Value WithDerivativesOf(const Value& exact, const Value& formula);

// float16 and bfloat16 as float32.
Value Widen(const Value& x);

// The bits of precision that an inexact dtype has.
inline int DigitsOf(DType dtype) {
  if (SizeOf(dtype) == 2) return dtype == DType::kFloat16 ? 11 : 8;
  return RealDTypeOf(dtype) == DType::kFloat64 ? 53 : 24;
}

// The point (x, y) divided by `scale`, so that the sum of its squares neither
// overflows nor underflows.
struct ScaledPoint {
  static ScaledPoint Of(const Value& x, const Value& y);

  Value scale;
  Value x;
  Value y;
  Value squares;
};

}  // namespace tfn

#endif  // CORE_OPS_KIT_COTANGENT_H_
