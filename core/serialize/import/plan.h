// Works out which nodes of a graph or function in a file must run, and in what
// order. A chain of nodes may have any length, as only nesting recurses.
// All here refers to the file's messages, which must outlive it.

#ifndef CORE_SERIALIZE_IMPORT_PLAN_H_
#define CORE_SERIALIZE_IMPORT_PLAN_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/files/load_limits.h"
#include "core/serialize/import/block.h"
#include "core/serialize/wire/graph_def.pb.h"
#include "core/serialize/wire/tensor_name.h"

namespace tfn {

using NodeDefs = google::protobuf::RepeatedPtrField<wire::NodeDef>;

class NodeIndex {
 public:
  static absl::StatusOr<NodeIndex> Of(const NodeDefs& nodes);

  const NodeDefs& nodes() const { return *nodes_; }
  int Find(std::string_view name) const;  // Its place in nodes(), or -1.

 private:
  const NodeDefs* nodes_ = nullptr;
  absl::flat_hash_map<std::string_view, int> places_;
};

// The part that a node plays in TensorFlow 1's control flow. Those from kExit
// on are only found in loops.
enum class Role : uint8_t {
  kPlain,
  kSwitch,
  kMerge,
  kEnter,
  kExit,
  kNextIteration,
  kLoopCond,
};
Role RoleOf(std::string_view op);

struct Plan {
  struct Step {
    const wire::NodeDef* node;
    Role role;
    std::vector<Source> inputs;
    std::vector<int32_t> after;  // The steps of its control edges.
    int64_t weight = 1;          // How many nodes it counts as.
    bool runs = true;            // Whether it is in `block`, at any depth.
  };

  // In the order of the file, as far as data and control edges allow, other
  // than those from a NextIteration to a Merge.
  std::vector<Step> steps;
  std::vector<Source> results;
  std::vector<int32_t> targets;  // Steps that must run, and give no result.
  Block block;
  int depth = 0;  // Of the blocks inside `block`.
  // Why the steps cannot be run, such as a cycle. There is then no `block`.
  absl::Status fault;
};

// Plans the nodes that compute `goals` from `arguments`. The goals that are not
// control edges become the results.
absl::StatusOr<Plan> MakePlan(const NodeIndex& index,
                              absl::Span<const TensorName> arguments,
                              absl::Span<const TensorName> goals,
                              const LoadLimits& limits);
absl::StatusOr<Plan> MakePlan(const wire::FunctionDef& function,
                              const LoadLimits& limits);

// The most node visits that a pass may make over a graph of this weight. Nested
// branches and loops make it revisit a node, in a real graph a few times.
int64_t WorkAllowed(int64_t weight, const LoadLimits& limits);

absl::Status TooDeepError(const LoadLimits& limits);
absl::Status TooManyNodesError(const LoadLimits& limits);

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_PLAN_H_
