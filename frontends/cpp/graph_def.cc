#include "tracefn/graph_def.h"

#include "core/serialize/graph_def.h"
#include "frontends/cpp/bridge.h"

namespace tracefn {

void export_graph_def(const GraphFunction& function, std::string_view path) {
  internal::Check(
      tfn::ExportGraphDef(internal::Bridge::CoreOf(function), path));
}

LoadedFunction load_graph_def(std::string_view path,
                              const LoadOptions& options) {
  tfn::LoadedGraph graph = internal::Take(tfn::LoadGraphDef(
      path, {options.inputs, options.outputs,
             internal::Take(tfn::LoadLimits::With(options.limits))}));
  return {std::move(graph.function), std::move(graph.inputs),
          std::move(graph.outputs)};
}

}  // namespace tracefn
