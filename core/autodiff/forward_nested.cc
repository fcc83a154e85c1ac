// Forward mode through calls, branches, loops and host functions. Each becomes
// another of its kind, which computes tangents beside the values.

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/autodiff/backprop.h"
#include "core/autodiff/dependence.h"
#include "core/autodiff/forward.h"
#include "core/autodiff/host_gradient.h"
#include "core/autodiff/nested.h"
#include "core/threads/stack.h"
#include "core/threads/trace_lock.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

bool IsTensor(const Value& tangent) {
  return tangent.ok() && !tangent.is_null();
}

Mask WithTensors(ValueSpan tangents) {
  Mask mask;
  for (const Value& tangent : tangents) mask.push_back(IsTensor(tangent));
  return mask;
}

void AppendTensors(ValueSpan tangents, Values& all) {
  for (const Value& tangent : tangents) {
    if (IsTensor(tangent)) all.push_back(tangent);
  }
}

// The inverse: `all` has a value for each of `mask`, and then a tangent for
// each that is set.
Duals Unpacked(ValueSpan all, const Mask& mask) {
  Duals duals = {{all.begin(), all.begin() + mask.size()}, Values(mask.size())};
  size_t next = mask.size();
  for (size_t i = 0; i < mask.size(); ++i) {
    if (mask[i]) duals.tangents[i] = all[next++];
  }
  return duals;
}

// Copies the errors among `from`.
void CopyErrors(ValueSpan from, Values& to) {
  for (size_t i = 0; i < from.size(); ++i) {
    if (!from[i].ok()) to[i] = from[i];
  }
}

// Gives each error among `from` to the places that `reach` finds from it.
void SpreadErrors(ValueSpan from, absl::FunctionRef<Mask(const Mask&)> reach,
                  Values& to) {
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i].ok()) continue;
    Mask one(from.size());
    one[i] = true;
    const Mask reached = reach(one);
    for (size_t k = 0; k < reached.size(); ++k) {
      if (reached[k]) to[k] = from[i];
    }
  }
}

absl::StatusOr<Duals> ReplayWithTangents(const Graph& graph,
                                         const Duals& inputs,
                                         const Duals& hidden) {
  Tangents tangents;
  tangents.Add(inputs.primals, inputs.tangents);
  tangents.Add(hidden.primals, hidden.tangents);
  tangents.Start();
  TFN_ASSIGN_OR_RETURN(const Values outputs, Replay(graph, inputs.primals));
  return Duals{outputs, tangents.FindAll(outputs)};
}

// A graph that takes and gives tangents after its values.
struct Derived {
  Closure closure;
  Mask gives;
  Values errors;  // For each output, null or why it has no tangent.
};

struct Cache : Graph::Attachment {
  static constexpr Graph::Slot kSlot = Graph::kForwardSlot;
  explicit Cache(const Graph&) {}

  std::map<Mask, Derived> by_tangents;
};

absl::StatusOr<const Derived*> Derive(const Graph& graph, const Mask& given) {
  auto& cache = graph.attachment<Cache>();
  TFN_RETURN_IF_ERROR(CheckStack());
  TraceLock trace_lock;
  TFN_RETURN_IF_ERROR(trace_lock.Take(&cache));
  if (const auto found = cache.by_tangents.find(given);
      found != cache.by_tangents.end()) {
    return &found->second;
  }
  const Trace::Scope no_parent(nullptr);
  Trace trace(graph.name() + "_jvp");
  const Trace::Scope scope(&trace);
  Values arguments;
  for (const Edge input : graph.inputs())
    arguments.push_back(trace.AddKnownArgument(graph.info(input)));
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i])
      arguments.push_back(trace.AddArgument(GradientSpec(arguments[i].spec())));
  }
  TFN_ASSIGN_OR_RETURN(
      Duals outputs, ReplayWithTangents(graph, Unpacked(arguments, given), {}));
  Derived derived = {.gives = WithTensors(outputs.tangents),
                     .errors = Values(outputs.tangents.size())};
  CopyErrors(outputs.tangents, derived.errors);
  AppendTensors(outputs.tangents, outputs.primals);
  TFN_ASSIGN_OR_RETURN(derived.closure, trace.Finish(outputs.primals));
  return &(cache.by_tangents[given] = std::move(derived));
}

