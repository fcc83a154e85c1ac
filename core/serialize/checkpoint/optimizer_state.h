// Where a checkpoint has an optimizer's variables. They are written as those of
// Keras 3 are, and read from that and from TensorFlow's older optimizers.

#ifndef CORE_SERIALIZE_CHECKPOINT_OPTIMIZER_STATE_H_
#define CORE_SERIALIZE_CHECKPOINT_OPTIMIZER_STATE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/serialize/checkpoint/object_graph.h"

namespace tfn {

class Optimizer;

// With paths from the optimizer. They include the variables that it trains,
// and stand-ins for those whose restored slots it has not handed out yet.
absl::StatusOr<std::vector<NamedVariable>> VariablesToSave(
    Optimizer& optimizer);

// Numbers of objects, with -1 for what is not there.
struct OptimizerObjects {
  struct Trained {
    int variable;            // Keras 2.11 to 2.15 do not say which.
    std::vector<int> slots;  // As in Optimizer::SlotsFor.
  };
  int iterations;
  int learning_rate;
  std::vector<Trained> trained;
};
OptimizerObjects FindOptimizerObjects(absl::Span<const SavedObject> objects,
                                      int object, const Optimizer& optimizer);

}  // namespace tfn

#endif  // CORE_SERIALIZE_CHECKPOINT_OPTIMIZER_STATE_H_
