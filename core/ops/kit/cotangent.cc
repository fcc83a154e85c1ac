#include "core/ops/kit/cotangent.h"

#include "core/ops/kit/op_kit.h"
#include "core/ops/math/complex.h"
#include "core/trace/recorder.h"
#include "core/trace/trace.h"

namespace tfn {

Cotangent Cotangent::operator*(const Value& slope) const {
  return Cotangent(Apply("MulNoNan", {Conj(slope), value_}));
}

Cotangent Cotangent::operator/(const Value& divisor) const {
  return Cotangent(
      Apply("Xdivy", {value_, Conj(divisor)}, {{"_linear", true}}));
}

Cotangent Cotangent::operator*(double finite) const {
  return Cotangent(value_ * finite);
}

Cotangent Cotangent::operator-() const { return Cotangent(-value_); }

Cotangent Cotangent::TimesOrZero(const Value& slope) const {
  // To mask every product with a zero slope would hide the slope's own
  // derivative.
  const Cotangent product = *this * slope;
  return product.Unless(
      LogicalAnd(HasNan(product.value_), Equal(slope, Like(slope, 0))));
}

Cotangent Cotangent::Where(const Value& condition) const {
  return Cotangent(Select(condition, value_, 0));
}

Cotangent Cotangent::Unless(const Value& condition) const {
  return Cotangent(Select(condition, Like(value_, 0), value_));
}

Value WithDerivativesOf(const Value& exact, const Value& formula) {
  if (Trace::Current() == nullptr && Recorder::Current() == nullptr)
    return exact;
  // Only a gradient uses `formula`, so a program does not compute it.
  return Apply("IdentityN", {exact, formula}, {{"_crossed", true}});
}

Value Widen(const Value& x) {
  return IsFloat(x.dtype()) && SizeOf(x.dtype()) == 2 ? Cast(x, DType::kFloat32)
                                                      : x;
}

ScaledPoint ScaledPoint::Of(const Value& x, const Value& y) {
  const Value top = StopGradient(Maximum(Abs(x), Abs(y)));
  const Value scale = Select(IsFinite(top), top, 1);
  ScaledPoint point = {scale, x / scale, y / scale};
  point.squares = Square(point.x) + Square(point.y);
  return point;
}

}  // namespace tfn
