// tf.debugging.enable_check_numerics. What is checked is what a user sees: the
// results of builders and the gradients that flow between ops. The steps of a
// formula are not, as they may hold infinities that a later step leaves out.

#ifndef CORE_OPS_KIT_NUMERICS_CHECK_H_
#define CORE_OPS_KIT_NUMERICS_CHECK_H_

#include <string_view>

#include "absl/status/status.h"
#include "core/trace/value.h"

namespace tfn {

namespace numerics_internal {
inline constinit thread_local bool is_checking = false;
}  // namespace numerics_internal

// Whether this thread has turned the checks on.
inline bool IsCheckingNumerics() { return numerics_internal::is_checking; }
inline void SetCheckingNumerics(bool on) {
  numerics_internal::is_checking = on;
}

// These fail if a float is infinite or NaN: now, or while tracing on each call.
// They skip errors, and values of other dtypes.
absl::Status CheckResultsOf(std::string_view builder, ValueSpan results);
absl::Status CheckGradientOf(std::string_view op, const Value& gradient);

}  // namespace tfn

#endif  // CORE_OPS_KIT_NUMERICS_CHECK_H_
