// The gradient of While. The forward loop counts its iterations and appends
// what the body's gradient reads to lists; the backward loop walks them from
// the end.

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "core/autodiff/dependence.h"
#include "core/autodiff/differentiated.h"
#include "core/autodiff/nested.h"
#include "core/batching/vectorized_map.h"
#include "core/ops/array/array.h"
#include "core/ops/kit/batch_context.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/list/list.h"
#include "core/ops/math/math.h"
#include "core/ops/state/effects.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

using Invariants = std::vector<std::optional<PartialShape>>;

bool MayWriteVariables(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [&](const Node& node) {
    if (node.effect != Effect::kWrites) return false;
    if (const std::vector<GraphPtr> nested = node.graphs(); !nested.empty()) {
      return std::ranges::any_of(nested, [](const GraphPtr& each) {
        return MayWriteVariables(*each);
      });
    }
    return node.op->kind == OpKind::kHostCode ||
           std::ranges::any_of(node.inputs, [&](Edge edge) {
             return graph.info(edge).is_variable();
           });
  });
}

// What an iteration that has run appended to a list.
Value ReadSaved(const Value& list, const Value& turn, const TensorSpec& spec) {
  const Value shape = ShapeConstant(spec.shape);
  const OriginScope origin({}, kReadInRange);
  return ListGet(list, turn, spec.dtype, shape);
}

// The input whose variable `edge` is a reading of, or -1.
int VariableBehind(const Graph& graph, Edge edge) {
  const Node& node = graph.node(edge.node);
  if (node.op->kind == OpKind::kVariableRead)
    return graph.InputBehind(node.inputs[0]);
  if (node.op->kind == OpKind::kIdentity)
    return VariableBehind(graph, node.inputs[0]);
  if (node.op->kind == OpKind::kCall) {
    const Graph& callee = *node.attr<GraphPtr>("f");
    const int input = VariableBehind(callee, callee.outputs()[edge.index]);
    return input < 0 ? -1 : graph.InputBehind(node.inputs[input]);
  }
  if (node.op->kind == OpKind::kLoop) {
    const Graph& body = *node.attr<GraphPtr>("body");
    if (body.InputBehind(body.outputs()[edge.index]) == edge.index) {
      return VariableBehind(graph, node.inputs[edge.index]);
    }
  }
  return -1;
}

// The rows of all tensors in a list of those that fit `each`.
Value AllRows(const Value& list, const TensorSpec& each) {
  const Value shape = ShapeConstant(each.shape);
  return each.shape.is_known() ? MergeRows(ListStack(list, each.dtype, shape))
                               : ListConcat(list, each.dtype, shape);
}

// The entry's outputs are the count, the carried state, and then the lists.
class Loop {
 public:
  static absl::StatusOr<Loop> For(const Entry& entry, const Mask& tracked) {
    Loop self;
    self.condition_ = AttrOf(entry, "cond").as<GraphPtr>();
    const Graph& body = *AttrOf(entry, "body").as<GraphPtr>();
    self.tracked_ = ReachedInLoop(body, tracked, Path::kDifferentiable);
    TFN_ASSIGN_OR_RETURN(self.body_, Differentiated::Of(body, self.tracked_));
    const int count = self.body_->num_outputs();
    for (int i = 0; i < count; ++i) {
      self.specs_.push_back(body.info(body.inputs()[i]));
      self.is_carried_.push_back(body.InputBehind(body.outputs()[i]) != i);
      if (!self.is_carried_.back()) continue;
      self.carried_.push_back(i);
      if (self.body_->reads_input(i))
        self.stored_.push_back({true, i, self.specs_.back()});
    }
    const Graph& forward = *self.body_->forward().graph;
    const bool writes =
        MayWriteVariables(body) || MayWriteVariables(*self.condition_);
    for (int i = count; i < count + self.body_->num_saved(); ++i) {
      int variable =
          writes ? -1 : VariableBehind(forward, forward.outputs()[i]);
      if (variable >= 0 && self.is_carried_[variable]) variable = -1;
      self.stored_.push_back({false, i, self.body_->output_spec(i), variable});
    }
    return self;
  }

