#include "core/trace/concrete_function.h"

#include <algorithm>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "core/runtime/inspect/profiler.h"
#include "core/runtime/runner/runner.h"
#include "core/runtime/runner/scratch.h"
#include "core/tensor/random_streams.h"
#include "core/trace/check_mode.h"
#include "core/trace/control_flow.h"
#include "core/trace/recorder.h"
#include "core/trace/result_shapes.h"

namespace tfn {
namespace {

// A symbolic value may still turn out to fit; the call checks it when it runs.
bool MayFit(const TensorSpec& spec, const Value& value) {
  if (value.is_eager()) return spec.Covers(value.tensor());
  if (spec.is_handle()) return spec.Covers(value.spec());
  return value.dtype() == spec.dtype && spec.shape.Intersect(value.shape());
}

// Gives the symbolic `results` of a call the shapes that its arguments imply.
void RefineResults(const Graph& graph, ValueSpan arguments, ValueSpan results) {
  std::vector<ValueInfo> inputs;
  bool is_more_known = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    inputs.push_back({arguments[i].spec()});
    is_more_known |= !inputs[i].Covers(graph.info(graph.inputs()[i]));
  }
  if (!is_more_known) return;
  const std::vector<PartialShape> shapes = ResultShapes(graph, inputs);
  const std::shared_ptr<Graph>& caller = Trace::Current()->graph();
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].graph() == caller && !results[i].info().is_handle()) {
      caller->Refine(results[i].edge(), {results[i].dtype(), shapes[i]});
    }
  }
}

bool IsStreamReader(const Node& node) {
  return node.op->kind == OpKind::kRandom &&
         node.attr<int64_t>(kReaderAttr) != 0;
}

bool HasStreamReader(const GraphPtr& graph) {
  return std::ranges::any_of(graph->nodes(), [](const Node& node) {
    return node.effect == Effect::kWrites &&
           (IsStreamReader(node) ||
            std::ranges::any_of(node.graphs(), HasStreamReader));
  });
}

// A graph whose seeded draws are new readers of their streams. In a trace, the
// draws of each call of a function are then ops of their own, as if written
// out.
GraphPtr WithNewStreamReaders(const GraphPtr& graph) {
  if (!HasStreamReader(graph)) return graph;
  auto copy = std::make_shared<Graph>(graph->name());
  copy->set_implements(graph->implements());
  for (const Node& node : graph->nodes()) {
    if (node.op->kind == OpKind::kInput) {
      copy->AddInput(node.outputs[0], node.origin.name);
      continue;
    }
    std::vector<NamedAttr> attrs = node.named_attrs();
    if (IsStreamReader(node)) attrs.push_back({kReaderAttr, NewStreamReader()});
    for (auto& [name, value] : attrs) {
      if (value.kind() == AttrKind::kGraph) {
        value = WithNewStreamReaders(value.as<GraphPtr>());
      } else if (value.kind() == AttrKind::kGraphs) {
        std::vector<GraphPtr> branches = value.as<std::vector<GraphPtr>>();
        for (GraphPtr& branch : branches) branch = WithNewStreamReaders(branch);
        value = std::move(branches);
      }
    }
    // The same node has passed its checks before.
    std::ignore =
        copy->AddNode(*node.op, node.inputs, attrs,
                      {node.origin.name, node.origin.source, node.device})
            .value();
    for (int32_t i = 0; i < std::ssize(node.outputs); ++i)
      copy->Refine({node.id, i}, node.outputs[i]);
  }
  copy->ReorderInputs(graph->inputs());
  copy->SetOutputs(graph->outputs());
  return copy;
}

}  // namespace

ConcreteFunction::ConcreteFunction(Closure closure, std::shared_ptr<void> annex)
    : closure_(std::move(closure)), annex_(std::move(annex)) {
  for (size_t i = 0; i + closure_.captures.size() < graph().inputs().size();
       ++i) {
    specs_.push_back(graph().info(graph().inputs()[i]));
  }
}

const std::string& ConcreteFunction::argument_name(size_t i) const {
  return graph().node(graph().inputs()[i].node).origin.name;
}

std::vector<Tensor> ConcreteFunction::variables() const {
  std::vector<Tensor> handles;
  for (const Value& capture : closure_.captures) {
    if (capture.is_eager() && capture.is_variable()) {
      handles.push_back(capture.tensor());
    }
  }
  return handles;
}

absl::Status ConcreteFunction::CheckArguments(ValueRefs arguments) const {
  if (arguments.size() != specs_.size()) {
    return TypeError("`", name(), "` takes ", specs_.size(),
                     " tensors, but got ", arguments.size());
  }
  for (size_t i = 0; i < specs_.size(); ++i) {
    if (MayFit(specs_[i], *arguments[i])) continue;
    TFN_RETURN_IF_ERROR(arguments[i]->status());
    return TypeError("argument `", argument_name(i), "` of `", name(),
                     "` must be ", specs_[i].ToString(), ", but is ",
                     arguments[i]->spec().ToString());
  }
  return absl::OkStatus();
}

absl::Status ConcreteFunction::Call(ValueRefs arguments,
                                    absl::Span<Value> results) const {
  const auto check = [&] { return CheckArguments(arguments); };
  if (arguments.size() != specs_.size()) return check();
  if (Trace::Current() != nullptr || Recorder::Current() != nullptr) {
    TFN_RETURN_IF_ERROR(check());
    Values values;
    for (const Value* argument : arguments) values.push_back(*argument);
    Closure closure = closure_;
    if (Trace::Current() != nullptr)
      closure.graph = WithNewStreamReaders(closure.graph);
    TFN_ASSIGN_OR_RETURN(Values outputs, CallClosure(closure, values));
    if (Trace::Current() != nullptr) RefineResults(graph(), values, outputs);
    std::ranges::move(outputs, results.begin());
    return absl::OkStatus();
  }

  const ProfileSpan span([&] {
    return Activity{.work = Work::kCall,
                    .name = name(),
                    .source = OriginScope::CurrentSource()};
  });
  Scratch<Argument> inputs(arguments.size() + closure_.captures.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = i < arguments.size()
                             ? *arguments[i]
                             : closure_.captures[i - arguments.size()];
    if (!input.is_eager()) {
      TFN_RETURN_IF_ERROR(check());
      return input.ToHost().status();
    }
    inputs[i] = Argument::Lend(input.tensor());
  }
  JournalVariables(inputs);
  Scratch<Tensor> outputs(results.size());
  TFN_RETURN_IF_ERROR(
      RunGraph(graph(), inputs, absl::MakeSpan(outputs), check));
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].MakeDistinct();
    results[i] = std::move(outputs[i]);
  }
  return absl::OkStatus();
}

absl::StatusOr<Values> ConcreteFunction::Call(ValueSpan arguments) const {
  absl::InlinedVector<const Value*, 8> references;
  for (const Value& argument : arguments) references.push_back(&argument);
  Values results(num_results());
  TFN_RETURN_IF_ERROR(Call(references, absl::MakeSpan(results)));
  return results;
}

absl::StatusOr<std::string> ConcreteFunction::Explain() const {
  std::vector<Tensor> inputs(specs_.size());
  for (const Value& capture : closure_.captures)
    inputs.push_back(capture.tensor());
  return ExplainGraph(graph(), inputs);
}

}  // namespace tfn
