#include "backends/common/sorted_prefix.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"

namespace tfn::fusion {
namespace {

namespace sdk = tracefn::sdk;

// How far into a row of this length a STRIDED node reads.
int64_t ReachOf(const sdk::Program& program, const sdk::Node& view,
                int64_t length) {
  const std::vector<int64_t>& dims = program.output(view).dims;
  int64_t reach = view.params[0] % length + 1;
  for (size_t d = 0; d < dims.size(); ++d) {
    const int64_t stride = view.params[d + 1];
    if (dims[d] < 2 || stride % length == 0) continue;
    if (stride < 0) return length;
    reach += stride * (dims[d] - 1);
  }
  return std::min(reach, length);
}

}  // namespace

int64_t SortedPrefixOf(const sdk::Program& program, const sdk::Node& sort) {
  const int64_t length = program.output(sort).dims.back();
  if (length == 0 || std::ranges::count(program.outputs, sort.outputs[0]) > 0)
    return length;
  int64_t prefix = 0;
  for (const sdk::Node& node : program.nodes) {
    if (std::ranges::count(node.inputs, sort.outputs[0]) == 0) continue;
    if (node.op != TFN_OP_STRIDED) return length;
    if (program.output(node).elements() > 0)
      prefix = std::max(prefix, ReachOf(program, node, length));
  }
  return prefix;
}

}  // namespace tfn::fusion
