// Gives an array the dtype and shape of a model's input.

#ifndef FRONTENDS_CLI_VALUES_CONVERT_H_
#define FRONTENDS_CLI_VALUES_CONVERT_H_

#include <vector>

#include "absl/status/statusor.h"
#include "core/graph/spec.h"
#include "core/tensor/tensor.h"

namespace tfn::cli {

// Both dtypes must be plain. A number is rounded to a float dtype, but any
// other change of a value is an error that names the element: a fraction or too
// large a number for an integer, or a finite number that would become infinite.
// A complex number goes to a real dtype only if its imaginary part is 0.
absl::StatusOr<Tensor> ConvertArray(const Tensor& array, DType dtype);

// The array in the first of `shapes` that fits `spec` once axes of size 1 are
// put around it, in front where they can be, and converted. If none fits, the
// array as it is. By default its own shape is tried.
absl::StatusOr<Tensor> FitArray(const Tensor& array, const TensorSpec& spec,
                                std::vector<Dims> shapes = {});

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_VALUES_CONVERT_H_
