// The gradient of If, of Case, and of a call, which is a choice of one.

#include <algorithm>
#include <memory>
#include <utility>

#include "core/autodiff/differentiated.h"
#include "core/autodiff/nested.h"
#include "core/ops/array/array.h"
#include "core/ops/list/list.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

// What a branch gives in the place of a value that another branch saves.
Value StandIn(const TensorSpec& spec) {
  if (spec.is_handle()) {
    return ListNew(spec.inner == DType::kInvalid ? DType::kFloat32 : spec.inner,
                   0, ShapeConstant({}));
  }
  Dims shape = spec.shape.dims();
  std::ranges::replace(shape, kUnknown, 0);
  return Zeros(shape, spec.dtype);
}

// The entry's outputs are those of the op, then what each branch saves.
class Branches {
 public:
  static absl::StatusOr<Branches> For(const Entry& entry, const Mask& tracked) {
    Branches self;
    self.first_ = entry.op->kind == OpKind::kCall ? 0 : 1;
    self.is_if_ = entry.op->kind == OpKind::kIf;
    for (const AttrDef& attr : entry.op->attrs) {
      for (const GraphPtr& graph : AttrOf(entry, attr.name).graphs()) {
        TFN_ASSIGN_OR_RETURN(
            self.parts_.emplace_back(),
            Differentiated::Of(*graph,
                               {tracked.begin() + self.first_, tracked.end()}));
      }
    }
    return self;
  }

  int num_results() const { return parts_[0]->num_outputs(); }

  absl::StatusOr<Values> Forward(ValueSpan inputs) const {
    return Choose(inputs, [&](size_t chosen) -> absl::StatusOr<Values> {
      TFN_ASSIGN_OR_RETURN(
          const Values own,
          CallClosure(parts_[chosen]->forward(), inputs.subspan(first_)));
      Values all(own.begin(), own.begin() + num_results());
      for (size_t b = 0; b < parts_.size(); ++b) {
        for (int i = num_results(); i < num_results() + parts_[b]->num_saved();
             ++i) {
          all.push_back(b == chosen ? own[i]
                                    : StandIn(parts_[b]->output_spec(i)));
        }
      }
      return all;
    });
  }

  Values Kept(const Entry& entry) const {
    Values kept(entry.outputs.begin() + num_results(), entry.outputs.end());
    for (int i = 0; i < std::ssize(entry.inputs); ++i) {
      const auto reads = [&](const auto& part) {
        return part->reads_input(i - first_);
      };
      if (i < first_ || std::ranges::any_of(parts_, reads))
        kept.push_back(entry.inputs[i]);
    }
    return kept;
  }

  // For the entry's outputs, what any branch sets in a mask of its own.
  Mask InAnyBranch(
      absl::FunctionRef<Mask(const Differentiated&)> mask_of) const {
    Mask all(num_results());
    for (const auto& part : parts_) {
      const Mask own = mask_of(*part);
      Merge({own.begin(), own.begin() + num_results()}, all);
      all.insert(all.end(), own.begin() + num_results(), own.end());
    }
    return all;
  }

  // See Entry::inner_gradient.
  Value InnerGradient(Step& step, int result) const {
    const Mask none(step.num_inputs() - step.num_hidden() - first_);
    TFN_ASSIGN_OR_RETURN(
        const std::vector<Pass> passes,
        PassesFor(step, {.wanted = none, .continued = none, .output = result}));
    const auto gives = [](const Pass& pass) {
      return pass.graph->gives().back();
    };
    if (std::ranges::none_of(passes, gives)) return {};
    const Value from_outside = step.grad(result);
    const auto backward = [&](size_t b) -> absl::StatusOr<Values> {
      TFN_ASSIGN_OR_RETURN(const Values own, Run(step, b, passes[b], {}, {}));
      return Values{gives(passes[b]) ? own.back() : from_outside};
    };
    TFN_ASSIGN_OR_RETURN(const Values results, Choose(step.inputs(), backward));
    return results[0];
  }

