#include "core/serialize/replay.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "core/ops/array.h"
#include "core/ops/math.h"
#include "core/serialize/attr_proto.h"
#include "core/serialize/file_ops.h"
#include "core/serialize/tensor_proto.h"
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
  Plan::Source source = body.results[i];
  while (source.step != Plan::Source::kArgument) {
    const Plan::Step& step = body.steps[source.step];
    if (step.node->op() != "Identity" || step.inputs.size() != 1) return false;
    source = step.inputs[0];
  }
  return source.index == i;
}

class Replayer {
 public:
  Replayer(const Library& library, const LoadOptions& options)
      : library_(library),
        options_(options),
        allowance_(options.max_expanded_bytes) {}

  absl::StatusOr<Values> Run(const Plan& plan, ValueSpan arguments);

 private:
  absl::StatusOr<Value> Pick(const wire::NodeDef& node, ValueSpan outputs,
                             const Plan::Source& source) const;
  absl::StatusOr<Values> RunNode(const wire::NodeDef& node, ValueSpan inputs);
  absl::StatusOr<Values> Dispatch(const wire::NodeDef& node, const OpDef& op,
                                  ValueSpan inputs);
  absl::StatusOr<std::vector<NamedAttr>> DecodeAttrs(const wire::NodeDef& node,
                                                     const OpDef& op);
  absl::StatusOr<const Function*> Callee(const wire::NodeDef& node,
                                         std::string_view attr) const;
  absl::StatusOr<Values> Inline(const Function& function, ValueSpan arguments);
  absl::StatusOr<Values> Call(const Function& function, ValueSpan arguments);
  absl::StatusOr<Values> RunIf(const wire::NodeDef& node, ValueSpan inputs);
  absl::StatusOr<Values> RunCase(const wire::NodeDef& node, ValueSpan inputs);
  absl::StatusOr<Values> RunWhile(const wire::NodeDef& node, ValueSpan inputs);

  const Library& library_;
  const LoadOptions& options_;
  const SourceLine source_ = OriginScope::CurrentSource();
  int64_t allowance_;
  int64_t nodes_ = 0;
  // A function may be traced many times, but its constants are kept once.
  absl::flat_hash_map<const wire::AttrValue*, AttrValue> tensors_;
};

absl::StatusOr<Value> Replayer::Pick(const wire::NodeDef& node,
                                     ValueSpan outputs,
                                     const Plan::Source& source) const {
  if (source.port.empty()) {
    if (source.index < std::ssize(outputs)) return outputs[source.index];
  } else if (const OpDef* const op = FindFileOp(node.op())) {
    TFN_ASSIGN_OR_RETURN(
        const std::vector<int> sizes,
        PortSizes(op->outputs, static_cast<int>(outputs.size())));
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (op->outputs[i].name == source.port && source.index < sizes[i]) {
        return outputs[source.index];
      }
      outputs.remove_prefix(sizes[i]);
    }
  } else {
    const auto& results =
        library_.Find(node.op())->def->signature().output_arg();
    for (int i = 0; i < results.size() && source.index == 0; ++i) {
      if (results[i].name() == source.port) return outputs[i];
    }
  }
  const std::string_view colon = source.port.empty() ? "" : ":";
  return InvalidArgument(
      "node ", Quoted(node.name()), " has no output ",
      Quoted(absl::StrCat(source.port, colon, source.index)));
}

absl::StatusOr<Values> Replayer::Run(const Plan& plan, ValueSpan arguments) {
  // The library has counted each function once for each call, but loops are
  // traced until their shapes settle.
  nodes_ += std::ssize(plan.steps);
  if (nodes_ > options_.max_nodes) return TooManyNodesError(options_);

  std::vector<Values> outputs;
  outputs.reserve(plan.steps.size());
  const auto gather = [&](const auto& sources) -> absl::StatusOr<Values> {
    Values values;
    for (const Plan::Source& source : sources) {
      if (source.step == Plan::Source::kArgument) {
        values.push_back(arguments[source.index]);
        continue;
      }
      TFN_ASSIGN_OR_RETURN(
          values.emplace_back(),
          Pick(*plan.steps[source.step].node, outputs[source.step], source));
    }
    return values;
  };
  for (const Plan::Step& step : plan.steps) {
    TFN_ASSIGN_OR_RETURN(const Values inputs, gather(step.inputs));
    const std::string name = absl::CHexEscape(step.node->name());
    const OriginScope origin(source_, name);
    absl::StatusOr<Values> made = RunNode(*step.node, inputs);
    if (!made.ok()) {
      const std::string quoted = Quoted(step.node->name());
      return made.status().message().find(quoted) != std::string_view::npos
                 ? made.status()
                 : Prefixed("node " + quoted, made.status());
    }
    outputs.push_back(*std::move(made));
  }
  return gather(plan.results);
}

