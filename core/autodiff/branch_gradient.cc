// The gradient of If, of Case, and of a call, which is a choice of one.

#include <algorithm>
#include <memory>
#include <utility>

#include "core/autodiff/differentiated.h"
#include "core/autodiff/nested.h"
#include "core/ops/array.h"
#include "core/ops/list.h"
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
    self.first_ = entry.op->FindAttr("f") >= 0 ? 0 : 1;
    self.is_if_ = entry.op->FindAttr("then_branch") >= 0;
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

  absl::Status Backward(Step& step) const {
    const ValueSpan inputs = step.inputs().subspan(first_);
    const ValueSpan hidden = inputs.last(step.num_hidden());
    Differentiated::Request request;
    Values totals;
    for (int i = first_; i < step.num_inputs(); ++i) {
      totals.push_back(step.Take(i));
      request.wanted.push_back(step.needs(i));
      request.continued.push_back(!totals.back().is_null());
    }
    for (const Value& handle : hidden) request.hidden.push_back(handle.spec());

    std::vector<const Differentiated::Backward*> passes;
    std::vector<Values> seeds(parts_.size());
    Mask gives(inputs.size());
    for (size_t b = 0; b < parts_.size(); ++b) {
      request.seeded.clear();
      for (int i = 0; i < num_results() + parts_[b]->num_saved(); ++i) {
        request.seeded.push_back(step.has_grad(Place(b, i)));
        seeds[b].push_back(request.seeded.back() ? step.grad(Place(b, i))
                                                 : Value());
      }
      TFN_ASSIGN_OR_RETURN(passes.emplace_back(),
                           parts_[b]->BackwardFor(request, step.keeps_going()));
      for (size_t i = 0; i < gives.size(); ++i)
        gives[i] = gives[i] || passes[b]->gives()[i];
    }

    const auto backward = [&](size_t b) -> absl::StatusOr<Values> {
      const auto input = [&](int i) { return inputs[i]; };
      const auto output = [&](int i) { return step.output(Place(b, i)); };
      TFN_ASSIGN_OR_RETURN(
          const Values own,
          passes[b]->Apply(seeds[b], totals, hidden, {input, output}));
      Values all;
      for (int i = 0; i < std::ssize(gives); ++i) {
        if (gives[i])
          all.push_back(own[i].is_null() ? step.ZerosFor(first_ + i) : own[i]);
      }
      return all;
    };
    TFN_ASSIGN_OR_RETURN(const Values results, Choose(step.inputs(), backward));
    auto result = results.begin();
    for (int i = 0; i < std::ssize(gives); ++i) {
      if (gives[i]) step.Add(first_ + i, *result++);
    }
    return absl::OkStatus();
  }

 private:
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
  entry.rule = [branches = std::move(branches)](Step& step) {
    step.Fail(branches.Backward(step));
  };
  return results;
}

}  // namespace tfn
