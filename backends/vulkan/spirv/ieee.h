// What IEEE 754 defines exactly and Vulkan does not, done on the bits of
// float32 and float64.

#ifndef BACKENDS_VULKAN_SPIRV_IEEE_H_
#define BACKENDS_VULKAN_SPIRV_IEEE_H_

#include <cstdint>
#include <limits>

#include "backends/vulkan/spirv/operators.h"

namespace tfn::vulkan {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// The layout of a float's bits.
struct Format {
  explicit Format(Val x)
      : wide(x.type == Type::kF64),
        fraction(wide ? 52 : 23),
        bias(wide ? 1023 : 127) {}

  uint64_t unit() const { return uint64_t{1} << fraction; }
  uint64_t sign() const { return uint64_t{1} << (wide ? 63 : 31); }
  uint64_t infinity() const { return (2 * bias + 1) * unit(); }

  bool wide;
  int fraction;  // Bits.
  int bias;
};

inline Val Bits(Val x) { return As(x, UnsignedLike(x.type)); }

Val Abs(Val x);
Val CopySign(Val magnitude, Val sign);
Val SignBit(Val x);
Val IsNaN(Val x);
Val IsFinite(Val x);
// 2 to the power of an int32 that lies in the normal range.
Val PowerOfTwo(Val exponent, Type type);
// GLSLstd450Floor or Ceil, with the sign of a zero kept.
Val Rounded(uint32_t instruction, Val x);

// Rounded correctly, if the operands and the result are not subnormal.
Val Divide(Val x, Val y);
Val Sqrt(Val x);
// C's fmod, which is exact.
Val Remainder(Val x, Val y);
// Within 2.5 ulp for a divisor of moderate size, also in float64, where Vulkan
// promises no more than for float32.
Val FastDivide(Arg x, Val y);

// Between float32 and the bits of the 16-bit floats, to nearest even.
Val FromHalf(Val bits);
Val ToHalf(Val x);
Val FromBFloat(Val bits);
Val ToBFloat(Val x);

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_SPIRV_IEEE_H_
