// A model in any form that tracefn reads, opened from its path alone.

#ifndef CORE_SERIALIZE_MODEL_FILE_H_
#define CORE_SERIALIZE_MODEL_FILE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/serialize/graph_def.h"

namespace tfn {

// The inputs and outputs of a GraphDef are tensors, like "x:0". Those of a
// SavedModel are the keys of a signature, or for TensorFlow 1 also tensors.
class ModelFile {
 public:
  using Names = std::optional<std::vector<std::string>>;  // Or the defaults.

  struct Options {
    // These two are for a SavedModel only.
    std::string signature;  // By default the only one, or serving_default.
    Names tags;             // By default the only set, or "serve".
    LoadLimits limits;
  };

  struct Port {
    std::string name;
    TensorSpec spec;  // With DType::kInvalid if it is not known.
  };
  struct Entry {
    std::string signature;  // Empty for a GraphDef.
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    absl::Status status;             // Why it cannot be built.
    std::vector<std::string> lacks;  // Its unsupported features.
  };
  struct OpCount {
    std::string op;
    int64_t count;
    bool is_supported;
  };
  struct Summary {
    std::string format;
    std::vector<std::string> tags;
    std::vector<std::vector<std::string>> other_tags;
    std::vector<Entry> entries;
    std::vector<OpCount> ops;  // Of all nodes and functions, by name.
  };

  // The form is told by content.
  static absl::StatusOr<std::unique_ptr<ModelFile>> Open(std::string_view path,
                                                         Options options = {});
  virtual ~ModelFile() = default;

  // The default inputs for these outputs.
  virtual absl::StatusOr<std::vector<std::string>> Inputs(
      const Names& outputs) = 0;
  // The function's arguments are named after the inputs.
  virtual absl::StatusOr<LoadedGraph> Build(const Names& inputs,
                                            const Names& outputs) = 0;
  // Without names or a chosen signature, it has an entry for each signature.
  virtual Summary Summarize(const Names& inputs, const Names& outputs) = 0;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_MODEL_FILE_H_
