#include "core/serialize/import/replay.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "core/ops/array/array.h"
#include "core/ops/math/math.h"
#include "core/ops/state/effects.h"
#include "core/runtime/devices.h"
#include "core/serialize/import/float8.h"
#include "core/serialize/import/support.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/tensor_proto.h"
#include "core/threads/cancel.h"
#include "core/trace/control_flow.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

using Function = Library::Function;

std::vector<DType> DTypesOf(ValueSpan values) {
  std::vector<DType> dtypes;
  for (const Value& value : values) dtypes.push_back(value.dtype());
  return dtypes;
}

// In a file, a condition that is no scalar holds if it has any elements.
Value AsCondition(const Value& x) {
  if (x.rank() == 0 || !x.ok()) return x;
  Value filled = Apply("Greater", {Size(x), IntConstant(0)});
  if (x.rank() > 0) return filled;
  const Value is_array = Apply("Greater", {Rank(x), IntConstant(0)});
  return Select(is_array, filled, ReduceAny(Cast(x, DType::kBool)));
}

// Whether a loop's body returns its argument `i` as it is.
bool LeavesUnchanged(const Plan& body, int32_t i) {
  Source source = body.results[i];
  while (source.step != Source::kArgument) {
    const Plan::Step& step = body.steps[source.step];
    if (step.node->op() != "Identity" || step.inputs.size() != 1) return false;
    source = step.inputs[0];
  }
  return source.index == i;
}

// Whether the program that wrote a node replaced its gradient. TensorFlow also
// names the gradients of calls, which are the usual ones.
bool HasOwnGradient(const wire::NodeDef& node) {
  if (node.op() == "PreventGradient") return true;
  const wire::AttrValue* const rule = FindAttr(node.attr(), kGradientTypeAttr);
  return rule != nullptr && rule->s() != node.op() &&
         !rule->s().starts_with("PartitionedCall");
}

// Whether a node only passes its first input on, and adds nothing to the trace.
bool PassesOn(const Plan::Step& step, ValueSpan inputs) {
  if (step.role != Role::kPlain) return true;
  return inputs.size() == 1 && !IsIn(inputs[0].dtype(), kData) &&
         KindOf(*step.node) == OpKind::kIdentity;
}

// Whether map_fn uses this op for its lists. Those in which a gradient keeps
// other lists are pushed and popped instead.
bool IsListOfMap(const OpDef& op) {
  return op.name == "TensorListReserve" || op.name == "TensorListGetItem" ||
         op.name == "TensorListStack";
}

}  // namespace

absl::StatusOr<Values> WhileOfFile(LoopCondition condition, LoopBody body,
                                   ValueSpan initial) {
  absl::StatusOr<Values> last = While(condition, body, initial);
  if (!absl::IsInvalidArgument(last.status()) || Trace::Current() == nullptr) {
    return last;
  }
  const std::vector<std::optional<PartialShape>> any(initial.size(),
                                                     PartialShape());
  return While(condition, body, initial, any);
}

Value EagerIfKnown(const Value& predicate) {
  Tensor known = predicate.static_value();
  return known ? Value(std::move(known)) : predicate;
}

Value AsDeclared(const Value& value, std::optional<int> declared) {
  const bool is_reference = value.is_variable() && declared &&
                            *declared != wire::DT_RESOURCE &&
                            *declared != wire::DT_INVALID;
  return is_reference ? ReadVariable(value) : value;
}

const Device* Replayer::DeviceOf(const wire::NodeDef& node) {
  if (!state_.keeps_devices || node.device().empty()) return nullptr;
  const auto [known, is_new] = devices_.try_emplace(node.device());
  if (is_new) known->second = FindDevice(node.device()).value_or(nullptr);
  return known->second;
}

