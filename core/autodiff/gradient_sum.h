// The sum of the gradients that the uses of one value send back.

#ifndef CORE_AUTODIFF_GRADIENT_SUM_H_
#define CORE_AUTODIFF_GRADIENT_SUM_H_

#include "core/trace/value.h"

namespace tfn {

// It stays accurate over many parts: it adds them in blocks, and in float32 if
// they have 16 bits.
class GradientSum {
 public:
  // A part of 16 bits may come as float32.
  absl::Status Add(const Value& part);
  // Null without any part. It may be float32 for parts of 16 bits.
  Value Get() const;

 private:
  Value blocks_;  // The sum of the full ones.
  Value recent_;
  int count_ = 0;  // Of the parts in `recent_`.
};

}  // namespace tfn

#endif  // CORE_AUTODIFF_GRADIENT_SUM_H_
