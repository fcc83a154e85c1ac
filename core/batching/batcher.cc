#include "core/batching/batcher.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/batching/custom_rule.h"
#include "core/batching/vectorized_map.h"
#include "core/graph/infer.h"
#include "core/ops/array/array.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/batch_context.h"
#include "core/ops/list/tensor_array.h"
#include "core/ops/math/math.h"
#include "core/tensor/elements.h"
#include "core/threads/stack.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

using RuleFunction = void (*)(BatchContext&);

Values ValuesOf(const MappedValues& all) {
  Values values;
  values.reserve(all.size());
  for (const Mapped& each : all) values.push_back(each.value);
  return values;
}

class RuleUse final : public BatchContext {
 public:
  RuleUse(const Batcher& batcher, const Use& use)
      : batcher_(batcher),
        use_(use),
        attrs_(use.node.named_attrs()),
        inputs_(ValuesOf(use.inputs)),
        outputs_(use.node.outputs.size()) {}

  const OpDef& op() const override { return *use_.node.op; }
  NamedAttrs attrs() const override { return attrs_; }
  ValueSpan inputs() const override { return inputs_; }
  const Value& rows() const override { return batcher_.rows(); }
  bool is_batched(int i) const override { return use_.inputs[i].is_batched(); }
  const Node& node() const override { return use_.node; }
  const ValueInfo& row_info(int i) const override { return use_.row_info(i); }
  void SetOutput(int output, Value value, bool is_batched) override {
    status_.Update(value.status());
    if (output < std::ssize(outputs_))
      outputs_[output] = {std::move(value), {is_batched}};
  }
  void RowByRow() override { goes_row_by_row_ = true; }

  absl::StatusOr<MappedValues> Finish() && {
    TFN_RETURN_IF_ERROR(status_);
    if (!goes_row_by_row_) return std::move(outputs_);
    const RuleFunction* const rule = op().batch.target<RuleFunction>();
    const bool always = rule != nullptr && *rule == BatchRowByRow;
    return batcher_.RowByRow(
        use_, always ? "it has no batched form"
                     : "it has no batched form for these inputs");
  }

 private:
  const Batcher& batcher_;
  const Use& use_;
  const std::vector<NamedAttr> attrs_;
  const Values inputs_;
  MappedValues outputs_;
  absl::Status status_;
  bool goes_row_by_row_ = false;
};

RuleFunction ClassRuleOf(const OpDef& op) {
  if (op.op_class == OpClass::kElementwise) return BatchElementwise;
  return op.op_class == OpClass::kReduction ? BatchReduction : nullptr;
}

EngineRule ControlRuleOf(const OpDef& op) {
  switch (op.kind) {
    case OpKind::kCall:
      return BatchCall;
    case OpKind::kIf:
    case OpKind::kCase:
      return BatchBranches;
    case OpKind::kLoop:
      return BatchLoop;
    default:
      return nullptr;
  }
}

bool HasCustomRule(const Node& node) {
  return std::ranges::any_of(node.attrs, [](const AttrValue& attr) {
    return attr.kind() == AttrKind::kCustomRule &&
           attr.as<CustomRulePtr>() != nullptr;
  });
}

bool GivesList(const Node& node) {
  return std::ranges::any_of(node.outputs, &ValueInfo::is_list);
}

template <typename Test>
bool Takes(const Use& use, Test test) {
  return std::ranges::any_of(
      use.inputs, test, [](const Mapped& input) { return input.value.spec(); });
}

// Whether one application of the node serves all rows.
bool IsShared(const Use& use) {
  const bool may_write_list = GivesList(use.node);
  return use.node.effect != Effect::kWrites &&
         std::ranges::none_of(use.inputs, [&](const Mapped& input) {
           return input.is_batched() ||
                  (may_write_list && input.form.source != Form::kNoSource);
         });
}

