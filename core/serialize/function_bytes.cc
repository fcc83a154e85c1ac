#include "core/serialize/function_bytes.h"

#include <memory>
#include <utility>

#include "core/files/load_limits.h"
#include "core/serialize/export/graph_writer.h"
#include "core/serialize/import/importer.h"
#include "core/trace/separate_trace.h"
#include "google/protobuf/arena.h"

namespace tfn {

absl::StatusOr<std::string> SerializeFunction(
    const ConcreteFunctionPtr& function) {
  google::protobuf::Arena arena;
  auto& def = *google::protobuf::Arena::Create<wire::GraphDef>(&arena);
  TFN_RETURN_IF_ERROR(WriteLoneFunction(*function, def));
  if (std::cmp_greater(def.ByteSizeLong(), kMaxMessageBytes)) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot save `", function->name(),
                     "`: with its constants it is 2 GiB or larger. Keep large "
                     "tensors in variables."));
  }
  return def.SerializeAsString();
}

absl::StatusOr<ConcreteFunctionPtr> ParseFunction(
    std::string_view bytes, std::string name,
    absl::Span<const NamedSpec> arguments, ValueSpan captures) {
  google::protobuf::Arena arena;
  auto& def = *google::protobuf::Arena::Create<wire::GraphDef>(&arena);
  if (std::ssize(bytes) > kMaxMessageBytes || !def.ParseFromString(bytes) ||
      def.library().function().empty()) {
    return absl::DataLossError(
        absl::StrCat("the graph of `", name, "` is damaged or cut short"));
  }
  TFN_ASSIGN_OR_RETURN(const std::unique_ptr<Importer> importer,
                       Importer::New(def, LoadLimits::Widest()));
  importer->KeepDevices();
  SeparateTrace trace(std::move(name));
  Values inputs;
  for (const NamedSpec& argument : arguments) {
    inputs.push_back(trace->AddArgument(argument.spec, argument.name));
  }
  inputs.insert(inputs.end(), captures.begin(), captures.end());
  // So that all are captured, in the order that they had.
  for (const Value& capture : captures) {
    TFN_RETURN_IF_ERROR(trace->Resolve(capture).status());
  }
  TFN_ASSIGN_OR_RETURN(
      const Values results,
      importer->Call(def.library().function(0).signature().name(), inputs));
  return trace.Finish(results);
}

}  // namespace tfn