  absl::Status Backward(Step& step) const {
    const ValueSpan inputs = step.inputs().subspan(first_);
    const ValueSpan hidden = inputs.last(step.num_hidden());
    Differentiated::Request request;
    Values totals;
    for (int i = first_; i < step.num_inputs(); ++i) {
      request.sparse.push_back(step.takes_slices(i));
      totals.push_back(step.Take(i));
      request.wanted.push_back(step.needs(i));
      request.continued.push_back(!totals.back().is_null());
    }
    for (const Value& handle : hidden) request.hidden.push_back(handle.spec());

    TFN_ASSIGN_OR_RETURN(const std::vector<Pass> passes,
                         PassesFor(step, std::move(request)));
    Mask gives(inputs.size());
    for (const Pass& pass : passes) Merge(pass.graph->gives(), gives);

    const auto backward = [&](size_t b) -> absl::StatusOr<Values> {
      TFN_ASSIGN_OR_RETURN(const Values own,
                           Run(step, b, passes[b], totals, hidden));
      Values all;
      for (int i = 0; i < std::ssize(gives); ++i) {
        if (gives[i])
          all.push_back(own[i].is_null() ? step.ZerosFor(first_ + i) : own[i]);
      }
      // In the place of another branch's slices come as many of zeros, so that
      // no shape depends on the choice.
      for (size_t other = 0; other < passes.size(); ++other) {
        if (other == b) {
          all.insert(all.end(), own.begin() + std::ssize(gives), own.end());
          continue;
        }
        for (const auto& slices : passes[other].graph->slices()) {
          all.insert(all.end(),
                     {StandIn(slices.values), StandIn(slices.indices)});
        }
      }
      return all;
    };
    TFN_ASSIGN_OR_RETURN(const Values results, Choose(step.inputs(), backward));
    auto result = results.begin();
    for (int i = 0; i < std::ssize(gives); ++i) {
      if (gives[i]) step.Add(first_ + i, *result++);
    }
    for (const Pass& pass : passes) {
      for (const auto& slices : pass.graph->slices()) {
        step.AddSlices(first_ + slices.input, {result[0], result[1]});
        result += 2;
      }
    }
    return absl::OkStatus();
  }

 private:
  // The backward pass of one branch.
  struct Pass {
    const Differentiated::Backward* graph;
    Values seeds;
  };

  // From the outputs that have a gradient.
  absl::StatusOr<std::vector<Pass>> PassesFor(
      Step& step, Differentiated::Request request) const {
    std::vector<Pass> passes(parts_.size());
    for (size_t b = 0; b < parts_.size(); ++b) {
      request.seeded.clear();
      for (int i = 0; i < num_results() + parts_[b]->num_saved(); ++i) {
        request.seeded.push_back(step.has_grad(Place(b, i)));
        passes[b].seeds.push_back(request.seeded.back() ? step.grad(Place(b, i))
                                                        : Value());
      }
      TFN_ASSIGN_OR_RETURN(passes[b].graph,
                           parts_[b]->BackwardFor(request, step.keeps_going()));
    }
    return passes;
  }

  absl::StatusOr<Values> Run(const Step& step, size_t branch, const Pass& pass,
                             ValueSpan totals, ValueSpan hidden) const {
    const auto input = [&](int i) { return step.input(first_ + i); };
    const auto output = [&](int i) { return step.output(Place(branch, i)); };
    return pass.graph->Apply(pass.seeds, totals, hidden, {input, output});
  }

  // Where an output of one branch's forward graph is among the entry's.
  int Place(size_t branch, int output) const {
    if (output < num_results()) return output;
    for (size_t b = 0; b < branch; ++b) output += parts_[b]->num_saved();
    return output;
  }

  absl::StatusOr<Values> Choose(
      ValueSpan inputs,
      absl::FunctionRef<absl::StatusOr<Values>(size_t)> run) const {
    if (first_ == 0) return run(0);
    std::vector<Branch> branches;
    branches.reserve(parts_.size());
    for (size_t b = 0; b < parts_.size(); ++b)
      branches.emplace_back([&, b] { return run(b); });
    return is_if_ ? Cond(inputs[0], branches[0], branches[1])
                  : Case(inputs[0], branches);
  }

  int first_ = 0;  // The first input that the graphs take.
  bool is_if_ = false;
  std::vector<std::shared_ptr<Differentiated>> parts_;
};

}  // namespace

absl::StatusOr<Values> ApplyBranches(Entry& entry,
                                     const std::vector<bool>& tracked) {
  TFN_ASSIGN_OR_RETURN(Branches branches, Branches::For(entry, tracked));
  TFN_ASSIGN_OR_RETURN(entry.outputs, branches.Forward(entry.inputs));
  Values results(entry.outputs.begin(),
                 entry.outputs.begin() + branches.num_results());
  entry.kept = branches.Kept(entry);
  entry.varies = branches.InAnyBranch(&Differentiated::Varying);
  const auto shared = std::make_shared<const Branches>(std::move(branches));
  entry.rule = [shared](Step& step) { step.Fail(shared->Backward(step)); };
  entry.made_from = [shared](int output) {
    return shared->InAnyBranch(
        [&](const Differentiated& part) { return part.MadeFrom(output); });
  };
  entry.inner_gradient = [shared](Step& step, int output) {
    return shared->InnerGradient(step, output);
  };
  return results;
}

}  // namespace tfn