// Whether the node's outputs are known, and no gradient passes through them.
bool IsConstant(const Node& node) {
  return node.effect == Effect::kNone && node.op->kind != OpKind::kInput &&
         std::ranges::all_of(node.outputs, [](const ValueInfo& output) {
           return output.constant && !IsInexact(output.dtype);
         });
}

// The nodes that have an effect, or that one of those or an output needs.
std::vector<bool> LiveNodes(const Graph& graph) {
  std::vector<bool> live(graph.nodes().size());
  for (const Edge output : graph.outputs()) live[output.node] = true;
  for (auto id = static_cast<int32_t>(live.size()); id-- > 0;) {
    const Node& node = graph.node(id);
    if (node.effect == Effect::kWrites) live[id] = true;
    if (!live[id] || IsConstant(node)) continue;
    for (const Edge input : node.inputs) live[input.node] = true;
  }
  return live;
}

// Whether nothing else in the graph can use the variable that a node writes.
bool IsAloneWithVariable(const Graph& graph, const Node& write) {
  const Edge handle = write.inputs[0];
  if (graph.node(handle.node).op->kind != OpKind::kInput ||
      graph.Contains(OpKind::kHostCode)) {
    return false;
  }
  const std::vector<bool> live = LiveNodes(graph);
  return std::ranges::none_of(graph.nodes(), [&](const Node& node) {
    return live[node.id] && &node != &write &&
           std::ranges::count(node.inputs, handle) > 0;
  });
}

// For each input, whether the op only moves or adds its elements. Whatever they
// are, it then cannot fail, and a zero gradient stays zero.
std::vector<bool> LinearInputs(const Node& node) {
  const OpDef& op = *node.op;
  const auto count = static_cast<int>(node.inputs.size());
  const absl::StatusOr<std::vector<int>> sizes = PortSizes(op.inputs, count);
  std::vector<bool> linear;
  if (op.op_class == OpClass::kLinear && op.effect != Effect::kWrites &&
      sizes.ok() && !op.outputs.empty() && !op.outputs[0].type.empty()) {
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      linear.insert(linear.end(), (*sizes)[i],
                    op.inputs[i].type == op.outputs[0].type);
    }
  }
  linear.resize(count);
  return linear;
}

// Whether the shapes of the node's outputs may depend on what a row holds.
bool ShapesMayDifferByRow(const Use& use) {
  const Node& node = use.node;
  const auto is_known = [](const ValueInfo& x) { return x.shape.is_known(); };
  // A callback seldom declares its shapes, and they seldom differ.
  if (node.op->kind == OpKind::kHostCode ||
      node.op->op_class == OpClass::kElementwise ||
      std::ranges::all_of(node.outputs, is_known)) {
    return false;
  }
  if (!node.op->lower) return true;
  std::vector<const ValueInfo*> infos;
  infos.reserve(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i)
    infos.push_back(&use.row_info(i));
  std::vector<ValueInfo> outputs = node.outputs;
  InferContext inference(node, infos, outputs);
  const auto is_batched = [&](int i) { return use.inputs[i].is_batched(); };
  const auto may_hold_sizes = [](const Mapped& x) {
    return x.is_batched() && IsInteger(x.value.dtype());
  };
  return std::ranges::any_of(use.inputs, may_hold_sizes) ||
         !inference.Run().ok() ||
         std::ranges::any_of(inference.wanted(), is_batched);
}

// The inputs of an element-wise op, with as many axes of size 1 after that of
// the rows as broadcasting needs. Their ranks need not be known.
Values AlignedInputs(const BatchContext& c) {
  Values ranks;
  for (int i = 0; i < c.num_inputs(); ++i)
    ranks.push_back(Rank(c.input(i)) - (c.is_batched(i) ? 1 : 0));
  const Value most = ReduceMax(Stack(ranks));
  Values inputs(c.inputs().begin(), c.inputs().end());
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (!c.is_batched(i)) continue;
    const Value ones = Ones(Stack({most - ranks[i]}), DType::kInt32);
    inputs[i] =
        Reshape(inputs[i], c.WithRows(Concat({ones, c.RowShape(i)}, 0)));
  }
  return inputs;
}

