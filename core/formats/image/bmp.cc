// BMP files that are not compressed: with a palette, or of 24 or 32 bits.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "core/formats/image/codecs.h"

namespace tfn {
namespace {

constexpr int64_t kFileHeaderBytes = 14;
constexpr int64_t kInfoHeaderBytes = 40;  // At least.

// A little-endian field; 0 past the end of the file.
template <typename T>
int64_t FieldAt(std::string_view bytes, size_t offset) {
  T field = 0;
  if (offset + sizeof(T) <= bytes.size())
    std::memcpy(&field, bytes.data() + offset, sizeof(T));
  return field;
}

// Whether the pixels are plain bytes of blue, green and red, or indices.
bool IsPlain(std::string_view bytes, int64_t bits) {
  constexpr int64_t kBitFields = 3;
  const int64_t compression = FieldAt<uint32_t>(bytes, 30);
  if (compression == kBitFields) {
    return bits == 32 && FieldAt<uint32_t>(bytes, 54) == 0xff0000 &&
           FieldAt<uint32_t>(bytes, 58) == 0xff00 &&
           FieldAt<uint32_t>(bytes, 62) == 0xff;
  }
  return compression == 0 &&
         (bits == 1 || bits == 4 || bits == 8 || bits == 24 || bits == 32);
}

// Blue, green, red and an unused byte for each index.
using Palette = std::array<std::array<uint8_t, 4>, 256>;

// An index that `stored` does not reach is that level of grey.
Palette PaletteOf(std::string_view stored) {
  Palette palette;
  for (int i = 0; i < 256; ++i) palette[i].fill(i);
  stored.copy(reinterpret_cast<char*>(palette.data()), sizeof(palette));
  return palette;
}

}  // namespace

absl::StatusOr<Tensor> codecs::DecodeBmp(std::string_view bytes,
                                         const ImageDecoding&) {
  const int64_t start = FieldAt<uint32_t>(bytes, 10);
  const int64_t headers = kFileHeaderBytes + FieldAt<uint32_t>(bytes, 14);
  if (headers < kFileHeaderBytes + kInfoHeaderBytes || start < headers ||
      start > std::ssize(bytes)) {
    return InvalidArgument(
        "invalid BMP file: its header is damaged, cut short or that of OS/2");
  }
  const int64_t width = FieldAt<int32_t>(bytes, 18);
  const int64_t signed_height = FieldAt<int32_t>(bytes, 22);
  const int64_t height = std::abs(signed_height);
  const int64_t bits = FieldAt<uint16_t>(bytes, 28);
  if (!IsPlain(bytes, bits)) {
    return InvalidArgument(
        "a BMP file must have 1, 4, 8, 24 or 32 bits for a pixel and no "
        "compression, but has ",
        bits, " bits and compression ", FieldAt<uint32_t>(bytes, 30));
  }
  const Palette palette = PaletteOf(bytes.substr(headers, start - headers));
  const bool is_grey =
      bits <= 8 && std::ranges::all_of(palette, [](const auto& colour) {
        return colour[0] == colour[1] && colour[1] == colour[2];
      });
  const int64_t channels = is_grey ? 1 : bits == 32 ? 4 : 3;
  TFN_RETURN_IF_ERROR(CheckSize({height, width, channels}));
  const int64_t stride = (width * bits + 31) / 32 * 4;
  if (std::ssize(bytes) - start < height * stride) {
    return InvalidArgument("invalid BMP file: it is cut short, with ",
                           bytes.size(), " of ", start + height * stride,
                           " bytes");
  }

  TFN_ASSIGN_OR_RETURN(
      Tensor image, Tensor::Allocate(DType::kUInt8, {height, width, channels}));
  uint8_t* to = image.mutable_elements<uint8_t>().data();
  for (int64_t y = 0; y < height; ++y) {
    const uint8_t* const row =
        reinterpret_cast<const uint8_t*>(bytes.data()) + start +
        (signed_height < 0 ? y : height - 1 - y) * stride;
    for (int64_t bit = 0; bit < width * bits; bit += bits) {
      const uint8_t* from = row + bit / 8;
      if (bits <= 8)
        from =
            palette[*from >> (8 - bits - bit % 8) & ((1 << bits) - 1)].data();
      for (int64_t i = 0; i < channels; ++i) *to++ = from[i < 3 ? 2 - i : i];
    }
  }
  return image;
}

}  // namespace tfn
