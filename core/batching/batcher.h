// Turns a graph for one row into ops for all rows, in the current trace.

#ifndef CORE_BATCHING_BATCHER_H_
#define CORE_BATCHING_BATCHER_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/trace/value.h"

namespace tfn {

// How a value of one row is held for all rows.
struct Form {
  static constexpr int kNoSource = -1;

  // The form that can hold both.
  Form Union(const Form& other) const {
    return {is_batched || other.is_batched, is_uneven || other.is_uneven,
            source == other.source ? source : kNoSource};
  }
  bool operator==(const Form&) const = default;

  // It has the axis of rows in front, or if it is a list its elements have.
  // Otherwise all active rows share it.
  bool is_batched = false;
  // A list whose length differs by row. It has the greatest of those lengths.
  bool is_uneven = false;
  // For a list in a branch or loop that only some rows run: the input of that
  // which the other rows of the list still equal. Writes keep that true, so the
  // rows need no merging afterwards.
  int source = kNoSource;
};

// A value of one row, for all rows.
struct Mapped {
  bool is_batched() const { return form.is_batched; }
  bool is_list() const { return value.spec().is_list(); }

  Value value;
  Form form;
  bool is_filled = false;  // See Batcher::Fill.
};
using MappedValues = std::vector<Mapped>;

// What runs for one row at a time, and why.
struct Fallbacks {
  std::vector<std::string> ops;
  std::string whole;  // Unless this is empty, the whole function must.
};

// One node of a graph for one row, with its inputs for all rows.
struct Use {
  const ValueInfo& row_info(size_t input) const {
    return graph.info(node.inputs[input]);
  }

  const Graph& graph;
  const Node& node;
  MappedValues inputs;
};

// Inside a branch or a loop whose condition differs by row, only some rows are
// *active*, and at least one is. The others hold anything. Before an op could
// fail on that, or have a slope that is not finite, they are *filled* with a
// copy of an active row. So shapes stay static, and nothing is compiled again.
class Batcher {
 public:
  // `function` is the outermost graph.
  Batcher(const Graph& function, Value rows, Fallbacks& fallbacks)
      : function_(function), rows_(std::move(rows)), fallbacks_(fallbacks) {}

  // One for the rows that the bool vector `active` marks.
  Batcher Within(const Value& active) const;

  absl::StatusOr<MappedValues> Run(const Graph& graph,
                                   const MappedValues& inputs) const;

  const Value& rows() const { return rows_; }      // An int32 scalar.
  const Value& active() const { return active_; }  // Null if all rows are.
  // The active ones of the rows that a bool vector, or scalar, marks.
  Value ActiveAmong(const Value& marks) const;

  // The spec for all rows of a value that has the spec `row`.
  TensorSpec SpecOf(TensorSpec row, const Form& form) const;
  // A tensor or a list in the batched form.
  Value Batched(const Mapped& x) const;
  // `sizes`, a vector, after the number of rows.
  Value WithRows(const Value& sizes) const;
  // Copies an active row of a batched tensor into the others.
  void Fill(Mapped& x) const;

  // Applies the node to each active row in turn.
  absl::StatusOr<MappedValues> RowByRow(const Use& use,
                                        std::string_view why) const;
  // The error that ends batching, so that the whole function runs in a loop.
  absl::Status NeedsLoop(const Node& node, std::string_view why) const;

 private:
  absl::StatusOr<MappedValues> Apply(Use& use) const;
  absl::StatusOr<MappedValues> ApplyRule(const Use& use) const;

  const Graph& function_;
  Value rows_;
  Fallbacks& fallbacks_;
  Value active_;
  Value donor_;  // The index of an active row, as a vector.
};

// For each row, `x` if the bool vector `marks` holds there, else `y`. Either
// may be shared. `row_rank` is the rank of one row.
Value SelectRows(const Value& marks, int64_t row_rank, const Value& x,
                 const Value& y);

// Stacks what `body` gives for the rows at `indices` of the batched `inputs`,
// and the shared ones as they are. `results` are the specs of one row.
absl::StatusOr<Values> LoopOverRows(
    const MappedValues& inputs, const Value& indices,
    absl::Span<const TensorSpec> results,
    absl::FunctionRef<absl::StatusOr<Values>(ValueSpan row)> body);

// The rules of the ops that need more than a BatchContext offers.
using EngineRule = absl::StatusOr<MappedValues> (*)(const Batcher&, Use&);
absl::StatusOr<MappedValues> BatchCall(const Batcher& batcher, Use& use);
absl::StatusOr<MappedValues> BatchBranches(const Batcher& batcher, Use& use);
absl::StatusOr<MappedValues> BatchLoop(const Batcher& batcher, Use& use);
absl::StatusOr<MappedValues> BatchIdentities(const Batcher& batcher, Use& use);
EngineRule ListRuleOf(const OpDef& op);  // For its use on lists; or null.

// A shared list in the batched form.
Value BatchedList(const Batcher& batcher, const Value& list);

}  // namespace tfn

#endif  // CORE_BATCHING_BATCHER_H_