  absl::StatusOr<Values> Forward(ValueSpan inputs) const {
    Values state = {IntConstant(0)};
    Invariants invariants(1);
    for (const int i : carried_) {
      state.push_back(inputs[i]);
      invariants.emplace_back(specs_[i].shape);
    }
    for (const Stored& stored : stored_) {
      state.push_back(stored.variable >= 0
                          ? ReadVariable(inputs[stored.variable])
                          : ListNew(stored.spec.dtype, 0, ShapeConstant({})));
    }
    invariants.resize(state.size());

    const auto condition = [&](ValueSpan now) -> Value {
      TFN_ASSIGN_OR_RETURN(Values holds,
                           CallClosure({condition_}, WithState(inputs, now)));
      return holds[0];
    };
    const auto body = [&](ValueSpan now) -> absl::StatusOr<Values> {
      const Values arguments = WithState(inputs, now);
      TFN_ASSIGN_OR_RETURN(const Values outputs,
                           CallClosure(body_->forward(), arguments));
      Values next = {now[0] + 1};
      for (const int i : carried_) next.push_back(outputs[i]);
      for (const Stored& stored : stored_) {
        const Value& so_far = now[next.size()];
        const Value& value =
            (stored.is_input ? arguments : outputs)[stored.index];
        next.push_back(stored.variable >= 0
                           ? so_far
                           : ListSet(so_far, now[0], value, true));
      }
      return next;
    };
    return While(condition, body, state, invariants);
  }

  // The op's inputs or outputs, with the carried ones from `state`.
  Values WithState(ValueSpan inputs, ValueSpan state) const {
    Values all(inputs.begin(), inputs.begin() + std::ssize(specs_));
    for (size_t c = 0; c < carried_.size(); ++c)
      all[carried_[c]] = state[1 + c];
    return all;
  }

  // The count, the lists, and what the body's gradient reads that never
  // changes.
  Values Kept(const Entry& entry) const {
    Values kept(entry.outputs.begin() + ListOutput(0), entry.outputs.end());
    kept.push_back(entry.outputs[0]);
    for (int i = 0; i < std::ssize(specs_); ++i) {
      if (!is_carried_[i] && body_->reads_input(i))
        kept.push_back(entry.inputs[i]);
    }
    return kept;
  }

  // See Entry::varies.
  Mask Varying() const {
    const Mask inner = body_->Varying();
    Mask varying = {false};
    for (const int i : carried_) varying.push_back(tracked_[i]);
    for (const Stored& stored : stored_)
      varying.push_back((stored.is_input ? tracked_ : inner)[stored.index]);
    return varying;
  }

  // See Entry::made_from. It is the last iteration that makes a result.
  Mask MadeFrom(int output) const {
    const Mask inner = body_->MadeFrom(carried_[output - 1]);
    Mask made = {false};
    for (const int i : carried_) made.push_back(inner[i]);
    for (const Stored& stored : stored_) {
      made.push_back(!stored.is_input && stored.variable < 0 &&
                     inner[stored.index]);
    }
    return made;
  }

  // See Entry::inner_gradient.
  Value InnerGradient(Step& step, int output) const {
    const int result = carried_[output - 1];
    if (Reached(*body_->forward().graph, is_carried_,
                Path::kUnchanged)[result]) {
      return Prefixed(
          OriginScope::CurrentSource().ToString(),
          ValueError("cannot take the gradient for a result of this loop that "
                     "the loop also uses, and that an iteration may pass on "
                     "unchanged. To count only its uses after the loop, pass "
                     "it through `identity` there."));
    }
    const Mask none(specs_.size());
    Differentiated::Request request = {
        .seeded = Mask(specs_.size() + body_->num_saved()),
        .wanted = none,
        .continued = none,
        .output = result};
    std::vector<int> flowing;
    Values state = {step.output(0)};
    for (const int i : carried_) {
      if (!step.has_grad(OutputOf(i))) continue;
      request.seeded[i] = true;
      flowing.push_back(i);
      state.push_back(step.grad(OutputOf(i)));
    }
    for (size_t s = 0; s < stored_.size(); ++s) {
      if (!stored_[s].is_input && stored_[s].variable < 0)
        request.seeded[stored_[s].index] = step.has_grad(ListOutput(s));
    }
    TFN_ASSIGN_OR_RETURN(const Differentiated::Backward* pass,
                         body_->BackwardFor(request, step.keeps_going()));
    if (!pass->gives().back()) return {};
    const Value from_outside = step.grad(output);
    TFN_ASSIGN_OR_RETURN(const Values gradient,
                         Cond(
                             Apply("Greater", {state[0], IntConstant(0)}),
                             [&] {
                               return BackwardIteration(step, request, *pass,
                                                        flowing, state);
                             },
                             [&] { return Values{from_outside}; }));
    return gradient[0];
  }

