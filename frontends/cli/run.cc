// `tracefn run`.

#include <algorithm>
#include <ostream>

#include "core/runtime/runner/device_scope.h"
#include "core/serialize/files/file.h"
#include "core/tensor/elements.h"
#include "frontends/cli/npy.h"
#include "frontends/cli/npz.h"
#include "frontends/cli/setup.h"

namespace tfn::cli {
namespace {

// A larger result is printed with its middle left out.
constexpr int64_t kMostElementsInFull = 1000;

struct Outputs {
  std::vector<std::string> names;
  std::vector<std::string> files;  // Empty where there is none.
};

absl::StatusOr<Outputs> OutputsOf(const Options& options) {
  TFN_RETURN_IF_ERROR(CheckSparesModel(options, options.destination));
  Outputs outputs;
  for (const std::string& argument : options.outputs) {
    const size_t equals = argument.find('=');
    const bool has_file = equals != std::string::npos;
    const std::string file = has_file ? argument.substr(equals + 1) : "";
    if (has_file && file.empty()) {
      return InvalidArgument("--output ", argument, ": expected NAME=FILE.npy");
    }
    if (has_file && (file == options.destination ||
                     std::ranges::count(outputs.files, file) > 0)) {
      return InvalidArgument("two outputs cannot both be saved as ", file);
    }
    TFN_RETURN_IF_ERROR(CheckSparesModel(options, file));
    outputs.names.push_back(argument.substr(0, equals));
    outputs.files.push_back(file);
  }
  return outputs;
}

absl::Status Save(const std::string& path,
                  const absl::StatusOr<std::string>& bytes) {
  if (!bytes.ok()) return Prefixed("cannot write " + path, bytes.status());
  return WriteFileAtomically(path, *bytes);
}

}  // namespace

absl::Status Run(const Options& options, std::ostream& out) {
  TFN_ASSIGN_OR_RETURN(Outputs outputs, OutputsOf(options));
  TFN_ASSIGN_OR_RETURN(const Device* const device, ChooseDevice(options));
  const DeviceScope scope(device);
  TFN_ASSIGN_OR_RETURN(const std::unique_ptr<ModelFile> model,
                       OpenModel(options));
  const ModelFile::Names wanted = UnlessEmpty(outputs.names);
  TFN_ASSIGN_OR_RETURN(const std::vector<Feed> feeds,
                       FeedsOf(options, *model, wanted));
  TFN_ASSIGN_OR_RETURN(const LoadedGraph graph,
                       model->Build(NamesOf(feeds), wanted));
  TFN_ASSIGN_OR_RETURN(const Values arguments, ArgumentsOf(feeds, graph));
  TFN_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                       Evaluate(graph, arguments));

  outputs.files.resize(results.size());
  std::vector<NamedTensor> archived;
  std::string report;
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& tensor = results[i];
    std::string path = outputs.files[i];
    if (!path.empty()) {
      TFN_RETURN_IF_ERROR(Save(path, SerializeNpy(tensor)));
    } else if (!options.destination.empty()) {
      path = options.destination;
      archived.push_back({graph.outputs[i], tensor});
    }
    const bool in_full = tensor.num_elements() <= kMostElementsInFull;
    absl::StrAppend(
        &report, graph.outputs[i], " ", TensorSpec::Of(tensor).ToString(),
        path.empty() ? "\n" + FormatElements(tensor, in_full ? -1 : 3)
                     : " saved as " + path,
        "\n");
  }
  if (!options.destination.empty()) {
    TFN_RETURN_IF_ERROR(Save(options.destination, SerializeNpz(archived)));
  }
  out << report;
  if (options.explain) {
    TFN_ASSIGN_OR_RETURN(const std::string plan, graph.function->Explain());
    out << "\n" << plan;
  }
  return absl::OkStatus();
}

}  // namespace tfn::cli
