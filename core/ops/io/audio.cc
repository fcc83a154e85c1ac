// WAV data, and the two ops by which TensorFlow 1's models hear it.

#include <bit>
#include <cmath>
#include <numbers>
#include <string>

#include "core/formats/wav.h"
#include "core/ops/kit/host_op.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/signal/signal.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

absl::Status InferDecodeWav(InferContext& c) {
  const Dims shape = {c.attr<int64_t>("desired_samples"),
                      c.attr<int64_t>("desired_channels")};
  if (shape[0] < kUnknown || shape[1] < kUnknown) {
    return InvalidArgument("desired_samples and desired_channels must be at ",
                           "least -1, but are ", ListText(shape));
  }
  c.output(0).shape = shape;
  c.output(1).shape = PartialShape::Scalar();
  return c.CheckScalar(0);
}

absl::Status RunDecodeWav(HostOp& op) {
  const std::string& bytes = op.scalar<std::string>(0);
  TFN_RETURN_IF_ERROR(op.Step(std::ssize(bytes)));
  TFN_ASSIGN_OR_RETURN(const Wav wav,
                       ParseWav(bytes, op.attr<int64_t>("desired_channels"),
                                op.attr<int64_t>("desired_samples")));
  TFN_RETURN_IF_ERROR(op.Output(0, wav.audio));
  return op.Output(1, Tensor::Scalar(wav.sample_rate));
}

absl::Status RunEncodeWav(HostOp& op) {
  TFN_RETURN_IF_ERROR(op.Reserve(op.input(0).num_elements(), 2));
  TFN_ASSIGN_OR_RETURN(const auto contents, op.Allocate<std::string>(0, {}));
  TFN_ASSIGN_OR_RETURN(contents[0],
                       WavBytes({op.input(0), op.scalar<int32_t>(1)}));
  return absl::OkStatus();
}

Expansion ExpandSpectrogram(const ExpandContext& c) {
  const int64_t size = c.attr<int64_t>("window_size");
  const int64_t stride = c.attr<int64_t>("stride");
  constexpr int64_t kLargest = 1 << 30;
  if (size < 2 || size > kLargest || stride < 1 || stride > kLargest) {
    return InvalidArgument("window_size must be from 2 and stride from 1, to ",
                           kLargest, ", but they are ", size, " and ", stride);
  }
  // Unlike HannWindow, this one is periodic for odd sizes too.
  const Value window =
      Square(Sin(Count(size).Range(DType::kFloat32) *
                 (std::numbers::pi / static_cast<double>(size))));
  const Value channels = Transpose(EnsureShape(c[0], PartialShape::OfRank(2)));
  const Value spectra =
      Rfft(Frames(channels, size, stride, /*pad_end=*/false) * window,
           {static_cast<int64_t>(std::bit_ceil<uint64_t>(size))});
  const Value power = Square(Real(spectra)) + Square(Imag(spectra));
  return c.attr<bool>("magnitude_squared") ? power : Sqrt(power);
}

// The matrix from a spectrum's bins to triangular bands on the mel scale. It
// differs from linear_to_mel_weight_matrix in the bins that it leaves out, and
// is worked out in float64 so that those are TensorFlow's.
Value Filterbank(const Count& bins, const Value& sample_rate, double lowest,
                 double highest, int64_t bands) {
  constexpr DType kWide = DType::kFloat64;
  constexpr double kMelBend = 700;
  const Value step = Cast(sample_rate, kWide) * 0.5 / (bins - 1).As(kWide);
  const Value bin = ExpandDims(bins.Range(kWide), 1);
  const double first = std::log1p(lowest / kMelBend);
  const double width =
      (std::log1p(highest / kMelBend) - first) / static_cast<double>(bands + 1);
  const Value places = (Log1p(bin * step / kMelBend) - first) / width;
  const Value heights = 1 - Abs(places - (Count(bands).Range(kWide) + 1));
  return Cast(Select(GreaterEqual(bin, Floor(lowest / step + 1.5)),
                     Maximum(heights, Like(heights, 0)), 0),
              DType::kFloat32);
}

