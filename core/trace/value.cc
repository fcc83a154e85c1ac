#include "core/trace/value.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/container/fixed_array.h"
#include "core/graph/infer.h"
#include "core/runtime/inspect/profiler.h"
#include "core/runtime/runner/runner.h"
#include "core/tensor/elements.h"
#include "core/trace/check_mode.h"
#include "core/trace/control_flow.h"
#include "core/trace/expand_context.h"
#include "core/trace/recorder.h"
#include "core/trace/shadow_variables.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

absl::Status CheckOperands(const OpDef& op, ValueSpan inputs) {
  for (const Value& input : inputs) {
    TFN_RETURN_IF_ERROR(input.status());
    if (input.is_null())
      return TypeError(op.name, ": an input holds no tensor");
  }
  return absl::OkStatus();
}

// Calls `take` with each output.
template <typename Take>
absl::Status RunAtOnce(const OpDef& op, ValueSpan inputs, NamedAttrs attrs,
                       Take take) {
  absl::FixedArray<Argument, 8> arguments(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].is_eager()) return inputs[i].ToHost().status();
    arguments[i] = Argument::Lend(ShadowVariables::Resolve(inputs[i].tensor()));
  }
  JournalVariables(arguments);
  GraphPtr owner;
  TFN_ASSIGN_OR_RETURN(const Graph* const graph,
                       OneOpGraph(op, arguments, attrs, owner));
  const ProfileSpan span([&] {
    return Activity{.work = Work::kCall,
                    .name = graph->name(),
                    .source = OriginScope::CurrentSource()};
  });
  absl::FixedArray<Tensor, 4> outputs(graph->outputs().size());
  TFN_RETURN_IF_ERROR(RunGraph(*graph, arguments, absl::MakeSpan(outputs)));
  for (Tensor& output : outputs) {
    output.MakeDistinct();
    take(std::move(output));
  }
  return absl::OkStatus();
}

absl::StatusOr<Values> Expand(const OpDef& op, ValueSpan inputs,
                              NamedAttrs attrs) {
  Node node{.op = &op};
  TFN_ASSIGN_OR_RETURN(node.attrs, BindAttrs(op, attrs));
  std::vector<ValueInfo> infos;
  std::vector<const ValueInfo*> pointers;
  infos.reserve(inputs.size());
  for (const Value& input : inputs) {
    pointers.push_back(&infos.emplace_back(ValueInfo{input.spec()}));
  }
  TFN_RETURN_IF_ERROR(CheckTypes(node, pointers).status());
  return op.expand({node, inputs}).Take();
}

absl::Status NoSuchOp(std::string_view name) {
  return Unimplemented("there is no op ", name);
}

DType IndexTypeFor(DimsView values) {
  const auto fits = [](int64_t value) { return std::in_range<int32_t>(value); };
  return std::ranges::all_of(values, fits) ? DType::kInt32 : DType::kInt64;
}

}  // namespace

Value::Value(absl::StatusOr<Tensor> tensor) : status_(tensor.status()) {
  if (tensor.ok()) tensor_ = *std::move(tensor);
}

TensorSpec Value::spec() const {
  if (is_eager()) return TensorSpec::Of(tensor_);
  return is_symbolic() ? static_cast<const TensorSpec&>(info()) : TensorSpec();
}

PartialShape Value::shape() const {
  if (is_symbolic()) return info().shape;
  return IsIn(dtype(), kData) ? PartialShape(tensor_.shape()) : spec().shape;
}

Tensor Value::static_value() const {
  if (is_symbolic()) return info().constant;
  return IsIn(dtype(), kData) ? tensor_.In(nullptr).value_or(Tensor())
                              : Tensor();
}

absl::StatusOr<Tensor> Value::ToHost() const {
  TFN_RETURN_IF_ERROR(status_);
  if (is_eager()) return tensor_.In(nullptr);
  if (is_null()) return TypeError("there is no tensor here");
  return TypeError(
      "a symbolic tensor has no value, and means nothing outside its trace. "
      "This one was made by ",
      node().origin.ToString(), " while tracing `", graph_->name(),
      "`. Return it from there, or keep it in a variable or a TensorArray. "
      "A py_function must get it as an input, not by closure.");
}