// Batches an op although the rank of an input is not known, if it needs none.
// Returns whether it did.
bool BatchWithoutRank(BatchContext& c) {
  const OpDef& op = c.op();
  const Value& x = c.input(0);
  if (!c.is_batched_from(0)) return false;
  if (op.op_class == OpClass::kElementwise && !op.batch) {
    c.SetOutputs(c.num_inputs() == 1 ? c.Reapply({x})
                                     : c.Reapply(AlignedInputs(c)));
  } else if (op.kind == OpKind::kIdentity || op.name == "StopGradient") {
    c.SetOutputs(c.Reapply({x}));
  } else if (op.name == "EnsureShape") {
    c.SetOutput(
        EnsureShape(x, StackedShape(kUnknown, c.attr<PartialShape>("shape"))));
  } else if (op.name == "Rank") {
    c.SetOutput(0, Rank(x) - 1, false);
  } else if (op.name == "Shape" || op.name == "Size") {
    const Value sizes = From(Shape(x, c.attr<DType>("out_type")), 1);
    c.SetOutput(0, op.name == "Shape" ? sizes : ReduceProd(sizes), false);
  } else {
    return false;
  }
  return true;
}

// Gives an output what the graph for one row knows of its shape.
absl::Status Refine(const Value& value, const TensorSpec& known) {
  if (known.is_handle()) return absl::OkStatus();
  std::optional<PartialShape> both = value.shape().Intersect(known.shape);
  if (!both || value.dtype() != known.dtype) {
    return absl::InternalError(absl::StrCat("its batching rule gives ",
                                            value.spec().ToString(), ", not ",
                                            known.ToString()));
  }
  const std::shared_ptr<Graph>& graph = Trace::Current()->graph();
  // Refining an input would restrict what callers may pass.
  if (value.graph() == graph && value.node().op->kind != OpKind::kInput)
    graph->Refine(value.edge(), {known.dtype, *std::move(both)});
  return absl::OkStatus();
}

}  // namespace

bool HasBatchingRule(const OpDef& op) {
  const auto is_list = [](const Port& x) { return x.dtype == DType::kVariant; };
  const bool is_only_for_lists = std::ranges::any_of(op.inputs, is_list) ||
                                 std::ranges::any_of(op.outputs, is_list);
  return op.batch || ClassRuleOf(op) != nullptr ||
         ControlRuleOf(op) != nullptr || op.kind == OpKind::kHostCode ||
         (is_only_for_lists && ListRuleOf(op) != nullptr);
}

Value SelectRows(const Value& marks, int64_t row_rank, const Value& x,
                 const Value& y) {
  Value aligned = marks;
  for (int64_t i = 0; i < row_rank; ++i) aligned = ExpandDims(aligned, -1);
  return Select(aligned, x, y);
}

absl::StatusOr<Values> LoopOverRows(
    const MappedValues& inputs, const Value& indices,
    absl::Span<const TensorSpec> results,
    absl::FunctionRef<absl::StatusOr<Values>(ValueSpan row)> body) {
  const auto step = [&](ValueSpan index) {
    Values row = ValuesOf(inputs);
    for (size_t i = 0; i < row.size(); ++i) {
      if (inputs[i].is_batched()) row[i] = Gather(row[i], index[0], 0);
    }
    return body(row);
  };
  return MapFn(step, {indices}, results);
}

Batcher Batcher::Within(const Value& active) const {
  Batcher inner(function_, rows_, fallbacks_);
  inner.active_ = active;
  inner.donor_ =
      ReduceMax(Select(active, Range(0, rows_, 1), IntConstant(0)), 0, true);
  return inner;
}

