// Windows that taper a frame towards its ends.

#include <numbers>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/signal/signal.h"

namespace tfn {
namespace {

using std::numbers::pi;

// The dtype that a window is worked out in.
DType WideFor(DType dtype) {
  return dtype == DType::kFloat64 ? dtype : DType::kFloat32;
}

absl::StatusOr<Count> CheckedLength(const Value& length, DType dtype) {
  if (!IsFloat(dtype))
    return ValueError("a window must have a float dtype, not ", dtype);
  return Count::Checked(length, "window_length", 0);
}

// As in TensorFlow, only a window of even length can be periodic.
Value RaisedCosine(const Count& length, bool periodic, double mean,
                   DType dtype) {
  const DType wide = WideFor(dtype);
  const Count period = Max(periodic ? length / 2 * 2 : length - 1, 1);
  const Value cosines = Cos(length.Range(wide) * (2 * pi) / period.As(wide));
  const Value window = mean - cosines * (1 - mean);
  return Cast(Select(NotEqual(length.value(), IntConstant(1)), window, 1),
              dtype);
}

template <int kPercent>
Value CosineWindow(const Aux& given, bool periodic, DType dtype) {
  TFN_ASSIGN_OR_RETURN(const Count length, CheckedLength(given, dtype));
  return RaisedCosine(length, periodic, kPercent / 100.0, dtype);
}

// I0(beta * sqrt(1 - x * x)) / I0(beta) for x from -1 to 1. The Bessel
// functions are scaled, so that a large beta does not overflow.
Value Kaiser(const Count& length, const Convertible& given, DType wide) {
  const Value beta = Abs(Cast(given.TensorOr(wide), wide));
  const Value x = (length.Range(wide) * 2 - (length - 1).As(wide)) /
                  Max(length - 1, 1).As(wide);
  const Value at = beta * Sqrt((1 - x) * (x + 1));
  return Exp(at - beta) * Apply("BesselI0e", {at}) / Apply("BesselI0e", {beta});
}

Value KaiserWindow(const Aux& given, const Convertible& beta, DType dtype) {
  TFN_ASSIGN_OR_RETURN(const Count length, CheckedLength(given, dtype));
  return Cast(Kaiser(length, beta, WideFor(dtype)), dtype);
}

Value DerivedWindow(const Aux& given, const Convertible& beta, DType dtype) {
  TFN_ASSIGN_OR_RETURN(const Count length, CheckedLength(given, dtype));
  const Value sums =
      Cumsum(Kaiser(length / 2 + 1, beta, WideFor(dtype)), 0, false, false);
  const Value half = Sqrt(Before(sums, -1) / From(sums, -1));
  return Cast(Concat({half, Reverse(half, Dims{0})}, 0), dtype);
}

const Registration kRegistration([] {
  constexpr std::string_view kCosine =
      "window_length, periodic=True, dtype=tf.float32, name=None";
  constexpr std::string_view kKaiser =
      "window_length, beta=12.0, dtype=tf.float32, name=None";
  RegisterApi(
      {.names = "tf.signal.hann_window",
       .parameters = kCosine,
       .doc = "A raised cosine from 0 to 1 and back. A `periodic` one of even "
              "length stops one step short of 0, as suits an STFT.",
       .example = "tf.signal.hann_window(4) -> [0.0, 0.5, 1.0, 0.5]"},
      CosineWindow<50>);
  RegisterApi({.names = "tf.signal.hamming_window",
               .parameters = kCosine,
               .doc = "As `hann_window`, but from 0.08.",
               .example = "tf.signal.hamming_window(3) -> [0.08, 1.0, 0.08]"},
              CosineWindow<54>);
  RegisterApi(
      {.names = "tf.signal.kaiser_window",
       .parameters = kKaiser,
       .doc = "A symmetric window that is narrower for a larger `beta`.",
       .example = "tf.signal.kaiser_window(3, 2.0) -> [0.4387, 1.0, 0.4387]"},
      KaiserWindow);
  RegisterApi(
      {.names = "tf.signal.kaiser_bessel_derived_window",
       .parameters = kKaiser,
       .doc = "A window for `mdct` that is made from `kaiser_window`. An odd "
              "length is rounded down.",
       .example =
           "tf.signal.kaiser_bessel_derived_window(2) -> [0.7071, 0.7071]"},
      DerivedWindow);
  RegisterApi({.names = "tf.signal.vorbis_window",
               .parameters = "window_length, dtype=tf.float32, name=None",
               .doc = "The usual window of `mdct`.",
               .example = "tf.signal.vorbis_window(2) -> [0.7071, 0.7071]"},
              [](const Aux& given, DType dtype) -> Value {
                TFN_ASSIGN_OR_RETURN(const Count length,
                                     CheckedLength(given, dtype));
                return VorbisWindow(length, dtype);
              });
});

}  // namespace

Value HannWindow(const Count& length, DType dtype) {
  return RaisedCosine(length, true, 0.5, dtype);
}

Value VorbisWindow(const Count& length, DType dtype) {
  const DType wide = WideFor(dtype);
  const Value angles = (length.Range(wide) + 0.5) * pi / length.As(wide);
  return Cast(Sin(Square(Sin(angles)) * (pi / 2)), dtype);
}

}  // namespace tfn
