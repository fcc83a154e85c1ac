// Reads and writes image files. The pixels are those that TensorFlow gives.

#ifndef CORE_FORMATS_IMAGE_IMAGE_H_
#define CORE_FORMATS_IMAGE_IMAGE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/tensor/tensor.h"

namespace tfn {

// The most elements (frames x height x width x channels) that a file may unfold
// to. A file is measured by its headers, before its pixels get any memory.
inline constexpr int64_t kMaxImageElements = int64_t{1} << 29;

enum class ImageFormat : uint8_t { kJpeg, kPng, kGif, kBmp };

// By the first bytes of a file. The error names what it found instead.
absl::StatusOr<ImageFormat> ImageFormatOf(std::string_view bytes);

struct ImageDecoding {
  struct Window {
    int64_t top, left, height, width;
  };

  // 1 is grey, 3 is RGB and 4 is RGBA. With 0 it is what the file has, and RGB
  // for a GIF or a CMYK JPEG.
  int64_t channels = 0;
  DType dtype = DType::kUInt8;  // Or kUInt16, or kFloat32 in [0, 1].
  // Whether a GIF gives all its frames, along one more axis in front.
  bool all_frames = false;

  // The rest is for JPEG.
  int64_t ratio = 1;  // Shrinks the image by 1, 2, 4 or 8.
  bool fancy_upscaling = true;
  bool accurate_dct = false;
  // Reads a file that is cut short as far as it goes; the rest is grey.
  bool try_recover_truncated = false;
  // Without that, the share of rows that must be there; the rest are black.
  double acceptable_fraction = 1;
  std::optional<Window> crop;  // Of the image as `ratio` has shrunk it.
};

// A JPEG, PNG, GIF or BMP file as [height, width, channels].
absl::StatusOr<Tensor> DecodeImage(std::string_view bytes,
                                   const ImageDecoding& how = {});

// The height, width and channels that the header of a JPEG file states.
absl::StatusOr<Dims> JpegShape(std::string_view bytes);

struct JpegEncoding {
  int64_t quality = 95;  // From 0 to 100.
  bool progressive = false;
  bool optimize_size = false;
  bool chroma_downsampling = true;
  bool density_per_cm = false;  // Else per inch.
  int64_t x_density = 300;
  int64_t y_density = 300;
  std::string_view xmp_metadata;
};

// `image` is uint8 [height, width, 1 or 3], on the host.
absl::StatusOr<std::string> EncodeJpeg(const Tensor& image,
                                       const JpegEncoding& how = {});

// `image` is uint8 or uint16 [height, width, 1 to 4], on the host.
// `compression` is zlib's level: 0 to 9, or -1 for its default.
absl::StatusOr<std::string> EncodePng(const Tensor& image,
                                      int64_t compression = -1);

}  // namespace tfn

#endif  // CORE_FORMATS_IMAGE_IMAGE_H_
