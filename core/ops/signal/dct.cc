// Cosine transforms, as Fourier transforms of twice the length.

#include <numbers>
#include <optional>

#include "core/ops/kit/op_kit.h"
#include "core/ops/signal/signal.h"

namespace tfn {
namespace {

using Norm = std::optional<std::string_view>;

// For each bin k of `n`, the angle of half a sample: pi * k / (2 * n).
Value HalfSteps(const Count& n, DType dtype) {
  return n.Range(dtype) * (std::numbers::pi / 2) / n.As(dtype);
}

// sqrt(2 * n), and `first` times that for bin 0.
Value Norms(const Count& n, double first, DType dtype) {
  const Value is_first = Equal(n.Range(), IntConstant(0));
  return Sqrt(n.As(dtype) * 2) * Select(is_first, Constant(dtype, first), 1);
}

Value Along(const Value& x, const Subscript& part) {
  return GetItem(x, {Subscript{.kind = Subscript::Kind::kEllipsis}, part});
}

Value Type1(const Value& x, const Count& n) {
  const Value mirror =
      Along(x, {.start = int64_t{-2}, .stop = int64_t{0}, .step = int64_t{-1}});
  return Real(Rfft(Concat({x, mirror}, -1), {2 * (n - 1)}));
}

// `x` may be shorter than `n`, and is then padded.
Value Type2(const Value& x, const Count& n) {
  const Value spectrum = Resized(Rfft(x, {2 * n}), -1, n);
  const Value angles = HalfSteps(n, x.dtype());
  return Real(spectrum) * (Cos(angles) * 2) +
         Imag(spectrum) * (Sin(angles) * 2);
}

Value Type3(const Value& x, const Count& n) {
  const Value angles = HalfSteps(n, x.dtype());
  const Value scale = n.As(x.dtype()) * 2;
  const Value spectrum =
      Complex(x * (Cos(angles) * scale), x * (Sin(angles) * scale));
  return Resized(Irfft(spectrum, {2 * n}), -1, n);
}

const Registration kRegistration([] {
  constexpr std::string_view kParameters =
      "input, type=2, n=None, axis: only(-1) = -1, norm=None, name=None";
  RegisterApi({.names = "tf.signal.dct",
               .parameters = kParameters,
               .doc = "The discrete cosine transform of type 1 to 4 along the "
                      "last axis, which is first cut or padded to `n`. With "
                      "the `norm` \"ortho\", types 2 to 4 are orthonormal.",
               .example = "tf.signal.dct([1.0, 2.0]) -> [6.0, -1.414]"},
              Dct);
  RegisterApi(
      {.names = "tf.signal.idct",
       .parameters = kParameters,
       .doc = "The inverse of `dct` of this type. Without \"ortho\" the result "
              "is too large by twice the length, or for type 1 by 2 less.",
       .example = "tf.signal.idct([6.0, -1.4142]) -> [4.0, 8.0]"},
      [](const Value& x, int64_t type, std::optional<int64_t> length,
         Norm norm) {
        return Dct(x, type == 2 || type == 3 ? 5 - type : type, length, norm);
      });
});

}  // namespace

Value Dct(const Value& input, int64_t type, std::optional<int64_t> length,
          Norm norm) {
  TFN_RETURN_IF_ERROR(CheckLeastRank(input, 1, "dct"));
  const DType dtype = input.dtype();
  if (!IsFloat(dtype) || SizeOf(dtype) == 2)
    return TypeError("dct needs float32 or float64, not ", dtype);
  if (type < 1 || type > 4)
    return ValueError("dct: the type must be 1, 2, 3 or 4, but is ", type);
  if (norm && (norm != "ortho" || type == 1))
    return ValueError("dct: type ", type, " has no norm \"", *norm, "\"");
  const Count n = length ? Count(*length) : Count::Along(input, -1);
  if (const int64_t least = type == 1 ? 2 : 1;
      (length || type == 1) && n.known().value_or(least) < least) {
    return ValueError("dct: type ", type, " needs a length of ", least,
                      " or more, but got ", *n.known());
  }
  if (length > INT32_MAX / 4)
    return ValueError("dct: the length ", *length, " is too large");
  const Value x = length ? Resized(input, -1, n) : input;
  constexpr double kRoot = std::numbers::sqrt2;
  if (type == 1) return Type1(x, n);
  if (type == 2)
    return norm ? Type2(x, n) / Norms(n, kRoot, dtype) : Type2(x, n);
  if (type == 3) return Type3(norm ? x / Norms(n, 1 / kRoot, dtype) : x, n);
  const Value odd =
      Along(Type2(x, 2 * n), {.start = int64_t{1}, .step = int64_t{2}});
  return norm ? odd / Sqrt(n.As(dtype) * 2) : odd;
}

}  // namespace tfn
