// What an op's lowering works with.

#ifndef CORE_COMPILE_LOWER_CONTEXT_H_
#define CORE_COMPILE_LOWER_CONTEXT_H_

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/graph/graph.h"
#include "core/program/program_builder.h"
#include "core/tensor/status.h"

namespace tfn {

// A graph's value while the graph is specialised to a call's shapes.
struct Lowered {
  static Lowered Of(Term term);

  ValueInfo info;  // With a whole shape, if it is an array.
  // Null for a ragged list and for any handle but a list's, which a program
  // cannot hold. A constant gets its term when it is first used.
  Term term;
  // Which input of the segment this is, unchanged; or -1.
  int32_t source = -1;
};

class LowerScope;  // core/compile/lower_scope.h

// A lowering runs after the op's shape rule has passed on whole shapes. It may
// fail because a value that decides a shape is not known until run time; it is
// then tried again at the start of a later segment, where it is.
class LowerContext {
 public:
  // Lowers one node. An error does not name it.
  static absl::StatusOr<std::vector<Lowered>> LowerNode(
      LowerScope& scope, const Node& node, absl::Span<const Lowered> inputs);
  // Lowers all of a graph, in line.
  static absl::StatusOr<std::vector<Lowered>> LowerGraph(
      LowerScope& scope, const Graph& graph, absl::Span<const Lowered> inputs);

  const Node& node() const { return node_; }
  template <typename T>
  const T& attr(std::string_view name) const {
    return node_.attr<T>(name);
  }
  ProgramBuilder& builder() const;
  LowerScope& scope() const { return scope_; }
  // Whether the node is in a branch or loop of the program.
  bool in_region() const;

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  absl::Span<const Lowered> inputs() const { return inputs_; }
  const ValueInfo& info(int i) const { return inputs_[i].info; }
  Term input(int i) const;  // An array.
  absl::StatusOr<Term> List(int i) const;

  // The value of an input, for a lowering that cannot do without it.
  absl::StatusOr<Tensor> Static(int i) const;
  absl::StatusOr<Dims> Ints(int i) const;
  absl::StatusOr<int64_t> Int(int i) const;
  // Input `i` as an axis of input `of`, counted from the front.
  absl::StatusOr<int64_t> Axis(int i, int of = 0) const;

  // For an input that is a variable's handle.
  absl::StatusOr<Term> ReadVariable(int i) const;
  absl::Status WriteVariable(int i, Term value);
  // The key and the counter for RANDOM_BITS of the next draw from the stream
  // that these two seeds and the node's reader name.
  std::pair<Term, Term> Draw(int64_t seed, int64_t seed2);

  // Whether the node is in a loop that the host can take over (see LowerBurst).
  // A lowering may then Assume that a bool scalar holds, and be wrong if it
  // does not: the host does that iteration instead.
  bool may_assume() const;
  void Assume(Term holds);

  // As the shape rule gave them. The shape of an array is whole, unless the op
  // has a nested graph or reads a variable or a list.
  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  DType output_dtype(int i = 0) const { return outputs_[i].info.dtype; }
  const Dims& output_shape(int i = 0) const {
    return outputs_[i].info.shape.dims();
  }

  void SetOutput(int i, Term term);
  void SetOutput(int i, Lowered value) { outputs_[i] = std::move(value); }
  // Sets the first output.
  absl::Status Output(Term term) {
    SetOutput(0, term);
    return absl::OkStatus();
  }

 private:
  LowerContext(LowerScope& scope, const Node& node,
               absl::Span<const Lowered> inputs)
      : scope_(scope), node_(node), inputs_(inputs) {}

  absl::Status Infer();

  LowerScope& scope_;
  const Node& node_;
  absl::Span<const Lowered> inputs_;
  std::vector<Lowered> outputs_;
};

// The values of one graph, by their slots in its layout.
class LoweredValues {
 public:
  explicit LoweredValues(const Graph& graph);

  Lowered& operator[](int32_t slot);
  Lowered Get(Edge edge);
  // Lowers a node on the values of its inputs, and keeps its outputs.
  absl::Status Lower(LowerScope& scope, const Node& node);

 private:
  const Graph& graph_;
  absl::flat_hash_map<int32_t, Lowered> values_;
};

}  // namespace tfn

#endif  // CORE_COMPILE_LOWER_CONTEXT_H_
