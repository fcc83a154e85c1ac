// Which units one block must run, and on which outcomes of Switches each has a
// value.

#ifndef CORE_SERIALIZE_IMPORT_LIVENESS_H_
#define CORE_SERIALIZE_IMPORT_LIVENESS_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/serialize/import/dataflow.h"

namespace tfn {

// Equal for the outcomes of one predicate.
using PredicateKey = std::pair<int32_t, int32_t>;
inline PredicateKey KeyOf(const Outcome& outcome) {
  return {outcome.predicate.step, outcome.predicate.index};
}

// What has run, and which outcomes are known, at the start of a block.
struct BlockState {
  std::vector<bool> done;  // By unit.
  absl::flat_hash_map<PredicateKey, int32_t> taken;
};

class Liveness {
 public:
  // A value exists if all of `guard` holds, unless it is dead.
  struct Condition {
    bool is_dead = false;
    std::vector<Outcome> guard;
  };
  struct Unit : Condition {
    // The units that it depends on, other than those that have run.
    std::vector<int32_t> needs;
    // A Merge without a guard has one of these two.
    std::optional<int32_t> choice;  // The input that it passes on.
    std::optional<Outcome> fork;    // The predicate that decides first.
  };

  // `flow` and `state` must outlive the result. No guard may be longer than
  // `max_guard`.
  static absl::StatusOr<Liveness> Of(const Dataflow& flow,
                                     const BlockState& state,
                                     absl::Span<const Dataflow::Link> goals,
                                     int max_guard);

  // The units that the goals need, each after those that it needs.
  const std::vector<int32_t>& order() const { return order_; }
  const Unit& operator[](int32_t unit) const { return units_.at(unit); }
  size_t visited() const { return units_.size(); }

  Condition Along(const Dataflow::Link& link) const;
  // Whether the block can compute the predicate without any branch.
  bool CanDecide(const Outcome& outcome) const;

 private:
  Liveness(const Dataflow& flow, const BlockState& state)
      : flow_(&flow), state_(&state) {}

  bool IsDone(int32_t unit) const { return unit < 0 || state_->done[unit]; }
  absl::Status Visit(int32_t root, int max_guard);
  Unit Classify(int32_t unit) const;
  absl::StatusOr<Unit> ClassifyMerge(int32_t unit) const;
  void KeepNeeded(absl::Span<const Dataflow::Link> goals);

  const Dataflow* flow_;
  const BlockState* state_;
  absl::node_hash_map<int32_t, Unit> units_;
  std::vector<int32_t> order_;
};

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_LIVENESS_H_
