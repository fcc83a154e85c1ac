// Which nodes of a graph have to run, and where and for how long a call keeps
// each value.

#ifndef CORE_COMPILE_GRAPH_LAYOUT_H_
#define CORE_COMPILE_GRAPH_LAYOUT_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "core/graph/graph.h"

namespace tfn {

// A *step* is a node that has an effect or whose result is needed. Each value
// that is needed, and is not a constant, has a numbered *slot*.
//
// Slot i is reserved for input i, and the next slots for the outputs, in order.
// An output that is a constant, an input or a repeat leaves its slot unused.
class GraphLayout : public Graph::Attachment {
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

  explicit GraphLayout(const Graph& graph);
  static const GraphLayout& Of(const Graph& graph) {
    return graph.attachment<GraphLayout>();
  }

  // In program order.
  const std::vector<Step>& steps() const { return steps_; }
  int32_t slot_count() const { return static_cast<int32_t>(uses_.size()); }
  int32_t slot(Edge edge) const { return slots_[index_of(edge)]; }
  int32_t output_slot(int32_t output) const { return input_count_ + output; }
  Edge edge(int32_t slot) const { return uses_[slot].edge; }
  // The step that makes a slot's value, or -1 for an input; and the last step
  // that reads it, or -1 for an input that is not needed.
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

  int32_t index_of(Edge edge) const { return first_[edge.node] + edge.index; }

  const int32_t input_count_;
  std::vector<Step> steps_;
  // For each node, where its outputs are in slots_.
  std::vector<int32_t> first_;
  std::vector<int32_t> slots_;
  std::vector<Use> uses_;
  const char* host_reason_ = nullptr;
};

}  // namespace tfn

#endif  // CORE_COMPILE_GRAPH_LAYOUT_H_
