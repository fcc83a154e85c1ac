// GIF files. giflib unpacks each frame, which is then laid over the one before.

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/formats/image/codecs.h"
#include "core/threads/cancel.h"
#include "gif_lib.h"

namespace tfn {
namespace {

absl::Status ErrorOf(int code) {
  const char* const text =
      code == D_GIF_ERR_READ_FAILED ? "it is cut short" : GifErrorString(code);
  return InvalidArgument("invalid GIF file: ",
                         text != nullptr ? text : "it is damaged");
}

absl::Status Check(const GifFileType& file, int result) {
  return result == GIF_OK ? absl::OkStatus() : ErrorOf(file.Error);
}

int Read(GifFileType* file, GifByteType* to, int count) {
  auto& rest = *static_cast<std::string_view*>(file->UserData);
  const size_t read = rest.copy(reinterpret_cast<char*>(to), count);
  rest.remove_prefix(read);
  return static_cast<int>(read);
}

// Calls `visit` on the first `most` frames. It must read past their pixels.
absl::Status ForEachFrame(
    std::string_view bytes, int64_t most,
    absl::FunctionRef<absl::Status(GifFileType&, const GraphicsControlBlock&)>
        visit) {
  int error = 0;
  const auto close = [](GifFileType* each) { DGifCloseFile(each, nullptr); };
  const std::unique_ptr<GifFileType, decltype(close)> owner(
      DGifOpen(&bytes, Read, &error));
  if (owner == nullptr) return ErrorOf(error);
  GifFileType& file = *owner;
  constexpr GraphicsControlBlock kOpaque = {.TransparentColor =
                                                NO_TRANSPARENT_COLOR};
  GraphicsControlBlock control = kOpaque;
  // Some programs leave out the byte that ends a file.
  while (most > 0 && !bytes.empty()) {
    TFN_RETURN_IF_ERROR(CheckCancel());
    GifRecordType type;
    TFN_RETURN_IF_ERROR(Check(file, DGifGetRecordType(&file, &type)));
    if (type == TERMINATE_RECORD_TYPE) break;
    if (type == IMAGE_DESC_RECORD_TYPE) {
      TFN_RETURN_IF_ERROR(Check(file, DGifGetImageHeader(&file)));
      TFN_RETURN_IF_ERROR(visit(file, std::exchange(control, kOpaque)));
      --most;
      continue;
    }
    int code;
    GifByteType* block;
    TFN_RETURN_IF_ERROR(Check(file, DGifGetExtension(&file, &code, &block)));
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr)
      DGifExtensionToGCB(block[0], block + 1, &control);
    while (block != nullptr)
      TFN_RETURN_IF_ERROR(Check(file, DGifGetExtensionNext(&file, &block)));
  }
  return absl::OkStatus();
}

// [frames, height, width, 3], with no pixel unpacked.
absl::StatusOr<Dims> Measure(std::string_view bytes, int64_t most) {
  Dims shape = {0, 0, 0, 3};
  TFN_RETURN_IF_ERROR(ForEachFrame(
      bytes, most, [&](GifFileType& file, const GraphicsControlBlock&) {
        const GifImageDesc& frame = file.Image;
        TFN_RETURN_IF_ERROR(codecs::CheckSize({frame.Height, frame.Width, 3}));
        ++shape[0];
        shape[1] = std::max<int64_t>(
            {shape[1], file.SHeight, frame.Top + frame.Height});
        shape[2] = std::max<int64_t>(
            {shape[2], file.SWidth, frame.Left + frame.Width});
        GifByteType* block;
        do {
          TFN_RETURN_IF_ERROR(Check(file, DGifGetCodeNext(&file, &block)));
        } while (block != nullptr);
        return codecs::CheckSize(shape);
      }));
  if (shape[0] == 0) return InvalidArgument("the GIF file has no frame");
  return shape;
}

// Unpacks the file's current frame onto a canvas with rows of `stride` bytes.
absl::Status Paint(GifFileType& file, int transparent, uint8_t* canvas,
                   int64_t stride) {
  struct Pass {
    int first, step;
  };
  static constexpr Pass kPasses[] = {{0, 1}, {0, 8}, {4, 8}, {2, 4}, {1, 2}};
  const GifImageDesc& frame = file.Image;
  const ColorMapObject* const palette =
      frame.ColorMap != nullptr ? frame.ColorMap : file.SColorMap;
  if (palette == nullptr) return ErrorOf(D_GIF_ERR_NO_COLOR_MAP);
  std::vector<GifPixelType> line(frame.Width);
  for (const Pass pass : frame.Interlace ? absl::MakeSpan(kPasses).subspan(1)
                                         : absl::MakeSpan(kPasses).first(1)) {
    for (int y = pass.first; y < frame.Height; y += pass.step) {
      TFN_RETURN_IF_ERROR(CheckCancel());
      TFN_RETURN_IF_ERROR(
          Check(file, DGifGetLine(&file, line.data(), frame.Width)));
      uint8_t* to = canvas + (frame.Top + y) * stride + 3 * int64_t{frame.Left};
      for (const GifPixelType index : line) {
        if (index != transparent) {
          if (index >= palette->ColorCount)
            return ErrorOf(D_GIF_ERR_IMAGE_DEFECT);
          std::memcpy(to, &palette->Colors[index], 3);
        }
        to += 3;
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tensor> codecs::DecodeGif(std::string_view bytes,
                                         const ImageDecoding& how) {
  TFN_ASSIGN_OR_RETURN(const Dims shape,
                       Measure(bytes, how.all_frames ? INT64_MAX : 1));
  TFN_ASSIGN_OR_RETURN(Tensor frames, Tensor::Zeros(DType::kUInt8, shape));
  const int64_t stride = 3 * shape[2];
  const int64_t size = shape[1] * stride;
  const absl::Span<uint8_t> all = frames.mutable_elements<uint8_t>();
  uint8_t* next = all.begin();
  TFN_RETURN_IF_ERROR(ForEachFrame(
      bytes, shape[0],
      [&](GifFileType& file, const GraphicsControlBlock& control) {
        // Each frame also sets the canvas on which the next one is painted.
        uint8_t* const canvas = std::exchange(next, next + size);
        const bool is_last = next == all.end();
        const bool restores = control.DisposalMode == DISPOSE_PREVIOUS;
        if (!is_last && restores) std::memcpy(next, canvas, size);
        TFN_RETURN_IF_ERROR(
            Paint(file, control.TransparentColor, canvas, stride));
        if (is_last || restores) return absl::OkStatus();
        std::memcpy(next, canvas, size);
        if (control.DisposalMode == DISPOSE_BACKGROUND) {
          const GifImageDesc& frame = file.Image;
          for (int64_t y = frame.Top; y < frame.Top + frame.Height; ++y) {
            std::fill_n(next + y * stride + 3 * int64_t{frame.Left},
                        3 * frame.Width, 0);
          }
        }
        return absl::OkStatus();
      }));
  if (how.all_frames) return frames;
  return frames.View(DType::kUInt8, DimsView(shape).subspan(1));
}

}  // namespace tfn