absl::StatusOr<Duals> CallAtOnce(const Graph& graph, const Duals& inputs) {
  TFN_ASSIGN_OR_RETURN(const Derived* derived,
                       Derive(graph, WithTensors(inputs.tangents)));
  Values arguments = inputs.primals;
  AppendTensors(inputs.tangents, arguments);
  TFN_ASSIGN_OR_RETURN(const Values results,
                       CallClosure(derived->closure, arguments));
  Duals outputs = Unpacked(results, derived->gives);
  CopyErrors(derived->errors, outputs.tangents);
  SpreadErrors(
      inputs.tangents,
      [&](const Mask& one) {
        return Reached(graph, one, Path::kDifferentiable);
      },
      outputs.tangents);
  return outputs;
}

absl::StatusOr<Duals> Branches(const OpDef& op, NamedAttrs attrs,
                               const Duals& inputs, const Duals& hidden) {
  const Duals arguments = {
      {inputs.primals.begin() + 1, inputs.primals.end()},
      {inputs.tangents.begin() + 1, inputs.tangents.end()}};
  std::deque<Trace> traces;
  std::vector<Trace*> pointers;
  std::vector<Duals> branches;
  for (const GraphPtr& graph : GraphsOf(op, attrs)) {
    const Trace::Scope scope(
        pointers.emplace_back(&traces.emplace_back(graph->name())));
    TFN_ASSIGN_OR_RETURN(branches.emplace_back(),
                         ReplayWithTangents(*graph, arguments, hidden));
  }
  Mask gives(branches[0].primals.size());
  for (const Duals& branch : branches)
    Merge(WithTensors(branch.tangents), gives);

  std::vector<Values> results;
  for (size_t b = 0; b < branches.size(); ++b) {
    const Trace::Scope scope(pointers[b]);
    const auto& [primals, tangents] = branches[b];
    Values& all = results.emplace_back(primals);
    for (size_t i = 0; i < gives.size(); ++i) {
      if (!gives[i]) continue;
      all.push_back(IsTensor(tangents[i]) ? tangents[i]
                                          : ZeroTangent(primals[i]));
    }
  }
  const Value& choice = inputs.primals[0];
  TFN_ASSIGN_OR_RETURN(
      const Values all,
      op.kind == OpKind::kIf
          ? EmitCond(choice, traces[0], results[0], traces[1], results[1])
          : EmitCase(choice, pointers, results));
  Duals outputs = Unpacked(all, gives);
  for (const Duals& branch : branches)
    CopyErrors(branch.tangents, outputs.tangents);
  return outputs;
}

// The new loop's state is what the old one changes, and then the tangents of
// those parts that have one in some iteration.
absl::StatusOr<Duals> Loop(const GraphPtr& condition, const Graph& body,
                           const Duals& inputs, const Duals& hidden) {
  const auto reach = [&](const Mask& from) {
    return ReachedInLoop(body, from, Path::kDifferentiable);
  };
  const Mask varies = reach(WithTensors(inputs.tangents));
  std::vector<int> carried;
  std::vector<int> varying;
  for (int i = 0; i < std::ssize(varies); ++i) {
    if (body.InputBehind(body.outputs()[i]) == i) continue;
    carried.push_back(i);
    if (varies[i]) varying.push_back(i);
  }
  const auto to_state = [&](const Duals& all) {
    Values state;
    for (const int i : carried) state.push_back(all.primals[i]);
    for (const int i : varying) {
      state.push_back(IsTensor(all.tangents[i]) ? all.tangents[i]
                                                : ZeroTangent(all.primals[i]));
    }
    return state;
  };
  const auto from_state = [&](ValueSpan state) {
    Duals all = inputs;
    size_t next = 0;
    for (const int i : carried) all.primals[i] = state[next++];
    for (const int i : varying) all.tangents[i] = state[next++];
    return all;
  };
  std::vector<std::optional<PartialShape>> invariants;
  for (const std::vector<int>* places : {&carried, &varying}) {
    for (const int i : *places)
      invariants.emplace_back(body.info(body.inputs()[i]).shape);
  }

  Values errors = inputs.tangents;
  const auto holds = [&](ValueSpan state) -> Value {
    TFN_ASSIGN_OR_RETURN(const Values results,
                         Replay(*condition, from_state(state).primals));
    return results[0];
  };
  const auto step = [&](ValueSpan state) -> absl::StatusOr<Values> {
    TFN_ASSIGN_OR_RETURN(const Duals next,
                         ReplayWithTangents(body, from_state(state), hidden));
    CopyErrors(next.tangents, errors);
    return to_state(next);
  };
  TFN_ASSIGN_OR_RETURN(const Values state,
                       While(holds, step, to_state(inputs), invariants));
  Duals outputs = from_state(state);
  SpreadErrors(errors, reach, outputs.tangents);
  return outputs;
}

