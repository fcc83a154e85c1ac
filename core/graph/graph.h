// What users see and files hold: ops with TensorFlow's names, on values whose
// shapes may be partly known.

#ifndef CORE_GRAPH_GRAPH_H_
#define CORE_GRAPH_GRAPH_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/graph/attr.h"
#include "core/graph/op_def.h"
#include "core/graph/spec.h"

namespace tfn {

class Device;

// One output of one node of a graph.
struct Edge {
  int32_t node = -1;
  int32_t index = 0;

  bool operator==(const Edge&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, Edge edge) {
    return H::combine(std::move(hash), edge.node, edge.index);
  }
};

struct Node {
  const OpDef* op = nullptr;
  int32_t id = -1;
  absl::InlinedVector<Edge, 3> inputs;
  std::vector<AttrValue> attrs;  // One for each of the op's.
  std::vector<ValueInfo> outputs;
  Origin origin;
  const Device* device = nullptr;  // Null for the caller's device.
  Effect effect = Effect::kNone;

  // The op must have this attribute, of this type.
  const AttrValue& attr(std::string_view name) const;
  template <typename T>
  const T& attr(std::string_view name) const {
    return attr(name).as<T>();
  }
  std::vector<NamedAttr> named_attrs() const;
  std::vector<GraphPtr> graphs() const;  // All nested ones, in attribute order.
};

// One value for each of the op's attributes: the given one, or its default.
absl::StatusOr<std::vector<AttrValue>> BindAttrs(const OpDef& op,
                                                 NamedAttrs given);

// Nodes are in program order, which is the order of their effects, and each
// comes after its inputs. Nested graphs see only their own inputs.
//
// A graph is built by one thread, and then shared as a GraphPtr.
class Graph {
 public:
  struct NodeOptions {
    std::string name;
    SourceLine source;
    const Device* device = nullptr;
  };

  // Data that a higher layer derives from a finished graph and caches on it.
  class Attachment {
   public:
    virtual ~Attachment() = default;
  };
  enum Slot : uint8_t {
    kLayoutSlot,
    kRunnerSlot,
    kGradientSlot,
    kForwardSlot,
    kSlotCount
  };

  explicit Graph(std::string name) : name_(std::move(name)) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  // Appends a Placeholder to the inputs. If `info` holds a constant, every
  // caller must pass that value.
  Edge AddInput(ValueInfo info, std::string name = "");
  // Checks the node, gives missing attributes their defaults and infers its
  // outputs. An error starts with the node's origin, and adds nothing.
  absl::StatusOr<const Node*> AddNode(const OpDef& op,
                                      absl::Span<const Edge> inputs,
                                      NamedAttrs attrs, NodeOptions options);
  // Replaces an inferred spec with a more specific one, which is not checked.
  void Refine(Edge edge, TensorSpec spec);
  // Puts the last node in the place of an earlier one, which has the same
  // inputs and effect, and whose outputs are the first of its own.
  void MoveLastNodeTo(int32_t id);
  // Of the nodes from `first` on that are called `name`, leaves that name to
  // those that give `results`, and calls the others "name/Op".
  void ReserveName(std::string_view name, int32_t first,
                   absl::Span<const Edge> results);
  // `inputs` must be a permutation of inputs().
  void ReorderInputs(std::vector<Edge> inputs) { inputs_ = std::move(inputs); }
  void SetOutputs(std::vector<Edge> outputs) { outputs_ = std::move(outputs); }
  // The `_implements` attribute of the exported function.
  void set_implements(std::string name) { implements_ = std::move(name); }

  const std::string& name() const { return name_; }  // Need not be unique.
  const std::string& implements() const { return implements_; }
  const std::deque<Node>& nodes() const { return nodes_; }
  const Node& node(int32_t id) const { return nodes_[id]; }
  const ValueInfo& info(Edge edge) const {
    return nodes_[edge.node].outputs[edge.index];
  }
  const std::vector<Edge>& inputs() const { return inputs_; }
  const std::vector<Edge>& outputs() const { return outputs_; }
  Effect effect() const { return effect_; }  // The strongest of any node.
  int depth() const { return depth_; }  // Of its nested graphs; 0 without any.
  // Whether it or a nested graph has a node of this kind, inputs apart.
  bool Contains(OpKind kind) const { return (kinds_ & BitOf(kind)) != 0; }
  bool has_loop() const { return Contains(OpKind::kLoop); }

  // The index of the input that `edge` equals, looking through Identity nodes
  // and loops that leave it unchanged; or -1.
  int InputBehind(Edge edge) const;

  // Made on first use, as T(graph), in T::kSlot. Thread-safe.
  template <typename T>
  T& attachment() const {
    Attachment* found = attachments_[T::kSlot].load(std::memory_order_acquire);
    if (found == nullptr) found = Attach(T::kSlot, std::make_unique<T>(*this));
    return static_cast<T&>(*found);
  }

  // A listing for people, with the nested graphs after it.
  std::string ToString() const;

 private:
  static uint32_t BitOf(OpKind kind) { return 1u << static_cast<int>(kind); }
  Attachment* Attach(Slot slot, std::unique_ptr<Attachment> fresh) const;

  std::string name_;
  std::string implements_;
  std::deque<Node> nodes_;
  std::vector<Edge> inputs_;
  std::vector<Edge> outputs_;
  Effect effect_ = Effect::kNone;
  uint32_t kinds_ = 0;
  int depth_ = 0;
  mutable std::array<std::atomic<Attachment*>, kSlotCount> attachments_{};
};

// A name for each node, unique in the graph and valid in a GraphDef: its own
// where it has one, else its op's, with "_1", "_2" and so on to tell them
// apart. Inputs choose first. No node gets one of the `reserved` names.
std::vector<std::string> UniqueNodeNames(
    const Graph& graph, absl::Span<const std::string> reserved = {});

// One call of a host function, at any depth of a graph.
struct HostCall {
  const HostFunction* function;
  std::string path;  // "a loop body in `rank`", from the inside outwards.
};
std::vector<HostCall> FindHostCalls(const Graph& graph);

}  // namespace tfn

#endif  // CORE_GRAPH_GRAPH_H_
