// Which nodes of a graph have to run, and how long each value is needed.

#ifndef CORE_COMPILE_GRAPH_SCHEDULE_H_
#define CORE_COMPILE_GRAPH_SCHEDULE_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "core/graph/graph.h"

namespace tfn {

// Each value that is neither dead nor a constant has a slot, in which a call
// keeps it.
class GraphSchedule : public Graph::Attachment {
 public:
  static constexpr Graph::Slot kSlot = Graph::kLayoutSlot;
  static constexpr int32_t kNoSlot = -1;
  // The last use of one of the graph's outputs.
  static constexpr int32_t kForever = std::numeric_limits<int32_t>::max();

  struct Step {
    const Node* node;
    // Why the node can never be part of a program, or null if it may be.
    const char* host_reason;
  };

  explicit GraphSchedule(const Graph& graph);
  static const GraphSchedule& Of(const Graph& graph) {
    return graph.attachment<GraphSchedule>();
  }

  // In program order.
  const std::vector<Step>& steps() const { return steps_; }
  int32_t slot_count() const { return static_cast<int32_t>(uses_.size()); }
  int32_t slot(Edge edge) const {
    return slots_[first_[edge.node] + edge.index];
  }
  Edge edge(int32_t slot) const { return uses_[slot].edge; }
  // Steps that make a slot's value (-1 for an input), and last read it.
  int32_t birth(int32_t slot) const { return uses_[slot].birth; }
  int32_t last_use(int32_t slot) const { return uses_[slot].last; }

  // Why the graph cannot be lowered as a whole, or null if it may be.
  const char* host_reason() const { return host_reason_; }

 private:
  struct Use {
    Edge edge;
    int32_t birth;
    int32_t last;
  };

  std::vector<Step> steps_;
  // For each node, where its outputs are in slots_.
  std::vector<int32_t> first_;
  std::vector<int32_t> slots_;
  std::vector<Use> uses_;
  const char* host_reason_ = nullptr;
};

}  // namespace tfn

#endif  // CORE_COMPILE_GRAPH_SCHEDULE_H_