// `function`, run under an accumulator of its own. It takes the `passed`
// inputs, the hidden variables, and then the tangents that `given` marks.
HostFunctionPtr WithTangents(const HostFunctionPtr& function, size_t passed,
                             const Mask& given) {
  auto both = std::make_shared<HostFunction>(*function);
  for (const TensorSpec& spec : function->results) {
    if (IsInexact(spec.dtype)) both->results.push_back(spec);
  }
  both->call = [function, passed, given](absl::Span<const Tensor> arguments)
      -> absl::StatusOr<std::vector<Tensor>> {
    Duals inputs = Unpacked(Values(arguments.begin(), arguments.end()), given);
    for (size_t i = passed; i < given.size(); ++i)
      inputs.primals[i] = ResolveStandIn(arguments[i]);
    Tangents tangents;
    tangents.Add(inputs.primals, inputs.tangents);
    tangents.Start();
    TFN_ASSIGN_OR_RETURN(std::vector<Tensor> results,
                         function->call(arguments.first(passed)));
    tangents.Stop();
    TFN_RETURN_IF_ERROR(CheckResults(*function, results));
    for (size_t i = 0; i < function->results.size(); ++i) {
      if (!IsInexact(results[i].dtype())) continue;
      Value tangent = tangents.Find(results[i]);
      if (tangent.is_null()) tangent = ZeroTangent(results[i]);
      TFN_RETURN_IF_ERROR(tangent.status());
      results.push_back(tangent.tensor());
    }
    return results;
  };
  return both;
}

absl::StatusOr<Duals> HostCode(const HostFunctionPtr& function, Duals inputs,
                               const Duals& hidden) {
  const size_t passed = inputs.primals.size();
  for (size_t i = 0; i < hidden.primals.size(); ++i) {
    const Value& primal = hidden.primals[i];
    inputs.primals.push_back(
        primal.dtype() == DType::kResource ? primal : StandInFor(primal));
    inputs.tangents.push_back(hidden.tangents[i]);
  }
  AppendTensors(inputs.tangents, inputs.primals);
  TFN_ASSIGN_OR_RETURN(
      const Values results,
      CallHost(WithTangents(function, passed, WithTensors(inputs.tangents)),
               inputs.primals));
  Mask gives;
  for (const TensorSpec& spec : function->results)
    gives.push_back(IsInexact(spec.dtype));
  Duals outputs = Unpacked(results, gives);
  const absl::Status status = StatusOf(inputs.tangents);
  for (size_t i = 0; i < gives.size(); ++i) {
    // A handle is the token that a tape keeps for the function's gradient.
    if (!gives[i]) outputs.tangents[i] = DifferentiatedTwice(*function);
    if (!status.ok()) outputs.tangents[i] = status;
  }
  return outputs;
}

}  // namespace

absl::StatusOr<Duals> ApplyWithTangents(const OpDef& op, NamedAttrs attrs,
                                        const Duals& inputs,
                                        const Duals& hidden) {
  if (op.kind == OpKind::kHostCode)
    return HostCode(attrs[0].value.as<HostFunctionPtr>(), inputs, hidden);
  const std::vector<GraphPtr> graphs = GraphsOf(op, attrs);
  if (op.kind == OpKind::kLoop)
    return Loop(graphs[0], *graphs[1], inputs, hidden);
  if (op.kind != OpKind::kCall) return Branches(op, attrs, inputs, hidden);
  return Trace::Current() == nullptr
             ? CallAtOnce(*graphs[0], inputs)
             : ReplayWithTangents(*graphs[0], inputs, hidden);
}

}  // namespace tfn
