// Builds functions from the nodes and the library of one GraphDef message.

#ifndef CORE_SERIALIZE_IMPORT_IMPORTER_H_
#define CORE_SERIALIZE_IMPORT_IMPORTER_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/serialize/import/file_gradient.h"
#include "core/serialize/import/loaded_graph.h"
#include "core/serialize/wire/graph_def.pb.h"

namespace tfn {

struct ImportState;

// All that it builds shares constants and variables. Thread-safe. Its errors do
// not name the file.
class Importer {
 public:
  // `def` must outlive the importer, but not the functions that it builds.
  static absl::StatusOr<std::unique_ptr<Importer>> New(
      const wire::GraphDef& def, const LoadLimits& limits);
  ~Importer();

  // The handle that a node stands for, of which IsVariableOp holds. The first
  // call makes it, with no value.
  absl::StatusOr<Tensor> VariableOf(const wire::NodeDef& node, bool trainable);
  // Gives a node a gradient, or the error for whoever asks for one. Only before
  // anything is built.
  void BindGradient(const wire::NodeDef& node,
                    absl::StatusOr<FileGradient> gradient);
  // Has nodes run on the devices that they name, where this process has those.
  // Likewise only before anything is built.
  void KeepDevices();

  // A function from some tensors of the graph to others. An output may also be
  // "^node", which runs the node and gives no result. The function captures the
  // variables that it uses. `specs`, if given, has one for each input.
  absl::StatusOr<LoadedGraph> Prune(const std::string& name,
                                    absl::Span<const std::string> inputs,
                                    absl::Span<const std::string> outputs,
                                    absl::Span<const TensorSpec> specs = {});

  // Adds the ops of a function of the library to the current trace. A resource
  // argument is a variable's handle.
  absl::StatusOr<Values> Call(std::string_view function, ValueSpan arguments);

  // What Call would refuse the function for, without building anything.
  absl::Status Check(std::string_view function);

  // The inputs and outputs that `options` name or imply.
  struct Endpoints {
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
  };
  absl::StatusOr<Endpoints> FindEndpoints(const LoadOptions& options) const;
  std::vector<std::string> Placeholders() const;
  // What Prune takes for an input by default.
  absl::StatusOr<TensorSpec> SpecOfInput(const std::string& name) const;

 private:
  explicit Importer(std::unique_ptr<ImportState> state);

  std::unique_ptr<ImportState> state_;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_IMPORTER_H_
