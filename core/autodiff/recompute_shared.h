// What recomputation in a trace and outside one have in common.

#ifndef CORE_AUTODIFF_RECOMPUTE_SHARED_H_
#define CORE_AUTODIFF_RECOMPUTE_SHARED_H_

#include "absl/functional/function_ref.h"
#include "core/autodiff/custom_gradient.h"
#include "core/autodiff/recompute.h"

namespace tfn {

absl::StatusOr<Values> RecomputeInTrace(const Computation& compute);

// Gives `results` the gradient `backward`, which is for `targets`.
absl::StatusOr<Values> WithGradient(ValueSpan results, ValueSpan targets,
                                    const CustomResult::Backward& backward);

// Runs `compute` under a new tape, and takes the `gradients` of its results
// back to `sources`.
absl::StatusOr<Values> GradientsThrough(
    absl::FunctionRef<absl::StatusOr<Values>()> compute, ValueSpan sources,
    ValueSpan gradients);

}  // namespace tfn

#endif  // CORE_AUTODIFF_RECOMPUTE_SHARED_H_
