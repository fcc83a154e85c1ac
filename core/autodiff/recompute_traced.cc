// Recomputation in a trace. The results get a custom gradient, which applies
// the nodes behind them again and differentiates the copies. A node with an
// effect is not applied again: its outputs are kept, and have their own
// gradient.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/autodiff/nested.h"
#include "core/autodiff/recompute_shared.h"
#include "core/autodiff/recorder_stack.h"
#include "core/autodiff/traced_ops.h"
#include "core/ops/state/effects.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

// Whether the node does nothing with resources but to read variables whole.
bool OnlyReads(const Graph& graph, const Node& node) {
  if (node.effect == Effect::kWrites) return false;
  const OpKind kind = node.op->kind;
  if (kind == OpKind::kVariableRead || kind == OpKind::kIdentity) return true;
  if (!HoldsCode(*node.op)) {
    return std::ranges::none_of(node.inputs, [&](Edge edge) {
      return graph.info(edge).dtype == DType::kResource;
    });
  }
  return std::ranges::all_of(node.graphs(), [](const GraphPtr& nested) {
    return std::ranges::all_of(nested->nodes(), [&](const Node& inner) {
      return OnlyReads(*nested, inner);
    });
  });
}

// Applies a node for which OnlyReads holds, given the values of its variables
// in place of their handles.
absl::StatusOr<Values> ApplyToValues(const Node& node, ValueSpan inputs) {
  const OpKind kind = node.op->kind;
  if (kind == OpKind::kVariableRead) return Values{inputs[0]};
  if (!HoldsCode(*node.op)) return ApplyN(*node.op, inputs, node.named_attrs());
  return Interpret(*node.op, inputs, node.named_attrs(),
                   [](const GraphPtr& graph, ValueSpan arguments) {
                     return Replay(*graph, arguments, ApplyToValues);
                   });
}

// The nodes that are applied again, and the values from which they start.
class Block {
 public:
  // Of the nodes from `begin` on, those that `results` need.
  static absl::StatusOr<Block> Behind(ValueSpan results, int32_t begin) {
    Trace* const trace = Trace::Current();
    const auto repeats = [&](const Value& value) {
      const Node& node = value.node();
      if (value.graph() != trace->graph() || node.id < begin) return false;
      return node.effect == Effect::kNone ||
             (HoldsCode(*node.op) && OnlyReads(*trace->graph(), node) &&
              !IsBeforeWrite({trace, &node}));
    };
    Block block;
    block.results_.assign(results.begin(), results.end());
    TFN_ASSIGN_OR_RETURN(block.ops_, OpsBehind(results, repeats));

    absl::flat_hash_set<Value::Identity> known;
    const auto need = [&](const Value& value) {
      if (known.insert(value.identity()).second) block.leaves_.push_back(value);
    };
    for (TracedOp& op : block.ops_) {
      for (Value& input : op.inputs) {
        // The variable may be written before the gradient is taken.
        if (op.node->effect == Effect::kReads && input.is_variable())
          input = ReadVariable(input);
        TFN_RETURN_IF_ERROR(input.status());
        need(input);
      }
      for (const Value& output : op.outputs) known.insert(output.identity());
    }
    std::ranges::for_each(results, need);
    return block;
  }

  const Values& leaves() const { return leaves_; }

  // The gradients of the leaves.
  absl::StatusOr<Values> Backward(ValueSpan gradients) const {
    TFN_ASSIGN_OR_RETURN(const Values leaves, Delayed(gradients));
    return GradientsThrough([&] { return Run(leaves); }, leaves, gradients);
  }

 private:
  // Whether it is worth a copy to have what follows from a leaf computed again.
  // Sizes must stay known, and little is computed from weights or draws alone.
  static bool IsActivation(const Value& leaf) {
    constexpr int64_t kMostSizes = 8;
    if (!leaf.is_symbolic() || !IsPlain(leaf.dtype()) || leaf.static_value())
      return false;
    const OpKind kind = leaf.node().op->kind;
    if (kind == OpKind::kVariableRead || kind == OpKind::kRandom) return false;
    const PartialShape shape = leaf.shape();
    return IsInexact(leaf.dtype()) || !shape.is_known() ||
           shape.num_elements() > kMostSizes;
  }

  // The leaves, with some as copies that exist only once the gradients do.
  // Otherwise a compiler would merge the two computations.
  absl::StatusOr<Values> Delayed(ValueSpan gradients) const {
    const bool has_activation = std::ranges::any_of(leaves_, IsActivation);
    std::vector<size_t> places;
    Values inputs;
    for (size_t i = 0; i < leaves_.size(); ++i) {
      const Value& leaf = leaves_[i];
      if (has_activation ? !IsActivation(leaf) : !IsInexact(leaf.dtype()))
        continue;
      places.push_back(i);
      inputs.push_back(leaf);
    }
    if (places.empty()) return leaves_;
    inputs.insert(inputs.end(), gradients.begin(), gradients.end());
    TFN_ASSIGN_OR_RETURN(const Values copies,
                         ApplyN("IdentityN", inputs,
                                {{"_delayed", int64_t{std::ssize(places)}}}));
    Values leaves = leaves_;
    for (size_t i = 0; i < places.size(); ++i) leaves[places[i]] = copies[i];
    return leaves;
  }

  absl::StatusOr<Values> Run(ValueSpan leaves) const {
    absl::flat_hash_map<Value::Identity, Value> copies;
    for (size_t i = 0; i < leaves.size(); ++i)
      copies[leaves_[i].identity()] = leaves[i];
    const auto copies_of = [&](ValueSpan values) {
      Values found;
      for (const Value& value : values)
        found.push_back(copies[value.identity()]);
      return found;
    };
    for (const TracedOp& op : ops_) {
      const Node& node = *op.node;
      const OriginScope origin(node.origin.source);
      std::optional<DeviceScope> device;
      if (node.device != nullptr) device.emplace(node.device);
      const Values inputs = copies_of(op.inputs);
      TFN_ASSIGN_OR_RETURN(const Values outputs,
                           node.effect == Effect::kReads
                               ? ApplyToValues(node, inputs)
                               : ApplyN(*node.op, inputs, node.named_attrs()));
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (!node.outputs[i].is_handle()) Refine(outputs[i], node.outputs[i]);
        copies[op.outputs[i].identity()] = outputs[i];
      }
    }
    return copies_of(results_);
  }

  std::vector<TracedOp> ops_;
  Values leaves_;
  Values results_;
};

}  // namespace

absl::StatusOr<Values> RecomputeInTrace(const Computation& compute) {
  const auto begin =
      static_cast<int32_t>(Trace::Current()->graph()->nodes().size());
  Values results;
  {
    // It has the nodes of called functions added one by one.
    const InputWatcher watcher([](const Value&) { return false; });
    TFN_ASSIGN_OR_RETURN(results, compute());
  }
  TFN_RETURN_IF_ERROR(StatusOf(results));
  const auto is_tensor = [](const Value& x) { return IsInexact(x.dtype()); };
  Values tensors;
  std::ranges::copy_if(results, std::back_inserter(tensors), is_tensor);
  TFN_ASSIGN_OR_RETURN(const Block block, Block::Behind(tensors, begin));
  TFN_ASSIGN_OR_RETURN(tensors,
                       WithGradient(tensors, block.leaves(),
                                    [&](ValueSpan gradients, ValueSpan) {
                                      return block.Backward(gradients);
                                    }));
  auto next = tensors.begin();
  for (Value& result : results) {
    if (is_tensor(result)) result = *next++;
  }
  return results;
}

}  // namespace tfn
