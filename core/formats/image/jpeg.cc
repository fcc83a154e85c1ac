// JPEG files, by libjpeg-turbo.

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <vector>

#include "core/formats/image/codecs.h"
#include "core/tensor/memory_limit.h"
#include "core/threads/cancel.h"
#include "jpeglib.h"

namespace tfn {
namespace {

// Each scan of a progressive file is a pass over the whole image, and may take
// only a few bytes. Encoders write about ten.
constexpr int kMaxScans = 500;

// Formats for printf, by the code of the message.
constexpr const char* kMessages[] = {
#define JCOPYRIGHT_SHORT ""
#define JVERSION ""
#define JMESSAGE(code, text) text,
#include "jerror.h"
};

codecs::Trap& TrapOf(void* client_data) {
  return *static_cast<codecs::Trap*>(client_data);
}

absl::Status ErrorOf(const jpeg_common_struct& info) {
  const std::string_view format = kMessages[info.err->msg_code];
  const int* const n = info.err->msg_parm.i;
  char text[JMSG_LENGTH_MAX];
  if (format.find("%s") != format.npos) {
    std::snprintf(text, sizeof(text), format.data(), info.err->msg_parm.s);
  } else {
    std::snprintf(text, sizeof(text), format.data(), n[0], n[1], n[2], n[3]);
  }
  return InvalidArgument(
      info.is_decompressor ? "invalid JPEG file: " : "cannot write a JPEG: ",
      text);
}

// The library's state, with its errors and cancels sent to `trap`.
template <typename Info>
struct Session {
  Session() {
    // jpeg_std_error would print, and Debian's build of it cannot be linked
    // into a shared library.
    errors.error_exit = [](j_common_ptr common) {
      TrapOf(common->client_data).Check([=] { return ErrorOf(*common); });
    };
    errors.emit_message = [](j_common_ptr, int) {};
    errors.reset_error_mgr = [](j_common_ptr) {};
    progress.progress_monitor = [](j_common_ptr common) {
      TrapOf(common->client_data).Check([=] {
        if (common->is_decompressor &&
            reinterpret_cast<j_decompress_ptr>(common)->input_scan_number >
                kMaxScans) {
          return InvalidArgument("a JPEG file may have at most ", kMaxScans,
                                 " scans");
        }
        return CheckCancel();
      });
    };
    info.err = &errors;
    info.client_data = &trap;
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&info)); }

  codecs::Trap trap;
  jpeg_error_mgr errors = {};
  jpeg_progress_mgr progress = {};
  Info info = {};
};

struct Source : jpeg_source_mgr {
  Source(std::string_view bytes, bool recovers)
      : jpeg_source_mgr(), recovers(recovers) {
    next_input_byte = reinterpret_cast<const JOCTET*>(bytes.data());
    bytes_in_buffer = bytes.size();
    init_source = term_source = [](j_decompress_ptr) {};
    resync_to_restart = jpeg_resync_to_restart;
    skip_input_data = [](j_decompress_ptr info, long count) {
      const size_t skipped =
          std::min<size_t>(std::max(count, 0L), info->src->bytes_in_buffer);
      info->src->next_input_byte += skipped;
      info->src->bytes_in_buffer -= skipped;
    };
    fill_input_buffer = [](j_decompress_ptr info) -> boolean {
      static constexpr JOCTET kEnd[] = {0xff, JPEG_EOI};
      Source& self = *static_cast<Source*>(info->src);
      if (std::exchange(self.has_ended, true) || !self.recovers) {
        TrapOf(info->client_data).Check([] {
          return InvalidArgument(
              "invalid JPEG file: it is cut short. decode_jpeg can read a part "
              "of an image with try_recover_truncated=True");
        });
      }
      self.next_input_byte = kEnd;
      self.bytes_in_buffer = sizeof(kEnd);
      return TRUE;
    };
  }

  bool recovers;
  bool has_ended = false;
};

struct Destination : jpeg_destination_mgr {
  Destination() : jpeg_destination_mgr() {
    init_destination = [](j_compress_ptr info) { Grow(info); };
    empty_output_buffer = Grow;
    term_destination = [](j_compress_ptr) {};
  }

