// For formulas that serve real and complex numbers alike. Abs, IsNan and
// IsFinite take only real ones, as TensorFlow's ops do.

#ifndef CORE_OPS_MATH_COMPLEX_H_
#define CORE_OPS_MATH_COMPLEX_H_

#include "core/trace/value.h"

namespace tfn {

Value Modulus(const Value& x);  // tf.abs, which is real.
Value HasNan(const Value& x);   // In either part.
Value HasFiniteParts(const Value& x);

}  // namespace tfn

#endif  // CORE_OPS_MATH_COMPLEX_H_
