#include "core/trace/trace.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/tensor/random_streams.h"
#include "core/tensor/variable.h"
#include "core/threads/stack.h"
#include "core/trace/recorder.h"

namespace tfn {
namespace {

constinit thread_local Trace* current_trace = nullptr;
constinit thread_local Recorder* current_recorder = nullptr;
constinit thread_local const OriginScope* current_origin = nullptr;
constinit SourceLine (*source_hook)() = nullptr;

// A value that no gradient can reach need not be an input.
bool MayBeCopied(DType dtype) { return IsIn(dtype, kData & ~kInexact); }

// Whether a node before `reader` may write a variable that `reader` reads.
bool FollowsWrite(const Graph& graph, const Node& reader) {
  for (int32_t id = 0; id < reader.id; ++id) {
    if (graph.node(id).effect != Effect::kWrites) continue;
    for (Edge edge : graph.node(id).inputs) {
      if (graph.info(edge).dtype == DType::kResource &&
          std::ranges::find(reader.inputs, edge) != reader.inputs.end()) {
        return true;
      }
    }
  }
  return false;
}

// Whether this is a seeded draw that is not yet a reader of its own. One that a
// gradient traces again is, and goes on where it was.
bool NeedsReader(const OpDef& op, NamedAttrs attrs) {
  if (op.kind != OpKind::kRandom) return false;
  const auto is_set = [&](std::string_view name) {
    const auto attr = std::ranges::find(attrs, name, &NamedAttr::name);
    return attr != attrs.end() && attr->value.kind() == AttrKind::kInt &&
           attr->value.as<int64_t>() != 0;
  };
  return (is_set("seed") || is_set("seed2")) && !is_set(kReaderAttr);
}

// The last node before `end` that sets the random seed, or null.
const Node* LastSetSeed(const Graph& graph, int64_t end) {
  for (auto id = static_cast<int32_t>(end); id-- > 0;) {
    const Node& node = graph.node(id);
    if (node.op->kind == OpKind::kHostCode &&
        node.attr<HostFunctionPtr>("token")->name == kSetSeedName) {
      return &node;
    }
  }
  return nullptr;
}

}  // namespace

Recorder* Recorder::Current() { return current_recorder; }

Recorder* Recorder::Exchange(Recorder* recorder) {
  return std::exchange(current_recorder, recorder);
}

Trace::Scope::Scope(Trace* trace)
    : outer_(std::exchange(current_trace, trace)),
      outer_recorder_(Recorder::Exchange(nullptr)),
      device_(nullptr) {}

Trace::Scope::~Scope() {
  current_trace = outer_;
  if (Recorder* const left = Recorder::Exchange(outer_recorder_))
    left->Abandon();
}

Trace* Trace::Current() { return current_trace; }

Trace::Trace(std::string name)
    : parent_(current_trace),
      graph_(std::make_shared<Graph>(std::move(name))),
      variable_policy_(parent_ != nullptr ? parent_->variable_policy_
                                          : nullptr) {}

Trace::~Trace() = default;

Value Trace::AddArgument(const TensorSpec& spec, std::string name,
                         Value first_value) {
  const Edge edge =
      arguments_.emplace_back(graph_->AddInput({spec}, std::move(name)));
  if (!first_value.is_null()) outer_values_[edge.node] = std::move(first_value);
  return {graph_, edge};
}

Value Trace::AddKnownArgument(const ValueInfo& info) {
  return {graph_, arguments_.emplace_back(graph_->AddInput(info))};
}

absl::StatusOr<Edge> Trace::Resolve(const Value& value) {
  if (value.graph() == graph_) return value.edge();
  if (const auto found = resolved_.find(value.identity());
      found != resolved_.end()) {
    return found->second;
  }
  if (!value.is_eager()) {
    const Trace* owner = parent_;
    while (owner != nullptr && owner->graph_ != value.graph())
      owner = owner->parent_;
    if (owner == nullptr) return value.ToHost().status();
  }
  const Tensor constant =
      MayBeCopied(value.dtype()) ? value.static_value() : Tensor();
  if (!constant) return Capture(value);
  TFN_ASSIGN_OR_RETURN(
      const Node* node,
      graph_->AddNode(*FindOp("Const"), {},
                      {{"value", constant}, {"dtype", constant.dtype()}}, {}));
  held_.push_back(value);
  return resolved_[value.identity()] = Edge{node->id, 0};
}

Edge Trace::Capture(const Value& value) {
  const auto [entry, is_new] = resolved_.try_emplace(value.identity());
  if (is_new) {
    std::string name = "captured";
    if (value.is_eager() && value.tensor().object_if<Variable>() != nullptr) {
      name = value.tensor().object<Variable>().name();
    }
    entry->second = graph_->AddInput(
        value.is_symbolic() ? value.info()
                            : ValueInfo{value.spec(), value.static_value()},
        std::move(name));
    captures_.push_back(value);
    outer_values_[entry->second.node] = value;
  }
  return entry->second;
}

absl::StatusOr<Values> Trace::AddNode(const OpDef& op, ValueSpan inputs,
                                      NamedAttrs attrs) {
  TFN_RETURN_IF_ERROR(CheckStack());
  absl::InlinedVector<Edge, 4> edges;
  for (const Value& input : inputs) {
    TFN_ASSIGN_OR_RETURN(edges.emplace_back(), Resolve(input));
  }
  std::vector<NamedAttr> with_reader;
  if (NeedsReader(op, attrs)) {
    with_reader.assign(attrs.begin(), attrs.end());
    with_reader.push_back({kReaderAttr, NewStreamReader()});
    attrs = with_reader;
  }
  Graph::NodeOptions options = {.source = OriginScope::CurrentSource(),
                                .device = ScopedDevice()};
  if (current_origin != nullptr) options.name = current_origin->name_;
  TFN_ASSIGN_OR_RETURN(const Node* node,
                       graph_->AddNode(op, edges, attrs, std::move(options)));
  Values outputs;
  outputs.reserve(node->outputs.size());
  for (int32_t i = 0; i < std::ssize(node->outputs); ++i) {
    outputs.emplace_back(graph_, Edge{node->id, i});
  }
  return outputs;
}

absl::StatusOr<Tensor> Trace::Evaluate(const Value& value) {
  if (!value.is_symbolic()) {
    return value.is_eager() ? value.tensor() : value.ToHost();
  }
  if (value.graph() != graph_) {
    return parent_ != nullptr ? parent_->Evaluate(value) : value.ToHost();
  }
  std::vector<bool> needed(value.edge().node + 1);
  const auto need = [&](Edge edge) {
    if (!graph_->info(edge).constant) needed[edge.node] = true;
  };
  need(value.edge());
  for (int32_t id = value.edge().node; id >= 0; --id) {
    if (needed[id]) std::ranges::for_each(graph_->node(id).inputs, need);
  }

  const Scope at_once(nullptr);
  absl::flat_hash_map<int32_t, Values> results;
  const auto result = [&](Edge edge) -> Value {
    const Tensor& constant = graph_->info(edge).constant;
    return constant ? constant : results[edge.node][edge.index];
  };
  // A draw follows the seed that the function has set before it. That is set
  // only once, or all initial values would be alike.
  const auto set_seed_before = [&](int32_t draw) -> absl::Status {
    for (Trace* trace = this; trace != nullptr; trace = trace->parent_) {
      const Graph& graph = *trace->graph_;
      const Node* const node =
          LastSetSeed(graph, trace == this ? draw : std::ssize(graph.nodes()));
      if (node == nullptr) continue;
      if (!trace->outer_values_.try_emplace(node->id).second) break;
      return node->attr<HostFunctionPtr>("token")->call({}).status();
    }
    return absl::OkStatus();
  };
  for (int32_t id = 0; id < std::ssize(needed); ++id) {
    if (!needed[id]) continue;
    const Node& node = graph_->node(id);
    if (node.op->kind == OpKind::kInput) {
      const auto outer = outer_values_.find(id);
      if (outer == outer_values_.end()) {
        return ValueError("it depends on `", node.origin.name, "` of `",
                          graph_->name(),
                          "`, which has no value while it is traced");
      }
      TFN_ASSIGN_OR_RETURN(Tensor tensor, Evaluate(outer->second));
      results[id] = {std::move(tensor)};
      continue;
    }
    const bool is_draw = node.op->kind == OpKind::kRandom;
    if ((node.effect == Effect::kWrites && !is_draw) ||
        (node.effect == Effect::kReads && FollowsWrite(*graph_, node))) {
      return ValueError("it depends on an effect, at ", node.origin.ToString());
    }
    if (is_draw) TFN_RETURN_IF_ERROR(set_seed_before(id));
    Values inputs;
    for (Edge edge : node.inputs) inputs.push_back(result(edge));
    TFN_ASSIGN_OR_RETURN(Values outputs,
                         ApplyN(*node.op, inputs, node.named_attrs()));
    results[id] = std::move(outputs);
  }
  return result(value.edge()).tensor();
}

absl::StatusOr<Closure> Trace::Finish(ValueSpan outputs) {
  Trace* const self = this;
  const Values all(outputs.begin(), outputs.end());
  TFN_ASSIGN_OR_RETURN(std::vector<Closure> closures,
                       FinishTogether({self}, {all}));
  return std::move(closures[0]);
}

absl::StatusOr<std::vector<Closure>> Trace::FinishTogether(
    absl::Span<Trace* const> traces, absl::Span<const Values> outputs,
    bool return_captures) {
  std::vector<std::vector<Edge>> results(traces.size());
  Values captures;
  absl::flat_hash_set<Value::Identity> seen;
  for (size_t i = 0; i < traces.size(); ++i) {
    for (const Value& output : outputs[i]) {
      TFN_ASSIGN_OR_RETURN(results[i].emplace_back(),
                           traces[i]->Resolve(output));
    }
    for (const Value& capture : traces[i]->captures_) {
      if (seen.insert(capture.identity()).second) captures.push_back(capture);
    }
  }
  std::vector<Closure> closures;
  for (size_t i = 0; i < traces.size(); ++i) {
    Trace& trace = *traces[i];
    std::vector<Edge> inputs = trace.arguments_;
    for (const Value& capture : captures) {
      inputs.push_back(trace.Capture(capture));
      if (return_captures && i + 1 == traces.size())
        results[i].push_back(inputs.back());
    }
    trace.graph_->ReorderInputs(std::move(inputs));
    trace.graph_->SetOutputs(std::move(results[i]));
    closures.push_back({trace.graph_, captures});
  }
  return closures;
}

void OriginScope::SetSourceHook(SourceLine (*find)()) { source_hook = find; }

SourceLine OriginScope::CurrentSource() {
  if (current_origin != nullptr && current_origin->source_.file != nullptr) {
    return current_origin->source_;
  }
  return source_hook != nullptr ? source_hook() : SourceLine();
}

OriginScope::OriginScope(SourceLine source, std::string_view name)
    : source_(source),
      name_(name),
      outer_(std::exchange(current_origin, this)) {
  if (source.file == nullptr && outer_ != nullptr) source_ = outer_->source_;
}

OriginScope::~OriginScope() { current_origin = outer_; }

absl::StatusOr<Tensor> NewVariable(const Value& initial, std::string name,
                                   bool trainable, const PartialShape* shape) {
  TFN_RETURN_IF_ERROR(initial.status());
  if (!IsIn(initial.dtype(), kData)) {
    return TypeError("a variable cannot hold a value of dtype ",
                     initial.dtype());
  }
  Trace* const trace = Trace::Current();
  absl::StatusOr<Tensor> value = initial.tensor();
  if (trace == nullptr) {
    if (!initial.is_eager()) return initial.ToHost().status();
  } else {
    const std::string place = OriginScope::CurrentSource().ToString();
    Trace::VariablePolicy* const policy = trace->variable_policy();
    if (policy != nullptr && !policy->refusal.empty()) {
      return Prefixed(place, ValueError(policy->refusal));
    }
    value = trace->Evaluate(initial);
    TFN_RETURN_IF_ERROR(Prefixed(
        place, Prefixed("cannot compute the initial value of a Variable",
                        value.status())));
    if (policy != nullptr) ++policy->created;
  }
  Tensor handle = Variable::New(
      value->dtype(), shape != nullptr ? *shape : PartialShape(value->shape()),
      {std::move(name), trainable});
  TFN_RETURN_IF_ERROR(handle.object<Variable>().Write(*std::move(value)));
  return handle;
}

}  // namespace tfn
