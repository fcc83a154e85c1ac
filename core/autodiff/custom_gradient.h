// Functions that bring their own gradient.

#ifndef CORE_AUTODIFF_CUSTOM_GRADIENT_H_
#define CORE_AUTODIFF_CUSTOM_GRADIENT_H_

#include <functional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/batching/custom_rule.h"  // IWYU pragma: export
#include "core/trace/value.h"

namespace tfn {

struct CustomResult {
  // Takes a gradient for each result (zeros where none came, and for those that
  // are not floats) and the handles of the trainable variables that the
  // function read. Gives a gradient, or null, for each input and then each
  // variable.
  using Backward = std::function<absl::StatusOr<Values>(ValueSpan gradients,
                                                        ValueSpan variables)>;

  Values results;
  Backward backward;
};

// Calls `forward`, which uses `inputs`, and gives its results. Their gradient
// is `backward`, whatever ops made them.
//
// Outside a trace, `backward` runs when a gradient is taken. Inside one it is
// traced now, and is not kept; if that fails, the error comes when a gradient
// is taken, with its code and message.
absl::StatusOr<Values> CustomGradient(
    absl::FunctionRef<absl::StatusOr<CustomResult>()> forward,
    ValueSpan inputs);

}  // namespace tfn

#endif  // CORE_AUTODIFF_CUSTOM_GRADIENT_H_
