// The first half of fusion: RESHAPE and STRIDED nodes vanish into the views
// through which other nodes read their operands.

#ifndef BACKENDS_COMMON_VIEW_FOLDING_H_
#define BACKENDS_COMMON_VIEW_FOLDING_H_

#include <cstdint>
#include <vector>

#include "backends/common/layout.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"

namespace tfn::fusion {

// One unit of work: a node that cannot be fused, or one that runs at each of
// `points` points.
struct Operation {
  bool fusible() const { return points > 0; }

  const tracefn::sdk::Node* node = nullptr;
  // If fusible, each is coalesced and has `points` elements, and one with no
  // root stands for the constant `bits`. If not, each has the axes of the
  // node's input and is dense, except for the first two of a MATMUL, the
  // outer axes of the first of an "rfft", and as
  // FusionLimits::strided_placement says.
  std::vector<View> operands;

  int64_t points = 0;
  // An element-wise primitive, IOTA, REDUCE, or STRIDED for a copy.
  tfn_op op = 0;
  int32_t result = -1;
  int64_t bits = 0;
  bool is_large_transpose = false;
  // For a REDUCE: where in the result each point goes. Coalesced.
  Layout reduction;
};

struct FoldedProgram {
  std::vector<Operation> operations;  // In an order in which they can run.
  std::vector<View> outputs;          // Dense.
};

// The result points into `program`. Fusible nodes with empty results are gone.
FoldedProgram FoldViews(const tracefn::sdk::Program& program,
                        bool strided_placement = false);

}  // namespace tfn::fusion

#endif  // BACKENDS_COMMON_VIEW_FOLDING_H_