  absl::Status Backward(Step& step) const {
    for (size_t s = 0; s < stored_.size(); ++s) {
      if (stored_[s].variable < 0 || !step.has_grad(ListOutput(s))) continue;
      step.Add(stored_[s].variable, [&] { return step.grad(ListOutput(s)); });
    }
    TFN_ASSIGN_OR_RETURN(const Differentiated::Request request,
                         FindGradientFlow(step));
    TFN_ASSIGN_OR_RETURN(const Differentiated::Backward* pass,
                         body_->BackwardFor(request, step.keeps_going()));

    // The state: the count, a gradient for each input in `flowing`, and lists
    // of the values and the indices of the slices that each iteration gives.
    std::vector<int> flowing;
    Values state = {step.output(0)};
    Invariants invariants(1);
    for (int i = 0; i < step.num_inputs(); ++i) {
      if (IsCarried(i) ? !request.seeded[i] : !request.continued[i]) continue;
      flowing.push_back(i);
      Value initial = IsCarried(i) ? step.grad(OutputOf(i)) : step.Take(i);
      state.push_back(initial.is_null() ? Widen(step.ZerosFor(i))
                                        : std::move(initial));
      invariants.emplace_back(IsCarried(i) ? specs_[i].shape
                                           : step.input(i).shape());
    }
    for (const Differentiated::SlicesSpec& slices : pass->slices()) {
      for (const TensorSpec& each : {slices.values, slices.indices})
        state.push_back(
            ListNew(each.dtype, state[0], ShapeConstant(each.shape)));
    }
    if (state.size() == 1) return absl::OkStatus();
    invariants.resize(state.size());

    const auto condition = [](ValueSpan now) {
      return Apply("Greater", {now[0], IntConstant(0)});
    };
    const auto body = [&](ValueSpan now) {
      return BackwardIteration(step, request, *pass, flowing, now);
    };
    TFN_ASSIGN_OR_RETURN(state, While(condition, body, state, invariants));
    auto result = state.begin() + 1;
    for (const int i : flowing) step.Add(i, *result++);
    for (const auto& [input, values, indices] : pass->slices()) {
      step.AddSlices(input,
                     {AllRows(result[0], values), AllRows(result[1], indices)});
      result += 2;
    }
    return absl::OkStatus();
  }

 private:
  // An input or an output of the forward body that each iteration appends to a
  // list.
  struct Stored {
    bool is_input;
    int index;
    TensorSpec spec;
    // If the value is that of a variable which the loop leaves as it is, the
    // input with the handle. One reading then takes the place of the list.
    int variable = -1;
  };

  bool IsCarried(int i) const {
    return i < std::ssize(is_carried_) && is_carried_[i];
  }
  int OutputOf(int input) const {
    return 1 + static_cast<int>(std::ranges::lower_bound(carried_, input) -
                                carried_.begin());
  }
  int ListOutput(size_t stored) const {
    return static_cast<int>(1 + carried_.size() + stored);
  }

