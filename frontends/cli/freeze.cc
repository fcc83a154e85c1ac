// `tracefn freeze`.

#include <ostream>

#include "core/serialize/graph_def.h"
#include "frontends/cli/setup.h"

namespace tfn::cli {

absl::Status Freeze(const Options& options, std::ostream& out) {
  TFN_RETURN_IF_ERROR(CheckSparesModel(options, options.destination));
  TFN_ASSIGN_OR_RETURN(const std::unique_ptr<ModelFile> model,
                       OpenModel(options));
  TFN_ASSIGN_OR_RETURN(
      const LoadedGraph graph,
      model->Build(UnlessEmpty(options.inputs), UnlessEmpty(options.outputs)));
  TFN_RETURN_IF_ERROR(
      ExportGraphDef(*graph.function, options.destination, graph.outputs));
  const std::vector<std::string> outputs =
      OutputTensors(*graph.function, graph.outputs);
  TFN_ASSIGN_OR_RETURN(
      const LoadedGraph names,
      LoadGraphDef(options.destination, {.limits = LoadLimits::Widest()}));
  out << "Wrote " << options.destination << "\n";
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    out << "  input   " << graph.inputs[i] << " is " << names.inputs[i] << "\n";
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    out << "  output  " << graph.outputs[i] << " is " << outputs[i] << "\n";
  }
  return absl::OkStatus();
}

}  // namespace tfn::cli
