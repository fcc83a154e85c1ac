// TensorFlow's checkpoints and SavedModels.

#ifndef TRACEFN_SAVING_H_
#define TRACEFN_SAVING_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tracefn/data.h"
#include "tracefn/function.h"
#include "tracefn/lookup.h"
#include "tracefn/optimizers.h"
#include "tracefn/random.h"
#include "tracefn/variable.h"

namespace tfn {
class CheckpointManager;
class SavedModel;
}  // namespace tfn

namespace tracefn {
namespace train {

// Variables, optimizers, generators, tables and iterators, each at a path.
// "model/layers/0/kernel" is what Python has as
// `checkpoint.model.layers[0].kernel`.
class Checkpoint {
 public:
  Checkpoint& add(std::string path, Variable variable);
  Checkpoint& add(std::string path, Optimizer optimizer);
  Checkpoint& add(const std::string& path, const random::Generator& generator);
  Checkpoint& add(std::string path, const lookup::MutableHashTable& table);
  Checkpoint& add(std::string path, data::Iterator iterator);

  // Writes `prefix`.index and one more file. After any failure, a checkpoint
  // that was there is whole.
  void write(std::string_view prefix) const;
  // Also takes a SavedModel's folder. If a path is missing, or a dtype or shape
  // does not fit, nothing changes. Returns the keys of the values that it has
  // no use for.
  std::vector<std::string> read(std::string_view prefix) const;

 private:
  friend struct internal::Saving;

  std::vector<std::pair<std::string, Variable>> variables_;
  std::vector<std::pair<std::string, Optimizer>> optimizers_;
  std::vector<std::pair<std::string, Tensor>> handles_;  // Of other objects.
  std::vector<std::pair<std::string, data::Iterator>> iterators_;
};

// The prefix that was last saved in the folder, if it is still there.
std::optional<std::string> latest_checkpoint(std::string_view directory);

// Saves numbered checkpoints in a folder, and keeps the last `max_to_keep`, or
// all for `none`. It goes on from earlier managers of the same name, also those
// of Python and TensorFlow, and removes nothing else. For one thread at a time.
class CheckpointManager {
 public:
  // Keeps a copy of `checkpoint`, and stores "save_counter" beside its paths.
  CheckpointManager(Checkpoint checkpoint, std::string_view directory,
                    std::optional<int64_t> max_to_keep,
                    std::string_view checkpoint_name = "ckpt");
  CheckpointManager(CheckpointManager&&) noexcept;
  CheckpointManager& operator=(CheckpointManager&&) noexcept;
  ~CheckpointManager();

  Checkpoint& checkpoint() { return checkpoint_; }      // To add more to it.
  const std::vector<std::string>& checkpoints() const;  // Oldest first.
  // The prefix that it saved last, or before that the folder's latest.
  std::optional<std::string> latest_checkpoint() const;

  // Saves one more, numbered by the counter unless a number is given, and
  // returns its prefix.
  std::string save(std::optional<int64_t> checkpoint_number = none);
  // Reads the latest checkpoint if there is one, and returns its prefix.
  std::optional<std::string> restore_or_initialize();

 private:
  Checkpoint checkpoint_;
  Variable save_counter_;
  std::unique_ptr<tfn::CheckpointManager> core_;
};

}  // namespace train

namespace saved_model {

// Its inputs are named as the function's are.
struct Signature {
  GraphFunction function;
  // By default output_0, output_1 and so on.
  std::vector<std::string> outputs = {};
};

// The functions' variables that `state` lacks are at "variables/0" and so on,
// and their tables at "_tables/0".
// A host function is refused, with kFailedPrecondition. After any failure, a
// model that was in `folder` is whole.
void save(const std::map<std::string, Signature>& signatures,
          std::string_view folder, const train::Checkpoint& state = {});

// `call_flat` takes and gives tensors in the order of the names.
class LoadedSignature : public GraphFunction {
 public:
  std::map<std::string, Tensor> operator()(
      const std::map<std::string, Tensor>& inputs) const;

  const std::vector<std::string>& input_names() const { return inputs_; }
  const std::vector<std::string>& output_names() const { return outputs_; }

 private:
  friend class Model;

  explicit LoadedSignature(internal::TracePtr trace)
      : GraphFunction(std::move(trace)) {}

  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
};

struct LoadOptions {
  // All the tags of the graph to load. Needed if the model has several.
  std::optional<std::vector<std::string>> tags = none;
  std::map<std::string, int64_t> limits = {};  // As for load_graph_def.
};

// Copies are the same model. Thread-safe.
class Model {
 public:
  std::vector<std::string> signature_names() const;
  // It may outlive the model. If it needs what tracefn lacks, one
  // kUnimplemented error lists it all. With `outputs` it gives only those, and
  // needs only their ops.
  LoadedSignature signature(std::string_view name = "serving_default",
                            std::vector<std::string> outputs = {}) const;
  // By their paths, or in a model of TensorFlow 1 by their names.
  std::map<std::string, Variable> variables() const;

 private:
  friend Model load(std::string_view, const LoadOptions&);

  explicit Model(std::shared_ptr<tfn::SavedModel> core)
      : core_(std::move(core)) {}

  std::shared_ptr<tfn::SavedModel> core_;
};

// `path` is a model's folder, its saved_model.pb or saved_model.pbtxt, or a
// folder of numbered versions, of which the highest is loaded.
Model load(std::string_view path, const LoadOptions& options = {});

}  // namespace saved_model
}  // namespace tracefn

#endif  // TRACEFN_SAVING_H_