Value Batcher::ActiveAmong(const Value& marks) const {
  return active_.is_null() ? BroadcastTo(marks, Stack({rows_}))
                           : LogicalAnd(active_, marks);
}

TensorSpec Batcher::SpecOf(TensorSpec row, const Form& form) const {
  if (!form.is_batched || row.is_handle()) return row;
  const Tensor count = rows_.static_value();
  row.shape = StackedShape(count ? IntAt(count, 0) : kUnknown, row.shape);
  return row;
}

Value Batcher::Batched(const Mapped& x) const {
  if (x.is_batched()) return x.value;
  if (x.is_list()) return BatchedList(*this, x.value);
  Value all = BroadcastTo(x.value, WithRows(Shape(x.value)));
  TFN_RETURN_IF_ERROR(all.status());
  TFN_RETURN_IF_ERROR(Refine(all, SpecOf(x.value.spec(), {true})));
  return all;
}

Value Batcher::WithRows(const Value& sizes) const {
  return Concat({Cast(Stack({rows_}), sizes.dtype()), sizes}, 0);
}

void Batcher::Fill(Mapped& x) const {
  if (active_.is_null() || !x.is_batched() || x.is_filled || x.is_list())
    return;
  const Value donor = Gather(StopGradient(x.value), donor_, 0);
  x.value = Select(AlongAxis(active_, 0, x.value), x.value, donor);
  x.is_filled = true;
}

absl::Status Batcher::NeedsLoop(const Node& node, std::string_view why) const {
  fallbacks_.whole = absl::StrCat(node.origin.ToString(), ": ", why);
  return Unimplemented(fallbacks_.whole);
}

absl::StatusOr<MappedValues> Batcher::RowByRow(const Use& use,
                                               std::string_view why) const {
  const Node& node = use.node;
  const auto is_batched_list = [](const Mapped& x) {
    return x.is_batched() && x.is_list();
  };
  if (std::ranges::any_of(use.inputs, is_batched_list) ||
      std::ranges::any_of(node.outputs, &ValueInfo::is_handle)) {
    return NeedsLoop(node, "each row needs a handle of its own");
  }
  if (ShapesMayDifferByRow(use))
    return NeedsLoop(node, "the shape of its result may differ by row");
  std::string note = absl::StrCat(node.origin.ToString(), ": ", why);
  if (node.op->kind != OpKind::kPrint &&
      std::ranges::count(fallbacks_.ops, note) == 0) {
    fallbacks_.ops.push_back(std::move(note));
  }

  const bool skips_rows = !active_.is_null() && node.effect == Effect::kWrites;
  const Value indices =
      skips_rows ? Reshape(Where(active_), Dims{-1}) : Range(0, rows_, 1);
  const std::vector<TensorSpec> specs(node.outputs.begin(), node.outputs.end());
  TFN_ASSIGN_OR_RETURN(
      const Values stacked,
      LoopOverRows(use.inputs, indices, specs, [&](ValueSpan row) {
        return ApplyN(*node.op, row, node.named_attrs());
      }));
  MappedValues outputs;
  for (const Value& each : stacked) outputs.push_back({each, {true}});
  if (skips_rows) {
    const Value count = Cumsum(Cast(active_, DType::kInt32), 0, false, false);
    const Value places = Maximum(count - 1, IntConstant(0));
    for (Mapped& output : outputs)
      output.value = Gather(output.value, places, 0);
  }
  return outputs;
}

absl::StatusOr<MappedValues> Batcher::ApplyRule(const Use& use) const {
  const OpDef& op = *use.node.op;
  if (op.kind == OpKind::kHostCode) return RowByRow(use, "it is a callback");
  const RuleFunction inherited = ClassRuleOf(op);
  if (!op.batch && inherited == nullptr)
    return RowByRow(use, "it has no batching rule");
  RuleUse context(*this, use);
  const auto has_rank = [](const Mapped& x) {
    return x.value.shape().has_rank() || !IsIn(x.value.dtype(), kData);
  };
  if (std::ranges::all_of(use.inputs, has_rank)) {
    op.batch ? op.batch(context) : inherited(context);
  } else if (!BatchWithoutRank(context)) {
    return RowByRow(use, "the rank of an input is not known");
  }
  return std::move(context).Finish();
}

