#include "core/serialize/import/graph_reader.h"

#include <memory>
#include <vector>

#include "core/ops/lookup/table.h"
#include "core/serialize/import/endpoints.h"
#include "core/serialize/import/file_tables.h"
#include "core/serialize/import/importer.h"
#include "core/serialize/wire/message.h"
#include "core/tensor/variable.h"

namespace tfn {
namespace {

// A GraphDef holds no values of variables, so a function can only use those
// that it writes first.
absl::Status CheckVariables(const ConcreteFunction& function) {
  if (function.graph().effect() != Effect::kReads) return absl::OkStatus();
  std::vector<std::string> names;
  for (const Tensor& handle : function.variables()) {
    names.push_back(handle.object<Variable>().name());
  }
  if (names.empty()) return absl::OkStatus();
  return FailedPrecondition(
      "the outputs need variables, whose values no GraphDef holds: ",
      ListNames(names), ". Load the SavedModel, or a frozen graph.");
}

// Nor does it hold the contents of tables, but for those that its nodes fill.
absl::Status CheckTables(FileTables& tables, const ConcreteFunction& function) {
  if (function.graph().effect() != Effect::kReads) return absl::OkStatus();
  std::vector<std::string> names;
  for (const Value& capture : function.closure().captures) {
    const Table* const table = capture.tensor().object_if<Table>();
    if (table != nullptr && !(table->is_static() && table->is_filled()))
      names.push_back(tables.NameOf(capture.tensor()));
  }
  if (names.empty()) return absl::OkStatus();
  return FailedPrecondition(
      "the outputs need tables whose contents the graph does not hold: ",
      ListNames(names), ". Load the SavedModel.");
}

}  // namespace

absl::Status ParseGraphDefMessage(std::string_view bytes,
                                  const LoadLimits& limits,
                                  wire::GraphDef& def) {
  if (KindOfMessage(bytes) == MessageKind::kSavedModel) {
    return InvalidArgument(
        "it is a SavedModel, not a GraphDef. Load it with saved_model.load");
  }
  return ParseMessage(bytes, "a GraphDef", limits, def);
}

absl::StatusOr<LoadedGraph> ReadGraphDef(const wire::GraphDef& def,
                                         const std::string& name,
                                         const LoadOptions& options) {
  if (def.node().empty()) return InvalidArgument("it has no nodes");
  TFN_ASSIGN_OR_RETURN(const std::unique_ptr<Importer> importer,
                       Importer::New(def, options.limits));
  TFN_ASSIGN_OR_RETURN(const Importer::Endpoints ends,
                       importer->FindEndpoints(options));
  TFN_ASSIGN_OR_RETURN(LoadedGraph loaded,
                       importer->Prune(name, ends.inputs, ends.outputs));
  TFN_RETURN_IF_ERROR(CheckVariables(*loaded.function));
  TFN_RETURN_IF_ERROR(FillTables(*importer, *loaded.function));
  TFN_RETURN_IF_ERROR(CheckTables(importer->tables(), *loaded.function));
  return loaded;
}

}  // namespace tfn
