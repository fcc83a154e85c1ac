// Spectra of frames, the signals that they come from, and the mel scale.

#include <bit>
#include <cmath>
#include <optional>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/signal/signal.h"

namespace tfn {
namespace {

using Norm = std::optional<std::string_view>;

// How a signal is cut into frames, and how long their transforms are.
struct Framing {
  static absl::StatusOr<Framing> Checked(const Value& frame_length,
                                         const Value& frame_step,
                                         const std::optional<Aux>& fft_length) {
    TFN_ASSIGN_OR_RETURN(const Count length,
                         Count::Checked(frame_length, "frame_length", 1));
    TFN_ASSIGN_OR_RETURN(const Count step,
                         Count::Checked(frame_step, "frame_step", 1));
    if (!fft_length) return Framing{length, step, PowerOfTwoFrom(length)};
    TFN_ASSIGN_OR_RETURN(const Count points,
                         Count::Checked(*fft_length, "fft_length", 1));
    return Framing{length, step, points};
  }

  static Count PowerOfTwoFrom(const Count& least) {
    if (least.known())
      return static_cast<int64_t>(std::bit_ceil<uint64_t>(*least.known()));
    const Value powers = Apply("LeftShift", {IntConstant(1), Range(0, 31, 1)});
    return Count(ReduceMin(
        Select(GreaterEqual(powers, least.value()), powers, 1 << 30)));
  }

