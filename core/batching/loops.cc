// Batches While.
//
// State that starts shared may become batched in the body, and the condition
// with it. So a loop is traced until the forms of its state stay as they are.

#include <optional>
#include <utility>

#include "core/batching/control.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

// A loop does not check its state's shapes as it runs.
Value Conform(const Value& value, const TensorSpec& spec) {
  if (spec.is_handle() || spec.shape.Covers(value.shape())) return value;
  return EnsureShape(value, spec.shape);
}

class Loop {
 public:
  Loop(const Batcher& batcher, const Use& use)
      : batcher_(batcher),
        use_(use),
        condition_(*use.node.attr<GraphPtr>("cond")),
        body_(*use.node.attr<GraphPtr>("body")),
        inputs_(use.inputs) {
    for (int i = 0; i < std::ssize(inputs_); ++i) {
      forms_.push_back(inputs_[i].form);
      if (body_.InputBehind(body_.outputs()[i]) != i) carried_.push_back(i);
    }
  }

  absl::StatusOr<MappedValues> Run() {
    while (true) {
      TFN_ASSIGN_OR_RETURN(std::optional<MappedValues> outputs,
                           ends_by_row_ ? TryByRow() : TryTogether());
      if (outputs) return *std::move(outputs);
    }
  }

 private:
  // Nullopt if the forms have changed.
  using Attempt = absl::StatusOr<std::optional<MappedValues>>;

  const TensorSpec& RowSpec(int i) const {
    return body_.info(body_.inputs()[i]);
  }
  TensorSpec SpecOf(int i, const Form& form) const {
    return batcher_.SpecOf(RowSpec(i), form);
  }
  // The value with which `x` is carried as the state `i`.
  Value Carried(int i, const Mapped& x, const Form& form) const {
    return Conform(InForm(batcher_, x, form), SpecOf(i, form));
  }

  // The inputs of the condition or the body, with arguments for the state.
  MappedValues AddArguments(Trace& trace) const {
    MappedValues all = inputs_;
    for (const int i : carried_)
      all[i] = {trace.AddArgument(SpecOf(i, forms_[i]), "state"), forms_[i]};
    return all;
  }

  // Returns whether any form had to change to hold the next state.
  bool Widen(const MappedValues& next) {
    bool has_changed = false;
    for (const int i : carried_) {
      const Form both = forms_[i].Union(next[i].form);
      has_changed |= both != std::exchange(forms_[i], both);
    }
    return has_changed;
  }

  // All rows make the same number of iterations.
  Attempt TryTogether() {
    Trace condition(condition_.name());
    MappedValues holds;
    {
      const Trace::Scope scope(&condition);
      TFN_ASSIGN_OR_RETURN(holds,
                           batcher_.Run(condition_, AddArguments(condition)));
    }
    if (holds[0].is_batched()) {
      TFN_RETURN_IF_ERROR(LetRowsEndAlone());
      return std::nullopt;
    }
    Trace body(body_.name());
    Values next;
    {
      const Trace::Scope scope(&body);
      TFN_ASSIGN_OR_RETURN(const MappedValues given,
                           batcher_.Run(body_, AddArguments(body)));
      if (Widen(given)) return std::nullopt;
      for (const int i : carried_)
        next.push_back(Carried(i, given[i], forms_[i]));
      TFN_RETURN_IF_ERROR(StatusOf(next));
    }
    Values state;
    for (const int i : carried_)
      state.push_back(Carried(i, inputs_[i], forms_[i]));
    TFN_ASSIGN_OR_RETURN(
        state, EmitWhile(state, condition, holds[0].value, body, next));
    MappedValues outputs = inputs_;
    for (size_t c = 0; c < carried_.size(); ++c)
      outputs[carried_[c]] = {state[c], forms_[carried_[c]]};
    return outputs;
  }

  absl::Status LetRowsEndAlone() {
    ends_by_row_ = true;
    inputs_ = ForFewerRows(inputs_);
    for (const int i : carried_) {
      forms_[i].source = inputs_[i].form.source;
      if (inputs_[i].is_list()) continue;
      const TensorSpec& spec = RowSpec(i);
      if (spec.is_handle() || !spec.shape.has_rank() ||
          spec.shape != use_.row_info(i).shape) {
        return batcher_.NeedsLoop(use_.node,
                                  "the shape of its state may differ by row");
      }
    }
    return absl::OkStatus();
  }

