// A SavedModel of TensorFlow 1: a graph, of which each signature is a part.

#ifndef CORE_SERIALIZE_SAVED_MODEL_GRAPH_MODEL_H_
#define CORE_SERIALIZE_SAVED_MODEL_GRAPH_MODEL_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/serialize/import/plan.h"
#include "core/serialize/saved_model/model_contents.h"
#include "core/tensor/variable.h"

namespace tfn {

class GraphModel : public ModelContents {
 public:
  GraphModel(const ModelSource& source, NodeIndex index)
      : source_(source), index_(std::move(index)) {}

  absl::Status Read();
  absl::Status Restore(std::unique_ptr<Bundle> bundle) override;
  bool NeedsCheckpoint() const override;
  absl::StatusOr<ConcreteFunctionPtr> Build(
      int trace, const ResultPlaces& places) override;

 private:
  using Nodes = std::vector<const wire::NodeDef*>;
  struct Output {
    const wire::NodeDef* node = nullptr;
    int index = 0;
  };

  const wire::CollectionDef& Collection(std::string_view key) const;
  Output Find(std::string_view tensor) const;
  // Input `i` of `node`, from behind any Identity nodes.
  Output Source(const wire::NodeDef& node, int i);
  // `root` and all that it depends on, as far as `goes_past` allows.
  Nodes Needs(const wire::NodeDef* root,
              bool (*goes_past)(const wire::NodeDef&) = nullptr) const;
  Variable* VariableAt(const wire::NodeDef* node) const;

  absl::Status ReadVariables();
  absl::Status ReadAssets();
  SignatureInfo::Port ReadPort(const std::string& key,
                               const wire::TensorInfo& info,
                               bool is_input) const;
  absl::Status ReadSignatures();

  absl::StatusOr<std::string_view> StringAt(Output constant, int i);
  absl::Status RestoreVariables(Bundle& bundle);
  Nodes TableRestorers() const;
  absl::Status RestoreTables(Bundle& bundle);
  const wire::NodeDef* FindInitOp() const;
  absl::StatusOr<LoadedGraph> PruneInit(const Nodes& parts);
  absl::Status RunInitOp();

  const ModelSource source_;
  const NodeIndex index_;
  absl::flat_hash_map<const wire::NodeDef*, Tensor> variables_;
  std::map<std::string, std::string> assets_;  // From placeholders to paths.
  absl::flat_hash_map<const wire::NodeDef*, Output> behind_identities_;
  absl::flat_hash_map<const wire::NodeDef*, Tensor> strings_;
  // For the keys of a checkpoint, of which a node or so stands for each.
  int64_t allowance_ =
      source_.options.limits.max_nodes * int64_t{sizeof(std::string)};
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_SAVED_MODEL_GRAPH_MODEL_H_
