// The values that a command line gives for a model's inputs.

#ifndef FRONTENDS_CLI_FEEDS_H_
#define FRONTENDS_CLI_FEEDS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/graph/spec.h"
#include "core/serialize/files/load_limits.h"

namespace tfn::cli {

struct Feed {
  std::string name;
  std::string origin;  // A file or a literal, as it was given.
  Tensor tensor;       // From a file.
  // To make up, where there is no origin. By default unknown sizes are 1.
  std::optional<Dims> shape;

  // A tensor that fits `spec`, for the input that the model calls `input`.
  absl::StatusOr<Tensor> Get(const std::string& input,
                             const TensorSpec& spec) const;
};

// Each argument is like "NAME=SOURCE", or just a source. `own_inputs` gives
// the names for those that have none.
absl::StatusOr<std::vector<Feed>> ReadFeeds(
    const std::vector<std::string>& arguments, const LoadLimits& limits,
    absl::FunctionRef<absl::StatusOr<std::vector<std::string>>()> own_inputs);

// For an argument like "NAME=8,28,28".
absl::StatusOr<Feed> MadeUpFeed(const std::string& argument);

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_FEEDS_H_