  static boolean Grow(j_compress_ptr info) {
    Destination& self = *static_cast<Destination*>(info->dest);
    const size_t used = self.bytes.size();
    self.bytes.resize(std::max<size_t>(2 * used, 4096));
    self.next_output_byte = reinterpret_cast<JOCTET*>(self.bytes.data()) + used;
    self.free_in_buffer = self.bytes.size() - used;
    return TRUE;
  }

  std::string bytes;
};

using Reader = Session<jpeg_decompress_struct>;

absl::Status ReadHeader(Reader& reader, Source& source) {
  return reader.trap.Run([&] {
    jpeg_create_decompress(&reader.info);
    reader.info.src = &source;
    reader.info.progress = &reader.progress;
    jpeg_read_header(&reader.info, TRUE);
  });
}

Dims ShapeOf(const jpeg_decompress_struct& info) {
  return {info.image_height, info.image_width, info.num_components};
}

// Adobe's programs store the inks inverted.
void InksToRgb(const uint8_t* inks, bool inverted, int64_t width, uint8_t* to) {
  const int flip = inverted ? 0 : 255;
  for (int64_t x = 0; x < width; ++x, inks += 4) {
    for (int i = 0; i < 3; ++i)
      *to++ = (inks[i] ^ flip) * (inks[3] ^ flip) / 255;
  }
}

// Reads `window` into `image`, and counts the rows that are done in `rows`.
absl::Status ReadRows(Reader& reader, const ImageDecoding::Window& window,
                      Tensor& image, int64_t& rows) {
  jpeg_decompress_struct& info = reader.info;
  const int64_t stride = window.width * image.shape()[2];
  uint8_t* const pixels = image.mutable_elements<uint8_t>().data();
  const bool has_inks = info.out_color_space == JCS_CMYK;
  const bool is_narrowed = window.width != info.output_width;
  std::vector<uint8_t> line(has_inks || is_narrowed ? 4 * info.output_width
                                                    : 0);
  return reader.trap.Run([&] {
    jpeg_start_decompress(&info);
    // The library moves the left edge to the start of a block.
    JDIMENSION left = window.left;
    JDIMENSION width = window.width;
    if (is_narrowed) jpeg_crop_scanline(&info, &left, &width);
    if (window.top > 0) jpeg_skip_scanlines(&info, window.top);
    for (; rows < window.height; ++rows) {
      uint8_t* const row = pixels + rows * stride;
      JSAMPROW target = line.empty() ? row : line.data();
      jpeg_read_scanlines(&info, &target, 1);
      const uint8_t* const first =
          target + (window.left - left) * info.output_components;
      if (has_inks) {
        InksToRgb(first, info.saw_Adobe_marker, window.width, row);
      } else if (is_narrowed) {
        std::memcpy(row, first, stride);
      }
    }
  });
}

}  // namespace

absl::StatusOr<Dims> JpegShape(std::string_view bytes) {
  Reader reader;
  Source source(bytes, false);
  TFN_RETURN_IF_ERROR(ReadHeader(reader, source));
  return ShapeOf(reader.info);
}

absl::StatusOr<Tensor> codecs::DecodeJpeg(std::string_view bytes,
                                          const ImageDecoding& how) {
  if (how.ratio != 1 && how.ratio != 2 && how.ratio != 4 && how.ratio != 8)
    return InvalidArgument("ratio must be 1, 2, 4 or 8, not ", how.ratio);
  Reader reader;
  jpeg_decompress_struct& info = reader.info;
  Source source(bytes, how.try_recover_truncated);
  TFN_RETURN_IF_ERROR(ReadHeader(reader, source));
  // Whatever the ratio and the crop, several scans need all the coefficients.
  TFN_RETURN_IF_ERROR(CheckSize(ShapeOf(info)));
  if (jpeg_has_multiple_scans(&info) &&
      !HasRoomFor(NumElements(ShapeOf(info)) * sizeof(JCOEF))) {
    return OutOfMemory("the coefficients of a progressive JPEG");
  }

  const bool has_inks = info.num_components == 4;
  const bool is_grey = !has_inks && (how.channels == 0 ? info.num_components
                                                       : how.channels) == 1;
  info.out_color_space = has_inks  ? JCS_CMYK
                         : is_grey ? JCS_GRAYSCALE
                                   : JCS_RGB;
  info.do_fancy_upsampling = how.fancy_upscaling;
  info.scale_denom = how.ratio;
  info.dct_method = how.accurate_dct ? JDCT_ISLOW : JDCT_IFAST;
  TFN_RETURN_IF_ERROR(
      reader.trap.Run([&] { jpeg_calc_output_dimensions(&info); }));

  const int64_t height = info.output_height;
  const int64_t width = info.output_width;
  const ImageDecoding::Window window =
      how.crop.value_or(ImageDecoding::Window{0, 0, height, width});
  if (window.top < 0 || window.left < 0 || window.height <= 0 ||
      window.width <= 0 || window.height > height - window.top ||
      window.width > width - window.left) {
    return InvalidArgument(
        "the crop window ",
        ListText({window.top, window.left, window.height, window.width}),
        " (top, left, height, width) is empty or not within the image of ",
        height, " by ", width, " pixels");
  }
  TFN_ASSIGN_OR_RETURN(
      Tensor image,
      Tensor::Allocate(DType::kUInt8,
                       {window.height, window.width, is_grey ? 1 : 3}));
  int64_t rows = 0;
  absl::Status status = ReadRows(reader, window, image, rows);
  if (status.ok()) return image;
  if (!source.has_ended || !absl::IsInvalidArgument(status) ||
      !(static_cast<double>(rows) >=
        how.acceptable_fraction * static_cast<double>(window.height))) {
    return status;
  }
  std::ranges::fill(image.mutable_elements<uint8_t>().subspan(
                        rows * window.width * image.shape()[2]),
                    0);
  return image;
}

