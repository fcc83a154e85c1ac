#include "core/trace/control_flow.h"

#include <deque>
#include <string>
#include <utility>

#include "core/compile/lower_control_flow.h"
#include "core/tensor/elements.h"
#include "core/threads/cancel.h"

namespace tfn {
namespace {

absl::Status Here(const absl::Status& status) {
  return Prefixed(OriginScope::CurrentSource().ToString(), status);
}

absl::StatusOr<bool> Holds(const Value& condition) {
  TFN_ASSIGN_OR_RETURN(const Tensor value, condition.ToHost());
  return TruthOf(value);
}

Values Joined(ValueSpan first, ValueSpan second) {
  Values all(first.begin(), first.end());
  all.insert(all.end(), second.begin(), second.end());
  return all;
}

// The bool scalar that TensorFlow's If and While want.
Value AsPredicate(Value condition) {
  if (condition.dtype() != DType::kBool && IsPlain(condition.dtype())) {
    condition = Apply("Cast", {condition}, {{"DstT", DType::kBool}});
  }
  const PartialShape shape = condition.shape();
  if (shape.is_known() && shape.num_elements() != 1) {
    return Here(ValueError("a condition must have one element, but has shape ",
                           shape, ". Use reduce_all, reduce_any or where."));
  }
  return shape.rank() == 0 ? condition
                           : Apply("Reshape", {condition, IntsConstant({})});
}

struct TracedBranches {
  absl::Status Add(std::string name, const Branch& branch) {
    pointers.push_back(&traces.emplace_back(std::move(name)));
    const Trace::Scope scope(pointers.back());
    TFN_ASSIGN_OR_RETURN(results.emplace_back(), branch());
    return absl::OkStatus();
  }

