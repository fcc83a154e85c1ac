// Ops that read and write variables.

#include "core/tensor/variable.h"

#include <deque>
#include <mutex>

#include "absl/strings/match.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/state/effects.h"
#include "core/ops/state/variable_rows.h"
#include "core/runtime/runner/device_scope.h"
#include "core/trace/expand_context.h"
#include "core/trace/recorder.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

using C = const ExpandContext&;

absl::Status CheckDType(const ValueInfo& handle, DType dtype) {
  if (handle.inner == DType::kInvalid || handle.inner == dtype)
    return absl::OkStatus();
  return TypeError("the variable is ", handle.inner, ", but the value is ",
                   dtype);
}

// As a loop over the rows would leave the variable.
void BatchAssignment(BatchContext& c, tfn_op combiner) {
  if (c.is_batched(0)) return c.RowByRow();
  Value value;
  if (combiner != 0) {
    value = ReduceSum(c.Batched(1), 0);
  } else if (const Tensor rows = c.rows().static_value();
             rows && IntAt(rows, 0) > 0) {
    value = c.is_batched(1) ? GetItem(c.input(1), IntConstant(-1)) : c.input(1);
  } else {  // There may be no last row.
    return c.RowByRow();
  }
  c.SetOutputs(c.Reapply({c.input(0), value}));
}

// With no `combiner`, the value replaces the variable's.
void DefineAssignment(std::string_view name, tfn_op combiner) {
  RegisterOp({
      .name = name,
      .signature = "resource: resource, value: dtype ->",
      .types = {{"dtype", combiner == 0 ? kData : kArithmetic}},
      .effect = Effect::kWrites,
      .infer = [](InferContext& c) -> absl::Status {
        if (!c.shape(0).Intersect(c.shape(1))) {
          return ValueError("the variable has shape ", c.shape(0),
                            ", but the value has ", c.shape(1));
        }
        return CheckDType(c.input(0), c.input(1).dtype);
      },
      .lower = [combiner](LowerContext& c) -> absl::Status {
        const Term value = c.input(1);
        if (combiner == 0) return c.WriteVariable(0, value);
        TFN_ASSIGN_OR_RETURN(const Term old, c.ReadVariable(0));
        if (old.type() != value.type()) {
          return InvalidArgument("the variable holds ", old.type().ToString(),
                                 ", but the value is ",
                                 value.type().ToString());
        }
        return c.WriteVariable(0, prim::Binary(combiner, old, value));
      },
      .batch = [combiner](BatchContext& c) { BatchAssignment(c, combiner); },
  });
}

// Reads a variable without running an op. Returns null if a trace or a tape
// must see the read, the value is on another device, or the variable is locked.
Tensor ReadAtOnce(const Value& handle) {
  if (!handle.is_eager() || handle.dtype() != DType::kResource ||
      Trace::Current() != nullptr || Recorder::Current() != nullptr) {
    return {};
  }
  const Device* const device = CurrentDevice().value_or(nullptr);
  auto* const variable = handle.tensor().object_if<Variable>();
  if (variable == nullptr || device == nullptr) return {};
  const std::unique_lock lock(variable->mutex(), std::try_to_lock);
  if (!lock) return {};
  const Tensor& value = variable->locked_value();
  return value && value.memory() == device->memory()
             ? value.View(value.dtype(), value.shape())
             : Tensor();
}

// The rest are ops that only files hold.

absl::Status Set(const Value& handle, const Value& value) {
  return AssignVariable(handle, value).status();
}
absl::Status Increase(const Value& handle, const Value& step) {
  return AssignAddVariable(handle, step).status();
}
absl::Status Decrease(const Value& handle, const Value& step) {
  return AssignSubVariable(handle, step).status();
}

absl::Status Assign(C c) { return Set(c[0], c[1]); }
absl::Status AssignAdd(C c) { return Increase(c[0], c[1]); }
absl::Status AssignSub(C c) { return Decrease(c[0], c[1]); }

// TensorFlow 1's scatters, whose names end as those for resources do.
absl::Status ScatterRows(C c) {
  const std::string_view how = c.op().name.substr(std::size("Scatter") - 1);
  return ScatterVariable(c[0], how, c[1], c[2]).status();
}
absl::Status ScatterSlices(C c) {
  const std::string_view how = c.op().name.substr(std::size("ScatterNd") - 1);
  return ScatterNdVariable(c[0], how, c[1], c[2]).status();
}

