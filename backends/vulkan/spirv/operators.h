// The instructions that Vulkan defines exactly, as operators on `Val`s. A
// number beside a `Val` takes its type. No driver may regroup or fuse the float
// operators.

#ifndef BACKENDS_VULKAN_SPIRV_OPERATORS_H_
#define BACKENDS_VULKAN_SPIRV_OPERATORS_H_

#include <concepts>
#include <cstdint>

#include "backends/vulkan/spirv/shader.h"

namespace tfn::vulkan {

// A `Val`, or a number.
class Arg {
 public:
  // NOLINTBEGIN(google-explicit-constructor): formulas should read as such.
  Arg(Val value) : value_(value) {}
  Arg(double real) : real_(real) {}
  template <std::integral T>
  Arg(T whole)
      : real_(static_cast<double>(whole)),
        whole_(static_cast<uint64_t>(whole)) {}
  // NOLINTEND(google-explicit-constructor)

  // Itself, with the type of `other` if it is a number.
  Val Beside(const Arg& other) const;

 private:
  Val value_;
  double real_ = 0;
  uint64_t whole_ = 0;
};

inline Val Like(Val model, Arg number) { return number.Beside(model); }

Val operator+(Arg x, Arg y);
Val operator-(Arg x, Arg y);
Val operator*(Arg x, Arg y);
// Integers round towards zero. Floats may be 2.5 ulp off: see Divide.
Val operator/(Arg x, Arg y);
Val operator%(Arg x, Arg y);  // Unsigned only.
Val operator-(Val x);

// On bools and integers.
Val operator&(Arg x, Arg y);
Val operator|(Arg x, Arg y);
Val operator^(Arg x, Arg y);
Val operator!(Val x);
// The count must be below the width.
Val operator<<(Arg x, Arg count);
Val operator>>(Arg x, Arg count);

Val Eq(Arg x, Arg y);
Val Ne(Arg x, Arg y);
Val operator<(Arg x, Arg y);
Val operator<=(Arg x, Arg y);
inline Val operator>(Arg x, Arg y) { return y < x; }
inline Val operator>=(Arg x, Arg y) { return y <= x; }

Val Select(Val condition, Arg yes, Arg no);
// These give `x` if either is NaN.
Val Min(Arg x, Arg y);
Val Max(Arg x, Arg y);
inline Val Clamp(Val x, Arg low, Arg high) { return Min(Max(x, low), high); }

// x * y + z, which the driver may or may not round twice.
Val MulAdd(Val x, Arg y, Arg z);
// The upper word of the product of two 32-bit words.
Val MulHigh(Val x, Arg y);
// A function of GLSL.std.450.
Val Glsl(uint32_t instruction, Val x);

// The same bits.
Val As(Val x, Type type);
// The same number. A float must be in the range of the integer that it becomes.
Val To(Val x, Type type);

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_SPIRV_OPERATORS_H_
