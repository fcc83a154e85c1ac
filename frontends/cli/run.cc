// `tracefn run`.

#include <algorithm>
#include <filesystem>
#include <ostream>
#include <set>

#include "core/files/draft.h"
#include "core/runtime/runner/device_scope.h"
#include "core/tensor/elements.h"
#include "frontends/cli/setup.h"
#include "frontends/cli/values/files.h"
#include "frontends/cli/values/json_values.h"

namespace tfn::cli {
namespace {

// A larger result is printed with its middle left out.
constexpr int64_t kMostElementsInFull = 1000;

struct Outputs {
  std::vector<std::string> names;
  std::vector<std::string> files;  // Empty where there is none.
  std::string file_of_rest;
};

absl::StatusOr<Outputs> OutputsOf(const Options& options) {
  namespace fs = std::filesystem;
  std::set<fs::path> taken;
  const auto check = [&](const std::string& file) -> absl::Status {
    if (file.empty()) return absl::OkStatus();
    TFN_RETURN_IF_ERROR(CheckSparesModel(options, file));
    std::error_code error;  // Writing reports a bad path.
    const fs::path path =
        fs::weakly_canonical(fs::absolute(file, error), error);
    if (!taken.insert(error ? fs::path(file) : path).second) {
      return InvalidArgument("two outputs cannot both be saved as ", file);
    }
    return CheckWritable(file);
  };
  TFN_RETURN_IF_ERROR(check(options.destination));
  Outputs outputs = {.file_of_rest = options.destination};
  for (const std::string& argument : options.outputs) {
    const size_t equals = argument.find('=');
    const bool has_file = equals != std::string::npos;
    const std::string file = has_file ? argument.substr(equals + 1) : "";
    if (has_file && file.empty()) {
      return InvalidArgument("--output ", argument, ": expected NAME=FILE");
    }
    if (!has_file && HasKnownExtension(argument)) {
      if (!outputs.file_of_rest.empty()) {
        return InvalidArgument("say which output goes to ", argument,
                               ", as in --output NAME=", argument);
      }
      TFN_RETURN_IF_ERROR(check(outputs.file_of_rest = argument));
      continue;
    }
    TFN_RETURN_IF_ERROR(check(file));
    outputs.names.push_back(argument.substr(0, equals));
    outputs.files.push_back(file);
  }
  return outputs;
}

// The files of a run. None is replaced unless all can be written.
class Files {
 public:
  explicit Files(const MediaOptions& media) : media_(media) {}

  absl::Status Add(const std::string& path,
                   absl::Span<const NamedTensor> arrays, bool has_names) {
    absl::StatusOr<std::string> bytes =
        SerializeFile(path, arrays, has_names, media_);
    if (!bytes.ok()) return Prefixed("cannot write " + path, bytes.status());
    files_.emplace_back(path, *std::move(bytes));
    return absl::OkStatus();
  }

  absl::Status Write() const {
    std::vector<FileContents> contents;
    for (const auto& [path, bytes] : files_) contents.push_back({path, bytes});
    return WriteFilesAtomically(contents);
  }

 private:
  const MediaOptions& media_;
  std::vector<std::pair<std::string, std::string>> files_;
};

// A failure also tells the shapes that were chosen with no word from the model.
absl::StatusOr<std::vector<Tensor>> Call(const LoadedGraph& graph,
                                         ValueSpan arguments) {
  absl::StatusOr<std::vector<Tensor>> results = Evaluate(graph, arguments);
  if (!absl::IsInvalidArgument(results.status())) return results;
  std::string message(results.status().message());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (graph.function->argument_specs()[i].shape.has_rank()) continue;
    absl::StrAppend(&message, "\n  The model does not give the shape of `",
                    graph.inputs[i], "`, which was fed as ",
                    arguments[i].spec().ToString(), ". --shape sets it.");
  }
  return InvalidArgument(message);
}

std::string Describe(const NamedTensor& result, const std::string& path) {
  const Tensor& tensor = result.tensor;
  const bool in_full = tensor.num_elements() <= kMostElementsInFull;
  return absl::StrCat(result.name, " ", TensorSpec::Of(tensor).ToString(),
                      path.empty()
                          ? "\n" + FormatElements(tensor, in_full ? -1 : 3)
                          : " saved as " + path,
                      "\n");
}

}  // namespace

absl::Status Run(const Options& options, std::ostream& out) {
  TFN_ASSIGN_OR_RETURN(Outputs outputs, OutputsOf(options));
  TFN_ASSIGN_OR_RETURN(MediaOptions media, MediaOptionsOf(options));
  TFN_ASSIGN_OR_RETURN(const Device* const device, ChooseDevice(options));
  const DeviceScope scope(device);
  TFN_ASSIGN_OR_RETURN(const std::unique_ptr<ModelFile> model,
                       OpenModel(options));
  const ModelFile::Names wanted = UnlessEmpty(outputs.names);
  TFN_ASSIGN_OR_RETURN(const std::vector<Feed> feeds,
                       FeedsOf(options, media, *model, wanted));
  for (const Feed& feed : feeds) {
    if (!feed.pieces.empty()) continue;
    return InvalidArgument("`", feed.name, "` has a --shape, but no --input");
  }
  TFN_ASSIGN_OR_RETURN(const LoadedGraph graph,
                       model->Build(NamesOf(feeds), wanted));
  TFN_ASSIGN_OR_RETURN(const Values arguments, ArgumentsOf(feeds, graph));
  TFN_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                       Call(graph, arguments));

  outputs.files.resize(results.size());
  Files files(media);
  std::vector<NamedTensor> rest;  // Those with no file of their own.
  std::string report;
  for (size_t i = 0; i < results.size(); ++i) {
    const NamedTensor result = {graph.outputs[i], results[i]};
    const std::string& path = outputs.files[i];
    if (!path.empty()) {
      TFN_RETURN_IF_ERROR(files.Add(path, {result}, /*has_names=*/false));
    } else if (std::ranges::count(rest, result.name, &NamedTensor::name) == 0) {
      rest.push_back(result);
    }
    report += Describe(result, path.empty() ? outputs.file_of_rest : path);
  }
  if (!outputs.file_of_rest.empty()) {
    const bool has_names = !options.destination.empty() || rest.size() != 1;
    TFN_RETURN_IF_ERROR(files.Add(outputs.file_of_rest, rest, has_names));
  }
  if (options.json) report = JsonOf(rest) + "\n";
  if (options.explain) {
    TFN_ASSIGN_OR_RETURN(const std::string plan, graph.function->Explain());
    report += "\n" + plan;
  }
  TFN_RETURN_IF_ERROR(files.Write());
  out << report;
  return absl::OkStatus();
}

}  // namespace tfn::cli