absl::Status AssignSlice(C c) {
  std::vector<NamedAttr> masks;
  for (const AttrDef& mask : c.op().attrs)
    masks.push_back({mask.name, c.attr<int64_t>(mask.name)});
  return ApplyN("ResourceStridedSliceAssign", c.inputs(), masks).status();
}

absl::Status GradientDescent(C c) { return Decrease(c[0], c[2] * c[1]); }

absl::Status Momentum(C c) {
  const Value &rate = c[2], &grad = c[3], &momentum = c[4];
  const Value sum = ReadVariable(c[1]) * momentum + grad;
  TFN_RETURN_IF_ERROR(Set(c[1], sum));
  return Decrease(c[0], c.attr<bool>("use_nesterov")
                            ? grad * rate + sum * momentum * rate
                            : sum * rate);
}

absl::Status KerasMomentum(C c) {
  const Value &rate = c[2], &grad = c[3], &momentum = c[4];
  const Value velocity = ReadVariable(c[1]) * momentum - grad * rate;
  TFN_RETURN_IF_ERROR(Set(c[1], velocity));
  return Increase(c[0], c.attr<bool>("use_nesterov")
                            ? velocity * momentum - grad * rate
                            : velocity);
}

// Moves a running mean towards `value`, and returns it.
Value UpdateMean(const Value& handle, const Value& value, const Value& decay) {
  const Value old = ReadVariable(handle);
  Value mean = old + (value - old) * (1 - decay);
  TFN_RETURN_IF_ERROR(Set(handle, mean));
  return mean;
}

absl::Status Adam(C c) {
  const Value &rate = c[5], &beta1 = c[6], &beta2 = c[7], &grad = c[9];
  Value first = UpdateMean(c[1], grad, beta1);
  const Value second = UpdateMean(c[2], grad * grad, beta2);
  if (c.attr<bool>("use_nesterov")) first = grad * (1 - beta1) + beta1 * first;
  const Value size = rate * Sqrt(1 - c[4]) / (1 - c[3]);
  return Decrease(c[0], first * size / (Sqrt(second) + c[8]));
}

absl::Status RmsProp(C c) {
  const Value &rate = c[3], &momentum = c[5], &grad = c[7];
  const Value square = UpdateMean(c[1], grad * grad, c[4]);
  const Value step =
      ReadVariable(c[2]) * momentum + grad * rate / Sqrt(square + c[6]);
  TFN_RETURN_IF_ERROR(Set(c[2], step));
  return Decrease(c[0], step);
}

absl::Status Adagrad(C c) {
  const Value& grad = c.inputs().back();
  if (c.attr<bool>("update_slots")) {
    TFN_RETURN_IF_ERROR(Increase(c[1], grad * grad));
  }
  Value root = Sqrt(ReadVariable(c[1]));
  if (c.inputs().size() == 5) root = root + c[3];
  return Decrease(c[0], grad * c[2] / root);
}

absl::Status Amsgrad(C c) {
  const Value& grad = c[10];
  const Value first = UpdateMean(c[1], grad, c[7]);
  const Value most =
      Maximum(ReadVariable(c[3]), UpdateMean(c[2], grad * grad, c[8]));
  TFN_RETURN_IF_ERROR(Set(c[3], most));
  const Value size = c[6] * Sqrt(1 - c[5]) / (1 - c[4]);
  return Decrease(c[0], first * size / (Sqrt(most) + c[9]));
}

absl::Status AdaMax(C c) {
  const Value &rate = c[4], &grad = c[8];
  const Value first = UpdateMean(c[1], grad, c[5]);
  const Value most = Maximum(ReadVariable(c[2]) * c[6], Abs(grad));
  TFN_RETURN_IF_ERROR(Set(c[2], most));
  return Decrease(c[0], rate / (1 - c[3]) * first / (most + c[7]));
}

absl::Status Adadelta(C c) {
  const Value &rate = c[3], &rho = c[4], &epsilon = c[5], &grad = c[6];
  const Value square = UpdateMean(c[1], grad * grad, rho);
  const Value step =
      Sqrt(ReadVariable(c[2]) + epsilon) * Rsqrt(square + epsilon) * grad;
  TFN_RETURN_IF_ERROR(UpdateMean(c[2], step * step, rho).status());
  return Decrease(c[0], step * rate);
}