  Count length;
  Count step;
  Count points;
};

// `window`, or the usual one if there is none.
Value WindowOr(const std::optional<Convertible>& window,
               Value (*usual)(const Count&, DType), const Count& length,
               DType dtype) {
  if (dtype != DType::kFloat32 && dtype != DType::kFloat64)
    return ValueError("a signal must be float32 or float64, not ", dtype);
  return window ? window->As(dtype) : usual(length, dtype);
}

Value Stft(const Value& signals, const Aux& frame_length, const Aux& frame_step,
           const std::optional<Aux>& fft_length,
           const std::optional<Convertible>& window, bool pad_end) {
  TFN_ASSIGN_OR_RETURN(const Framing f,
                       Framing::Checked(frame_length, frame_step, fft_length));
  const Value weights = WindowOr(window, HannWindow, f.length, signals.dtype());
  return Rfft(Frames(signals, f.length, f.step, pad_end) * weights, {f.points});
}

Value InverseStft(const Value& stfts, const Aux& frame_length,
                  const Aux& frame_step, const std::optional<Aux>& fft_length,
                  const std::optional<Convertible>& window) {
  TFN_RETURN_IF_ERROR(CheckLeastRank(stfts, 2, "inverse_stft"));
  if (!IsComplex(stfts.dtype()))
    return ValueError("inverse_stft needs complex numbers, not ",
                      stfts.dtype());
  TFN_ASSIGN_OR_RETURN(const Framing f,
                       Framing::Checked(frame_length, frame_step, fft_length));
  const Value frames = Resized(Irfft(stfts, {f.points}), -1, f.length);
  return OverlapAndAdd(
      frames * WindowOr(window, HannWindow, f.length, frames.dtype()), f.step);
}

// Each sample is in several frames, whose two windows must multiply to a sum
// of 1.
Value InverseWindow(const Value& window, const Aux& frame_step) {
  TFN_ASSIGN_OR_RETURN(const Count step,
                       Count::Checked(frame_step, "frame_step", 1));
  const Value phases = FloorMod(Count::Along(window, 0).Range(), step.value());
  const Value powers = UnsortedSegmentSum(Square(window), phases, step.value());
  return Apply("DivNoNan", {window, Gather(powers, phases, 0)});
}

Value Backwards(const Value& x) { return Reverse(x, Dims{-1}); }

Value Mdct(const Value& signals, const Aux& frame_length,
           const std::optional<Convertible>& window, bool pad_end, Norm norm) {
  TFN_ASSIGN_OR_RETURN(const Count length,
                       Count::Checked(frame_length, "frame_length", 4));
  if (length.known().value_or(0) % 4 != 0) {
    return ValueError("mdct: frame_length must be a multiple of 4, but is ",
                      *length.known());
  }
  const Value weights = WindowOr(window, VorbisWindow, length, signals.dtype());
  TFN_ASSIGN_OR_RETURN(
      const Values q,
      Split(Frames(signals, length, length / 2, pad_end) * weights, 4, -1));
  return Dct(Concat({-Backwards(q[2]) - q[3], q[0] - Backwards(q[1])}, -1), 4,
             std::nullopt, norm);
}

Value InverseMdct(const Value& mdcts, const std::optional<Convertible>& window,
                  Norm norm) {
  TFN_RETURN_IF_ERROR(CheckLeastRank(mdcts, 2, "inverse_mdct"));
  const Count step = Count::Along(mdcts, -1);
  Value folded = Dct(mdcts, 4, std::nullopt, norm);
  if (!norm) folded = folded / (2 * step).As(mdcts.dtype());
  TFN_ASSIGN_OR_RETURN(const Values h, Split(folded, 2, -1));
  const Value frames =
      Concat({h[1], -Backwards(h[1]), -Backwards(h[0]), -h[0]}, -1);
  return OverlapAndAdd(
      frames * WindowOr(window, VorbisWindow, 2 * step, mdcts.dtype()), step);
}

// The mel scale of HTK is 1127 * log(1 + hertz / 700). The weights depend only
// on ratios of mels, so the factor is left out.
constexpr double kMelBend = 700;

Value MelWeights(int64_t bands, const Aux& spectrogram_bins,
                 const Convertible& sample_rate, double lowest, double highest,
                 DType dtype) {
  if (!IsFloat(dtype))
    return ValueError("mel weights must have a float dtype, not ", dtype);
  if (bands <= 0 || bands > INT32_MAX)
    return ValueError("num_mel_bins must be a positive int32, but is ", bands);
  if (!(0 <= lowest && lowest < highest)) {
    return ValueError("the edges of the mel bands must ascend from 0 or more, ",
                      "but are ", lowest, " and ", highest, " hertz");
  }
  TFN_ASSIGN_OR_RETURN(
      const Count bins,
      Count::Checked(spectrogram_bins, "num_spectrogram_bins", 1));
  const DType wide = dtype == DType::kFloat64 ? dtype : DType::kFloat32;
  const Value rate = sample_rate.TensorOr(DType::kFloat64);
  if (const Tensor known = rate.static_value();
      known && known.rank() == 0 && !(DoubleAt(known, 0) >= 2 * highest)) {
    return ValueError("upper_edge_hertz, ", highest, ", must be at most half ",
                      "of the sample_rate, ", DoubleAt(known, 0));
  }
  const Value hertz = bins.Range(wide) * EnsureShape(Cast(rate, wide), Dims()) /
                      (2 * Max(bins - 1, 1)).As(wide);
  // Band b is a triangle that peaks at b + 1 on this scale.
  const double first = std::log1p(lowest / kMelBend);
  const double width =
      (std::log1p(highest / kMelBend) - first) / static_cast<double>(bands + 1);
  const Value places = (Log1p(hertz / kMelBend) - first) / width;
  const Value heights =
      1 - Abs(ExpandDims(places, 1) - (Count(bands).Range(wide) + 1));
  return Cast(Maximum(heights, Like(heights, 0)), dtype);
}

Value Mfccs(const Value& log_mels) {
  TFN_RETURN_IF_ERROR(CheckLeastRank(log_mels, 1, "mfccs"));
  const Count bands = Count::Along(log_mels, -1);
  if (bands.known() == 0) return ValueError("mfccs: there are no mel bands");
  const Value cosines = Dct(log_mels, 2, std::nullopt, std::nullopt);
  return cosines * Rsqrt((2 * bands).As(log_mels.dtype()));
}

// Python's functions for the first five take functions for their windows.
const Registration kRegistration([] {
  RegisterApi(
      {.names = "tf::stft",
       .parameters = "signals, frame_length, frame_step, fft_length=None, "
                     "window=None, pad_end=False",
       .doc = "The `rfft` of each `frame` of the last axis, times `window`. By "
              "default that is `hann_window`, and `fft_length` is the least "
              "power of 2 that holds a frame."},
      Stft);
  RegisterApi(
      {.names = "tf::inverse_stft",
       .parameters =
           "stfts, frame_length, frame_step, fft_length=None, window=None",
       .doc = "The `overlap_and_add` of the `irfft` of each frame, times "
              "`window`, which by default is `hann_window`. With "
              "`inverse_stft_window` it undoes `stft`."},
      InverseStft);
  RegisterApi(
      {.names = "tf::inverse_stft_window",
       .parameters = "forward_window, frame_step",
       .doc = "The window with which `inverse_stft` undoes an `stft` that had "
              "`forward_window`, away from the signal's ends."},
      InverseWindow);
  RegisterApi(
      {.names = "tf::mdct",
       .parameters =
           "signals, frame_length, window=None, pad_end=False, norm=None",
       .doc = "The modified cosine transform of frames that overlap by half. "
              "`frame_length` is a multiple of 4, and `window` is by default "
              "`vorbis_window`."},
      Mdct);
  RegisterApi({.names = "tf::inverse_mdct",
               .parameters = "mdcts, window=None, norm=None",
               .doc = "Undoes `mdct`, but for half a frame at each end."},
              InverseMdct);
  RegisterApi(
      {.names = "tf.signal.linear_to_mel_weight_matrix",
       .parameters = "num_mel_bins=20, num_spectrogram_bins=129, "
                     "sample_rate=8000, lower_edge_hertz=125.0, "
                     "upper_edge_hertz=3800.0, dtype=tf.float32, name=None",
       .doc = "The matrix by which a spectrogram is multiplied to give bands "
              "that are evenly spaced on the mel scale.",
       .example =
           "tf.signal.linear_to_mel_weight_matrix(1, 2) -> [[0.0], [0.0]]"},
      MelWeights);
  RegisterApi({.names = "tf.signal.mfccs_from_log_mel_spectrograms",
               .parameters = "log_mel_spectrograms, name=None",
               .doc = "Mel-frequency cepstral coefficients: the `dct` of the "
                      "last axis, divided by the root of twice its length.",
               .example = "tf.signal.mfccs_from_log_mel_spectrograms([1.0, "
                          "2.0]) -> [3.0, -0.7071]"},
              Mfccs);
});

}  // namespace
}  // namespace tfn
