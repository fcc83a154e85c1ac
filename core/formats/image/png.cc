// PNG files, by libpng.

#include <png.h>

#include <algorithm>
#include <cstring>

#include "core/formats/image/codecs.h"
#include "core/threads/cancel.h"

namespace tfn {
namespace {

// The library's state, with its errors sent to `trap`.
class Session {
 public:
  explicit Session(bool reads) : reads_(reads) {
    const auto create =
        reads ? png_create_read_struct : png_create_write_struct;
    png = create(PNG_LIBPNG_VER_STRING, this, Fail,
                 [](png_structp, const char*) {});
    info = png_create_info_struct(png);
    // CheckSize is the limit, and not the library's million rows or columns.
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    if (reads_) {
      png_destroy_read_struct(&png, &info, nullptr);
    } else {
      png_destroy_write_struct(&png, &info);
    }
  }

  codecs::Trap trap;
  png_structp png;
  png_infop info;

 private:
  static void Fail(png_structp png, const char* message) {
    Session& self = *static_cast<Session*>(png_get_error_ptr(png));
    self.trap.Check([&] {
      return InvalidArgument(
          self.reads_ ? "invalid PNG file: " : "cannot write a PNG: ", message);
    });
  }

  const bool reads_;
};

void Read(png_structp png, png_bytep to, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (rest.size() < count) png_error(png, "it is cut short");
  std::memcpy(to, rest.data(), count);
  rest.remove_prefix(count);
}

void Write(png_structp png, png_bytep from, size_t count) {
  static_cast<std::string*>(png_get_io_ptr(png))
      ->append(reinterpret_cast<const char*>(from), count);
}

int64_t OwnChannels(png_structp png, png_infop info) {
  if (png_get_color_type(png, info) != PNG_COLOR_TYPE_PALETTE)
    return png_get_channels(png, info);
  return png_get_valid(png, info, PNG_INFO_tRNS) != 0 ? 4 : 3;
}

// Has the library give so many channels, of 16 bits if `is_deep` and else of 8.
void AskFor(png_structp png, png_infop info, int64_t channels, bool is_deep) {
  const int type = png_get_color_type(png, info);
  const bool has_colour = (type & PNG_COLOR_MASK_COLOR) != 0;
  if (type == PNG_COLOR_TYPE_PALETTE) png_set_palette_to_rgb(png);
  if (!has_colour) png_set_expand_gray_1_2_4_to_8(png);
  if (channels % 2 == 1) {
    png_set_strip_alpha(png);
  } else if (png_get_valid(png, info, PNG_INFO_tRNS) != 0) {
    png_set_tRNS_to_alpha(png);
  } else if ((type & PNG_COLOR_MASK_ALPHA) == 0) {
    png_set_add_alpha(png, 0xffff, PNG_FILLER_AFTER);
  }
  if (has_colour && channels < 3)
    png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  if (!has_colour && channels >= 3) png_set_gray_to_rgb(png);
  if (is_deep) {
    png_set_swap(png);
  } else {
    png_set_strip_16(png);
  }
}

}  // namespace

absl::StatusOr<Tensor> codecs::DecodePng(std::string_view bytes,
                                         const ImageDecoding& how) {
  Session session(true);
  png_structp png = session.png;
  png_infop info = session.info;
  if (info == nullptr) return absl::ResourceExhaustedError("out of memory");
  TFN_RETURN_IF_ERROR(session.trap.Run([&] {
    png_set_read_fn(png, &bytes, Read);
    // Compressed text would be inflated, at any length, and go unused.
    png_set_keep_unknown_chunks(
        png, PNG_HANDLE_CHUNK_NEVER,
        reinterpret_cast<png_const_bytep>("zTXt\0iTXt\0iCCP"), 3);
    png_read_info(png, info);
  }));
  const int64_t height = png_get_image_height(png, info);
  const int64_t width = png_get_image_width(png, info);
  const int64_t own = OwnChannels(png, info);
  const int64_t channels = how.channels == 0 ? own : how.channels;
  TFN_RETURN_IF_ERROR(CheckSize({height, width, std::max(own, channels)}));
  const bool is_deep =
      png_get_bit_depth(png, info) == 16 && how.dtype != DType::kUInt8;
  TFN_ASSIGN_OR_RETURN(
      Tensor image, Tensor::Allocate(is_deep ? DType::kUInt16 : DType::kUInt8,
                                     {height, width, channels}));
  const size_t stride = image.bytes() / height;
  auto* const pixels = static_cast<png_bytep>(image.mutable_raw());
  TFN_RETURN_IF_ERROR(session.trap.Run([&] {
    AskFor(png, info, channels, is_deep);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (png_get_rowbytes(png, info) != stride)
      png_error(png, "its channels cannot be converted");
    for (int64_t i = 0; i < passes * height; ++i) {
      session.trap.Check(CheckCancel);
      png_read_row(png, pixels + i % height * stride, nullptr);
    }
    png_read_end(png, nullptr);
  }));
  return image;
}

absl::StatusOr<std::string> EncodePng(const Tensor& image,
                                      int64_t compression) {
  static constexpr int kTypes[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA,
                                   PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
  const Dims& shape = image.shape();
  if (!IsIn(image.dtype(), SetOf(DType::kUInt8, DType::kUInt16)) ||
      shape.size() != 3 || shape[2] > 4) {
    return InvalidArgument(
        "a PNG holds uint8 or uint16 [height, width, 1 to 4], but the image "
        "is ",
        image.dtype(), " ", ShapeText(shape));
  }
  TFN_RETURN_IF_ERROR(codecs::CheckSize(shape));
  if (compression < -1 || compression > 9) {
    return InvalidArgument("compression must be from -1 to 9, not ",
                           compression);
  }
  Session session(false);
  png_structp png = session.png;
  png_infop info = session.info;
  if (info == nullptr) return absl::ResourceExhaustedError("out of memory");
  std::string bytes;
  const size_t stride = image.bytes() / shape[0];
  TFN_RETURN_IF_ERROR(session.trap.Run([&] {
    png_set_write_fn(png, &bytes, Write, [](png_structp) {});
    png_set_compression_level(png, static_cast<int>(compression));
    png_set_compression_mem_level(png, 9);
    png_set_IHDR(png, info, shape[1], shape[0],
                 image.dtype() == DType::kUInt8 ? 8 : 16, kTypes[shape[2] - 1],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    png_set_swap(png);
    for (int64_t y = 0; y < shape[0]; ++y) {
      session.trap.Check(CheckCancel);
      png_write_row(png,
                    static_cast<png_const_bytep>(image.raw()) + y * stride);
    }
    png_write_end(png, nullptr);
  }));
  return bytes;
}

}  // namespace tfn