absl::Status CenteredRmsProp(C c) {
  const Value &rate = c[4], &rho = c[5], &momentum = c[6], &grad = c[8];
  const Value mean = UpdateMean(c[1], grad, rho);
  const Value variance = UpdateMean(c[2], grad * grad, rho) - mean * mean;
  const Value step =
      ReadVariable(c[3]) * momentum + grad * rate / Sqrt(variance + c[7]);
  TFN_RETURN_IF_ERROR(Set(c[3], step));
  return Decrease(c[0], step);
}

absl::Status Ftrl(C c) {
  const Value &grad = c[3], &rate = c[4];
  const Value power = -c.inputs().back();
  const Value weights = ReadVariable(c[0]);
  const Value before = ReadVariable(c[1]);
  const Value after = before + grad * grad;
  // The rate multiplies one side of each sum, or divides the other.
  const bool multiplies = c.attr<bool>("multiply_linear_by_lr");
  const Value factor = multiplies ? rate : Like(rate, 1);
  const Value divisor = multiplies ? Like(rate, 1) : rate;
  const Value shrunk =
      c.inputs().size() == 9 ? grad + c[7] * weights * 2 : grad;
  const Value linear =
      ReadVariable(c[2]) + shrunk * factor -
      (Pow(after, power) - Pow(before, power)) / divisor * weights;
  const Value l1 = c[5] * factor;
  const Value quadratic = Pow(after, power) / divisor + c[6] * factor * 2;
  TFN_RETURN_IF_ERROR(Set(c[1], after));
  TFN_RETURN_IF_ERROR(Set(c[2], linear));
  return Set(c[0], Select(Greater(Abs(linear), l1),
                          (Sign(linear) * l1 - linear) / quadratic, 0));
}

// The rows that a sparse update changes. TensorFlow's optimizers add up the
// gradients of a repeated row first; its kernels would take a step for each.
Value DistinctRows(const Value& handle, const Value& indices, DType dtype) {
  TFN_RETURN_IF_ERROR(
      Require(Equal(Size(Apply("Unique", {indices})), Size(indices)),
              "the indices of a sparse update must be distinct"));
  return Apply("ResourceGather", {handle, indices}, {{"dtype", dtype}});
}

absl::Status SparseAdagrad(C c) {
  const Value &grad = c[c.inputs().size() - 2], &indices = c.inputs().back();
  Value sum = DistinctRows(c[1], indices, grad.dtype());
  if (c.attr<bool>("update_slots")) {
    sum = sum + grad * grad;
    TFN_RETURN_IF_ERROR(ScatterVariable(c[1], "Update", indices, sum).status());
  }
  const Value root = c.inputs().size() == 6 ? Sqrt(sum) + c[3] : Sqrt(sum);
  return ScatterVariable(c[0], "Sub", indices, grad * c[2] / root).status();
}

absl::Status SparseKerasMomentum(C c) {
  const Value &indices = c[4], &momentum = c[5];
  const Value push = c[3] * c[2];
  Value step = DistinctRows(c[1], indices, push.dtype()) * momentum - push;
  TFN_RETURN_IF_ERROR(ScatterVariable(c[1], "Update", indices, step).status());
  if (c.attr<bool>("use_nesterov")) step = step * momentum - push;
  return ScatterVariable(c[0], "Add", indices, step).status();
}

// A variable never loses its value, but may get one after it is traced.
Expansion IsInitialized(C c) {
  if (c[0].is_eager()) {
    TFN_ASSIGN_OR_RETURN(const auto* variable,
                         c[0].tensor().checked_object<Variable>());
    if (!variable->Read().ok())
      return Unimplemented("it asks whether a variable has a value yet");
  }
  return Constant(Tensor::Scalar(true));
}

// Most updates have two forms. One takes a resource and returns nothing, and
// TensorFlow 1's takes a reference and returns it. Either name may be empty.
void DefineUpdate(absl::Status (*update)(C), std::string_view of_resource,
                  std::string_view of_reference, std::string_view inputs,
                  const std::vector<AttrDef>& attrs = {}) {
  const auto define = [&](std::string_view name, std::string signature) {
    static auto* const signatures = new std::deque<std::string>;
    if (name.empty()) return;
    RegisterExpansion(
        {.name = name,
         .signature = signatures->emplace_back(std::move(signature)),
         .types = {{"Tindices", kIndices}},
         .attrs = attrs,
         .effect = Effect::kWrites},
        [update](C c) -> Expansion {
          TFN_RETURN_IF_ERROR(update(c));
          return c.op().outputs.empty() ? Values() : Values{c[0]};
        });
  };
  define(of_resource, absl::StrCat(inputs, " ->"));
  define(of_reference,
         absl::StrCat(inputs, absl::StrContains(of_reference, "Apply")
                                  ? " -> out: T"
                                  : " -> output_ref: T"));
}

