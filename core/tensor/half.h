// The 16-bit floats, as storage: arithmetic goes through float.

#ifndef CORE_TENSOR_HALF_H_
#define CORE_TENSOR_HALF_H_

#include <bit>
#include <cstdint>

namespace tfn {

// IEEE 754 binary16. Conversion rounds to nearest even.
struct Float16 {
  Float16() = default;
  explicit constexpr Float16(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = word & 0x7fffffff;
    uint32_t rounded = 0;
    if (magnitude >= 0x47800000) {  // 65536 or more, or NaN.
      rounded = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    } else if (magnitude < 0x38800000) {  // Subnormal: let an addition round.
      rounded =
          std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) -
          std::bit_cast<uint32_t>(0.5f);
    } else {
      rounded =
          (magnitude - 0x38000000 + 0xfff + ((magnitude >> 13) & 1)) >> 13;
    }
    bits = static_cast<uint16_t>(((word >> 16) & 0x8000) | rounded);
  }

  explicit constexpr operator float() const {
    const uint32_t sign = (bits & 0x8000u) << 16;
    const uint32_t magnitude = bits & 0x7fffu;
    uint32_t word = (magnitude << 13) + 0x38000000;
    if (magnitude >= 0x7c00) {
      word |= 0x7f800000;
    } else if (magnitude < 0x400) {
      word = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
    }
    return std::bit_cast<float>(sign | word);
  }

  uint16_t bits = 0;
};

// The upper half of a float. Conversion rounds to nearest even.
struct BFloat16 {
  BFloat16() = default;
  explicit constexpr BFloat16(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const bool is_nan = (word & 0x7fffffff) > 0x7f800000;
    bits = static_cast<uint16_t>(
        (is_nan ? word | 0x400000 : word + 0x7fff + ((word >> 16) & 1)) >> 16);
  }

  explicit constexpr operator float() const {
    return std::bit_cast<float>(uint32_t{bits} << 16);
  }

  uint16_t bits = 0;
};

}  // namespace tfn

#endif  // CORE_TENSOR_HALF_H_
