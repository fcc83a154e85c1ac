#include "core/compile/lower_context.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/compile/graph_layout.h"
#include "core/compile/lower_scope.h"
#include "core/graph/infer.h"
#include "core/tensor/elements.h"
#include "core/tensor/variable.h"
#include "core/threads/cancel.h"
#include "core/threads/stack.h"

namespace tfn {

Lowered Lowered::Of(Term term) {
  const Type type = term.type();
  Lowered value{.term = term};
  if (!type.is_list()) {
    value.info = {{type.dtype, type.shape}, term.constant()};
  } else if (type.kind == Type::Kind::kList) {
    value.info = {{DType::kVariant, type.shape, type.dtype}};
  } else {
    value.info = {{DType::kVariant, {}, type.dtype}};
  }
  return value;
}

absl::StatusOr<std::vector<Lowered>> LowerContext::LowerNode(
    LowerScope& scope, const Node& node, absl::Span<const Lowered> inputs) {
  if (CurrentCancelFlag() != 0) return Postponed();
  LowerContext context(scope, node, inputs);
  TFN_RETURN_IF_ERROR(context.Infer());
  const auto is_constant = [](const Lowered& value) {
    return static_cast<bool>(value.info.constant);
  };
  if (node.effect == Effect::kWrites ||
      !std::ranges::all_of(context.outputs_, is_constant)) {
    scope.builder().set_origin(&node.origin);
    absl::Status status = node.op->lower(context);
    status.Update(scope.builder().TakeStatus());
    TFN_RETURN_IF_ERROR(status);
  }
  return std::move(context.outputs_);
}

absl::StatusOr<std::vector<Lowered>> LowerContext::LowerGraph(
    LowerScope& scope, const Graph& graph, absl::Span<const Lowered> inputs) {
  TFN_RETURN_IF_ERROR(CheckStack());
  const GraphLayout& layout = GraphLayout::Of(graph);
  LoweredValues values(graph);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int32_t slot = layout.slot(graph.inputs()[i]);
    if (slot != GraphLayout::kNoSlot) values[slot] = inputs[i];
  }
  for (const GraphLayout::Step& step : layout.steps()) {
    TFN_RETURN_IF_ERROR(
        Prefixed(step.node->op->name, values.Lower(scope, *step.node)));
  }
  std::vector<Lowered> outputs;
  outputs.reserve(graph.outputs().size());
  for (Edge output : graph.outputs()) outputs.push_back(values.Get(output));
  return outputs;
}

absl::Status LowerContext::Infer() {
  absl::InlinedVector<const ValueInfo*, 4> infos;
  for (const Lowered& input : inputs_) infos.push_back(&input.info);
  TFN_ASSIGN_OR_RETURN(std::vector<ValueInfo> outputs,
                       CheckTypes(node_, infos));
  InferContext rule(node_, infos, outputs);
  TFN_RETURN_IF_ERROR(rule.Run());
  const auto lacks_shape = [](const ValueInfo& output) {
    return !output.is_handle() && !output.shape.is_known();
  };
  if (!rule.wanted().empty() && std::ranges::any_of(outputs, lacks_shape)) {
    return Static(rule.wanted().front()).status();
  }
  outputs_.reserve(outputs.size());
  for (ValueInfo& output : outputs) outputs_.push_back({std::move(output)});
  return absl::OkStatus();
}

ProgramBuilder& LowerContext::builder() const { return scope_.builder(); }
bool LowerContext::in_region() const { return scope_.is_region(); }
Term LowerContext::input(int i) const { return scope_.TermOf(inputs_[i]); }

absl::StatusOr<Term> LowerContext::List(int i) const {
  if (inputs_[i].term) return inputs_[i].term;
  return Unimplemented("the list's elements differ in shape");
}

absl::StatusOr<Tensor> LowerContext::Static(int i) const {
  if (info(i).constant) return info(i).constant;
  int32_t& wanted = scope_.segment().wanted = inputs_[i].source;
  // Outside a region, it costs little to end the segment here.
  if (wanted < 0 && in_region() && inputs_[i].term) {
    wanted = scope_.DecidingInput(inputs_[i].term);
  }
  return Unimplemented("a shape depends on the data");
}

absl::StatusOr<Dims> LowerContext::Ints(int i) const {
  if (info(i).shape.num_elements() == 0) return Dims();
  TFN_ASSIGN_OR_RETURN(const Tensor value, Static(i));
  return IntsOf(value);
}

absl::StatusOr<int64_t> LowerContext::Int(int i) const {
  if (info(i).shape.num_elements() != 1) {
    return InvalidArgument("input ", i, " must be a scalar, but has shape ",
                           info(i).shape);
  }
  TFN_ASSIGN_OR_RETURN(const Tensor value, Static(i));
  return IntAt(value, 0);
}

absl::StatusOr<int64_t> LowerContext::Axis(int i, int of) const {
  TFN_ASSIGN_OR_RETURN(const int64_t axis, Int(i));
  return NormalizeAxis(axis, info(of).shape.rank());
}