absl::StatusOr<Values> Replayer::RunNode(const wire::NodeDef& node,
                                         ValueSpan inputs) {
  const OpDef* const op = FindFileOp(node.op());
  if (op == nullptr) return Call(*library_.Find(node.op()), inputs);
  TFN_RETURN_IF_ERROR(
      CheckPortAttrs(op->inputs, DTypesOf(inputs), node.attr()));
  TFN_ASSIGN_OR_RETURN(Values outputs, Dispatch(node, *op, inputs));
  TFN_RETURN_IF_ERROR(
      CheckPortAttrs(op->outputs, DTypesOf(outputs), node.attr()));
  return outputs;
}

absl::StatusOr<Values> Replayer::Dispatch(const wire::NodeDef& node,
                                          const OpDef& op, ValueSpan inputs) {
  if (op.FindAttr("then_branch") >= 0) return RunIf(node, inputs);
  if (op.FindAttr("branches") >= 0) return RunCase(node, inputs);
  if (op.FindAttr("body") >= 0) return RunWhile(node, inputs);
  if (op.FindAttr("f") >= 0) {
    TFN_ASSIGN_OR_RETURN(const Function* const function, Callee(node, "f"));
    return Call(*function, inputs);
  }
  TFN_ASSIGN_OR_RETURN(const std::vector<NamedAttr> attrs,
                       DecodeAttrs(node, op));
  return ApplyFileOp(op, inputs, attrs);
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
    const auto kept = tensors_.find(proto);
    absl::StatusOr<AttrValue> value =
        kept != tensors_.end() ? kept->second
                               : DecodeAttr(*proto, def.kind, allowance_);
    if (!value.ok()) {
      return Prefixed(absl::StrCat("attribute ", def.name), value.status());
    }
    if (def.kind == AttrKind::kTensor) tensors_.emplace(proto, *value);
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
  return library_.Find(value->func().name());
}

absl::StatusOr<Values> Replayer::Inline(const Function& function,
                                        ValueSpan arguments) {
  const wire::OpDef& signature = function.def->signature();
  const auto fits = [](const wire::OpDef::ArgDef& arg, const Value& value) {
    return arg.type() == wire::DT_INVALID ||
           arg.type() == EncodeDType(value.dtype());
  };
  if (!std::ranges::equal(signature.input_arg(), arguments, fits)) {
    return InvalidArgument("the function ", Quoted(signature.name()),
                           " takes another number of tensors, or other dtypes");
  }
  return Run(function.plan, arguments);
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
      AsCondition(inputs[0]), [&] { return Inline(*yes, inputs.subspan(1)); },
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
    branches.emplace_back([&, function = library_.Find(func.name())] {
      return Inline(*function, inputs.subspan(1));
    });
  }
  return Case(inputs[0], branches);
}

absl::StatusOr<Values> Replayer::RunWhile(const wire::NodeDef& node,
                                          ValueSpan inputs) {
  TFN_ASSIGN_OR_RETURN(const Function* const cond, Callee(node, "cond"));
  TFN_ASSIGN_OR_RETURN(const Function* const body, Callee(node, "body"));
  if (cond->plan.results.size() != 1 ||
      body->plan.results.size() != inputs.size()) {
    return InvalidArgument("its condition must give one tensor, and its body ",
                           inputs.size());
  }
  std::vector<int32_t> changing;
  for (int32_t i = 0; i < std::ssize(inputs); ++i) {
    if (!LeavesUnchanged(body->plan, i)) changing.push_back(i);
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
  TFN_ASSIGN_OR_RETURN(const Values last, While(test, step, state_of(inputs)));
  return all_of(last);
}

}  // namespace

absl::StatusOr<Values> Replay(const Plan& plan, ValueSpan arguments,
                              const Library& library,
                              const LoadOptions& options) {
  return Replayer(library, options).Run(plan, arguments);
}

}  // namespace tfn
