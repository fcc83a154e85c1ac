#include "frontends/cli/setup.h"

#include <cmath>
#include <filesystem>
#include <map>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/runtime/devices.h"

namespace tfn::cli {
namespace {

absl::StatusOr<LoadLimits> LimitsOf(const Options& options) {
  std::map<std::string, int64_t> changes;
  for (const std::string& argument : options.limits) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(argument, absl::MaxSplits('=', 1));
    if (!absl::SimpleAtoi(parts.second, &changes[parts.first])) {
      return InvalidArgument("--limit ", argument, ": expected NAME=NUMBER");
    }
  }
  return LoadLimits::With(changes);
}

}  // namespace

absl::Status LoadPlugins(const Options& options) {
  for (const std::string& path : options.plugins) {
    TFN_RETURN_IF_ERROR(LoadPlugin(path).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<const Device*> ChooseDevice(const Options& options) {
  if (options.threads) TFN_RETURN_IF_ERROR(SetThreadCount(*options.threads));
  TFN_RETURN_IF_ERROR(LoadPlugins(options));
  return options.device.empty() ? DefaultDevice() : FindDevice(options.device);
}

absl::StatusOr<std::unique_ptr<ModelFile>> OpenModel(const Options& options) {
  TFN_ASSIGN_OR_RETURN(const LoadLimits limits, LimitsOf(options));
  return ModelFile::Open(
      options.model, {options.signature, UnlessEmpty(options.tags), limits});
}

absl::Status CheckSparesModel(const Options& options, const std::string& path) {
  namespace fs = std::filesystem;
  if (path.empty()) return absl::OkStatus();
  std::error_code ignored;  // Reading or writing reports a bad path.
  const auto is_same = [&](const fs::path& a, const fs::path& b) {
    return fs::equivalent(a, b, ignored);
  };
  const fs::path model = fs::absolute(options.model, ignored);
  const fs::path file =
      fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  // The SavedModel whose own file has such a path.
  fs::path owner;
  if (file.filename() == "saved_model.pb" ||
      file.filename() == "saved_model.pbtxt") {
    owner = file.parent_path();
  } else if (file.parent_path().filename() == "variables" &&
             file.stem() == "variables") {
    owner = file.parent_path().parent_path();
  }
  const fs::path folder =
      model.stem() == "saved_model" && !fs::is_directory(model, ignored)
          ? model.parent_path()
          : model;
  if (is_same(file, model) || is_same(owner, folder) ||
      is_same(owner.parent_path(), folder)) {
    return InvalidArgument("to write ", path, " would destroy the model ",
                           options.model, ". Choose another path.");
  }
  return absl::OkStatus();
}

ModelFile::Names UnlessEmpty(const std::vector<std::string>& names) {
  return names.empty() ? ModelFile::Names() : names;
}

absl::StatusOr<MediaOptions> MediaOptionsOf(const Options& options) {
  MediaOptions media = {.sample_rate = options.sample_rate,
                        .resize = options.resize};
  if (options.pixels.empty()) return media;
  const std::pair<std::string, std::string> ends =
      absl::StrSplit(options.pixels, absl::MaxSplits(',', 1));
  MediaOptions::Range range = {};
  if (!absl::SimpleAtod(ends.first, &range.black) ||
      !absl::SimpleAtod(ends.second, &range.white) ||
      !std::isnormal(range.white - range.black)) {
    return InvalidArgument("--pixels ", options.pixels,
                           ": expected two different numbers, like 0,1");
  }
  media.pixels = range;
  return media;
}

absl::StatusOr<std::vector<Feed>> FeedsOf(const Options& options,
                                          MediaOptions& media, ModelFile& model,
                                          const ModelFile::Names& outputs) {
  TFN_ASSIGN_OR_RETURN(const LoadLimits limits, LimitsOf(options));
  std::vector<std::string> arguments = options.inputs;
  arguments.insert(arguments.end(), options.values.begin(),
                   options.values.end());
  const auto own_inputs = [&] { return model.Inputs(outputs); };
  TFN_ASSIGN_OR_RETURN(std::vector<Feed> feeds,
                       ReadFeeds(arguments, limits, media, own_inputs));
  for (const std::string& argument : options.shapes) {
    TFN_RETURN_IF_ERROR(SetShape(argument, feeds));
  }
  return feeds;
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
