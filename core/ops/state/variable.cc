// Ops that read and write variables.

#include "core/tensor/variable.h"

#include <deque>
#include <mutex>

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
  define(of_reference, absl::StrCat(inputs, of_reference.starts_with("Apply")
                                                ? " -> out: T"
                                                : " -> output_ref: T"));
}

void DefineWrites() {
  constexpr std::string_view kValue = "ref: resource, value: T";
  DefineUpdate(Assign, "", "Assign", kValue);
  DefineUpdate(AssignAdd, "", "AssignAdd", kValue);
  DefineUpdate(AssignSub, "", "AssignSub", kValue);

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