Expansion ExpandMfcc(const ExpandContext& c) {
  const double lowest = c.attr<double>("lower_frequency_limit");
  const double highest = c.attr<double>("upper_frequency_limit");
  const int64_t bands = c.attr<int64_t>("filterbank_channel_count");
  const int64_t count = c.attr<int64_t>("dct_coefficient_count");
  if (!(0 <= lowest && lowest < highest)) {
    return InvalidArgument("the frequency limits must ascend from 0 or more, ",
                           "but are ", lowest, " and ", highest);
  }
  if (count < 1 || count > bands || bands > INT32_MAX) {
    return InvalidArgument("dct_coefficient_count, ", count, ", must be from 1",
                           " to filterbank_channel_count, ", bands);
  }
  const Value power = EnsureShape(c[0], PartialShape::OfRank(3));
  TFN_RETURN_IF_ERROR(power.status());
  const Value energies =
      Matmul(Sqrt(power),
             Filterbank(Count::Along(power, -1), EnsureShape(c[1], Dims()),
                        lowest, highest, bands));
  const Value cosines = Dct(Log(Maximum(energies, Like(energies, 1e-12))), 2,
                            std::nullopt, std::nullopt);
  return Resized(cosines, -1, count) /
         std::sqrt(2 * static_cast<double>(bands));
}

const Registration kAudio([] {
  RegisterOp({
      .name = "DecodeWav",
      .signature = "contents: string -> audio: float32, sample_rate: int32",
      .attrs = {{"desired_channels", -1}, {"desired_samples", -1}},
      .infer = InferDecodeWav,
      .run_on_host = HostKernel(RunDecodeWav),
      .batch = BatchRowByRow,
  });
  RegisterApi(
      {.names = "tf.audio.decode_wav",
       .parameters =
           "contents, desired_channels=-1, desired_samples=-1, name=None",
       .doc =
           "The samples of a WAV file, of shape `[samples, channels]` with "
           "a full scale of 1, and their rate. To reach a desired size, they "
           "are cut, or extended with the last channel and with silence.",
       .example = "tf.audio.decode_wav(tf.audio.encode_wav([[0.5]], 8000)) -> "
                  "[[[0.5]], 8000]",
       .results = "DecodeWav tf::DecodedWav: audio, sample_rate"},
      [](const Aux& contents, int64_t channels, int64_t samples) {
        return ApplyN(
            "DecodeWav", {contents},
            {{"desired_channels", channels}, {"desired_samples", samples}});
      });
  RegisterOp({
      .name = "EncodeWav",
      .signature = "audio: float32, sample_rate: int32 -> contents: string",
      .infer = InferRanks({2, 0}, {PartialShape::Scalar()}),
      .run_on_host = HostKernel(RunEncodeWav),
      .batch = BatchRowByRow,
  });
  RegisterApi(
      {.names = "tf.audio.encode_wav",
       .parameters = "audio, sample_rate, name=None",
       .doc = "A WAV file of 16-bit samples, from `audio` of shape `[samples, "
              "channels]`, which is clipped to the range from -1 to 1.",
       .example = "tf.audio.decode_wav(tf.audio.encode_wav([[-2.0]], 8000))[0] "
                  "-> [[-1.0]]"},
      [](const Convertible& audio, const Convertible& sample_rate) {
        return Apply("EncodeWav", {audio.As(DType::kFloat32),
                                   sample_rate.As(DType::kInt32)});
      });
  RegisterExpansion({.name = "AudioSpectrogram",
                     .signature = "input: float32 -> spectrogram: float32",
                     .attrs = {{"window_size", AttrKind::kInt},
                               {"stride", AttrKind::kInt},
                               {"magnitude_squared", false}}},
                    ExpandSpectrogram);
  RegisterExpansion(
      {.name = "Mfcc",
       .signature =
           "spectrogram: float32, sample_rate: int32 -> output: float32",
       .attrs = {{"upper_frequency_limit", 4000.0},
                 {"lower_frequency_limit", 20.0},
                 {"filterbank_channel_count", 40},
                 {"dct_coefficient_count", 13}}},
      ExpandMfcc);
});

}  // namespace
}  // namespace tfn