  // The state that the active rows share, such as a counter. It stays shared,
  // which keeps indexing cheap, and each row keeps its last value beside it.
  std::vector<int> SharedTensors() const {
    std::vector<int> shared;
    for (const int i : carried_) {
      if (!forms_[i].is_batched && !inputs_[i].is_list()) shared.push_back(i);
    }
    return shared;
  }

  // The active rows of `next`, and the others of the batched tensor `old`.
  Value Advance(int i, const Value& active, const Mapped& next,
                const Value& old) const {
    const PartialShape& shape = RowSpec(i).shape;
    if (!shape.is_known()) {
      TFN_RETURN_IF_ERROR(
          Require(HaveSameRowShape(next, {old, {true}}), kShapesDiffer));
    }
    return Conform(SelectRows(active, shape.rank(), next.value, old),
                   SpecOf(i, {true}));
  }

  // The loop goes on while any row is active. It carries the state, the last
  // values of SharedTensors, and which rows are active.
  Attempt TryByRow() {
    const std::vector<int> shared = SharedTensors();
    Trace condition(condition_.name());
    Trace body(body_.name());
    Values lasts;
    const MappedValues now = AddArguments(body);
    AddArguments(condition);
    for (const int i : shared) {
      lasts.push_back(body.AddArgument(SpecOf(i, {true}), "last"));
      condition.AddArgument(SpecOf(i, {true}), "last");
    }
    const TensorSpec marks =
        batcher_.SpecOf({DType::kBool, PartialShape::Scalar()}, {true});
    const Value active = body.AddArgument(marks, "active");
    Value goes_on;
    {
      const Trace::Scope scope(&condition);
      goes_on = ReduceAny(condition.AddArgument(marks, "active"));
    }
    Values next;
    {
      const Trace::Scope scope(&body);
      const Batcher inner = batcher_.Within(active);
      TFN_ASSIGN_OR_RETURN(const MappedValues given, inner.Run(body_, now));
      for (const int i : carried_) {
        if (given[i].form.source != forms_[i].source)
          return batcher_.NeedsLoop(use_.node, "its rows give different lists");
      }
      if (Widen(given)) return std::nullopt;
      for (const int i : carried_) {
        next.push_back(forms_[i].is_batched && !given[i].is_list()
                           ? Advance(i, active, given[i], now[i].value)
                           : Carried(i, given[i], forms_[i]));
      }
      for (size_t s = 0; s < shared.size(); ++s)
        next.push_back(Advance(shared[s], active, given[shared[s]], lasts[s]));
      TFN_ASSIGN_OR_RETURN(next.emplace_back(), StillActive(inner, given));
      next.back() = Conform(next.back(), marks);
      TFN_RETURN_IF_ERROR(StatusOf(next));
    }

    Values state;
    for (const int i : carried_)
      state.push_back(Carried(i, inputs_[i], forms_[i]));
    for (const int i : shared) state.push_back(Carried(i, inputs_[i], {true}));
    TFN_ASSIGN_OR_RETURN(const Value first, StillActive(batcher_, use_.inputs));
    state.push_back(Conform(first, marks));
    TFN_ASSIGN_OR_RETURN(state,
                         EmitWhile(state, condition, goes_on, body, next));

    MappedValues outputs = use_.inputs;
    auto result = state.begin();
    for (const int i : carried_) {
      outputs[i] = {*result++, forms_[i]};
      outputs[i].form.source = use_.inputs[i].form.source;
    }
    for (const int i : shared) outputs[i] = {*result++, {true}};
    return outputs;
  }

  // The active rows for which the condition holds.
  absl::StatusOr<Value> StillActive(const Batcher& batcher,
                                    const MappedValues& state) const {
    TFN_ASSIGN_OR_RETURN(const MappedValues holds,
                         batcher.Run(condition_, state));
    return batcher.ActiveAmong(TruthByRow(batcher, holds[0]));
  }

  const Batcher& batcher_;
  const Use& use_;
  const Graph& condition_;
  const Graph& body_;
  MappedValues inputs_;
  std::vector<Form> forms_;   // Of each input, in any iteration.
  std::vector<int> carried_;  // The inputs that the body changes.
  bool ends_by_row_ = false;
};

}  // namespace

absl::StatusOr<MappedValues> BatchLoop(const Batcher& batcher, Use& use) {
  return Loop(batcher, use).Run();
}

}  // namespace tfn
