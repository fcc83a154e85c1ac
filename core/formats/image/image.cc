#include "core/formats/image/image.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "core/formats/image/codecs.h"

namespace tfn {
namespace {

struct Codec {
  std::string_view magic;
  absl::StatusOr<Tensor> (*decode)(std::string_view, const ImageDecoding&);
};

// In the order of ImageFormat.
constexpr Codec kCodecs[] = {
    {"\xff\xd8\xff", codecs::DecodeJpeg},
    {"\x89PNG\r\n\x1a\n", codecs::DecodePng},
    {"GIF8", codecs::DecodeGif},
    {"BM", codecs::DecodeBmp},
};

// Between 1, 3 and 4 channels of uint8.
absl::StatusOr<Tensor> WithChannels(const Tensor& image, int64_t channels) {
  Dims shape = image.shape();
  const int64_t had = std::exchange(shape.back(), channels);
  if (channels == 0 || channels == had) return image;
  TFN_RETURN_IF_ERROR(codecs::CheckSize(shape));
  TFN_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(DType::kUInt8, shape));
  const uint8_t* from = image.elements<uint8_t>().data();
  const absl::Span<uint8_t> all = result.mutable_elements<uint8_t>();
  for (uint8_t* to = all.begin(); to != all.end(); to += channels) {
    if (channels == 1) {
      *to = (299 * from[0] + 587 * from[1] + 114 * from[2] + 500) / 1000;
    } else {
      for (int i = 0; i < 3; ++i) to[i] = from[had == 1 ? 0 : i];
      if (channels == 4) to[3] = 255;
    }
    from += had;
  }
  return result;
}

template <typename From, typename To>
absl::StatusOr<Tensor> Scaled(const Tensor& image, To scale) {
  TFN_ASSIGN_OR_RETURN(Tensor result,
                       Tensor::Allocate(kDTypeOf<To>, image.shape()));
  std::ranges::transform(
      image.elements<From>(), result.mutable_elements<To>().begin(),
      [scale](From level) { return static_cast<To>(level * scale); });
  return result;
}

}  // namespace

absl::Status codecs::CheckSize(DimsView shape) {
  double elements = 1;
  for (const int64_t size : shape) elements *= static_cast<double>(size);
  if (std::ranges::min(shape) <= 0)
    return InvalidArgument("an image cannot have shape ", ListText(shape));
  if (elements <= kMaxImageElements) return absl::OkStatus();
  return InvalidArgument("an image of shape ", ListText(shape),
                         " is too large: the limit is ", kMaxImageElements,
                         " elements");
}

absl::StatusOr<ImageFormat> ImageFormatOf(std::string_view bytes) {
  for (const Codec& codec : kCodecs) {
    if (bytes.starts_with(codec.magic))
      return static_cast<ImageFormat>(&codec - kCodecs);
  }
  if (bytes.empty()) return InvalidArgument("the image file is empty");
  return InvalidArgument(
      "unknown image format: expected a JPEG, PNG, GIF or BMP file, but its "
      "bytes start with \"",
      absl::CHexEscape(bytes.substr(0, 16)), "\"");
}

absl::StatusOr<Tensor> DecodeImage(std::string_view bytes,
                                   const ImageDecoding& how) {
  if (how.channels < 0 || how.channels == 2 || how.channels > 4)
    return InvalidArgument("channels must be 0, 1, 3 or 4, not ", how.channels);
  if (!IsIn(how.dtype, SetOf(DType::kUInt8, DType::kUInt16, DType::kFloat32))) {
    return InvalidArgument("an image decodes to uint8, uint16 or float32, not ",
                           how.dtype);
  }
  TFN_ASSIGN_OR_RETURN(const ImageFormat format, ImageFormatOf(bytes));
  if (how.crop && format != ImageFormat::kJpeg)
    return InvalidArgument("only a JPEG file can be cropped as it is decoded");
  TFN_ASSIGN_OR_RETURN(Tensor image,
                       kCodecs[static_cast<int>(format)].decode(bytes, how));
  TFN_ASSIGN_OR_RETURN(image, WithChannels(image, how.channels));
  // As in TensorFlow, only a PNG's white is the greatest uint16.
  if (format == ImageFormat::kPng && image.dtype() == DType::kUInt8 &&
      how.dtype != DType::kUInt8) {
    TFN_ASSIGN_OR_RETURN(image, Scaled<uint8_t>(image, uint16_t{257}));
  }
  if (image.dtype() == how.dtype) return image;
  if (image.dtype() == DType::kUInt16)
    return Scaled<uint16_t>(image, static_cast<float>(1.0 / 65535));
  if (how.dtype == DType::kUInt16) return Scaled<uint8_t>(image, uint16_t{256});
  return Scaled<uint8_t>(image, static_cast<float>(1.0 / 255));
}

}  // namespace tfn
