// Fourier transforms over the last one, two or three axes.

#include <algorithm>
#include <optional>
#include <vector>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/signal/fft_terms.h"
#include "core/ops/signal/signal.h"
#include "core/program/complex_terms.h"
#include "core/tensor/memory_limit.h"

namespace tfn {
namespace {

constexpr DTypeSet kParts = SetOf(DType::kFloat32, DType::kFloat64);

struct Transform {
  std::string_view name() const {
    constexpr std::string_view kNames[2][2][3] = {
        {{"FFT", "FFT2D", "FFT3D"}, {"IFFT", "IFFT2D", "IFFT3D"}},
        {{"RFFT", "RFFT2D", "RFFT3D"}, {"IRFFT", "IRFFT2D", "IRFFT3D"}}};
    return kNames[is_real][is_inverse][rank - 1];
  }

  int64_t rank;  // How many axes it works on.
  bool is_real;  // On the side of the signal. The spectrum is then a half.
  bool is_inverse;
};

// The sizes of the spectrum of a real signal of these sizes.
Dims Halved(Dims lengths) {
  if (lengths.back() > 0) lengths.back() = lengths.back() / 2 + 1;
  return lengths;
}

std::vector<Count> HalvedCounts(Counts lengths) {
  std::vector<Count> sizes(lengths.begin(), lengths.end());
  sizes.back() = sizes.back() / 2 + 1;
  return sizes;
}

absl::Status Infer(InferContext& c, Transform t) {
  const PartialShape& shape = c.shape(0);
  if (shape.has_rank() && shape.rank() < t.rank) {
    return InvalidArgument("the input needs rank ", t.rank,
                           " or more, but has shape ", shape);
  }
  if (!t.is_real) return InferSameShape(c);
  if (RealDTypeOf(c.input(0).dtype) != RealDTypeOf(c.output().dtype))
    return TypeError("cannot give ", c.output().dtype, " for ",
                     c.input(0).dtype);
  if (!c.shape(1).Intersect(Dims{t.rank})) {
    return InvalidArgument("fft_length must have shape [", t.rank,
                           "], but has ", c.shape(1));
  }
  Dims lengths = c.PartialInts(1).value_or(Dims(t.rank, kNoValue));
  for (int64_t& length : lengths) {
    if (length < 0 && length != kNoValue)
      return InvalidArgument("fft_length cannot hold ", length);
    if (length == kNoValue) length = kUnknown;
  }
  if (!shape.has_rank()) return absl::OkStatus();
  const Dims needed = t.is_inverse ? Halved(lengths) : lengths;
  for (int64_t i = 0; i < t.rank; ++i) {
    if (const int64_t size = shape.dim(i - t.rank);
        size > 0 && size < needed[i]) {
      return InvalidArgument("an input of shape ", shape,
                             " is too short for the fft_length ",
                             ListText(lengths));
    }
  }
  return c.Output(Joined({DimsView(shape.dims()).first(shape.rank() - t.rank),
                          t.is_inverse ? lengths : Halved(lengths)}));
}

absl::Status Lower(LowerContext& c, Transform t) {
  Term x = c.input(0);
  const Dims shape = c.output_shape();
  if (x.num_elements() == 0 || NumElements(shape) == 0)
    return c.Output(prim::Zeros(c.builder(), c.output_dtype(), shape));
  const int64_t first = x.rank() - t.rank;
  Dims lengths(shape.begin() + first, shape.end());
  if (t.is_real) {
    TFN_ASSIGN_OR_RETURN(lengths, c.Ints(1));
    x = prim::Slice(x, Dims(x.rank(), 0),
                    Joined({DimsView(shape).first(first),
                            t.is_inverse ? Halved(lengths) : lengths}));
  }
  // A kernel's tables and scratch lines are no tensors, and are not counted.
  if (!HasRoomFor(4 * std::ranges::max(lengths) * SizeOf(x.dtype())))
    return OutOfMemory("a Fourier transform of this length");

  x = t.is_real && !t.is_inverse ? prim::Rfft(x) : prim::AsPairs(x);
  for (int64_t i = 0; i < t.rank - (t.is_real ? 1 : 0); ++i)
    x = prim::Fft(x, first + i, t.is_inverse);
  return c.Output(t.is_real && t.is_inverse ? prim::Irfft(x, lengths.back())
                                            : prim::FromPairs(x));
}

// The elements of a vector of this many.
std::vector<Count> CountsIn(const Value& vector, int64_t count) {
  const Tensor known = vector.static_value();
  std::vector<Count> counts;
  counts.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    counts.push_back(known ? Count(IntAt(known, i))
                           : Count(GetItem(vector, IntConstant(i))));
  }
  return counts;
}

std::vector<Count> LastSizes(const Value& x, int64_t count) {
  std::vector<Count> sizes;
  for (int64_t axis = -count; axis < 0; ++axis)
    sizes.push_back(Count::Along(x, axis));
  return sizes;
}

Value WithLastSizes(Value x, Counts sizes) {
  for (int64_t i = 0; i < std::ssize(sizes); ++i)
    x = Resized(x, i - std::ssize(sizes), sizes[i]);
  return x;
}

// For each bin of a half spectrum, how many of the whole it stands for.
Value Multiplicities(const Count& length, const Count& bins, DType dtype) {
  const Value at = bins.Range();
  const Value is_own_mirror =
      LogicalOr(Equal(at, Like(at, 0)), Equal(at * 2, length.value()));
  return Select(is_own_mirror, Constant(dtype, 1), 2);
}

// The adjoint of a transform is its inverse, but for a scale.
Value Gradient(GradientContext& c, Transform t) {
  const Value g = c.grad();
  const DType part = RealDTypeOf(g.dtype());
  const std::vector<Count> lengths =
      t.is_real ? CountsIn(c.input(1), t.rank) : LastSizes(g, t.rank);
  Value scale = Max(lengths[0], 1).As(part);
  for (int64_t i = 1; i < t.rank; ++i)
    scale = scale * Max(lengths[i], 1).As(part);
  const Transform back = {t.rank, t.is_real, !t.is_inverse};
  const auto scaled = [&](const Value& spectrum) {
    if (t.is_real) {
      scale = scale /
              Multiplicities(lengths.back(), Count::Along(spectrum, -1), part);
    }
    return spectrum * Cast(t.is_inverse ? 1 / scale : scale, spectrum.dtype());
  };
  if (!t.is_real) return scaled(Apply(back.name(), {g}));

  Value result =
      t.is_inverse ? scaled(Rfft(g, lengths)) : Irfft(scaled(g), lengths);
  if (c.input(0).shape().is_known())
    return WithLastSizes(result, LastSizes(c.input(0), t.rank));
  return WithLastSizes(result,
                       CountsIn(From(c.InputShape(0), -t.rank), t.rank));
}

void Define(Transform t) {
  OpDef op = {
      .name = t.name(),
      .signature = "input: Tcomplex -> output: Tcomplex",
      .types = {{"Treal", kParts}, {"Tcomplex", kComplexes}},
      .op_class = OpClass::kLinear,
      .infer = [t](InferContext& c) { return Infer(c, t); },
      .lower = [t](LowerContext& c) { return Lower(c, t); },
      .gradient =
          [t](GradientContext& c) { c.Add(0, [&] { return Gradient(c, t); }); },
      .batch = BatchLeadingAxes(),
  };
  if (t.is_real && t.is_inverse) {
    op.signature = "input: Tcomplex, fft_length: int32 -> output: Treal";
    op.attrs = {{"Treal", DType::kFloat32}};
  } else if (t.is_real) {
    op.signature = "input: Treal, fft_length: int32 -> output: Tcomplex";
    op.attrs = {{"Tcomplex", DType::kComplex64}};
  }
  RegisterOp(std::move(op));
}

// Bare numbers take `dtype`. A tensor or an array keeps its own, unless it is a
// real array where complex numbers are wanted.
Value Read(const Convertible& input, DType dtype) {
  if (IsComplex(dtype) && IsFloat(input.own_dtype) && !input.is_tensor)
    return Cast(input.Preferably(), dtype);
  return input.Preferably(IsInexact(input.own_dtype) ? DType::kInvalid : dtype);
}

template <int kRank, bool kInverse>
Value OfComplex(const Convertible& input) {
  return Apply(Transform{kRank, false, kInverse}.name(),
               {Read(input, DType::kComplex64)});
}

Value ApplyReal(const Convertible& input, const std::optional<Aux>& given,
                Transform t) {
  const Value x =
      Read(input, t.is_inverse ? DType::kComplex64 : DType::kFloat32);
  TFN_RETURN_IF_ERROR(CheckLeastRank(x, t.rank, t.name()));
  if (const DTypeSet allowed = t.is_inverse ? kComplexes : kParts;
      !IsIn(x.dtype(), allowed)) {
    return ValueError(t.name(), " needs ", NamesOf(allowed), ", not ",
                      x.dtype());
  }
  std::vector<Count> lengths;
  if (given) {
    if (!IsInteger(given->dtype()) || !given->shape().Intersect(Dims{t.rank})) {
      return ValueError("fft_length must be a vector of ", t.rank,
                        " integers, but is ", given->spec().ToString());
    }
    lengths = CountsIn(given->static_value()
                           ? Value(*given)
                           : EnsureShape(CountsAsInt32(*given), Dims{t.rank}),
                       t.rank);
  } else {
    lengths = LastSizes(x, t.rank);
    if (t.is_inverse) lengths.back() = Max(2 * (lengths.back() - 1), 0);
  }
  for (const Count& length : lengths) {
    const int64_t known = length.known().value_or(1);
    if (known < 0 || known > INT32_MAX)
      return InvalidArgument("fft_length cannot hold ", known);
  }
  if (t.is_inverse && lengths.back().known() == 0 &&
      x.shape().num_elements() != 0) {
    return ValueError(t.name(), " needs a last fft_length that is not 0");
  }
  return t.is_inverse ? Irfft(x, lengths) : Rfft(x, lengths);
}

template <int kRank, bool kInverse>
Value OfReal(const Convertible& input, const std::optional<Aux>& lengths) {
  return ApplyReal(input, lengths, {kRank, true, kInverse});
}

template <int kSign>
Value Shift(const Value& x, const std::optional<Aux>& given) {
  const Value axes = given ? Reshape(*given, Dims{-1}) : Range(0, Rank(x), 1);
  const Value places = Select(Less(axes, Like(axes, 0)),
                              axes + Cast(Rank(x), axes.dtype()), axes);
  const Value halves = FloorDiv(Gather(Shape(x), places, 0), IntConstant(2));
  return Apply("Roll", {x, halves * kSign, places});
}

const Registration kRegistration([] {
  for (const int64_t rank : {1, 2, 3}) {
    for (const bool is_real : {false, true}) {
      for (const bool is_inverse : {false, true})
        Define({rank, is_real, is_inverse});
    }
  }
  constexpr std::string_view kOfComplex = "input, name=None";
  constexpr std::string_view kOfReal =
      "input_tensor, fft_length=None, name=None";
  constexpr std::string_view kShift = "x, axes=None, name=None";
  // clang-format off
  RegisterApi({"tf.signal.fft", kOfComplex,
               "The discrete Fourier transform of complex numbers along the last axis. Any length takes O(n log n).",
               "tf.math.real(tf.signal.fft([1.0, 2.0])) -> [3.0, -1.0]"}, OfComplex<1, false>);
  RegisterApi({"tf.signal.fft2d", kOfComplex, "As `fft`, over the last two axes.",
               "tf.math.real(tf.signal.fft2d([[1.0], [2.0]])) -> [[3.0], [-1.0]]"}, OfComplex<2, false>);
  RegisterApi({"tf.signal.fft3d", kOfComplex, "As `fft`, over the last three axes.",
               "tf.math.real(tf.signal.fft3d([[[1.0]], [[2.0]]])) -> [[[3.0]], [[-1.0]]]"}, OfComplex<3, false>);
  RegisterApi({"tf.signal.ifft", kOfComplex, "The inverse of `fft`, which divides by the length.",
               "tf.math.real(tf.signal.ifft([3.0, -1.0])) -> [1.0, 2.0]"}, OfComplex<1, true>);
  RegisterApi({"tf.signal.ifft2d", kOfComplex, "The inverse of `fft2d`.",
               "tf.math.real(tf.signal.ifft2d([[3.0], [-1.0]])) -> [[1.0], [2.0]]"}, OfComplex<2, true>);
  RegisterApi({"tf.signal.ifft3d", kOfComplex, "The inverse of `fft3d`.",
               "tf.math.real(tf.signal.ifft3d([[[3.0]], [[-1.0]]])) -> [[[1.0]], [[2.0]]]"}, OfComplex<3, true>);
  RegisterApi({"tf.signal.rfft", kOfReal,
               "The first `n // 2 + 1` bins of the `fft` of real numbers; the rest mirror them. With an `fft_length` of "
               "`[n]`, the input is first cut or padded with zeros.",
               "tf.math.real(tf.signal.rfft([1.0, 2.0, 3.0, 4.0])) -> [10.0, -2.0, -2.0]"}, OfReal<1, false>);
  RegisterApi({"tf.signal.rfft2d", kOfReal, "As `rfft`, over the last two axes. Only the last is halved.",
               "tf.math.real(tf.signal.rfft2d([[1.0], [2.0]])) -> [[3.0], [-1.0]]"}, OfReal<2, false>);
  RegisterApi({"tf.signal.rfft3d", kOfReal, "As `rfft`, over the last three axes. Only the last is halved.",
               "tf.math.real(tf.signal.rfft3d([[[1.0]], [[2.0]]])) -> [[[3.0]], [[-1.0]]]"}, OfReal<3, false>);
  RegisterApi({"tf.signal.irfft", kOfReal,
               "The inverse of `rfft`. By default `m` bins give `2 * (m - 1)` numbers, so an odd length must be given.",
               "tf.signal.irfft([3.0, -1.0]) -> [1.0, 2.0]"}, OfReal<1, true>);
  RegisterApi({"tf.signal.irfft2d", kOfReal, "The inverse of `rfft2d`.",
               "tf.signal.irfft2d([[3.0, -1.0]]) -> [[1.0, 2.0]]"}, OfReal<2, true>);
  RegisterApi({"tf.signal.irfft3d", kOfReal, "The inverse of `rfft3d`.",
               "tf.signal.irfft3d([[[3.0, -1.0]]]) -> [[[1.0, 2.0]]]"}, OfReal<3, true>);
  RegisterApi({"tf.signal.fftshift", kShift, "Rolls the bin of frequency 0 to the middle of `axes`, by default all.",
               "tf.signal.fftshift([0, 1, 2, -2, -1]) -> [-2, -1, 0, 1, 2]"}, Shift<1>);
  RegisterApi({"tf.signal.ifftshift", kShift, "The inverse of `fftshift`.",
               "tf.signal.ifftshift([-2, -1, 0, 1, 2]) -> [0, 1, 2, -2, -1]"}, Shift<-1>);
  // clang-format on
});

}  // namespace

Value Rfft(const Value& x, Counts lengths) {
  return Apply(Transform{std::ssize(lengths), true, false}.name(),
               {WithLastSizes(x, lengths), VectorOf(lengths)},
               {{"Tcomplex", ComplexDTypeOf(x.dtype())}});
}

Value Irfft(const Value& x, Counts lengths) {
  return Apply(Transform{std::ssize(lengths), true, true}.name(),
               {WithLastSizes(x, HalvedCounts(lengths)), VectorOf(lengths)},
               {{"Treal", RealDTypeOf(x.dtype())}});
}

}  // namespace tfn