absl::StatusOr<Value> Replayer::SelectOutput(const Plan::Step& step,
                                             ValueSpan outputs,
                                             const Source& source) const {
  const wire::NodeDef& node = *step.node;
  const bool is_skipped = outputs.size() == 1 && !outputs[0].ok();
  if (step.role == Role::kSwitch || is_skipped) return outputs[0];
  if (source.port.empty()) {
    if (source.index < std::ssize(outputs)) return outputs[source.index];
  } else if (const OpDef* const op = FindOp(node.op())) {
    TFN_ASSIGN_OR_RETURN(
        const std::vector<int> sizes,
        PortSizes(op->outputs, static_cast<int>(outputs.size()), node.attr()));
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (op->outputs[i].name == source.port && source.index < sizes[i]) {
        return outputs[source.index];
      }
      outputs.remove_prefix(sizes[i]);
    }
  } else {
    const auto& results =
        state_.library.Find(node.op())->def->signature().output_arg();
    for (int i = 0; i < results.size() && source.index == 0; ++i) {
      if (results[i].name() == source.port) return outputs[i];
    }
  }
  const std::string_view colon = source.port.empty() ? "" : ":";
  return InvalidArgument(
      "node ", Quoted(node.name()), " has no output ",
      Quoted(absl::StrCat(source.port, colon, source.index)));
}

// The library has counted each function once for each call, but a loop is
// traced until its shapes settle, and one op may become many.
absl::Status Replayer::ChargeWork(int64_t work) {
  TFN_RETURN_IF_ERROR(CheckCancel());
  work_ += work;
  if (work_ <= WorkAllowed(weight_, state_.limits)) return absl::OkStatus();
  return TooManyNodesError(state_.limits);
}

absl::Status Replayer::CheckRanks(ValueSpan values) const {
  for (const Value& value : values) {
    TFN_RETURN_IF_ERROR(CheckRank(value.rank(), state_.limits));
  }
  return absl::OkStatus();
}

absl::StatusOr<Values> Replayer::RunNode(const Plan::Step& step,
                                         Values inputs) {
  TFN_RETURN_IF_ERROR(ChargeWork(step.weight));
  const wire::NodeDef& node = *step.node;
  std::optional<DeviceScope> scope;
  if (const Device* const device = DeviceOf(node)) scope.emplace(device);
  const OpDef* const op = FindOp(node.op());
  if (op == nullptr) return Call(node, *state_.library.Find(node.op()), inputs);
  if (op->kind == OpKind::kVariable) {
    TFN_ASSIGN_OR_RETURN(Tensor handle, state_.VariableOf(node));
    return Values{std::move(handle)};
  }
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (inputs[i].dtype() != DType::kResource) continue;
    inputs[i] =
        AsDeclared(inputs[i], DeclaredDType(op->inputs, node.attr(), i));
  }
  TFN_RETURN_IF_ERROR(StatusOf(inputs));
  if (PassesOn(step, inputs)) return Values{inputs[0]};
  if (IsFloat8Cast(node)) {
    const Value cast = ApplyFloat8Cast(node, inputs);
    TFN_RETURN_IF_ERROR(cast.status());
    return Values{cast};
  }
  TFN_RETURN_IF_ERROR(
      CheckPortAttrs(op->inputs, DTypesOf(inputs), node.attr()));
  TFN_ASSIGN_OR_RETURN(Values outputs, Dispatch(node, *op, inputs));
  TFN_RETURN_IF_ERROR(CheckRanks(outputs));
  // An op that assigns through a reference gives the reference back.
  if (!op->expand || outputs.empty() ||
      outputs[0].dtype() != DType::kResource) {
    TFN_RETURN_IF_ERROR(
        CheckPortAttrs(op->outputs, DTypesOf(outputs), node.attr()));
  }
  if (op->name == "RaggedTensorFromVariant")
    return WithoutUnboxedGradient(std::move(outputs));
  if (state_.gradients.contains(&node) || !HasOwnGradient(node)) return outputs;
  return WithoutGradient(node, std::move(outputs));
}

absl::StatusOr<Values> Replayer::WithoutGradient(const wire::NodeDef& node,
                                                 Values outputs) {
  if (Trace::Current() == nullptr) return outputs;
  return RunWithGradient(node, UnsavedGradientError(), outputs);
}