absl::Status StatusOf(ValueSpan values) {
  for (const Value& value : values) TFN_RETURN_IF_ERROR(value.status());
  return absl::OkStatus();
}

Expansion::Expansion(const Value& output) : outputs_(Values{output}) {}
Expansion::Expansion(Values outputs) : outputs_(std::move(outputs)) {}
Expansion::Expansion(absl::StatusOr<Values> outputs)
    : outputs_(std::move(outputs)) {}
Expansion::Expansion(absl::Status error) : outputs_(std::move(error)) {}

absl::StatusOr<Values> Expansion::Take() && {
  if (outputs_.ok()) TFN_RETURN_IF_ERROR(StatusOf(*outputs_));
  return std::move(outputs_);
}

void RegisterExpansion(OpDef op, decltype(OpDef::expand) expand) {
  op.expand = std::move(expand);
  RegisterOp(std::move(op));
}

absl::StatusOr<Values> ApplyUnrecorded(const OpDef& op, ValueSpan inputs,
                                       NamedAttrs attrs) {
  if (Trace* const trace = Trace::Current()) {
    TFN_RETURN_IF_ERROR(AnnounceEffect(op, attrs));
    return trace->AddNode(op, inputs, attrs);
  }
  Values outputs;
  TFN_RETURN_IF_ERROR(RunAtOnce(op, inputs, attrs, [&](Tensor output) {
    outputs.emplace_back(std::move(output));
  }));
  return outputs;
}

absl::StatusOr<Values> ApplyN(const OpDef& op, ValueSpan inputs,
                              NamedAttrs attrs) {
  TFN_RETURN_IF_ERROR(CheckOperands(op, inputs));
  if (op.expand) return Expand(op, inputs, attrs);
  Recorder* const recorder = Recorder::Current();
  return recorder != nullptr ? recorder->Apply(op, inputs, attrs)
                             : ApplyUnrecorded(op, inputs, attrs);
}

Value Apply(const OpDef& op, ValueSpan inputs, NamedAttrs attrs) {
  if (Trace::Current() != nullptr || Recorder::Current() != nullptr ||
      op.expand) {
    TFN_ASSIGN_OR_RETURN(Values outputs, ApplyN(op, inputs, attrs));
    return outputs.empty() ? Value() : std::move(outputs[0]);
  }
  TFN_RETURN_IF_ERROR(CheckOperands(op, inputs));
  Tensor first;
  TFN_RETURN_IF_ERROR(RunAtOnce(op, inputs, attrs, [&](Tensor output) {
    if (!first) first = std::move(output);
  }));
  return first;
}

absl::StatusOr<Values> ApplyN(std::string_view op, ValueSpan inputs,
                              NamedAttrs attrs) {
  const OpDef* const def = FindOp(op);
  return def != nullptr ? ApplyN(*def, inputs, attrs) : NoSuchOp(op);
}

Value Apply(std::string_view op, ValueSpan inputs, NamedAttrs attrs) {
  const OpDef* const def = FindOp(op);
  return def != nullptr ? Apply(*def, inputs, attrs) : NoSuchOp(op);
}

Value Constant(Tensor tensor) {
  if (Trace::Current() == nullptr || !IsIn(tensor.dtype(), kData))
    return tensor;
  TFN_ASSIGN_OR_RETURN(tensor, tensor.In(nullptr));
  return Apply("Const", {}, {{"value", tensor}, {"dtype", tensor.dtype()}});
}

Value Constant(DType dtype, double value) {
  if (!IsPlain(dtype))
    return TypeError("a number cannot have the dtype ", dtype);
  return Constant(ScalarOf(dtype, value));
}

Value IntConstant(int64_t value) {
  return Constant(TensorOfInts(IndexTypeFor({value}), {}, {value}));
}

Value IntsConstant(DimsView values) {
  return Constant(
      TensorOfInts(IndexTypeFor(values), {std::ssize(values)}, values));
}

}  // namespace tfn
