// TensorFlow's SavedModels: a folder with functions and their variables.

#ifndef CORE_SERIALIZE_SAVED_MODEL_SAVED_MODEL_H_
#define CORE_SERIALIZE_SAVED_MODEL_SAVED_MODEL_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/serialize/checkpoint/object_graph.h"
#include "core/serialize/import/loaded_graph.h"

namespace tfn {
namespace wire {
class GraphDef;
}  // namespace wire
class PinnedFile;

inline constexpr std::string_view kDefaultSignature = "serving_default";

struct SavedModelOptions {
  // All the tags of the graph to load. Needed if the file has several.
  std::optional<std::vector<std::string>> tags;
  // Variables that the checkpoint lacks are left without a value.
  bool allow_partial_checkpoint = false;
  bool skip_checkpoint = false;  // Leaves all without a value.
  LoadLimits limits;
};

struct SignatureInfo {
  struct Port {
    std::string key;
    std::string tensor;  // Its name in the graph, if the file tells.
    TensorSpec spec;     // Has DType::kInvalid if that is unsupported.
  };

  std::string name;
  // In the order of the function's arguments and results. A sparse or ragged
  // tensor has a port for each of its parts.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  int trace = 0;
};

// The place of each name among a signature's keys for a `role`: "input" or
// "output".
absl::StatusOr<std::vector<size_t>> LocateKeys(
    const std::vector<std::string>& names, const std::vector<std::string>& keys,
    std::string_view role);

// The places of some of a function's results, or nullopt for all.
using ResultPlaces = std::optional<std::vector<size_t>>;

// A `path` is a model's folder, its saved_model.pb or saved_model.pbtxt, or a
// folder of numbered versions, of which the highest counts.
//
// Opening one reads no variable and builds no function. It gives one version,
// whatever is saved at `path` meanwhile or later. Thread-safe.
class SavedModel {
 public:
  // Whether `path` is a folder, or a file that starts as a SavedModel does.
  static bool MayBeAt(std::string_view path);

  static absl::StatusOr<std::unique_ptr<SavedModel>> Open(
      std::string_view path, SavedModelOptions options = {});
  // From the bytes of saved_model.pb and of its checkpoint. Opens no file.
  static absl::StatusOr<std::unique_ptr<SavedModel>> Parse(
      std::string_view model, std::string_view index,
      std::vector<std::string> shards, SavedModelOptions options = {});

  ~SavedModel();

  const std::string& folder() const;
  const std::vector<std::string>& tags() const;
  // The tags of each graph in the file.
  const std::vector<std::vector<std::string>>& tag_sets() const;
  const std::string& producer() const;  // The version of what wrote it.
  const wire::GraphDef& graph_def() const;
  const std::vector<SignatureInfo>& signatures() const;  // By name.
  // NOT_FOUND, with the names that there are.
  absl::StatusOr<const SignatureInfo*> FindSignature(
      std::string_view name) const;

  // A model of TensorFlow 1 has no objects of its own, and is given a root with
  // the children `signatures`, `variables`, `trainable_variables` and
  // `asset_paths`.
  bool has_own_objects() const;
  const ObjectGraph& objects() const;
  // The file that was at an asset's path when the model was opened, or null.
  std::shared_ptr<PinnedFile> FindAsset(std::string_view path) const;

  // Gives the variables their values and makes the tables, the first time:
  // until then, a kResource has no `value`. Then runs as much of a TensorFlow 1
  // model's init op as tracefn can: a variable that the rest would have written
  // is left without a value.
  absl::Status Restore();

  // These call Restore. The functions capture the model's variables, and may
  // outlive it. If one needs what tracefn lacks, one UNIMPLEMENTED error lists
  // it all. With `outputs` or `places`, it gives only those results, in that
  // order, and the ops of the others need not be supported.
  absl::StatusOr<ConcreteFunctionPtr> BuildSignature(
      std::string_view name,
      const std::optional<std::vector<std::string>>& outputs = std::nullopt);
  absl::StatusOr<ConcreteFunctionPtr> BuildTrace(
      int trace, const ResultPlaces& places = std::nullopt);
  // Between any tensors of a TensorFlow 1 model. An output may be "^node".
  absl::StatusOr<LoadedGraph> Prune(const std::vector<std::string>& inputs,
                                    const std::vector<std::string>& outputs);

 private:
  class State;
  explicit SavedModel(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

struct NamedSignature {
  std::string name;
  ConcreteFunctionPtr function;
  std::vector<std::string> inputs;  // A key for each argument.
  std::vector<std::string> outputs;
  // By its key, each output that is sparse or ragged. It takes a result for
  // each of its parts, and any other output takes one.
  std::map<std::string, SavedNest> composites = {};
};

// Writes a model that TensorFlow loads as objects or as a graph with
// signatures. The root of `graph` must reach each variable that a function
// uses, and gains the child `signatures`. A host callback is a
// FAILED_PRECONDITION.
//
// The same objects and values give the same bytes. See ReplaceInFolder on what
// a failure leaves.
absl::Status SaveModel(ObjectGraph graph,
                       absl::Span<const NamedSignature> signatures,
                       std::string_view folder);

}  // namespace tfn

#endif  // CORE_SERIALIZE_SAVED_MODEL_SAVED_MODEL_H_
