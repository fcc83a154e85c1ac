#include "frontends/cli/commands.h"

#include <algorithm>
#include <ostream>
#include <string_view>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/runtime/devices.h"
#include "core/runtime/runner/call_context.h"
#include "core/serialize/file.h"
#include "core/serialize/graph_def.h"
#include "core/tensor/elements.h"
#include "frontends/cli/npy.h"

namespace tfn::cli {
namespace {

// A larger result is printed with its middle left out.
constexpr int64_t kMostElementsInFull = 1000;

struct Bindings {
  std::vector<std::string> names;
  std::vector<std::string> files;  // Empty where there is none.
};

absl::StatusOr<Bindings> Bind(const std::vector<std::string>& arguments,
                              std::string_view flag, bool needs_file) {
  Bindings bindings;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    const bool has_file = equals != std::string::npos;
    bindings.names.push_back(argument.substr(0, equals));
    bindings.files.push_back(has_file ? argument.substr(equals + 1) : "");
    if ((has_file || needs_file) && bindings.files.back().empty()) {
      return InvalidArgument(flag, " ", argument, ": expected NAME=FILE.npy");
    }
  }
  return bindings;
}

absl::Status CheckDistinct(std::vector<std::string> files) {
  std::erase(files, "");
  std::ranges::sort(files);
  const auto twice = std::ranges::adjacent_find(files);
  if (twice == files.end()) return absl::OkStatus();
  return InvalidArgument("two outputs cannot both be saved as ", *twice);
}

absl::Status LoadPlugins(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    TFN_RETURN_IF_ERROR(LoadPlugin(path).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ReadInput(const std::string& path,
                                 const std::string& name,
                                 const TensorSpec& spec) {
  TFN_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  absl::StatusOr<Tensor> tensor = ParseNpy(bytes);
  if (!tensor.ok()) return Prefixed("cannot read " + path, tensor.status());
  if (spec.Covers(*tensor)) return tensor;
  return InvalidArgument("the input `", name, "` must be ", spec.ToString(),
                         ", but ", path, " holds ",
                         TensorSpec::Of(*tensor).ToString());
}

absl::Status Report(const Value& result, const std::string& name,
                    const std::string& path, std::ostream& out) {
  if (!IsIn(result.dtype(), kData)) {
    return InvalidArgument("the output `", name, "` is a ",
                           result.spec().ToString(), ", not a tensor");
  }
  TFN_ASSIGN_OR_RETURN(const Tensor tensor, result.ToHost());
  std::string shown;
  if (path.empty()) {
    const bool in_full = tensor.num_elements() <= kMostElementsInFull;
    shown = "\n" + FormatElements(tensor, in_full ? -1 : 3);
  } else {
    const absl::StatusOr<std::string> bytes = SerializeNpy(tensor);
    if (!bytes.ok()) return Prefixed("cannot write " + path, bytes.status());
    TFN_RETURN_IF_ERROR(WriteFileAtomically(path, *bytes));
    shown = " saved as " + path;
  }
  out << name << " " << result.spec().ToString() << shown << "\n";
  return absl::OkStatus();
}

}  // namespace

absl::Status Run(const RunOptions& options, std::ostream& out) {
  TFN_ASSIGN_OR_RETURN(const Bindings inputs,
                       Bind(options.inputs, "--input", /*needs_file=*/true));
  TFN_ASSIGN_OR_RETURN(Bindings outputs,
                       Bind(options.outputs, "--output", /*needs_file=*/false));
  TFN_RETURN_IF_ERROR(CheckDistinct(outputs.files));
  TFN_RETURN_IF_ERROR(LoadPlugins(options.plugins));
  TFN_ASSIGN_OR_RETURN(
      const Device* const device,
      options.device.empty() ? DefaultDevice() : FindDevice(options.device));
  const DeviceScope scope(device);

  LoadOptions load = {.inputs = inputs.names};
  if (!outputs.names.empty()) load.outputs = outputs.names;
  TFN_ASSIGN_OR_RETURN(const LoadedGraph graph,
                       LoadGraphDef(options.model, load));
  Values arguments;
  for (size_t i = 0; i < inputs.files.size(); ++i) {
    TFN_ASSIGN_OR_RETURN(arguments.emplace_back(),
                         ReadInput(inputs.files[i], graph.inputs[i],
                                   graph.function->argument_specs()[i]));
  }
  TFN_ASSIGN_OR_RETURN(const Values results, graph.function->Call(arguments));
  outputs.files.resize(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    TFN_RETURN_IF_ERROR(
        Report(results[i], graph.outputs[i], outputs.files[i], out));
  }
  if (options.explain) {
    TFN_ASSIGN_OR_RETURN(const std::string plan, graph.function->Explain());
    out << "\n" << plan;
  }
  return absl::OkStatus();
}

absl::Status Devices(const std::vector<std::string>& plugins,
                     std::ostream& out) {
  TFN_RETURN_IF_ERROR(LoadPlugins(plugins));
  std::vector<absl::Status> problems;
  for (const Device* device : ListDevices(&problems)) {
    out << absl::StrFormat("%-20s %s\n", device->name(), device->description());
  }
  if (problems.empty()) return absl::OkStatus();
  return FailedPrecondition(absl::StrJoin(
      problems, "\n", [](std::string* text, const absl::Status& problem) {
        absl::StrAppend(text, problem.message());
      }));
}

}  // namespace tfn::cli
