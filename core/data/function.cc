#include "core/data/function.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/fixed_array.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "core/runtime/runner/host_context.h"
#include "core/runtime/runner/runner.h"

namespace tfn::data {
namespace {

bool MustKeepOrder(const Graph& graph,
                   absl::flat_hash_set<const Graph*>& seen) {
  if (graph.effect() != Effect::kWrites || !seen.insert(&graph).second)
    return false;
  const auto is_object = [&](Edge input) {
    return graph.info(input).dtype == DType::kResource;
  };
  for (const Node& node : graph.nodes()) {
    if (node.op->kind == OpKind::kPrint ||
        (node.op->effect == Effect::kWrites &&
         std::ranges::any_of(node.inputs, is_object))) {
      return true;
    }
    for (const GraphPtr& nested : node.graphs()) {
      if (MustKeepOrder(*nested, seen)) return true;
    }
  }
  return false;
}

}  // namespace

absl::StatusOr<ElementFunctionPtr> ElementFunction::Of(const HostContext& c,
                                                       int first_capture) {
  const GraphPtr& graph = c.attr<GraphPtr>("f");
  std::vector<Tensor> captures;
  for (int i = first_capture; i < c.num_inputs(); ++i) {
    TFN_ASSIGN_OR_RETURN(captures.emplace_back(), c.OnHost(i));
  }
  if (captures.size() > graph->inputs().size())
    return TypeError("`", graph->name(), "` is given too many captures");
  return std::make_shared<const ElementFunction>(graph, std::move(captures));
}

ElementFunction::ElementFunction(GraphPtr graph, std::vector<Tensor> captures)
    : graph_(std::move(graph)),
      captures_(std::move(captures)),
      may_draw_(graph_->Contains(OpKind::kRandom) ||
                graph_->Contains(OpKind::kDataset) ||
                graph_->Contains(OpKind::kHostCode)) {}

bool ElementFunction::must_keep_order() const {
  absl::flat_hash_set<const Graph*> seen;
  return MustKeepOrder(*graph_, seen);
}

absl::Status ElementFunction::Check(const Element& arguments) const {
  const auto inputs = absl::MakeConstSpan(graph_->inputs())
                          .first(graph_->inputs().size() - captures_.size());
  const auto fits = [&](Edge input, const Tensor& tensor) {
    return graph_->info(input).Covers(tensor);
  };
  if (std::ranges::equal(inputs, arguments, fits)) return absl::OkStatus();
  std::vector<TensorSpec> specs;
  for (const Edge input : inputs) specs.push_back(graph_->info(input));
  return CheckElement(arguments, specs,
                      absl::StrCat("the argument of `", graph_->name(), "`"));
}

absl::Status ElementFunction::Call(const Element& arguments,
                                   const DrawRoots& roots, int64_t index,
                                   Element& results) const {
  absl::FixedArray<Argument, 8> inputs(arguments.size() + captures_.size());
  if (inputs.size() != graph_->inputs().size()) return Check(arguments);
  Argument* next = inputs.data();
  for (const Tensor& tensor : arguments) *next++ = Argument::Lend(tensor);
  for (const Tensor& tensor : captures_) *next++ = Argument::Lend(tensor);
  std::optional<PrivateDraws> draws;
  if (may_draw_) draws.emplace(roots.With(index));
  results.clear();
  results.resize(graph_->outputs().size());
  absl::Status status = RunGraph(*graph_, inputs, absl::MakeSpan(results),
                                 [&] { return Check(arguments); });
  // A consumer would take that code for the end of the dataset.
  if (absl::IsOutOfRange(status)) return InvalidArgument(status.message());
  if (!status.ok()) return status;
  for (Tensor& result : results) {
    if (result.memory() == nullptr) continue;
    TFN_ASSIGN_OR_RETURN(result, result.In(nullptr));
  }
  return status;
}

bool CallsHost(const HostContext& c) {
  for (const GraphPtr& graph : c.node().graphs()) {
    absl::flat_hash_set<const Graph*> seen;
    if (graph->Contains(OpKind::kHostCode) || MustKeepOrder(*graph, seen))
      return true;
  }
  return std::ranges::any_of(c.inputs(), [](const Argument& input) {
    if (input.tensor().dtype() != DType::kVariant) return false;
    // Any other variant may be the source of a generator.
    const absl::StatusOr<Dataset> dataset = Dataset::Of(input.tensor());
    return !dataset.ok() || dataset->recipe().calls_host;
  });
}

absl::Status CheckElement(const Element& element,
                          absl::Span<const TensorSpec> specs,
                          std::string_view what) {
  const auto fits = [](const TensorSpec& spec, const Tensor& tensor) {
    return spec.Covers(tensor);
  };
  if (std::ranges::equal(specs, element, fits)) return absl::OkStatus();
  const auto of_spec = [](std::string* out, const TensorSpec& spec) {
    *out += spec.ToString();
  };
  const auto of_tensor = [](std::string* out, const Tensor& tensor) {
    *out += TensorSpec::Of(tensor).ToString();
  };
  return InvalidArgument(what, " is (", absl::StrJoin(element, ", ", of_tensor),
                         "), but must be (",
                         absl::StrJoin(specs, ", ", of_spec), ")");
}

}  // namespace tfn::data
