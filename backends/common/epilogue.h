// Folds the element-wise nodes that follow a MATMUL or CONV into it.

#ifndef BACKENDS_COMMON_EPILOGUE_H_
#define BACKENDS_COMMON_EPILOGUE_H_

#include <limits>
#include <string>

#include "core/plugin/sdk_program.h"

namespace tfn::fusion {

// result = min(max(product + bias + residual, low), high), and NaN stays NaN.
struct Epilogue {
  int bias = -1;  // The node's input with a number for each last index, or -1.
  int residual = -1;  // The node's input with as many elements as the result.
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

// Applies to float32 and float64, in regions too. A node with an epilogue has
// more inputs and params than its primitive does.
void FoldEpilogues(tracefn::sdk::Program& program);

// Of a MATMUL or a convolution, folded or not.
Epilogue EpilogueOf(const tracefn::sdk::Node& node);

// Such as " + bias + clamp".
std::string Summary(const Epilogue& epilogue);

}  // namespace tfn::fusion

#endif  // BACKENDS_COMMON_EPILOGUE_H_
