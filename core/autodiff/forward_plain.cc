// The forward rule of an op that has none of its own, from its class and its
// reverse rule.

#include <algorithm>
#include <utility>
#include <vector>

#include "core/autodiff/backprop.h"
#include "core/autodiff/custom_gradient.h"
#include "core/autodiff/forward.h"
#include "core/autodiff/nested.h"
#include "core/ops/array/array.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/forward_rules.h"
#include "core/ops/list/list.h"
#include "core/ops/math/math.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

class Use final : public ForwardContext {
 public:
  Use(const OpDef& op, NamedAttrs attrs, ValueSpan inputs, ValueSpan outputs,
      ValueSpan tangents)
      : op_(op),
        attrs_(attrs),
        inputs_(inputs),
        outputs_(outputs),
        tangents_(tangents),
        results_(outputs.size()) {}

  const OpDef& op() const override { return op_; }
  NamedAttrs attrs() const override { return attrs_; }
  ValueSpan inputs() const override { return inputs_; }
  ValueSpan outputs() const override { return outputs_; }
  bool has_tangent(int i) const override { return !tangents_[i].is_null(); }
  Value tangent(int i) override {
    return has_tangent(i) ? tangents_[i] : ZeroTangent(input(i));
  }
  void SetTangent(int i, Value tangent) override {
    results_[i] = std::move(tangent);
  }

  ValueSpan tangents() const { return tangents_; }
  void Fail(const absl::Status& error) { std::ranges::fill(results_, error); }
  Values Finish() { return std::move(results_); }

 private:
  const OpDef& op_;
  NamedAttrs attrs_;
  ValueSpan inputs_;
  ValueSpan outputs_;
  ValueSpan tangents_;
  Values results_;
};

// What a reverse rule gives to one input.
struct Part {
  int input;
  Value gradient;
};
using Parts = absl::StatusOr<std::vector<Part>>;

// Runs the reverse rule of an op, and collects what it gives.
class ReverseProbe final : public GradientContext {
 public:
  // `grads` is null for outputs that can have none. A gradient is wanted for
  // the input `only`, or without that for those that have a tangent.
  static Parts Run(const Use& use, ValueSpan inputs, ValueSpan grads,
                   int only = -1) {
    ReverseProbe probe(use, inputs, grads, only);
    use.op().gradient(probe);
    TFN_RETURN_IF_ERROR(probe.status_);
    return std::move(probe.parts_);
  }

  const OpDef& op() const override { return use_.op(); }
  NamedAttrs attrs() const override { return use_.attrs(); }
  ValueSpan inputs() const override { return inputs_; }
  ValueSpan outputs() const override { return use_.outputs(); }
  Value InputShape(int i) override {
    return input(i).dtype() == DType::kVariant ? ListLength(input(i))
                                               : ShapeOf(input(i));
  }
  Value grad(int i) override {
    return has_grad(i) ? grads_[i] : ZeroTangent(output(i));
  }
  bool has_grad(int i) const override { return !grads_[i].is_null(); }
  bool needs(int i) const override {
    return only_ < 0 ? use_.has_tangent(i) : i == only_;
  }
  void Add(int i, absl::FunctionRef<Value()> part) override {
    if (!needs(i)) return;
    Value gradient = part();
    Fail(gradient.status());
    if (!gradient.is_null()) parts_.push_back({i, std::move(gradient)});
  }
  void Update(int i, absl::FunctionRef<Value(const Value&)> update) override {
    Add(i, [&] { return update(ZeroTangent(input(i))); });
  }
  void Fail(absl::Status error) override { status_.Update(std::move(error)); }

 private:
  ReverseProbe(const Use& use, ValueSpan inputs, ValueSpan grads, int only)
      : use_(use), inputs_(inputs), grads_(grads), only_(only) {}

  const Use& use_;
  ValueSpan inputs_;
  ValueSpan grads_;
  int only_;
  std::vector<Part> parts_;
  absl::Status status_;
};

Value Plus(const Value& total, const Value& part) {
  return total.is_null() ? part : total + part;
}

// A reverse rule is linear in the gradients of the outputs. So its own gradient
// for those, seeded with the tangents of the inputs, is the tangents of the
// first `count` outputs. Any gradients will do to take it at.
absl::Status Transpose(Use& use, size_t count,
                       absl::FunctionRef<Parts(ValueSpan grads)> reverse) {
  Record record(Record::Watching::kNothing);
  Values grads(count);
  Backprop::Options options;
  for (size_t i = 0; i < count; ++i) {
    const Value& output = use.outputs()[i];
    if (!IsDifferentiable(output.spec())) continue;
    grads[i] = IsInexact(output.dtype()) ? Ones(ShapeOf(output), output.dtype())
                                         : ZeroTangent(output);
    TFN_RETURN_IF_ERROR(grads[i].status());
    record.Watch(options.sources.emplace_back(grads[i]));
  }
  record.Start();
  const Parts parts = reverse(grads);
  record.Stop();
  TFN_RETURN_IF_ERROR(parts.status());

  Backprop pass(record, std::move(options));
  for (const Part& part : *parts)
    pass.Add(part.gradient, use.tangent(part.input));
  TFN_RETURN_IF_ERROR(pass.Run());
  for (int i = 0; i < std::ssize(grads); ++i) {
    if (!grads[i].is_null()) use.SetTangent(i, pass.Total(grads[i]));
  }
  return absl::OkStatus();
}