  // Finds which state has a gradient in some iteration, and which other inputs
  // gather one.
  absl::StatusOr<Differentiated::Request> FindGradientFlow(Step& step) const {
    Differentiated::Request request = {
        .seeded = Mask(specs_.size() + body_->num_saved()),
        .continued = Mask(step.num_inputs())};
    for (int i = 0; i < step.num_inputs(); ++i) {
      request.wanted.push_back(IsCarried(i) ? tracked_[i] : step.needs(i));
      request.sparse.push_back(!IsCarried(i) && step.takes_slices(i));
      if (IsCarried(i))
        request.seeded[i] = tracked_[i] && step.has_grad(OutputOf(i));
      if (i >= std::ssize(specs_))
        request.hidden.push_back(step.input(i).spec());
    }
    for (size_t s = 0; s < stored_.size(); ++s) {
      const Stored& stored = stored_[s];
      if (!step.has_grad(ListOutput(s)) || stored.variable >= 0 ||
          (stored.is_input && !tracked_[stored.index]))
        continue;
      (stored.is_input ? request.continued : request.seeded)[stored.index] =
          true;
    }
    for (bool grew = true; grew;) {
      TFN_ASSIGN_OR_RETURN(const Differentiated::Backward* pass,
                           body_->BackwardFor(request, true));
      grew = false;
      for (int i = 0; i < step.num_inputs(); ++i) {
        Mask& mask = IsCarried(i) ? request.seeded : request.continued;
        if (pass->gives()[i] && !mask[i]) grew = mask[i] = true;
      }
    }
    return request;
  }

  // Gives the next state, or the gradient of the request's output.
  absl::StatusOr<Values> BackwardIteration(
      Step& step, const Differentiated::Request& request,
      const Differentiated::Backward& pass, const std::vector<int>& flowing,
      ValueSpan now) const {
    const Value turn = now[0] - 1;
    Values inputs(step.inputs().begin(), step.inputs().end());
    for (const int i : carried_) inputs[i] = Value();
    Values outputs(request.seeded.size());
    Values seeds(request.seeded.size());
    Values totals(inputs.size());
    for (size_t s = 0; s < stored_.size(); ++s) {
      const auto& [is_input, index, spec, variable] = stored_[s];
      if (variable >= 0) {
        outputs[index] = step.output(ListOutput(s));
        continue;
      }
      const Value value = ReadSaved(step.output(ListOutput(s)), turn, spec);
      (is_input ? inputs : outputs)[index] = value;
      if (!(is_input ? request.continued : request.seeded)[index]) continue;
      (is_input ? totals : seeds)[index] =
          ListGet(step.grad(ListOutput(s)), turn, spec.dtype,
                  spec.is_handle() ? ShapeConstant({}) : Shape(value));
    }
    for (size_t f = 0; f < flowing.size(); ++f)
      (IsCarried(flowing[f]) ? seeds : totals)[flowing[f]] = now[1 + f];

    const auto input = [&](int i) { return inputs[i]; };
    const auto output = [&](int i) { return outputs[i]; };
    TFN_ASSIGN_OR_RETURN(
        const Values results,
        pass.Apply(seeds, totals, step.inputs().last(request.hidden.size()),
                   {input, output}));
    if (request.output >= 0) return Values{results.back()};
    Values next = {turn};
    for (const int i : flowing) {
      // State that the body overwrites without reading passes no gradient on.
      next.push_back(results[i].is_null()
                         ? body_->ZerosForInput(i, {input, output})
                         : Cast(results[i], now[next.size()].dtype()));
    }
    for (size_t k = pass.gives().size(); k < results.size(); ++k)
      next.push_back(ListSet(now[next.size()], turn, results[k]));
    return next;
  }

  GraphPtr condition_;
  std::shared_ptr<Differentiated> body_;
  std::vector<TensorSpec> specs_;  // Of the op's inputs, in any iteration.
  Mask tracked_;
  Mask is_carried_;
  std::vector<int> carried_;
  std::vector<Stored> stored_;
};

}  // namespace

absl::StatusOr<Values> ApplyLoop(Entry& entry,
                                 const std::vector<bool>& tracked) {
  TFN_ASSIGN_OR_RETURN(Loop loop, Loop::For(entry, tracked));
  TFN_ASSIGN_OR_RETURN(entry.outputs, loop.Forward(entry.inputs));
  Values results = loop.WithState(entry.inputs, entry.outputs);
  entry.kept = loop.Kept(entry);
  entry.varies = loop.Varying();
  const auto shared = std::make_shared<const Loop>(std::move(loop));
  entry.rule = [shared](Step& step) { step.Fail(shared->Backward(step)); };
  entry.made_from = [shared](int output) { return shared->MadeFrom(output); };
  entry.inner_gradient = [shared](Step& step, int output) {
    return shared->InnerGradient(step, output);
  };
  return results;
}

}  // namespace tfn
