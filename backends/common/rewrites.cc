#include "backends/common/rewrites.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <utility>
#include <vector>

#include "backends/common/rounding.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"

namespace tfn::fusion {
namespace {

namespace sdk = tracefn::sdk;

// Whether an input of a WHILE is the same in each iteration.
bool IsInvariant(const sdk::Node& loop, size_t input) {
  const sdk::Program& body = loop.regions[1];
  return input >= loop.outputs.size() ||
         body.outputs[input] == body.inputs[input];
}

bool ComputesOnHalves(const sdk::Program& program, const sdk::Node& node) {
  constexpr uint32_t kComputing =
      (sdk::kElementwise & ~(sdk::kCast | sdk::kSelect)) | sdk::kAlongAxes |
      sdk::kMatMul | sdk::kConvolution | sdk::kPool;
  return sdk::Is(node.op, kComputing) &&
         sdk::IsHalf(program.input(node, 0).dtype);
}

bool IsCrowdedPool(const sdk::Program& program, const sdk::Node& node) {
  constexpr int64_t kMostWindows = 256;  // That hold one pixel.
  if ((node.op != TFN_OP_MAX_POOL_GRAD && node.op != TFN_OP_AVG_POOL_GRAD) ||
      program.output(node).dtype != TFN_FLOAT32) {
    return false;
  }
  const std::vector<int64_t>& pooled = program.values[node.inputs.back()].dims;
  const auto windows = [&](int axis) {
    return std::min(pooled[1 + axis],
                    CeilDiv(node.params[TFN_WINDOW_HEIGHT + axis],
                            node.params[TFN_WINDOW_STRIDE_H + axis]));
  };
  return windows(0) * windows(1) > kMostWindows;
}

// Casts the floats of the nodes that `needs_it` to `wide`, and their results
// back.
void Widen(sdk::Program& program,
           bool (*needs_it)(const sdk::Program&, const sdk::Node&),
           tfn_dtype wide) {
  bool any = false;
  for (sdk::Node& node : program.nodes) {
    for (sdk::Program& region : node.regions) Widen(region, needs_it, wide);
    any = any || needs_it(program, node);
  }
  if (!any) return;

  std::vector<sdk::Node> nodes;
  const auto wide_twin = [&](int32_t value) {
    return program.AddValue({wide, program.values[value].dims});
  };
  for (sdk::Node& node : program.nodes) {
    if (!needs_it(program, node)) {
      nodes.push_back(std::move(node));
      continue;
    }
    sdk::Node cast = {.op = TFN_OP_CAST, .origin = node.origin};
    for (int32_t& value : node.inputs) {
      if (!sdk::IsFloat(program.values[value].dtype)) continue;
      cast.inputs = {value};
      value = wide_twin(value);
      cast.outputs = {value};
      nodes.push_back(cast);
    }
    const bool narrows = sdk::IsFloat(program.output(node).dtype);
    if (narrows) {
      cast.outputs = node.outputs;
      node.outputs = cast.inputs = {wide_twin(node.outputs[0])};
    }
    nodes.push_back(std::move(node));
    if (narrows) nodes.push_back(std::move(cast));
  }
  program.nodes = std::move(nodes);
}

bool IsView(const sdk::Node& node) { return sdk::Is(node.op, sdk::kView); }

// Which nodes of one of the loop's regions to compute before it. A view costs
// nothing where it is, so it only comes along for the sake of another node.
std::vector<bool> ChooseHoisted(const sdk::Node& loop,
                                const sdk::Program& region) {
  std::vector<bool> invariant(region.values.size());
  for (size_t v = 0; v < region.values.size(); ++v) {
    invariant[v] = region.values[v].constant != nullptr;
  }
  for (size_t i = 0; i < region.inputs.size(); ++i) {
    invariant[region.inputs[i]] = IsInvariant(loop, i);
  }
  std::vector<bool> hoisted(region.nodes.size());
  for (size_t n = 0; n < region.nodes.size(); ++n) {
    const sdk::Node& node = region.nodes[n];
    hoisted[n] = node.regions.empty() && !sdk::CanFail(region, node) &&
                 std::ranges::all_of(node.inputs,
                                     [&](int32_t v) { return invariant[v]; });
    for (int32_t value : node.outputs) invariant[value] = hoisted[n];
  }
  std::vector<bool> needed(region.values.size());
  for (size_t n = region.nodes.size(); n-- > 0;) {
    const sdk::Node& node = region.nodes[n];
    if (IsView(node) && !needed[node.outputs[0]]) hoisted[n] = false;
    if (!hoisted[n]) continue;
    for (int32_t value : node.inputs) needed[value] = true;
  }
  return hoisted;
}

void HoistFromRegion(sdk::Program& program, sdk::Node& loop, size_t index,
                     std::vector<sdk::Node>& before) {
  sdk::Program& region = loop.regions[index];
  const std::vector<bool> hoisted = ChooseHoisted(loop, region);
  std::vector<int32_t> outside(region.values.size(), -1);
  for (size_t i = 0; i < region.inputs.size(); ++i) {
    outside[region.inputs[i]] = loop.inputs[i];
  }
  std::vector<sdk::Node> kept;
  std::vector<int32_t> moved;
  for (size_t n = 0; n < region.nodes.size(); ++n) {
    sdk::Node& node = region.nodes[n];
    if (!hoisted[n] || IsView(node)) kept.push_back(node);
    if (!hoisted[n]) continue;
    if (!IsView(node))
      moved.insert(moved.end(), node.outputs.begin(), node.outputs.end());
    for (auto* values : {&node.inputs, &node.outputs}) {
      for (int32_t& v : *values) {
        if (outside[v] < 0) outside[v] = program.AddValue(region.values[v]);
        v = outside[v];
      }
    }
    node.origin = loop.origin;
    before.push_back(std::move(node));
  }
  region.nodes = std::move(kept);

  std::vector<bool> read(region.values.size());
  for (int32_t value : region.outputs) read[value] = true;
  for (const sdk::Node& node : region.nodes | std::views::reverse) {
    if (IsView(node) && !read[node.outputs[0]]) continue;
    for (int32_t value : node.inputs) read[value] = true;
  }
  std::erase_if(region.nodes, [&](const sdk::Node& node) {
    return IsView(node) && !read[node.outputs[0]];
  });
  sdk::Program& other = loop.regions[1 - index];
  for (int32_t value : moved) {
    if (!read[value]) continue;
    loop.inputs.push_back(outside[value]);
    region.inputs.push_back(value);
    other.inputs.push_back(other.AddValue(region.values[value]));
  }
}

// The filters for each channel of a depthwise convolution, or else 0.
int64_t MultiplierOf(const sdk::Program& program, const sdk::Node& node) {
  if (!sdk::Is(node.op, sdk::kConvolution)) return 0;
  const std::vector<int64_t>& filter =
      (node.op == TFN_OP_CONV_FILTER_GRAD ? program.output(node)
                                          : program.input(node, 1))
          .dims;
  const int64_t groups = node.params[TFN_WINDOW_GROUPS];
  return filter[2] == 1 && groups > 1 ? filter[3] / groups : 0;
}

// Appends the nodes that stand for `node`.
void Spread(sdk::Program& program, sdk::Node node, int64_t multiplier,
            std::vector<sdk::Node>& nodes) {
  const bool backward = node.op == TFN_OP_CONV_INPUT_GRAD;
  const int32_t images = backward ? node.outputs[0] : node.inputs[0];
  const tfn_dtype dtype = program.values[images].dtype;
  const int64_t elements = program.values[images].elements();
  std::vector<int64_t> dims = program.values[images].dims;
  dims[3] *= multiplier;
  const int32_t wide = program.AddValue({dtype, dims});
  const int32_t repeats = program.AddValue({dtype, {elements, multiplier}});
  const auto add = [&, origin = node.origin](tfn_op op, int32_t from,
                                             int32_t to,
                                             std::vector<int64_t> params) {
    nodes.push_back({op, {from}, {to}, std::move(params), {}, origin});
  };
  node.params[TFN_WINDOW_GROUPS] *= multiplier;
  (backward ? node.outputs : node.inputs)[0] = wide;
  if (!backward) {
    add(TFN_OP_STRIDED, images, repeats, {0, 1, 0});
    add(TFN_OP_RESHAPE, repeats, wide, {});
  }
  nodes.push_back(std::move(node));
  if (backward) {
    const int32_t sums = program.AddValue({dtype, {elements, 1}});
    add(TFN_OP_RESHAPE, wide, repeats, {});
    add(TFN_OP_REDUCE, repeats, sums, {TFN_OP_ADD, 1});
    add(TFN_OP_RESHAPE, sums, images, {});
  }
}

// Whether the node compares many float32 or float64 numbers with 0.
bool IsZeroTest(const sdk::Program& program, const sdk::Node& node) {
  if (node.op != TFN_OP_EQ || program.input(node, 0).elements() <= 1)
    return false;
  const sdk::Value& other = program.input(node, 1);
  if (other.constant == nullptr || other.elements() != 1) return false;
  if (other.dtype == TFN_FLOAT32)
    return *static_cast<const float*>(other.constant) == 0;
  return other.dtype == TFN_FLOAT64 &&
         *static_cast<const double*>(other.constant) == 0;
}

// Whether the node makes many elements from few, with one cheap instruction.
bool IsOuterProduct(const sdk::Program& program, const sdk::Node& node) {
  constexpr int64_t kLeastBytes = 1 << 17;  // Less stays in the cache.
  constexpr int64_t kLeastGrowth = 8;
  if (node.op != TFN_OP_MUL && node.op != TFN_OP_ADD && node.op != TFN_OP_SUB)
    return false;
  const sdk::Value& result = program.output(node);
  return result.bytes() >= kLeastBytes &&
         std::ranges::all_of(node.inputs, [&](int32_t input) {
           return program.values[input].elements() * kLeastGrowth <=
                  result.elements();
         });
}

}  // namespace

void RepeatOuterProducts(sdk::Program& program) {
  // For each such value, the nodes that make it: the product, then any
  // reshapes.
  std::vector<std::vector<sdk::Node>> recipes(program.values.size());
  bool any = false;
  for (sdk::Node& node : program.nodes) {
    for (sdk::Program& region : node.regions) RepeatOuterProducts(region);
    const bool reshapes_one =
        node.op == TFN_OP_RESHAPE && !recipes[node.inputs[0]].empty();
    if (!reshapes_one && !IsOuterProduct(program, node)) continue;
    if (reshapes_one) recipes[node.outputs[0]] = recipes[node.inputs[0]];
    recipes[node.outputs[0]].push_back(node);
    any = true;
  }
  if (!any) return;

  // The planner drops a product that is left without a reader.
  std::vector<sdk::Node> nodes;
  for (sdk::Node& node : program.nodes) {
    const bool is_loop =
        sdk::Is(node.op, sdk::kElementwise) || node.op == TFN_OP_REDUCE;
    for (const int32_t input : std::vector(node.inputs)) {
      if (!is_loop || std::ranges::count(node.inputs, input) == 0) continue;
      int32_t copy = -1;
      for (sdk::Node step : recipes[input]) {
        if (copy >= 0) step.inputs = {copy};
        copy = program.AddValue(program.output(step));
        step.outputs = {copy};
        nodes.push_back(std::move(step));
      }
      if (copy >= 0) std::ranges::replace(node.inputs, input, copy);
    }
    nodes.push_back(std::move(node));
  }
  program.nodes = std::move(nodes);
}

void RepeatZeroTests(sdk::Program& program) {
  std::vector<const sdk::Node*> tests(program.values.size());
  bool any = false;
  for (sdk::Node& node : program.nodes) {
    for (sdk::Program& region : node.regions) RepeatZeroTests(region);
    if (!IsZeroTest(program, node)) continue;
    tests[node.outputs[0]] = &node;
    any = true;
  }
  if (!any) return;

  // The planner drops a comparison that is left without a reader.
  std::vector<sdk::Node> nodes;
  for (sdk::Node& node : program.nodes) {
    const bool chooses = node.op == TFN_OP_SELECT || node.op == TFN_OP_AND;
    for (int32_t& input : node.inputs) {
      if (!chooses || tests[input] == nullptr) continue;
      nodes.push_back(*tests[input]);
      input = program.AddValue({TFN_BOOL, program.output(node).dims});
      nodes.back().outputs = {input};
    }
    // A comparison stays where it is, for those after it to copy.
    if (node.op == TFN_OP_EQ) {
      nodes.push_back(node);
    } else {
      nodes.push_back(std::move(node));
    }
  }
  program.nodes = std::move(nodes);
}

void SpreadMultipliers(sdk::Program& program) {
  // From this many filters on, a product for each channel fills its vectors.
  constexpr int64_t kWideMultiplier = 16;
  const auto applies = [&](const sdk::Node& node) {
    const int64_t multiplier = MultiplierOf(program, node);
    return multiplier > 1 && multiplier < kWideMultiplier;
  };
  for (sdk::Node& node : program.nodes) {
    for (sdk::Program& region : node.regions) SpreadMultipliers(region);
  }
  if (std::ranges::none_of(program.nodes, applies)) return;
  std::vector<sdk::Node> nodes;
  for (sdk::Node& node : program.nodes) {
    if (applies(node)) {
      Spread(program, node, MultiplierOf(program, node), nodes);
    } else {
      nodes.push_back(std::move(node));
    }
  }
  program.nodes = std::move(nodes);
}

void SinkConstants(sdk::Program& program) {
  for (sdk::Node& node : program.nodes) {
    const size_t first = node.op == TFN_OP_IF ? 1 : 0;
    for (sdk::Program& region : node.regions) {
      for (size_t i = 0; i < region.inputs.size(); ++i) {
        const sdk::Value& given = program.input(node, first + i);
        if (given.constant != nullptr &&
            (node.op == TFN_OP_IF || i >= node.outputs.size())) {
          region.values[region.inputs[i]] = given;
        }
      }
      SinkConstants(region);
    }
  }
}

void WidenHalfFloats(sdk::Program& program) {
  Widen(program, ComputesOnHalves, TFN_FLOAT32);
}

void WidenCrowdedPools(sdk::Program& program) {
  Widen(program, IsCrowdedPool, TFN_FLOAT64);
}

void HoistInvariants(sdk::Program& program) {
  if (std::ranges::all_of(program.nodes, [](const sdk::Node& n) {
        return n.regions.empty();
      })) {
    return;
  }
  std::vector<sdk::Node> nodes;
  for (sdk::Node& node : program.nodes) {
    for (size_t r = 0; r < node.regions.size(); ++r) {
      HoistInvariants(node.regions[r]);
      if (node.op == TFN_OP_WHILE) HoistFromRegion(program, node, r, nodes);
    }
    nodes.push_back(std::move(node));
  }
  program.nodes = std::move(nodes);
}

}  // namespace tfn::fusion
