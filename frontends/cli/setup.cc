#include "frontends/cli/setup.h"

#include "core/runtime/devices.h"

namespace tfn::cli {

absl::Status LoadPlugins(const Options& options) {
  for (const std::string& path : options.plugins) {
    TFN_RETURN_IF_ERROR(LoadPlugin(path).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<const Device*> ChooseDevice(const Options& options) {
  TFN_RETURN_IF_ERROR(LoadPlugins(options));
  return options.device.empty() ? DefaultDevice() : FindDevice(options.device);
}

absl::StatusOr<std::unique_ptr<ModelFile>> OpenModel(const Options& options) {
  return ModelFile::Open(options.model,
                         {options.signature, UnlessEmpty(options.tags)});
}

ModelFile::Names UnlessEmpty(const std::vector<std::string>& names) {
  return names.empty() ? ModelFile::Names() : names;
}

absl::StatusOr<std::vector<Feed>> FeedsOf(const Options& options,
                                          ModelFile& model,
                                          const ModelFile::Names& outputs) {
  return ReadFeeds(options.inputs, [&] { return model.Inputs(outputs); });
}

std::vector<std::string> NamesOf(const std::vector<Feed>& feeds) {
  std::vector<std::string> names;
  for (const Feed& feed : feeds) names.push_back(feed.name);
  return names;
}

absl::StatusOr<Values> ArgumentsOf(const std::vector<Feed>& feeds,
                                   const LoadedGraph& graph) {
  Values arguments;
  for (size_t i = 0; i < feeds.size(); ++i) {
    TFN_ASSIGN_OR_RETURN(
        arguments.emplace_back(),
        feeds[i].Get(graph.inputs[i], graph.function->argument_specs()[i]));
  }
  return arguments;
}

absl::StatusOr<std::vector<Tensor>> Evaluate(const LoadedGraph& graph,
                                             ValueSpan arguments) {
  TFN_ASSIGN_OR_RETURN(const Values results, graph.function->Call(arguments));
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!IsIn(results[i].dtype(), kData)) {
      return InvalidArgument("the output `", graph.outputs[i], "` is a ",
                             results[i].spec().ToString(), ", not a tensor");
    }
    TFN_ASSIGN_OR_RETURN(tensors.emplace_back(), results[i].ToHost());
  }
  return tensors;
}

}  // namespace tfn::cli
