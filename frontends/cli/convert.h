// Gives an array from a file the dtype of a model's input.

#ifndef FRONTENDS_CLI_CONVERT_H_
#define FRONTENDS_CLI_CONVERT_H_

#include "absl/status/statusor.h"
#include "core/tensor/tensor.h"

namespace tfn::cli {

// Both dtypes must be plain. A number is rounded to a float dtype, but any
// other change of a value is an error that names the element: a fraction or too
// large a number for an integer, or a finite number that would become infinite.
// A complex number goes to a real dtype only if its imaginary part is 0.
absl::StatusOr<Tensor> ConvertArray(const Tensor& array, DType dtype);

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_CONVERT_H_