absl::StatusOr<Term> LowerContext::ReadVariable(int i) const {
  const int32_t source = inputs_[i].source;
  TFN_ASSIGN_OR_RETURN(
      const Variable* const variable,
      scope_.segment().inputs[source]->checked_object<Variable>());
  const Term value = scope_.cell({CellId::Kind::kVariable, source}).value;
  if (value) return value;
  return variable->NoValueError();
}

absl::Status LowerContext::WriteVariable(int i, Term value) {
  const SegmentState& segment = scope_.segment();
  // A loop that fails or is cancelled must keep the writes that it has made.
  if (in_region() && !segment.is_burst) {
    return Unimplemented("it writes a variable");
  }
  const int32_t source = inputs_[i].source;
  TFN_ASSIGN_OR_RETURN(const Variable* const variable,
                       segment.inputs[source]->checked_object<Variable>());
  TFN_RETURN_IF_ERROR(variable->CheckAssignable(value.dtype(), value.shape()));
  scope_.Write({CellId::Kind::kVariable, source}, value);
  return absl::OkStatus();
}

std::pair<Term, Term> LowerContext::Draw(int64_t seed, int64_t seed2) {
  using enum CellId::Kind;
  const StreamId stream = {seed, seed2, attr<int64_t>(kReaderAttr)};
  std::vector<SegmentState::Draw>& draws = scope_.segment().draws;
  const auto run = std::ranges::find_if(draws, [&](const auto& draw) {
    return draw.is_run && draw.stream == stream;
  });
  const auto index = static_cast<int32_t>(run - draws.begin());
  if (run == draws.end()) {
    LowerScope& top = scope_.outermost();
    const Term words = top.builder().Input({DType::kUInt32, {6}});
    draws.push_back({stream, words, in_region()});
    if (!in_region()) {
      return {prim::SliceAxis(words, 0, 0, 2), prim::SliceAxis(words, 0, 2, 4)};
    }
    top.Define({kFirstDraw, index}, words);
    top.Define({kDrawCount, index}, top.builder().Scalar(DType::kInt64, 0));
  }
  const Term first = scope_.cell({kFirstDraw, index}).value;
  const Term count = scope_.cell({kDrawCount, index}).value;
  scope_.Write({kDrawCount, index}, count + 1);
  const auto as = [&](Term x, DType dtype, int64_t size) {
    return builder().Emit(TFN_OP_RESHAPE, {x}, {}, {dtype, {size}});
  };
  const Term counter =
      as(prim::SliceAxis(first, 0, 2, 4), DType::kInt64, 2) +
      count * builder().Constant(Tensor::Vector<int64_t>({0, 1}));
  return {prim::SliceAxis(first, 0, 0, 2), as(counter, DType::kUInt32, 4)};
}

bool LowerContext::may_assume() const { return scope_.segment().is_burst; }

void LowerContext::Assume(Term holds) {
  assert(may_assume());
  if (holds.constant() && IntAt(holds.constant(), 0) != 0) return;
  const CellId id = {CellId::Kind::kAssumption};
  scope_.segment().assumes = true;
  scope_.Write(id, scope_.cell(id).value / prim::Cast(holds, DType::kInt32));
}

void LowerContext::SetOutput(int i, Term term) {
  Lowered value = Lowered::Of(term);
  const ValueInfo& inferred = outputs_[i].info;
  assert(value.info.dtype == inferred.dtype);
  assert(inferred.is_handle() || inferred.shape.Covers(value.info.shape));
  if (!value.info.constant) value.info.partial = inferred.partial;
  outputs_[i] = std::move(value);
}

LoweredValues::LoweredValues(const Graph& graph) : graph_(graph) {}

Lowered& LoweredValues::operator[](int32_t slot) { return values_[slot]; }

Lowered LoweredValues::Get(Edge edge) {
  const int32_t slot = GraphLayout::Of(graph_).slot(edge);
  return slot == GraphLayout::kNoSlot ? Lowered{graph_.info(edge)}
                                      : values_[slot];
}

absl::Status LoweredValues::Lower(LowerScope& scope, const Node& node) {
  absl::InlinedVector<Lowered, 4> inputs;
  for (Edge input : node.inputs) inputs.push_back(Get(input));
  TFN_ASSIGN_OR_RETURN(std::vector<Lowered> outputs,
                       LowerContext::LowerNode(scope, node, inputs));
  const GraphLayout& layout = GraphLayout::Of(graph_);
  int32_t step = 0;
  for (int32_t i = 0; i < std::ssize(outputs); ++i) {
    const int32_t slot = layout.slot({node.id, i});
    if (slot == GraphLayout::kNoSlot) continue;
    values_[slot] = std::move(outputs[i]);
    step = layout.birth(slot);
  }
  // To keep the table small, drop what the previous step was the last to read.
  // This step's own inputs stay, as the caller may undo the step.
  if (step == 0) return absl::OkStatus();
  for (Edge input : layout.steps()[step - 1].node->inputs) {
    const int32_t slot = layout.slot(input);
    if (slot != GraphLayout::kNoSlot && layout.last_use(slot) < step)
      values_.erase(slot);
  }
  return absl::OkStatus();
}

}  // namespace tfn
