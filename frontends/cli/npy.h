// NumPy's .npy format.

#ifndef FRONTENDS_CLI_NPY_H_
#define FRONTENDS_CLI_NPY_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/files/load_limits.h"
#include "core/tensor/tensor.h"

namespace tfn::cli {

// Reads every version, in either byte order and either element order. Unicode
// strings become UTF-8.
absl::StatusOr<Tensor> ParseNpy(std::string_view bytes,
                                const LoadLimits& limits);

// For a host tensor. Fails on what NumPy cannot hold, such as bfloat16.
absl::StatusOr<std::string> SerializeNpy(const Tensor& tensor);

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_NPY_H_
