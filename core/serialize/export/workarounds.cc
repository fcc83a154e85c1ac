#include "core/serialize/export/workarounds.h"

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>

#include "core/tensor/elements.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

// Each of these ops takes the image and the filter first, or else gives it.
struct Convolution {
  std::string_view op;
  bool gives_image = false;
  bool gives_filter = false;
};
constexpr Convolution kConvolutions[] = {
    {"Conv2D"},
    {"Conv2DBackpropInput", true},
    {"Conv2DBackpropFilter", false, true},
    {"Conv3D"},
    {"Conv3DBackpropInputV2", true},
    {"Conv3DBackpropFilterV2", false, true},
};

}  // namespace

std::optional<size_t> InputToHide(const Graph& graph, const Node& node) {
  const OpDef& op = *node.op;
  // Its rule takes only vectors, though a dense table's keys are a matrix.
  if (op.name == "LookupTableImportV2" &&
      graph.info(node.inputs[1]).shape.rank() != 1)
    return 1;
  if (!op.name.starts_with("Matrix") || !op.name.ends_with("V3")) return {};
  std::optional<size_t> k;
  bool has_sizes = true;
  bool is_main = true;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const ValueInfo& input = graph.info(node.inputs[i]);
    has_sizes &= input.shape.is_known();
    if (op.inputs[i].dtype != DType::kInt32) continue;
    const bool is_k = op.inputs[i].name == "k";
    if (is_k) k = i;
    is_main &= input.constant && input.constant.num_elements() == 1 &&
               IntAt(input.constant, 0) == (is_k ? 0 : kUnknown);
  }
  if (has_sizes || is_main) return {};
  // Without `k`, this one's rule would insist on a single diagonal.
  return op.name == "MatrixSetDiagV3" ? 1 : k;
}

std::string_view IsolatingAttr(const Graph& graph, const Node& node) {
  const Convolution* const kind =
      std::ranges::find(kConvolutions, node.op->name, &Convolution::op);
  if (kind == std::end(kConvolutions)) return "";
  const PartialShape& image =
      (kind->gives_image ? node.outputs[0] : graph.info(node.inputs[0])).shape;
  const PartialShape& filter =
      (kind->gives_filter ? node.outputs[0] : graph.info(node.inputs[1])).shape;
  const int64_t channels = image.dim(
      node.attr<std::string>("data_format").starts_with("NC") ? 1 : -1);
  const bool is_known = channels != kUnknown && filter.dim(-2) != kUnknown;
  const bool has_groups = is_known && channels != filter.dim(-2);
  const bool is_dilated = std::ranges::any_of(
      node.attr<Dims>("dilations"), [](int64_t rate) { return rate != 1; });
  const bool is_conv2d = kind->op == "Conv2D";
  if (has_groups || (is_dilated && !is_conv2d)) return "_XlaMustCompile";
  return is_conv2d && !is_known ? "_noinline" : "";
}

absl::StatusOr<GraphPtr> GraphOfNode(const Graph& graph, const Node& node) {
  auto alone = std::make_shared<Graph>(std::string(node.op->name));
  std::vector<Edge> inputs;
  for (const Edge input : node.inputs)
    inputs.push_back(alone->AddInput(graph.info(input)));
  TFN_ASSIGN_OR_RETURN(
      const Node* const copy,
      alone->AddNode(*node.op, inputs, node.named_attrs(), {}));
  alone->SetOutputs({{copy->id, 0}});
  return alone;
}

}  // namespace tfn
