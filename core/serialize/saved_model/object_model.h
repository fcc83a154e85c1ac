// A SavedModel of TensorFlow 2. Its graph is only another view of the same
// functions, of which nothing is read but the constants.

#ifndef CORE_SERIALIZE_SAVED_MODEL_OBJECT_MODEL_H_
#define CORE_SERIALIZE_SAVED_MODEL_OBJECT_MODEL_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "core/serialize/saved_model/model_contents.h"

namespace tfn {

class ObjectModel : public ModelContents {
 public:
  using ObjectDef = wire::SavedObjectDef;

  explicit ObjectModel(const ModelSource& source)
      : source_(source),
        proto_(source.meta.object_graph_def()),
        allowance_(source.options.limits.max_expanded_bytes),
        items_left_(source.options.limits.max_nodes) {}

  absl::Status Read();
  absl::Status Restore(std::unique_ptr<Bundle> bundle) override;
  bool NeedsCheckpoint() const override;
  absl::StatusOr<ConcreteFunctionPtr> Build(
      int trace, const ResultPlaces& places) override;

 private:
  absl::Status CheckConstantsFit() const;
  // Or null.
  const wire::AttrValue* ValueOfConstant(std::string_view node) const;
  absl::Status ReadTrace(const wire::SavedObjectGraph::TraceEntry& entry);
  absl::Status ReadObject(const ObjectDef& node, SavedObject& object);
  absl::Status ReadContainer(const ObjectDef& node, SavedObject& object);
  absl::Status ReadConstant(const std::string& node, SavedObject& object);
  absl::Status AddTrace(const std::string& name, SavedObject& object);
  absl::Status ReadSignatures();
  absl::Status RestoreFrom(std::unique_ptr<Bundle> bundle);
  // Calls a function of a resource, if it has that. A resource that needs what
  // tracefn lacks becomes kUnsupported.
  absl::StatusOr<Values> CallMember(int resource, std::string_view name);
  // Unless it is `whole`, this leaves the ops and captures to the importer.
  absl::Status CheckBuildable(int trace, bool whole);
  // Counts what a few bytes of the file make the reader list.
  absl::Status Spend(int64_t items);

  const ModelSource source_;
  const wire::SavedObjectGraph& proto_;
  int64_t allowance_;
  int64_t items_left_;
  absl::flat_hash_map<std::string_view, int> traces_;
  absl::flat_hash_map<std::string_view, const wire::NodeDef*> constant_nodes_;
  absl::flat_hash_map<std::string_view, Tensor> constants_;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_SAVED_MODEL_OBJECT_MODEL_H_
