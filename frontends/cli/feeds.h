// The values that a command line gives for a model's inputs.

#ifndef FRONTENDS_CLI_FEEDS_H_
#define FRONTENDS_CLI_FEEDS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/files/load_limits.h"
#include "core/graph/spec.h"
#include "frontends/cli/values/media.h"
#include "frontends/cli/values/source.h"

namespace tfn::cli {

struct Feed {
  struct Piece {
    std::string origin;  // A file or a literal, as it was given.
    bool is_file;
    Reader read;
  };

  std::string name;
  // Several are the examples of a batch. With none, the value is made up.
  std::vector<Piece> pieces;
  std::optional<Dims> shape;  // In place of the input's own.

  // A tensor that fits `spec`, for the input that the model calls `input`.
  absl::StatusOr<Tensor> Get(const std::string& input,
                             const TensorSpec& spec) const;
};

// The feed for the input `name`, which is added if there is none.
Feed& FeedFor(const std::string& name, std::vector<Feed>& feeds);

// Each argument is like "NAME=SOURCE", or just a source. `own_inputs` gives
// the names for those that have none. `media` must outlive the result.
absl::StatusOr<std::vector<Feed>> ReadFeeds(
    const std::vector<std::string>& arguments, const LoadLimits& limits,
    MediaOptions& media,
    absl::FunctionRef<absl::StatusOr<std::vector<std::string>>()> own_inputs);

// For an argument like "NAME=8,28,28", where -1 is a size that is not known.
absl::Status SetShape(const std::string& argument, std::vector<Feed>& feeds);

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_FEEDS_H_