absl::Status ForwardCustom(Use& use, const CustomRule& rule) {
  const ValueSpan of_targets =
      use.tangents().subspan(rule.results, rule.targets);
  if (const absl::Status status = StatusOf(of_targets); !status.ok()) {
    use.Fail(status);
    return absl::OkStatus();
  }
  if (std::ranges::all_of(of_targets, &Value::is_null)) return absl::OkStatus();
  return Transpose(use, rule.results, [&](ValueSpan grads) -> Parts {
    Values given(grads.begin(), grads.end());
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i].is_null()) given[i] = ZeroTangent(use.outputs()[i]);
    }
    TFN_ASSIGN_OR_RETURN(
        const Values gradients,
        RunCustomRule(rule, std::move(given),
                      use.inputs().subspan(rule.results + rule.targets)));
    std::vector<Part> parts;
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i].is_null() && !of_targets[i].is_null())
        parts.push_back({static_cast<int>(rule.results + i), gradients[i]});
    }
    return parts;
  });
}

// Whether the op may have broadcast input `i`.
bool MayBeBroadcast(const Use& use, int i) {
  const PartialShape shape = use.input(i).shape();
  if (shape.is_known() && shape == use.output().shape()) return false;
  for (int k = 0; k < use.num_inputs(); ++k) {
    if (k != i && use.input(k).rank() != 0) return true;
  }
  return false;
}

// Each element has one slope, which multiplies a tangent just as it does a
// gradient. The rule sees the input as broadcast, so that it sums nothing.
absl::Status ForwardElementwise(Use& use) {
  Value total;
  for (int i = 0; i < use.num_inputs(); ++i) {
    if (!use.has_tangent(i)) continue;
    Values inputs(use.inputs().begin(), use.inputs().end());
    Value tangent = use.tangent(i);
    if (MayBeBroadcast(use, i)) {
      const Value shape = ShapeOf(use.output());
      inputs[i] = BroadcastTo(inputs[i], shape);
      tangent = BroadcastTo(tangent, shape);
    }
    TFN_ASSIGN_OR_RETURN(const std::vector<Part> parts,
                         ReverseProbe::Run(use, inputs, {tangent}, i));
    for (const Part& part : parts) total = Plus(total, part.gradient);
  }
  use.SetTangent(0, total);
  return absl::OkStatus();
}

// A gradient of ones gives the slope for each element.
absl::Status ForwardReduction(Use& use) {
  const Value ones = Ones(ShapeOf(use.output()), use.output().dtype());
  TFN_ASSIGN_OR_RETURN(const std::vector<Part> parts,
                       ReverseProbe::Run(use, use.inputs(), {ones}, 0));
  Value slopes;
  for (const Part& part : parts) slopes = Plus(slopes, part.gradient);
  if (slopes.is_null()) return absl::OkStatus();
  const Cotangent terms = Cotangent(use.tangent(0)).TimesOrZero(slopes);
  use.SetTangent(
      0, ReduceSum(terms.value(), use.input(1), use.attr<bool>("keep_dims")));
  return absl::OkStatus();
}

// Whether the op's slopes are real, and of the dtype of its one output. A
// complex slope is conjugated on the way back, and may be no single number.
bool HasRealSlopes(const Use& use) {
  const DType dtype = use.output().dtype();
  if (use.outputs().size() != 1 || !IsFloat(dtype)) return false;
  for (int i = 0; i < use.num_inputs(); ++i) {
    if (use.has_tangent(i) && use.input(i).dtype() != dtype) return false;
  }
  return true;
}

// Passes each tangent the way that a gradient would come back.
void ForwardIdentities(Use& use) {
  const int count = use.num_inputs();
  const bool is_crossed = use.attr<bool>("_crossed");
  for (int i = 0; i < count; ++i)
    use.SetTangent(i, use.tangents()[is_crossed ? count - 1 - i : i]);
}

absl::Status Forward(Use& use) {
  const OpDef& op = use.op();
  if (const CustomRule* rule = FindCustomRule(use.attrs()))
    return ForwardCustom(use, *rule);
  if (op.name == "IdentityN") {
    ForwardIdentities(use);
    return absl::OkStatus();
  }
  TFN_RETURN_IF_ERROR(StatusOf(use.tangents()));

  const bool takes_variable = std::ranges::any_of(
      use.inputs(),
      [](const Value& x) { return x.dtype() == DType::kResource; });
  if (op.forward) {
    op.forward(use);
  } else if (op.kind == OpKind::kIdentity || op.kind == OpKind::kVariableRead) {
    use.SetTangent(0, use.tangent(0));
  } else if (op.op_class == OpClass::kLinear && !takes_variable) {
    ForwardLinear(use);
  } else if (op.op_class == OpClass::kBilinear) {
    ForwardBilinear(use);
  } else if (!op.gradient) {
    return Unimplemented("the op ", op.name,
                         " has no gradient. Put stop_gradient around its "
                         "result, or give it one with custom_gradient.");
  } else if (op.op_class == OpClass::kElementwise && HasRealSlopes(use)) {
    return ForwardElementwise(use);
  } else if (op.op_class == OpClass::kReduction && HasRealSlopes(use)) {
    return ForwardReduction(use);
  } else {
    return Transpose(use, use.outputs().size(), [&](ValueSpan grads) {
      return ReverseProbe::Run(use, use.inputs(), grads);
    });
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Values> OutputTangents(const OpDef& op, NamedAttrs attrs,
                                      ValueSpan inputs, ValueSpan outputs,
                                      ValueSpan tangents) {
  Use use(op, attrs, inputs, outputs, tangents);
  if (std::ranges::none_of(outputs, IsDifferentiable, &Value::spec))
    return use.Finish();
  if (absl::Status status = Forward(use); !status.ok()) {
    if (Trace::Current() == nullptr && FindCustomRule(attrs) != nullptr)
      return status;
    use.Fail(status);
  }
  return use.Finish();
}

}  // namespace tfn
