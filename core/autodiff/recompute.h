// Trades time for memory in reverse mode.

#ifndef CORE_AUTODIFF_RECOMPUTE_H_
#define CORE_AUTODIFF_RECOMPUTE_H_

#include <functional>

#include "absl/status/statusor.h"
#include "core/trace/value.h"

namespace tfn {

using Computation = std::function<absl::StatusOr<Values>()>;

// Gives the results of `compute`. Their gradient is as ever, but it computes
// the values in between again, where it would have kept them. It sees the same
// random draws and values of variables, and writes no variable a second time.
//
// Outside a trace, `compute` is called again for each gradient, so it must own
// what it reads. Inside one it is called once, and is not kept.
absl::StatusOr<Values> RecomputeGradient(const Computation& compute);

}  // namespace tfn

#endif  // CORE_AUTODIFF_RECOMPUTE_H_
