// Batches If and Case, and the calls that hold them.

#include <algorithm>
#include <deque>
#include <utility>

#include "core/batching/control.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

// All rows take the same branch, so the node stays a choice.
absl::StatusOr<MappedValues> ChooseOnce(const Batcher& batcher, const Use& use,
                                        const MappedValues& arguments) {
  std::deque<Trace> traces;
  std::vector<Trace*> pointers;
  std::vector<MappedValues> given;
  for (const GraphPtr& branch : use.node.graphs()) {
    pointers.push_back(&traces.emplace_back(branch->name()));
    const Trace::Scope scope(pointers.back());
    TFN_ASSIGN_OR_RETURN(given.emplace_back(), batcher.Run(*branch, arguments));
  }
  MappedValues outputs(use.node.outputs.size());
  std::vector<Values> results(given.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    Form& form = outputs[i].form = given[0][i].form;
    for (const MappedValues& each : given) form = form.Union(each[i].form);
    for (size_t b = 0; b < given.size(); ++b) {
      const Trace::Scope scope(pointers[b]);
      results[b].push_back(InForm(batcher, given[b][i], form));
      TFN_RETURN_IF_ERROR(results[b].back().status());
    }
  }
  const Value& selector = use.inputs[0].value;
  TFN_ASSIGN_OR_RETURN(
      const Values values,
      use.node.op->kind == OpKind::kIf
          ? EmitCond(selector, traces[0], results[0], traces[1], results[1])
          : EmitCase(selector, pointers, results));
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].value = values[i];
  return outputs;
}

// Each branch runs in turn if any row takes it, with those rows active.
class BranchesByRow {
 public:
  BranchesByRow(const Batcher& batcher, const Use& use,
                const MappedValues& arguments)
      : batcher_(batcher),
        use_(use),
        branches_(use.node.graphs()),
        outer_arguments_(arguments),
        arguments_(ForFewerRows(arguments)),
        outputs_(use.node.outputs.size()) {}

  absl::StatusOr<MappedValues> Run() && {
    TFN_RETURN_IF_ERROR(CheckShapes());
    for (size_t b = 0; b < branches_.size(); ++b)
      TFN_RETURN_IF_ERROR(RunBranch(b));
    for (Mapped& output : outputs_) {
      if (output.is_list())
        output.form.source = outer_arguments_[output.form.source].form.source;
    }
    return std::move(outputs_);
  }

