#include "core/serialize/saved_model/graph_bytes.h"

#include "core/serialize/wire/saved_model.pb.h"

namespace tfn {

std::string SerializeModelGraph(const SavedModel& model) {
  wire::SavedModelDef def;
  def.set_saved_model_schema_version(1);
  *def.add_meta_graphs()->mutable_graph_def() = model.graph_def();
  return def.SerializeAsString();
}

absl::StatusOr<std::unique_ptr<SavedModel>> ParseModelGraph(
    std::string_view bytes) {
  return SavedModel::Parse(
      bytes, "", {}, {.skip_checkpoint = true, .limits = LoadLimits::Widest()});
}

}  // namespace tfn
