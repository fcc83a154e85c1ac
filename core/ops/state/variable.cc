// Ops that read and write variables.

#include "core/tensor/variable.h"

#include <mutex>

#include "core/ops/kit/op_kit.h"
#include "core/ops/state/effects.h"
#include "core/runtime/runner/device_scope.h"
#include "core/trace/recorder.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

absl::Status CheckDType(const ValueInfo& handle, DType dtype) {
  if (handle.inner == DType::kInvalid || handle.inner == dtype)
    return absl::OkStatus();
  return TypeError("the variable is ", handle.inner, ", but the value is ",
                   dtype);
}

// With no `combiner`, the value replaces the variable's.
void DefineAssignment(std::string_view name, tfn_op combiner) {
  RegisterOp({
      .name = name,
      .signature = "resource: resource, value: dtype ->",
      .types = {{"dtype", combiner == 0 ? kData : kNumbers}},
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
  });
}

// An eager reading that needs no op, as nothing records it and the value is
// where it will be used. Null otherwise, or if it would have to wait.
Tensor ReadAtOnce(const Value& handle) {
  if (!handle.is_eager() || handle.dtype() != DType::kResource ||
      Trace::Current() != nullptr || Recorder::Current() != nullptr) {
    return {};
  }
  const Device* const device = CurrentDevice().value_or(nullptr);
  auto& variable = handle.tensor().object<Variable>();
  const std::unique_lock lock(variable.mutex(), std::try_to_lock);
  if (!lock || device == nullptr) return {};
  const Tensor& value = variable.locked_value();
  return value && value.memory() == device->memory()
             ? value.View(value.dtype(), value.shape())
             : Tensor();
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "ReadVariableOp",
      .signature = "resource: resource -> value: dtype",
      .attrs = {{"dtype", AttrKind::kDType}},
      .effect = Effect::kReads,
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
  });
  DefineAssignment("AssignVariableOp", 0);
  DefineAssignment("AssignAddVariableOp", TFN_OP_ADD);
  DefineAssignment("AssignSubVariableOp", TFN_OP_SUB);
  RegisterBuilder("read_variable", ReadVariable);
  RegisterBuilder("assign_variable", AssignVariable);
  RegisterBuilder("assign_add_variable", AssignAddVariable);
  RegisterBuilder("assign_sub_variable", AssignSubVariable);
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