 private:
  absl::Status CheckShapes() const {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const ValueInfo& output = use_.node.outputs[i];
      if (output.is_list()) continue;
      const auto fits = [&](const GraphPtr& branch) {
        return branch->info(branch->outputs()[i]).shape == output.shape;
      };
      if (output.is_handle() || !output.shape.has_rank() ||
          !std::ranges::all_of(branches_, fits)) {
        return batcher_.NeedsLoop(use_.node,
                                  "the shape of a result may differ by row");
      }
    }
    return absl::OkStatus();
  }

  // Whether each row takes a branch.
  Value Takers(size_t branch) const {
    const Mapped& selector = use_.inputs[0];
    if (use_.node.op->kind == OpKind::kIf) {
      const Value holds = TruthByRow(batcher_, selector);
      return branch == 0 ? holds : LogicalNot(holds);
    }
    const Value index = IntConstant(static_cast<int64_t>(branch));
    if (branch + 1 < branches_.size()) return Equal(selector.value, index);
    return LogicalOr(GreaterEqual(selector.value, index),
                     Less(selector.value, IntConstant(0)));
  }

  // What stands for a result of a branch that no row takes.
  Value StandIn(size_t output, const Form& form) const {
    const ValueInfo& row = use_.node.outputs[output];
    if (row.is_handle()) return InForm(batcher_, arguments_[form.source], form);
    Dims sizes = row.shape.dims();
    std::ranges::replace(sizes, kUnknown, 1);
    const Value shape = IntsConstant(sizes);
    return Zeros(form.is_batched ? batcher_.WithRows(shape) : shape, row.dtype);
  }

  // A list is not merged: each branch goes on with what the last has written.
  // So each result must stem from an argument of its own, in all branches.
  absl::Status CheckLists(size_t branch, const MappedValues& given) const {
    std::vector<bool> is_taken(arguments_.size());
    for (size_t i = 0; i < given.size(); ++i) {
      if (!given[i].is_list()) continue;
      const int source = given[i].form.source;
      if (source == Form::kNoSource || is_taken[source] ||
          (branch > 0 && source != outputs_[i].form.source)) {
        return batcher_.NeedsLoop(use_.node, "its rows give different lists");
      }
      is_taken[source] = true;
    }
    return absl::OkStatus();
  }

  absl::Status RunBranch(size_t branch) {
    const Value active = batcher_.ActiveAmong(Takers(branch));
    Trace taken(branches_[branch]->name());
    Trace skipped("no_rows");
    MappedValues given;
    Values results;
    Values stand_ins;
    {
      const Trace::Scope scope(&taken);
      TFN_ASSIGN_OR_RETURN(
          given, batcher_.Within(active).Run(*branches_[branch], arguments_));
    }
    TFN_RETURN_IF_ERROR(CheckLists(branch, given));
    {
      const Trace::Scope scope(&skipped);
      for (size_t i = 0; i < given.size(); ++i) {
        results.push_back(given[i].value);
        stand_ins.push_back(StandIn(i, given[i].form));
      }
      TFN_RETURN_IF_ERROR(StatusOf(stand_ins));
    }
    const Value runs = ReduceAny(active);
    TFN_ASSIGN_OR_RETURN(results,
                         EmitCond(runs, taken, results, skipped, stand_ins));
    for (size_t i = 0; i < given.size(); ++i) {
      const Mapped result = {results[i], given[i].form};
      if (result.is_list()) arguments_[result.form.source] = result;
      if (result.is_list() || branch == 0) {
        outputs_[i] = result;
        continue;
      }
      const PartialShape& shape = use_.node.outputs[i].shape;
      if (!shape.is_known()) {
        TFN_RETURN_IF_ERROR(
            Require(LogicalOr(HaveSameRowShape(result, outputs_[i]),
                              LogicalNot(LogicalAnd(runs, any_has_run_))),
                    kShapesDiffer));
      }
      outputs_[i] = {
          SelectRows(active, shape.rank(), result.value, outputs_[i].value),
          {true}};
    }
    any_has_run_ = branch == 0 ? runs : LogicalOr(any_has_run_, runs);
    return absl::OkStatus();
  }

  const Batcher& batcher_;
  const Use& use_;
  const std::vector<GraphPtr> branches_;
  const MappedValues& outer_arguments_;
  MappedValues arguments_;
  MappedValues outputs_;  // Of the branches so far.
  Value any_has_run_;
};

}  // namespace

// A callee is traced in line, unless it has branches and knows less of the
// sizes than its caller. An arm that is not taken need not fit those sizes.
absl::StatusOr<MappedValues> BatchCall(const Batcher& batcher, Use& use) {
  const Graph& callee = *use.node.attr<GraphPtr>("f");
  if (!callee.Contains(OpKind::kIf) && !callee.Contains(OpKind::kCase))
    return batcher.Run(callee, use.inputs);
  Trace trace(callee.name());
  MappedValues inputs = use.inputs;
  Values arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorSpec declared =
        batcher.SpecOf(callee.info(callee.inputs()[i]), inputs[i].form);
    if (declared.is_handle() || !declared.shape.has_rank() ||
        declared.shape == inputs[i].value.shape())
      continue;
    arguments.push_back(
        std::exchange(inputs[i].value, trace.AddArgument(declared)));
  }
  if (arguments.empty()) return batcher.Run(callee, inputs);
  MappedValues outputs;
  Values results;
  {
    const Trace::Scope scope(&trace);
    TFN_ASSIGN_OR_RETURN(outputs, batcher.Run(callee, inputs));
  }
  for (const Mapped& output : outputs) results.push_back(output.value);
  TFN_ASSIGN_OR_RETURN(const Closure closure, trace.Finish(results));
  TFN_ASSIGN_OR_RETURN(results, CallClosure(closure, arguments));
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].value = results[i];
  return outputs;
}

absl::StatusOr<MappedValues> BatchBranches(const Batcher& batcher, Use& use) {
  const MappedValues arguments(use.inputs.begin() + 1, use.inputs.end());
  return use.inputs[0].is_batched()
             ? BranchesByRow(batcher, use, arguments).Run()
             : ChooseOnce(batcher, use, arguments);
}

}  // namespace tfn
