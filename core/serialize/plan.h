// Works out which nodes of a graph or function in a file must run, and in what
// order. Nothing here recurses, so a chain of nodes may have any length.

#ifndef CORE_SERIALIZE_PLAN_H_
#define CORE_SERIALIZE_PLAN_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/serialize/graph_def.pb.h"

namespace tfn {

using NodeDefs = google::protobuf::RepeatedPtrField<wire::NodeDef>;

// "node", "node:index", "node:port:index" or "^node", taken apart. These and
// all else here refer to strings that must outlive them.
struct TensorName {
  static absl::StatusOr<TensorName> Parse(std::string_view text);

  std::string_view node;
  std::string_view port;  // If it is empty, `index` counts all the outputs.
  int32_t index = 0;
  bool is_control = false;
};

class NodeIndex {
 public:
  static absl::StatusOr<NodeIndex> Of(const NodeDefs& nodes);

  const NodeDefs& nodes() const { return *nodes_; }
  int Find(std::string_view name) const;  // Its place in nodes(), or -1.

 private:
  const NodeDefs* nodes_ = nullptr;
  absl::flat_hash_map<std::string_view, int> places_;
};

struct Plan {
  // A tensor: an output of an earlier step, or else argument `index`.
  struct Source {
    static constexpr int32_t kArgument = -1;

    int32_t step = kArgument;
    std::string_view port;
    int32_t index = 0;
  };
  struct Step {
    const wire::NodeDef* node;
    std::vector<Source> inputs;
  };

  // In the order of the file, as far as data and control edges allow.
  std::vector<Step> steps;
  std::vector<Source> results;
  // If not null, a node that depends on itself: the steps then cannot be run.
  const wire::NodeDef* cycle = nullptr;
};

// What it takes to get from `arguments` to `goals`, of which those that are no
// control edges are the results.
absl::StatusOr<Plan> MakePlan(const NodeIndex& index,
                              absl::Span<const TensorName> arguments,
                              absl::Span<const TensorName> goals);
absl::StatusOr<Plan> MakePlan(const wire::FunctionDef& function);

}  // namespace tfn

#endif  // CORE_SERIALIZE_PLAN_H_