  std::deque<Trace> traces;
  std::vector<Trace*> pointers;
  std::vector<Values> results;
};

absl::Status CheckNextState(ValueSpan state, ValueSpan next) {
  TFN_RETURN_IF_ERROR(StatusOf(next));
  if (next.size() != state.size()) {
    return Here(ValueError("a loop body takes ", state.size(),
                           " values, but gives ", next.size()));
  }
  for (size_t i = 0; i < state.size(); ++i) {
    if (next[i].dtype() != state[i].dtype()) {
      return Here(TypeError("loop variable ", i, " is ", state[i].dtype(),
                            " before an iteration, but ", next[i].dtype(),
                            " after it"));
    }
  }
  return absl::OkStatus();
}

Value Conform(const Value& value, const TensorSpec& spec) {
  if (spec.is_handle() || spec.shape.Covers(value.shape())) return value;
  return Apply("EnsureShape", {value}, {{"shape", spec.shape}});
}

absl::StatusOr<Values> LoopAtOnce(LoopCondition condition, LoopBody body,
                                  Values state) {
  while (true) {
    TFN_ASSIGN_OR_RETURN(const bool holds, Holds(condition(state)));
    if (!holds) return state;
    TFN_RETURN_IF_ERROR(CheckCancel());
    TFN_ASSIGN_OR_RETURN(Values next, body(state));
    TFN_RETURN_IF_ERROR(CheckNextState(state, next));
    state = std::move(next);
  }
}

Values AddArguments(Trace& trace, absl::Span<const TensorSpec> specs) {
  Values arguments;
  for (const TensorSpec& spec : specs)
    arguments.push_back(trace.AddArgument(spec, "state"));
  return arguments;
}

}  // namespace

absl::StatusOr<Values> Cond(const Value& condition, const Branch& then_branch,
                            const Branch& else_branch) {
  if (!condition.is_symbolic() || Trace::Current() == nullptr) {
    TFN_ASSIGN_OR_RETURN(const bool holds, Holds(condition));
    return holds ? then_branch() : else_branch();
  }
  TracedBranches branches;
  TFN_RETURN_IF_ERROR(branches.Add("then_branch", then_branch));
  TFN_RETURN_IF_ERROR(branches.Add("else_branch", else_branch));
  return EmitCond(condition, branches.traces[0], std::move(branches.results[0]),
                  branches.traces[1], std::move(branches.results[1]));
}

absl::StatusOr<Values> Case(const Value& index,
                            absl::Span<const Branch> branches) {
  TFN_RETURN_IF_ERROR(index.status());
  if (branches.empty())
    return Here(ValueError("a case needs at least one branch"));
  if (index.dtype() != DType::kInt32 || !index.shape().Covers(DimsView())) {
    return Here(TypeError("a branch index must be an int32 scalar, but is ",
                          index.spec().ToString()));
  }
  if (!index.is_symbolic() || Trace::Current() == nullptr) {
    TFN_ASSIGN_OR_RETURN(const Tensor value, index.ToHost());
    return branches[ChosenBranch(value, branches.size())]();
  }
  TracedBranches traced;
  for (const Branch& branch : branches)
    TFN_RETURN_IF_ERROR(traced.Add("branch", branch));
  return EmitCase(index, traced.pointers, traced.results);
}

absl::StatusOr<Values> While(
    LoopCondition condition, LoopBody body, ValueSpan initial,
    absl::Span<const std::optional<PartialShape>> invariants) {
  TFN_RETURN_IF_ERROR(StatusOf(initial));
  if (!invariants.empty() && invariants.size() != initial.size()) {
    return Here(ValueError("a loop has ", initial.size(), " variables, but ",
                           invariants.size(), " shape invariants"));
  }
  Values state(initial.begin(), initial.end());
  if (Trace::Current() == nullptr)
    return LoopAtOnce(condition, body, std::move(state));

  const auto is_declared = [&](size_t i) {
    return !invariants.empty() && invariants[i];
  };
  std::vector<TensorSpec> specs;
  for (size_t i = 0; i < state.size(); ++i) {
    specs.push_back(state[i].spec());
    if (!is_declared(i) || specs[i].is_handle()) continue;
    specs[i].shape = *invariants[i];
    state[i] = Conform(state[i], specs[i]);
  }
  while (true) {
    Trace condition_trace("while_condition");
    Trace body_trace("while_body");
    Value holds;
    {
      const Trace::Scope scope(&condition_trace);
      holds = condition(AddArguments(condition_trace, specs));
      TFN_RETURN_IF_ERROR(holds.status());
    }
    Values next;
    bool widened = false;
    {
      const Trace::Scope scope(&body_trace);
      TFN_ASSIGN_OR_RETURN(next, body(AddArguments(body_trace, specs)));
      TFN_RETURN_IF_ERROR(CheckNextState(state, next));
      for (size_t i = 0; i < next.size(); ++i) {
        if (is_declared(i)) next[i] = Conform(next[i], specs[i]);
        TFN_RETURN_IF_ERROR(next[i].status());
        widened |= !specs[i].shape.Covers(next[i].shape());
        specs[i].shape = specs[i].shape.Union(next[i].shape());
      }
    }
    if (!widened) {
      return EmitWhile(state, condition_trace, holds, body_trace,
                       std::move(next));
    }
  }
}

absl::StatusOr<Values> EmitCond(const Value& condition, Trace& then_trace,
                                Values then_results, Trace& else_trace,
                                Values else_results) {
  TFN_ASSIGN_OR_RETURN(const std::vector<Closure> branches,
                       Trace::FinishTogether(
                           {&then_trace, &else_trace},
                           {std::move(then_results), std::move(else_results)}));
  return ApplyN(
      "If", Joined({AsPredicate(condition)}, branches[0].captures),
      {{"then_branch", branches[0].graph}, {"else_branch", branches[1].graph}});
}

absl::StatusOr<Values> EmitCase(const Value& index,
                                absl::Span<Trace* const> traces,
                                absl::Span<const Values> results) {
  TFN_ASSIGN_OR_RETURN(const std::vector<Closure> branches,
                       Trace::FinishTogether(traces, results));
  std::vector<GraphPtr> graphs;
  graphs.reserve(branches.size());
  for (const Closure& branch : branches) graphs.push_back(branch.graph);
  return ApplyN("Case", Joined({index}, branches[0].captures),
                {{"branches", std::move(graphs)}});
}

absl::StatusOr<Values> EmitWhile(ValueSpan initial, Trace& condition_trace,
                                 const Value& condition, Trace& body_trace,
                                 Values next) {
  Value predicate;
  {
    const Trace::Scope scope(&condition_trace);
    predicate = AsPredicate(condition);
  }
  TFN_ASSIGN_OR_RETURN(
      const std::vector<Closure> parts,
      Trace::FinishTogether({&condition_trace, &body_trace},
                            {{predicate}, std::move(next)}, true));
  TFN_ASSIGN_OR_RETURN(
      Values outputs,
      ApplyN("While", Joined(initial, parts[0].captures),
             {{"cond", parts[0].graph}, {"body", parts[1].graph}}));
  outputs.resize(initial.size());
  return outputs;
}

absl::StatusOr<Values> CallClosure(const Closure& closure,
                                   ValueSpan arguments) {
  Values inputs = Joined(arguments, closure.captures);
  for (size_t i = 0; i < arguments.size(); ++i) {
    inputs[i] =
        Conform(inputs[i], closure.graph->info(closure.graph->inputs()[i]));
  }
  return ApplyN("StatefulPartitionedCall", inputs, {{"f", closure.graph}});
}

absl::Status CheckResults(const HostFunction& function,
                          absl::Span<const Tensor> results) {
  if (results.size() != function.results.size()) {
    return InvalidArgument("the host function `", function.name, "` gave ",
                           results.size(), " results, but must give ",
                           function.results.size());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i] || !function.results[i].Covers(results[i])) {
      return InvalidArgument(
          "result ", i, " of the host function `", function.name, "` is ",
          results[i] ? TensorSpec::Of(results[i]).ToString() : "missing",
          ", but must be ", function.results[i].ToString());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Values> CallHost(HostFunctionPtr function, ValueSpan inputs,
                                bool differentiable) {
  return ApplyN(differentiable ? "EagerPyFunc" : "PyFunc", inputs,
                {{"token", std::move(function)}});
}

}  // namespace tfn