absl::StatusOr<Values> Replayer::Dispatch(const wire::NodeDef& node,
                                          const OpDef& op, ValueSpan inputs) {
  if (const auto found = state_.gradients.find(&node);
      found != state_.gradients.end()) {
    return RunWithGradient(node, found->second, inputs);
  }
  if (op.kind == OpKind::kIf) return RunIf(node, inputs);
  if (op.kind == OpKind::kCase) return RunCase(node, inputs);
  if (op.kind == OpKind::kLoop) return RunWhile(node, inputs);
  if (op.kind == OpKind::kCall) {
    TFN_ASSIGN_OR_RETURN(const Function* const function, Callee(node, "f"));
    return Call(node, *function, inputs);
  }
  TFN_ASSIGN_OR_RETURN(const std::vector<NamedAttr> attrs,
                       DecodeAttrs(node, op));
  if (state_.tables.Handles(node, op))
    return state_.tables.Apply(node, op, inputs, attrs);
  const auto traced = [trace = Trace::Current()] {
    return trace == nullptr ? 0 : std::ssize(trace->graph()->nodes());
  };
  const int64_t before = traced();
  TFN_ASSIGN_OR_RETURN(Values outputs,
                       ApplyN(op, WithSupportedIntegers(op, inputs), attrs));
  TFN_RETURN_IF_ERROR(ChargeWork(traced() - before));
  return outputs;
}

absl::StatusOr<std::vector<NamedAttr>> Replayer::DecodeAttrs(
    const wire::NodeDef& node, const OpDef& op) {
  std::vector<NamedAttr> attrs;
  for (const AttrDef& def : op.attrs) {
    if (def.kind == AttrKind::kCustomRule) continue;
    if (def.kind > AttrKind::kTensor) {
      return Unimplemented("the op `", op.name, "` cannot be read");
    }
    const wire::AttrValue* const proto = FindAttr(node.attr(), def.name);
    if (proto == nullptr) continue;
    absl::StatusOr<AttrValue> value = state_.Decode(*proto, def.kind);
    if (!value.ok()) {
      return Prefixed(absl::StrCat("attribute ", def.name), value.status());
    }
    if (state_.library.has_boxes() && def.name == "element_dtype" &&
        proto->type() == wire::DT_VARIANT && IsListOfMap(op)) {
      value = AttrValue(DType::kString);
    }
    attrs.push_back({def.name, *std::move(value)});
  }
  return attrs;
}

absl::StatusOr<const Function*> Replayer::Callee(const wire::NodeDef& node,
                                                 std::string_view attr) const {
  const wire::AttrValue* const value = FindAttr(node.attr(), attr);
  if (value == nullptr || !value->has_func()) {
    return InvalidArgument("attribute ", attr, " must name a function");
  }
  return state_.library.Find(value->func().name());
}

bool Replayer::IsWrittenOut(const wire::NodeDef& node,
                            const Function& function) const {
  return !function.has_own_gradient && !HasOwnGradient(node) &&
         !state_.gradients.contains(&node) &&
         FindAttr(function.def->attr(), "_implements") == nullptr;
}

absl::StatusOr<Values> Replayer::Inline(const Function& function,
                                        ValueSpan arguments) {
  TFN_ASSIGN_OR_RETURN(Values results, RunFunction(function, arguments));
  TFN_RETURN_IF_ERROR(UnsupportedIn(results));
  return results;
}

absl::StatusOr<Values> Replayer::InlinePartly(const Function& function,
                                              ValueSpan arguments) {
  is_partial_ = true;
  return RunFunction(function, arguments);
}

absl::StatusOr<Values> Replayer::RunFunction(const Function& function,
                                             ValueSpan arguments) {
  const wire::OpDef& signature = function.def->signature();
  Values given(arguments.begin(), arguments.end());
  for (int i = 0; i < signature.input_arg_size() && i < std::ssize(given);
       ++i) {
    given[i] = AsDeclared(given[i], signature.input_arg(i).type());
  }
  const auto fits = [](const wire::OpDef::ArgDef& arg, const Value& value) {
    return arg.type() == wire::DT_INVALID || !value.ok() ||
           arg.type() == EncodeDType(value.dtype());
  };
  if (!std::ranges::equal(signature.input_arg(), given, fits)) {
    return InvalidArgument("the function ", Quoted(signature.name()),
                           " takes another number of tensors, or other dtypes");
  }
  return RunBlocks(*function.plan, given);
}

