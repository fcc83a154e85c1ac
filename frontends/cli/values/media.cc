#include "frontends/cli/values/media.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/formats/image/image.h"
#include "core/formats/wav.h"
#include "core/ops/array/array.h"
#include "core/ops/image/image.h"
#include "core/tensor/status.h"
#include "frontends/cli/values/convert.h"
#include "frontends/cli/values/source.h"

namespace tfn::cli {
namespace {

using Range = MediaOptions::Range;

constexpr Range kBytes = {0, 255};
constexpr float kInt16Scale = 32768;
constexpr int32_t kUsualSampleRate = 16000;
constexpr int64_t kMostAudioChannels = 8;

bool IsChannelCount(int64_t size) {
  return size == 1 || size == 3 || size == 4;
}

// Whether --pixels applies. Other dtypes hold pixels as they are.
bool HasRange(DType dtype) { return IsInexact(dtype) || dtype == DType::kInt8; }

// What an input's shape says of the image that it takes.
struct Layout {
  int64_t height = kUnknown;
  int64_t width = kUnknown;
  int64_t channels = 0;  // Or as many as the file has.
  bool has_channels_first = false;
  int64_t flat_size = kUnknown;  // If it takes all the pixels in one row.
};

Layout LayoutOf(const PartialShape& shape) {
  const int64_t rank = shape.rank();
  if (rank < 1) return {};
  const int64_t last = shape.dim(-1);
  const int64_t second = rank > 1 ? shape.dim(-2) : 1;
  if (rank < 3) {
    const bool is_flat = second <= 1 && last != kUnknown;
    return is_flat ? Layout{.flat_size = last} : Layout{second, last, 1};
  }
  const int64_t third = shape.dim(-3);
  if (IsChannelCount(last)) return {third, second, last};
  if (third == 3 || (third == 1 && rank > 3))
    return {second, last, third, true};
  if (rank > 3) return {third, second};
  return last == kUnknown ? Layout{} : Layout{second, last, 1};
}

// Gives a flat layout the size of a square image, if one has that many pixels.
void AssumeSquare(Layout& layout) {
  for (const int64_t channels : {1, 3}) {
    const int64_t area = std::max<int64_t>(layout.flat_size, 0) / channels;
    const int64_t side = std::llround(std::sqrt(area));
    if (side * side * channels != layout.flat_size) continue;
    layout.height = layout.width = side;
    layout.channels = channels;
  }
}

absl::StatusOr<Tensor> Decode(std::string_view bytes, const Layout& layout,
                              DType dtype) {
  ImageDecoding how = {.channels = layout.channels};
  if (dtype == DType::kUInt16) how.dtype = dtype;
  TFN_ASSIGN_OR_RETURN(Tensor image, DecodeImage(bytes, how));
  const int64_t area = image.shape()[0] * image.shape()[1];
  how.channels = layout.flat_size / std::max<int64_t>(area, 1);
  const bool needs_others = layout.channels == 0 &&
                            IsChannelCount(how.channels) &&
                            how.channels != image.shape()[2];
  return needs_others ? DecodeImage(bytes, how) : std::move(image);
}

// A float32 copy that the caller may write.
absl::StatusOr<Tensor> Floats(const Tensor& tensor) {
  return ConvertArray(tensor, DType::kFloat32);
}

float Rescaled(float x, Range from, Range to) {
  return static_cast<float>((x - from.black) * (to.white - to.black) /
                                (from.white - from.black) +
                            to.black);
}

absl::Status Misfit(const Tensor& given, std::string_view axes,
                    const TensorSpec& spec, std::string_view way_out) {
  return InvalidArgument("its ", axes, " are ", ShapeText(given.shape()),
                         ", but the input is ", spec.ToString(), ".", way_out);
}

// As [height, width, channels].
absl::StatusOr<Tensor> OneImage(const Tensor& tensor) {
  Dims shape = tensor.shape();
  while (shape.size() > 3 && shape[0] == 1) shape.erase(shape.begin());
  if (shape.size() == 2) shape.push_back(1);
  if (shape.size() == 3 && IsIn(tensor.dtype(), kReals)) {
    Tensor image = tensor.View(tensor.dtype(), shape);
    if (shape[2] <= 4) return image;
    if (shape[0] == 1 || (shape[0] == 3 && tensor.rank() > 3)) {
      return Transpose(image, Dims{1, 2, 0}).ToHost();
    }
  }
  return InvalidArgument(TensorSpec::Of(tensor).ToString(),
                         " is not one image of up to 4 channels");
}

Range GuessRange(const Tensor& floats) {
  // As bytes, so dark an image would be all black.
  const bool is_small = std::ranges::all_of(floats.elements<float>(),
                                            [](float x) { return x < 2; });
  const Range range = is_small ? Range{0, 1} : kBytes;
  Note(absl::StrCat("the image is saved with 0 as black and ", range.white,
                    " as white. --pixels BLACK,WHITE sets them."));
  return range;
}

absl::StatusOr<Tensor> PixelsOf(const Tensor& tensor,
                                std::optional<Range> range) {
  TFN_ASSIGN_OR_RETURN(Tensor image, OneImage(tensor));
  if (!HasRange(image.dtype())) range.reset();
  if (image.dtype() == DType::kUInt16) return image;
  if (!range && IsInteger(image.dtype())) {
    return ConvertArray(image, DType::kUInt8);
  }
  if (image.dtype() == DType::kBool) range = {0, 1};
  TFN_ASSIGN_OR_RETURN(Tensor floats, Floats(image));
  if (!range) range = GuessRange(floats);
  for (float& x : floats.mutable_elements<float>()) {
    x = std::round(std::clamp(Rescaled(x, *range, kBytes), 0.f, 255.f));
  }
  return ConvertArray(floats, DType::kUInt8);
}

absl::StatusOr<std::string> AsItIs(const Tensor& strings,
                                   std::string_view signature,
                                   std::string_view format) {
  if (strings.num_elements() == 1) {
    const std::string& bytes = strings.elements<std::string>()[0];
    if (bytes.starts_with(signature)) return bytes;
  }
  return InvalidArgument(TensorSpec::Of(strings).ToString(),
                         " does not hold one ", format, " file");
}

}  // namespace

bool IsImage(std::string_view bytes) { return ImageFormatOf(bytes).ok(); }

absl::StatusOr<Tensor> ReadImage(std::string_view bytes, const TensorSpec& spec,
                                 const MediaOptions& options) {
  Layout layout = LayoutOf(spec.shape);
  if (options.resize) AssumeSquare(layout);
  TFN_ASSIGN_OR_RETURN(const Tensor image, Decode(bytes, layout, spec.dtype));
  const Dims& given = image.shape();
  const Dims size = {layout.height == kUnknown ? given[0] : layout.height,
                     layout.width == kUnknown ? given[1] : layout.width};
  Value pixels = image;
  if (size[0] != given[0] || size[1] != given[1]) {
    if (!options.resize) {
      return Misfit(image, "height, width and channels", spec,
                    " --resize scales it.");
    }
    pixels = Resize(pixels, size, "bilinear", /*preserve_aspect_ratio=*/false,
                    /*antialias=*/true);
  }
  if (layout.has_channels_first) pixels = Transpose(pixels, Dims{2, 0, 1});
  TFN_ASSIGN_OR_RETURN(const Tensor host, pixels.ToHost());
  TFN_ASSIGN_OR_RETURN(Tensor floats, Floats(host));
  const bool is_float = IsInexact(spec.dtype);
  Range range = HasRange(spec.dtype) ? options.pixels.value_or(kBytes) : kBytes;
  if (spec.dtype == DType::kBool) range = {0, 1};
  for (float& x : floats.mutable_elements<float>()) {
    x = Rescaled(x, kBytes, range);
    if (!is_float) x = std::round(x);
  }
  std::vector<Dims> shapes = {floats.shape()};
  if (!spec.shape.has_rank()) shapes[0].insert(shapes[0].begin(), 1);
  if (layout.channels == 1) shapes.push_back(size);
  if (layout.flat_size != kUnknown) shapes = {{floats.num_elements()}};
  TFN_ASSIGN_OR_RETURN(Tensor fitted, FitArray(floats, spec, shapes));
  if (!spec.Covers(fitted)) {
    return Misfit(image, "height, width and channels", spec, "");
  }
  return fitted;
}

absl::StatusOr<Tensor> ReadWav(std::string_view bytes, const TensorSpec& spec,
                               MediaOptions& options) {
  int64_t length = kUnknown;
  for (const int64_t size : spec.shape.dims()) {
    if (size > kMostAudioChannels) length = std::max(length, size);
  }
  TFN_ASSIGN_OR_RETURN(
      Wav wav, ParseWav(bytes, /*channels=*/-1, options.resize ? length : -1));
  if (!options.sample_rate) options.sample_rate = wav.sample_rate;
  if (!IsInexact(spec.dtype)) {
    for (float& x : wav.audio.mutable_elements<float>()) {
      x = std::min(std::round(x * kInt16Scale), kInt16Scale - 1);
    }
  }
  Dims shape = wav.audio.shape();
  if (shape[1] == 1 && spec.shape.has_rank()) shape.pop_back();
  TFN_ASSIGN_OR_RETURN(Tensor fitted, FitArray(wav.audio, spec, {shape}));
  if (spec.Covers(fitted)) return fitted;
  return Misfit(wav.audio, "samples and channels", spec,
                length == kUnknown || length == shape[0]
                    ? ""
                    : " --resize cuts it, or adds silence.");
}

absl::StatusOr<std::string> SerializePng(const Tensor& tensor,
                                         const MediaOptions& options) {
  if (tensor.dtype() == DType::kString) return AsItIs(tensor, "\x89PNG", "PNG");
  TFN_ASSIGN_OR_RETURN(const Tensor pixels, PixelsOf(tensor, options.pixels));
  return EncodePng(pixels);
}

absl::StatusOr<std::string> SerializeJpeg(const Tensor& tensor,
                                          const MediaOptions& options) {
  if (tensor.dtype() == DType::kString) {
    return AsItIs(tensor, "\xff\xd8", "JPEG");
  }
  TFN_ASSIGN_OR_RETURN(const Tensor pixels, PixelsOf(tensor, options.pixels));
  return EncodeJpeg(pixels);
}

absl::StatusOr<std::string> SerializeWav(const Tensor& tensor,
                                         const MediaOptions& options) {
  if (tensor.dtype() == DType::kString) return AsItIs(tensor, "RIFF", "WAV");
  Dims shape = tensor.shape();
  shape.erase(std::remove(shape.begin(), shape.end(), 1), shape.end());
  if (shape.size() < 2) shape.resize(2, 1);
  if (shape.size() > 2 || shape[1] > kMostAudioChannels ||
      !IsIn(tensor.dtype(), kNumbers)) {
    return InvalidArgument(TensorSpec::Of(tensor).ToString(),
                           " is not one sound of up to ", kMostAudioChannels,
                           " channels");
  }
  TFN_ASSIGN_OR_RETURN(Tensor audio,
                       Floats(tensor.View(tensor.dtype(), shape)));
  if (IsInteger(tensor.dtype())) {
    TFN_RETURN_IF_ERROR(ConvertArray(tensor, DType::kInt16).status());
    for (float& x : audio.mutable_elements<float>()) x /= kInt16Scale;
  }
  if (!options.sample_rate) {
    Note(absl::StrCat("the sound is saved at ", kUsualSampleRate,
                      " Hz. --rate HZ sets that."));
  }
  return WavBytes({audio, options.sample_rate.value_or(kUsualSampleRate)});
}

}  // namespace tfn::cli