absl::StatusOr<std::string> EncodeJpeg(const Tensor& image,
                                       const JpegEncoding& how) {
  const Dims& shape = image.shape();
  if (image.dtype() != DType::kUInt8 || shape.size() != 3 ||
      (shape[2] != 1 && shape[2] != 3) ||
      std::max(shape[0], shape[1]) > JPEG_MAX_DIMENSION) {
    return InvalidArgument(
        "a JPEG holds uint8 [height, width, 1 or 3], with sides of at most ",
        JPEG_MAX_DIMENSION, ", but the image is ", image.dtype(), " ",
        ShapeText(shape));
  }
  TFN_RETURN_IF_ERROR(codecs::CheckSize(shape));
  if (how.quality < 0 || how.quality > 100)
    return InvalidArgument("quality must be from 0 to 100, not ", how.quality);
  if (!std::in_range<UINT16>(how.x_density) ||
      !std::in_range<UINT16>(how.y_density)) {
    return InvalidArgument("densities must be from 0 to 65535, not ",
                           how.x_density, " and ", how.y_density);
  }
  const std::string xmp = absl::StrCat("http://ns.adobe.com/xap/1.0/",
                                       std::string(1, '\0'), how.xmp_metadata);
  if (xmp.size() > 65533) {
    return InvalidArgument("xmp_metadata of ", how.xmp_metadata.size(),
                           " bytes does not fit in a JPEG marker of 64 KiB");
  }

  Session<jpeg_compress_struct> writer;
  Destination destination;
  TFN_RETURN_IF_ERROR(writer.trap.Run([&] {
    jpeg_compress_struct& info = writer.info;
    jpeg_create_compress(&info);
    info.dest = &destination;
    info.progress = &writer.progress;
    info.image_height = shape[0];
    info.image_width = shape[1];
    info.input_components = static_cast<int>(shape[2]);
    info.in_color_space = shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&info);
    info.optimize_coding = how.optimize_size;
    info.density_unit = how.density_per_cm ? 2 : 1;
    info.X_density = how.x_density;
    info.Y_density = how.y_density;
    jpeg_set_quality(&info, static_cast<int>(how.quality), TRUE);
    if (how.progressive) jpeg_simple_progression(&info);
    if (!how.chroma_downsampling)
      info.comp_info[0].h_samp_factor = info.comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(&info, TRUE);
    if (!how.xmp_metadata.empty()) {
      jpeg_write_marker(&info, JPEG_APP0 + 1,
                        reinterpret_cast<const JOCTET*>(xmp.data()),
                        xmp.size());
    }
    for (int64_t y = 0; y < shape[0]; ++y) {
      auto* row = const_cast<uint8_t*>(
          &image.elements<uint8_t>()[y * shape[1] * shape[2]]);
      jpeg_write_scanlines(&info, &row, 1);
    }
    jpeg_finish_compress(&info);
  }));
  return destination.bytes.substr(
      0, destination.bytes.size() - destination.free_in_buffer);
}

}  // namespace tfn