absl::StatusOr<Values> Replayer::Call(const wire::NodeDef& node,
                                      const Function& function,
                                      ValueSpan arguments) {
  TFN_ASSIGN_OR_RETURN(Values results, Call(function, arguments));
  if (!function.has_own_gradient) return results;
  return WithoutGradient(node, std::move(results));
}

absl::StatusOr<Values> Replayer::Call(const Function& function,
                                      ValueSpan arguments) {
  const wire::AttrValue* const implements =
      FindAttr(function.def->attr(), "_implements");
  // Written out, a call lets constants and shapes through. It stays a call only
  // where that carries a meaning.
  if (implements == nullptr) return Inline(function, arguments);
  Trace trace(absl::CHexEscape(function.def->signature().name()));
  trace.graph()->set_implements(implements->s());
  Closure closure;
  {
    const Trace::Scope scope(&trace);
    Values parameters;
    for (const Value& argument : arguments) {
      parameters.push_back(trace.AddArgument(argument.spec()));
    }
    TFN_ASSIGN_OR_RETURN(const Values results, Inline(function, parameters));
    TFN_ASSIGN_OR_RETURN(closure, trace.Finish(results));
  }
  return CallClosure(closure, arguments);
}

absl::StatusOr<Values> Replayer::RunIf(const wire::NodeDef& node,
                                       ValueSpan inputs) {
  TFN_ASSIGN_OR_RETURN(const Function* const yes, Callee(node, "then_branch"));
  TFN_ASSIGN_OR_RETURN(const Function* const no, Callee(node, "else_branch"));
  return Cond(
      EagerIfKnown(AsCondition(inputs[0])),
      [&] { return Inline(*yes, inputs.subspan(1)); },
      [&] { return Inline(*no, inputs.subspan(1)); });
}

absl::StatusOr<Values> Replayer::RunCase(const wire::NodeDef& node,
                                         ValueSpan inputs) {
  const wire::AttrValue* const attr = FindAttr(node.attr(), "branches");
  if (attr == nullptr || attr->list().func().empty()) {
    return InvalidArgument("attribute branches must name functions");
  }
  std::vector<Branch> branches;
  for (const wire::NameAttrList& func : attr->list().func()) {
    branches.emplace_back([&, function = state_.library.Find(func.name())] {
      return Inline(*function, inputs.subspan(1));
    });
  }
  return Case(EagerIfKnown(inputs[0]), branches);
}

absl::StatusOr<Values> Replayer::RunWhile(const wire::NodeDef& node,
                                          ValueSpan inputs) {
  TFN_ASSIGN_OR_RETURN(const Function* const cond, Callee(node, "cond"));
  TFN_ASSIGN_OR_RETURN(const Function* const body, Callee(node, "body"));
  if (cond->plan->results.size() != 1 ||
      body->plan->results.size() != inputs.size()) {
    return InvalidArgument("its condition must give one tensor, and its body ",
                           inputs.size());
  }
  std::vector<int32_t> changing;
  for (int32_t i = 0; i < std::ssize(inputs); ++i) {
    if (!LeavesUnchanged(*body->plan, i)) changing.push_back(i);
  }
  const auto state_of = [&](ValueSpan all) {
    Values state;
    for (int32_t i : changing) state.push_back(all[i]);
    return state;
  };
  const auto all_of = [&](ValueSpan state) {
    Values all(inputs.begin(), inputs.end());
    for (size_t i = 0; i < changing.size(); ++i) all[changing[i]] = state[i];
    return all;
  };
  const auto test = [&](ValueSpan state) -> Value {
    const absl::StatusOr<Values> results = Inline(*cond, all_of(state));
    return results.ok() ? AsCondition((*results)[0]) : results.status();
  };
  const auto step = [&](ValueSpan state) -> absl::StatusOr<Values> {
    TFN_ASSIGN_OR_RETURN(const Values next, Inline(*body, all_of(state)));
    return state_of(next);
  };
  TFN_ASSIGN_OR_RETURN(const Values last,
                       WhileOfFile(test, step, state_of(inputs)));
  return all_of(last);
}

}  // namespace tfn
