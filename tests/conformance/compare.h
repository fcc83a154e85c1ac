// Says how a result differs from the reference's.

#ifndef TESTS_CONFORMANCE_COMPARE_H_
#define TESTS_CONFORMANCE_COMPARE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "tests/conformance/case.h"

namespace tfn::conformance {

// The outputs of a run, on the host, with each list stacked; or its error.
using Outcome = absl::StatusOr<std::vector<Tensor>>;

// `value`, a tensor or a list in any memory, as an array on the host.
absl::StatusOr<Tensor> AsHostArray(const Tensor& value);

// Errors must agree in their code and in the instruction that they name.
absl::Status Compare(const Outcome& got, const Outcome& want,
                     const Tolerance& tolerance);

}  // namespace tfn::conformance

#endif  // TESTS_CONFORMANCE_COMPARE_H_