void DefineWrites() {
  constexpr std::string_view kValue = "ref: resource, value: T";
  DefineUpdate(Assign, "", "Assign", kValue);
  DefineUpdate(AssignAdd, "", "AssignAdd", kValue);
  DefineUpdate(AssignSub, "", "AssignSub", kValue);
  DefineUpdate(
      AssignSlice, "", "StridedSliceAssign",
      "ref: resource, begin: Index, end: Index, strides: Index, value: T",
      {{"begin_mask", 0},
       {"end_mask", 0},
       {"ellipsis_mask", 0},
       {"new_axis_mask", 0},
       {"shrink_axis_mask", 0}});

  constexpr std::string_view kParts =
      "ref: resource, indices: Tindices, updates: T";
  for (const std::string_view name :
       {"ScatterUpdate", "ScatterAdd", "ScatterSub", "ScatterMul", "ScatterDiv",
        "ScatterMax", "ScatterMin"}) {
    DefineUpdate(ScatterRows, "", name, kParts);
  }
  for (const std::string_view name :
       {"ScatterNdUpdate", "ScatterNdAdd", "ScatterNdSub", "ScatterNdMax",
        "ScatterNdMin"}) {
    DefineUpdate(ScatterSlices, "", name, kParts);
  }
}

void DefineOptimizers() {
  const AttrDef nesterov = {"use_nesterov", false};
  const AttrDef slots = {"update_slots", true};
  constexpr std::string_view kMomentum =
      "var: resource, accum: resource, lr: T, grad: T, momentum: T";
  DefineUpdate(GradientDescent, "ResourceApplyGradientDescent",
               "ApplyGradientDescent", "var: resource, alpha: T, delta: T");
  DefineUpdate(Momentum, "ResourceApplyMomentum", "ApplyMomentum", kMomentum,
               {nesterov});
  DefineUpdate(KerasMomentum, "ResourceApplyKerasMomentum", "", kMomentum,
               {nesterov});
  DefineUpdate(
      Adam, "ResourceApplyAdam", "ApplyAdam",
      "var: resource, m: resource, v: resource, beta1_power: T, beta2_power: "
      "T, lr: T, beta1: T, beta2: T, epsilon: T, grad: T",
      {nesterov});
  DefineUpdate(RmsProp, "ResourceApplyRMSProp", "ApplyRMSProp",
               "var: resource, ms: resource, mom: resource, lr: T, rho: "
               "T, momentum: T, epsilon: T, grad: T");
  DefineUpdate(Adagrad, "ResourceApplyAdagrad", "ApplyAdagrad",
               "var: resource, accum: resource, lr: T, grad: T", {slots});
  DefineUpdate(Adagrad, "ResourceApplyAdagradV2", "ApplyAdagradV2",
               "var: resource, accum: resource, lr: T, epsilon: T, grad: T",
               {slots});
  DefineUpdate(
      Amsgrad, "ResourceApplyAdamWithAmsgrad", "",
      "var: resource, m: resource, v: resource, vhat: resource, beta1_power: "
      "T, beta2_power: T, lr: T, beta1: T, beta2: T, epsilon: T, grad: T");
  DefineUpdate(AdaMax, "ResourceApplyAdaMax", "ApplyAdaMax",
               "var: resource, m: resource, v: resource, beta1_power: T, lr: "
               "T, beta1: T, beta2: T, epsilon: T, grad: T");
  DefineUpdate(Adadelta, "ResourceApplyAdadelta", "ApplyAdadelta",
               "var: resource, accum: resource, accum_update: resource, lr: T, "
               "rho: T, epsilon: T, grad: T");
  DefineUpdate(CenteredRmsProp, "ResourceApplyCenteredRMSProp",
               "ApplyCenteredRMSProp",
               "var: resource, mg: resource, ms: resource, mom: resource, lr: "
               "T, rho: T, momentum: T, epsilon: T, grad: T");
  const AttrDef multiplies = {"multiply_linear_by_lr", false};
  DefineUpdate(Ftrl, "ResourceApplyFtrl", "ApplyFtrl",
               "var: resource, accum: resource, linear: resource, grad: T, lr: "
               "T, l1: T, l2: T, lr_power: T",
               {multiplies});
  DefineUpdate(Ftrl, "ResourceApplyFtrlV2", "ApplyFtrlV2",
               "var: resource, accum: resource, linear: resource, grad: T, lr: "
               "T, l1: T, l2: T, l2_shrinkage: T, lr_power: T",
               {multiplies});
  DefineUpdate(
      SparseAdagrad, "ResourceSparseApplyAdagrad", "SparseApplyAdagrad",
      "var: resource, accum: resource, lr: T, grad: T, indices: Tindices",
      {slots});
  DefineUpdate(SparseAdagrad, "ResourceSparseApplyAdagradV2",
               "SparseApplyAdagradV2",
               "var: resource, accum: resource, lr: T, epsilon: T, grad: T, "
               "indices: Tindices",
               {slots});
  DefineUpdate(SparseKerasMomentum, "ResourceSparseApplyKerasMomentum", "",
               "var: resource, accum: resource, lr: T, grad: T, indices: "
               "Tindices, momentum: T",
               {nesterov});
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "ReadVariableOp",
      .signature = "resource: resource -> value: dtype",
      .attrs = {{"dtype", AttrKind::kDType}},
      .effect = Effect::kReads,
      .kind = OpKind::kVariableRead,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(CheckDType(c.input(0), c.output().dtype));
        return InferSameShape(c);
      },
      .lower = [](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const Term value, c.ReadVariable(0));
        return c.Output(value);
      },
      // The gradient of a handle is that of the variable's value.
      .gradient = PassGradient,
      .batch =
          [](BatchContext& c) {
            if (c.is_batched(0)) return c.RowByRow();
            c.SetOutput(0, Apply(c.op(), c.inputs(), c.attrs()), false);
          },
  });
  DefineAssignment("AssignVariableOp", 0);
  DefineAssignment("AssignAddVariableOp", TFN_OP_ADD);
  DefineAssignment("AssignSubVariableOp", TFN_OP_SUB);
  RegisterBuilder("read_variable", ReadVariable);
  RegisterBuilder("assign_variable", AssignVariable);
  RegisterBuilder("assign_add_variable", AssignAddVariable);
  RegisterBuilder("assign_sub_variable", AssignSubVariable);
  const AttrDef dtype = {"dtype", AttrKind::kDType};
  for (const auto& [name, signature] :
       {std::pair("VarHandleOp", "-> resource: resource"),
        {"VariableV2", "-> ref: dtype"},
        {"Variable", "-> ref: dtype"}}) {
    RegisterExpansion(
        {.name = name,
         .signature = signature,
         .attrs = {dtype,
                   {"shape", PartialShape()},
                   {"container", ""},
                   {"shared_name", ""},
                   {"debug_name", ""},
                   {"allowed_devices", std::vector<std::string>()}},
         .kind = OpKind::kVariable},
        [](C) { return Unimplemented("only a file can hold it"); });
  }
  RegisterExpansion({.name = "VarIsInitializedOp",
                     .signature = "resource: resource -> is_initialized: bool"},
                    IsInitialized);
  RegisterExpansion({.name = "IsVariableInitialized",
                     .signature = "ref: resource -> is_initialized: bool",
                     .attrs = {dtype}},
                    IsInitialized);
  RegisterExpansion(
      {.name = "DisableCopyOnRead", .signature = "resource: resource ->"},
      ExpandAsNothing);
  RegisterExpansion(
      {.name = "VariableShape",
       .signature = "input: resource -> output: out_type",
       .attrs = {{"out_type", DType::kInt32}}},
      [](C c) { return Shape(ReadVariable(c[0]), c.attr<DType>("out_type")); });
  DefineWrites();
  DefineOptimizers();
});

}  // namespace

Value ReadVariable(const Aux& handle) {
  if (Tensor value = ReadAtOnce(handle)) return value;
  return Apply("ReadVariableOp", {handle}, {{"dtype", handle.spec().inner}});
}
Value AssignVariable(const Aux& handle, const Value& value) {
  return Apply("AssignVariableOp", {handle, value});
}
Value AssignAddVariable(const Aux& handle, const Value& value) {
  return Apply("AssignAddVariableOp", {handle, value});
}
Value AssignSubVariable(const Aux& handle, const Value& value) {
  return Apply("AssignSubVariableOp", {handle, value});
}

}  // namespace tfn
