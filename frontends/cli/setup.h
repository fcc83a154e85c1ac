// From a command's options to a device, a model and a call of it.

#ifndef FRONTENDS_CLI_SETUP_H_
#define FRONTENDS_CLI_SETUP_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/runtime/device.h"
#include "core/serialize/model_file.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/feeds.h"

namespace tfn::cli {

absl::Status LoadPlugins(const Options& options);
// Also sets the number of threads, which a device asks for once.
absl::StatusOr<const Device*> ChooseDevice(const Options& options);

absl::StatusOr<std::unique_ptr<ModelFile>> OpenModel(const Options& options);
// Fails if a file written at `path` would replace the model, or a part of it.
absl::Status CheckSparesModel(const Options& options, const std::string& path);
ModelFile::Names UnlessEmpty(const std::vector<std::string>& names);

absl::StatusOr<MediaOptions> MediaOptionsOf(const Options& options);
// Those of --input and --shape. `media` must outlive them.
absl::StatusOr<std::vector<Feed>> FeedsOf(const Options& options,
                                          MediaOptions& media, ModelFile& model,
                                          const ModelFile::Names& outputs);
std::vector<std::string> NamesOf(const std::vector<Feed>& feeds);
// For a graph that was built with the names of `feeds` as its inputs.
absl::StatusOr<Values> ArgumentsOf(const std::vector<Feed>& feeds,
                                   const LoadedGraph& graph);

// Calls the graph, and brings its results to the host.
absl::StatusOr<std::vector<Tensor>> Evaluate(const LoadedGraph& graph,
                                             ValueSpan arguments);

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_SETUP_H_
