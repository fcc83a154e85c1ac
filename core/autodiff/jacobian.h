// Jacobians, as one pass that is batched over the elements of the target or of
// the source.

#ifndef CORE_AUTODIFF_JACOBIAN_H_
#define CORE_AUTODIFF_JACOBIAN_H_

#include <cstdint>
#include <limits>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/trace/value.h"

namespace tfn {

class Record;

// How many elements of the target one pass serves. Memory grows with it.
inline constexpr int64_t kAllAtOnce = std::numeric_limits<int32_t>::max();

// Gives a gradient or null for each source, from one for the target.
using Pullback = absl::FunctionRef<absl::StatusOr<Values>(const Value& seed)>;

// See GradientTape. `at_once` is positive.
absl::StatusOr<Values> JacobianOf(const Value& target, ValueSpan sources,
                                  Pullback pullback, int64_t at_once);
// The same Jacobians in forward mode, from the ops that `record` holds, if the
// sources have far fewer elements than the target. Nullopt if they have not, or
// if only a backward pass can tell the result.
std::optional<Values> ForwardJacobianOf(const Value& target, ValueSpan sources,
                                        const Record& record, int64_t at_once);
Value BatchJacobianOf(const Value& target, const Value& source,
                      Pullback pullback, int64_t at_once);
// Whether their shapes allow the second.
absl::Status CheckBatchJacobian(const Value& target, const Value& source);

}  // namespace tfn

#endif  // CORE_AUTODIFF_JACOBIAN_H_