absl::StatusOr<MappedValues> Batcher::Apply(Use& use) const {
  const Node& node = use.node;
  const OpDef& op = *node.op;
  if (IsShared(use)) {
    TFN_ASSIGN_OR_RETURN(const Values values,
                         ApplyN(op, ValuesOf(use.inputs), node.named_attrs()));
    MappedValues outputs;
    for (const Value& value : values) outputs.push_back({value});
    return outputs;
  }
  if (const EngineRule rule = ControlRuleOf(op)) return rule(*this, use);
  if (HasCustomRule(node)) return BatchIdentities(*this, use);
  if (Takes(use, &TensorSpec::is_list) || GivesList(node)) {
    if (const EngineRule rule = ListRuleOf(op)) return rule(*this, use);
  }
  const auto is_object = [](const TensorSpec& x) {
    return x.object != nullptr;
  };
  if (node.effect == Effect::kWrites && Takes(use, is_object))
    return NeedsLoop(node, "it changes an object that all rows share");
  if (op.outputs.empty() && Takes(use, &TensorSpec::is_variable) &&
      (&use.graph != &function_ || !IsAloneWithVariable(function_, node))) {
    return NeedsLoop(node, "a row may see what another writes to the variable");
  }

  const std::vector<bool> linear = LinearInputs(node);
  bool is_filled = node.effect != Effect::kWrites;
  for (size_t i = 0; i < use.inputs.size(); ++i) {
    Mapped& input = use.inputs[i];
    if (!linear[i]) Fill(input);
    is_filled &= input.is_filled || !input.is_batched();
  }
  TFN_ASSIGN_OR_RETURN(MappedValues outputs, ApplyRule(use));
  for (Mapped& output : outputs) output.is_filled = is_filled;
  return outputs;
}

absl::StatusOr<MappedValues> Batcher::Run(const Graph& graph,
                                          const MappedValues& inputs) const {
  TFN_RETURN_IF_ERROR(CheckStack());
  std::vector<MappedValues> values(graph.nodes().size());
  for (size_t i = 0; i < inputs.size(); ++i)
    values[graph.inputs()[i].node] = {inputs[i]};
  const auto gather = [&](absl::Span<const Edge> edges) {
    MappedValues found;
    for (const Edge edge : edges)
      found.push_back(values[edge.node][edge.index]);
    return found;
  };
  const std::vector<bool> live = LiveNodes(graph);
  for (const Node& node : graph.nodes()) {
    if (!live[node.id] || node.op->kind == OpKind::kInput) continue;
    const OriginScope origin(node.origin.source, node.origin.name);
    MappedValues& outputs = values[node.id];
    if (IsConstant(node)) {
      for (const ValueInfo& output : node.outputs)
        outputs.push_back({Constant(output.constant)});
      continue;
    }
    std::optional<DeviceScope> device;
    if (node.device != nullptr) device.emplace(node.device);
    Use use = {graph, node, gather(node.inputs)};
    TFN_ASSIGN_OR_RETURN(outputs, Apply(use));
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      // Later nodes need not fill it again.
      if (use.inputs[i].is_filled)
        values[node.inputs[i].node][node.inputs[i].index] = use.inputs[i];
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      TFN_RETURN_IF_ERROR(outputs[i].value.status());
      TFN_RETURN_IF_ERROR(Prefixed(
          node.origin.ToString(),
          Refine(outputs[i].value, SpecOf(node.outputs[i], outputs[i].form))));
    }
  }
  return gather(graph.outputs());
}

}  // namespace tfn
