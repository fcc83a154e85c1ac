// Which nodes of a trace can fail, and which have effects that outlive a call.

#include <algorithm>
#include <utility>
#include <vector>

#include "core/compile/lower_scope.h"
#include "core/graph/infer.h"
#include "core/tensor/elements.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

constinit absl::Status (*effect_hook)() = nullptr;

// Random draws and checks keep their order too, but leave nothing to be seen.
bool IsVisible(const OpDef& op) {
  const auto is_handle = [](const Port& port) {
    return port.dtype == DType::kResource;
  };
  return op.effect == Effect::kWrites &&
         (op.kind == OpKind::kPrint || op.kind == OpKind::kHostCode ||
          std::ranges::any_of(op.inputs, is_handle));
}

bool HoldsVisibleEffect(const AttrValue& attr) {
  return std::ranges::any_of(attr.graphs(), [](const GraphPtr& graph) {
    return FirstVisibleEffect(*graph, 0) != nullptr;
  });
}

// Whether a GATHER or SCATTER has constant indices, all of them in range.
bool HasSafeIndices(const Program& program, const Instruction& instruction) {
  if (instruction.op != TFN_OP_GATHER && instruction.op != TFN_OP_SCATTER)
    return false;
  const Tensor& indices = program.values[instruction.inputs[1]].constant;
  if (!indices) return false;
  const Dims& sizes = program.type(instruction.inputs[0]).shape;
  for (int64_t i = 0; i < indices.num_elements(); ++i) {
    const int64_t index = IntAt(indices, i);
    if (index < 0 || index >= sizes[2 + i % indices.shape().back()])
      return false;
  }
  return true;
}

// Whether `node` refuses inputs of these whole shapes, or some of their values.
bool LoweringCanFail(const Node& node,
                     absl::Span<const ValueInfo* const> inputs) {
  SegmentState state;
  ProgramBuilder builder;
  LowerScope scope(state, builder);
  std::vector<Lowered> lowered;
  for (const ValueInfo* input : inputs) {
    lowered.push_back(
        input->constant
            ? Lowered{*input}
            : Lowered::Of(builder.Input({input->dtype, input->shape.dims()})));
  }
  if (!LowerContext::LowerNode(scope, node, lowered).ok()) return true;
  const Program& program = builder.program();
  return std::ranges::any_of(
      program.instructions, [&](const Instruction& each) {
        return CanFail(program, each) && !HasSafeIndices(program, each);
      });
}

// The values of a graph, with a made-up size for each that is not known.
class Sample {
 public:
  // The sizes are `first`, `first + step` and so on.
  Sample(int64_t first, int64_t step) : size_(first), step_(step) {}

  // Takes the graph's next node, and returns whether its shape rule passes.
  bool Add(const Node& node) {
    const std::vector<const ValueInfo*> inputs = InputsOf(node);
    std::vector<ValueInfo> outputs = node.outputs;
    bool passes = true;
    if (!inputs.empty() && node.graphs().empty()) {
      absl::StatusOr<std::vector<ValueInfo>> found = CheckTypes(node, inputs);
      passes = found.ok() && InferContext(node, inputs, *found).Run().ok();
      if (passes) outputs = *std::move(found);
    }
    for (ValueInfo& output : outputs) {
      Dims sizes =
          output.shape.has_rank() ? output.shape.dims() : Dims{kUnknown};
      for (int64_t& size : sizes) {
        if (size == kUnknown) size = std::exchange(size_, size_ + step_);
      }
      output.shape = std::move(sizes);
    }
    values_.push_back(std::move(outputs));
    return passes;
  }

  std::vector<const ValueInfo*> InputsOf(const Node& node) const {
    std::vector<const ValueInfo*> inputs;
    inputs.reserve(node.inputs.size());
    for (Edge edge : node.inputs)
      inputs.push_back(&values_[edge.node][edge.index]);
    return inputs;
  }

 private:
  int64_t size_;
  const int64_t step_;
  std::vector<std::vector<ValueInfo>> values_;  // By node.
};

// For a node without graphs, whose shape rule has passed on `inputs`.
bool FailsOnSomeData(const Node& node,
                     absl::Span<const ValueInfo* const> inputs) {
  if (inputs.empty()) return false;
  // On the host, what has an effect and is no print is a callback or a check.
  if (!node.op->lower) {
    return node.effect == Effect::kWrites && node.op->kind != OpKind::kPrint;
  }
  // A loop over a range takes its operands, and the op itself is never run.
  if (node.op->name == "Range") return false;
  const auto has = [&](DType dtype) {
    return std::ranges::any_of(
        inputs, [&](const ValueInfo* input) { return input->dtype == dtype; });
  };
  // Only a scatter has more inputs than a variable and its value.
  if (has(DType::kResource)) return inputs.size() > 2;
  return has(DType::kVariant) || LoweringCanFail(node, inputs);
}

}  // namespace

const Node* FirstFailable(const Graph& graph, int32_t begin, int32_t end,
                          absl::FunctionRef<bool(const Node&)> is_exempt) {
  // Sizes that all differ show where two must agree, and zeros where one must
  // be large enough.
  Sample distinct(101, 2);
  Sample empty(0, 0);
  for (int32_t id = 0; id < end; ++id) {
    const Node& node = graph.node(id);
    const bool takes_distinct = distinct.Add(node);
    const bool takes_empty = empty.Add(node);
    if (id < begin || is_exempt(node)) continue;
    const std::vector<GraphPtr> nested = node.graphs();
    for (const GraphPtr& each : nested) {
      const auto size = static_cast<int32_t>(each->nodes().size());
      if (const Node* inner = FirstFailable(*each, 0, size, is_exempt))
        return inner;
    }
    if (nested.empty() && (!takes_distinct || !takes_empty ||
                           FailsOnSomeData(node, distinct.InputsOf(node)))) {
      return &node;
    }
  }
  return nullptr;
}

const Node* FirstVisibleEffect(const Graph& graph, int32_t begin) {
  if (graph.effect() != Effect::kWrites) return nullptr;
  for (int32_t id = begin; id < std::ssize(graph.nodes()); ++id) {
    const Node& node = graph.node(id);
    if (IsVisible(*node.op) ||
        std::ranges::any_of(node.attrs, HoldsVisibleEffect)) {
      return &node;
    }
  }
  return nullptr;
}

void SetEffectHook(absl::Status (*hook)()) { effect_hook = hook; }

absl::Status AnnounceEffect(const OpDef& op, NamedAttrs attrs) {
  const auto holds_effect = [](const NamedAttr& attr) {
    return HoldsVisibleEffect(attr.value);
  };
  const bool is_wanted =
      effect_hook != nullptr &&
      (IsVisible(op) || std::ranges::any_of(attrs, holds_effect));
  return is_wanted ? effect_hook() : absl::OkStatus();
}

}  // namespace tfn
