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

class FileTables;
struct ImportState;

// All that it builds shares constants and variables. Thread-safe. Its errors do
// not name the file.
class Importer {
 public:
  // `def` must outlive the importer, but not the functions that it builds.
  static absl::StatusOr<std::unique_ptr<Importer>> New(
      const wire::GraphDef& def, const LoadLimits& limits);
  ~Importer();

  // The handle that a node of OpKind::kVariable stands for. The first
  // call makes it, with no value.
  absl::StatusOr<Tensor> VariableOf(const wire::NodeDef& node, bool trainable);
  // Gives a node a gradient, or the error that taking one will raise. Call it
  // before anything is built.
  void BindGradient(const wire::NodeDef& node,
                    absl::StatusOr<FileGradient> gradient);
  // Makes nodes run on the devices that they name, if this process has them.
  // Call it before anything is built.
  void KeepDevices();
  FileTables& tables();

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
  // Likewise, for the results at `places`. The others may need what tracefn
  // lacks. So may arguments, which are then errors from UnsupportedError.
  absl::StatusOr<Values> CallForSome(std::string_view function,
                                     ValueSpan arguments,
                                     absl::Span<const size_t> places);

  // The error that Call would give for the function. Builds nothing.
  absl::Status Check(std::string_view function);

  // The inputs and outputs that `options` name or imply.
  struct Endpoints {
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
  };
  absl::StatusOr<Endpoints> FindEndpoints(const LoadOptions& options) const;
  std::vector<std::string> Placeholders() const;
  // The spec that Prune gives an input by default.
  absl::StatusOr<TensorSpec> SpecOfInput(const std::string& name) const;

 private:
  explicit Importer(std::unique_ptr<ImportState> state);

  std::unique_ptr<ImportState> state_;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_IMPORTER_H_
