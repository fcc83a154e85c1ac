// Converts one number to another element type.

#ifndef CORE_TENSOR_CONVERT_H_
#define CORE_TENSOR_CONVERT_H_

#include <cmath>
#include <limits>
#include <type_traits>

#include "core/tensor/dtype.h"

namespace tfn {

// As the Cast op does: a float that goes to an integer is truncated and
// saturates, with NaN as 0. An integer wraps. A complex number that goes to a
// real one loses its imaginary part, but is true if either part is not 0.
template <typename To, typename From>
To Convert(From x) {
  if constexpr (IsComplex(kDTypeOf<From>)) {
    if constexpr (IsComplex(kDTypeOf<To>)) {
      return To(x);
    } else if constexpr (std::is_same_v<To, bool>) {
      return x != From();
    } else {
      return Convert<To>(x.real());
    }
  } else if constexpr (IsComplex(kDTypeOf<To>)) {
    return To(Convert<typename To::value_type>(x));
  } else if constexpr (std::is_class_v<From>) {
    return Convert<To>(static_cast<float>(x));
  } else if constexpr (std::is_class_v<To>) {
    return static_cast<To>(static_cast<float>(x));
  } else if constexpr (std::is_same_v<To, bool>) {
    return x != 0;
  } else if constexpr (std::is_integral_v<To> &&
                       std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(x)) return 0;
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
    return static_cast<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace tfn

#endif  // CORE_TENSOR_CONVERT_H_
