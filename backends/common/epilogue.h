// Folds the element-wise nodes that follow a MATMUL or CONV into it.

#ifndef BACKENDS_COMMON_EPILOGUE_H_
#define BACKENDS_COMMON_EPILOGUE_H_

#include <limits>
#include <string>

#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"

namespace tfn::fusion {

// result = min(max((product + bias - mean) * scale + shift + residual, low),
// high), and NaN stays NaN. Each operation rounds, as its own node would.
struct Epilogue {
  // The node's inputs with a number for each last index, or -1.
  int bias = -1, mean = -1, scale = -1, shift = -1;
  int residual = -1;  // The node's input with as many elements as the result.
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

// The operations with a number for each last index, in their order.
struct ColumnStep {
  tfn_op op;
  int Epilogue::* input;
  const char* summary;
};
inline constexpr ColumnStep kColumnSteps[] = {
    {TFN_OP_ADD, &Epilogue::bias, " + bias"},
    {TFN_OP_SUB, &Epilogue::mean, " - mean"},
    {TFN_OP_MUL, &Epilogue::scale, " * scale"},
    {TFN_OP_ADD, &Epilogue::shift, " + shift"}};

// Applies to float32 and float64, in regions too. A node with an epilogue has
// more inputs and params than its primitive does.
void FoldEpilogues(tracefn::sdk::Program& program);

// Of a MATMUL or a convolution, folded or not.
Epilogue EpilogueOf(const tracefn::sdk::Node& node);

// Such as " + bias + clamp".
std::string Summary(const Epilogue& epilogue);

}  // namespace tfn::fusion

#endif  // BACKENDS_COMMON_EPILOGUE_H_
