// The values of the variables among some objects, as tf.train.Checkpoint keeps
// them: a Bundle that also holds the names by which the objects refer to each
// other. Those names, and not the variables' own, decide what goes where.

#ifndef CORE_SERIALIZE_CHECKPOINT_CHECKPOINT_H_
#define CORE_SERIALIZE_CHECKPOINT_CHECKPOINT_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/serialize/checkpoint/bundle.h"
#include "core/serialize/checkpoint/object_graph.h"
#include "core/serialize/checkpoint/optimizer_state.h"

namespace tfn {

class Optimizer;
class UnclaimedSlots;

inline constexpr std::string_view kObjectGraphKey =
    "_CHECKPOINTABLE_OBJECT_GRAPH";

// What a checkpoint of `graph` holds now, by key.
absl::StatusOr<std::map<std::string, Tensor>> CheckpointTensors(
    const ObjectGraph& graph);
std::string CheckpointKey(const ObjectPaths& paths, int variable);

absl::Status WriteCheckpoint(const ObjectGraph& graph, std::string_view prefix);

// Marks the folder of a SavedModel, in which there is a checkpoint.
inline constexpr std::string_view kModelFile = "saved_model.pb";

// The bundle at a prefix, of which `path` may also name one file, or that of
// the SavedModel in the folder `path`.
absl::StatusOr<std::unique_ptr<Bundle>> OpenCheckpoint(std::string_view path);

// Restores variables from one checkpoint. Variables may come in several rounds,
// as a program makes them. Not thread-safe.
class Restoration {
 public:
  struct Match {
    int object;
    Tensor handle;  // Of a variable, or of a StatefulObject.
  };
  struct OptimizerMatch {
    int object;
    Optimizer* optimizer;
  };

  static absl::StatusOr<std::unique_ptr<Restoration>> New(
      std::unique_ptr<Bundle> bundle);
  static absl::StatusOr<std::unique_ptr<Restoration>> Open(
      std::string_view path);

  // The `text` of a variable is its key, and that of a resource the start of
  // its keys. Neither has a `value`. Children that lead to no variable are left
  // out. A checkpoint of TensorFlow 1 is given a root whose children have the
  // variables' own names.
  const std::vector<SavedObject>& objects() const { return objects_; }
  bool has_own_objects() const { return has_own_objects_; }
  // The object at a path like "layers/0/kernel", or -1.
  int Find(std::string_view path) const;

  // Assigns each variable its object's value, unless it was restored before. If
  // anything does not fit or cannot be read, nothing changes, and the error
  // lists all that differs.
  //
  // An optimizer's whole state is replaced in the first round that has it. Have
  // it in the later rounds too, so that it gets the slots of their variables.
  // See UnclaimedSlots on the variables that no round has.
  absl::Status Restore(absl::Span<const Match> variables,
                       absl::Span<const OptimizerMatch> optimizers = {});

  bool HasRestored(const Tensor& handle) const;
  // The keys of the values that were not restored into any variable.
  std::vector<std::string> Unused() const;

 private:
  class Round;
  // The slots that an optimizer will get for the variables of later rounds.
  struct PendingSlots {
    struct Slots {
      OptimizerObjects::Trained objects;
      std::optional<size_t> entry;  // In `unclaimed`.
    };
    std::weak_ptr<UnclaimedSlots> unclaimed;  // Until another restore.
    std::map<int, Slots> by_variable;
  };

  explicit Restoration(std::unique_ptr<Bundle> bundle);
  absl::Status ReadObjects();
  void DropChildrenWithoutValues();

  std::unique_ptr<Bundle> bundle_;
  std::vector<SavedObject> objects_;
  bool has_own_objects_ = false;
  std::vector<Tensor> receivers_;  // By object: the first variable restored.
  std::vector<bool> is_used_;
  std::set<uint64_t> restored_;  // Ids of variables.
  std::set<uint64_t> restored_objects_;
  std::map<uint64_t, PendingSlots>
      pending_;  // By the id of an optimizer's `iterations`.
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_CHECKPOINT_CHECKPOINT_H_
