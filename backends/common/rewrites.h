// Rewrites that prepare a program for fusion. Each applies to regions too.

#ifndef BACKENDS_COMMON_REWRITES_H_
#define BACKENDS_COMMON_REWRITES_H_

#include "core/plugin/sdk_program.h"

namespace tfn::fusion {

// Makes a region's input a constant where its node always passes that constant.
void SinkConstants(tracefn::sdk::Program& program);

// Makes arithmetic on float16 and bfloat16 compute in float32, between casts.
// SCATTER stays as it is, since it may touch little of a large operand.
void WidenHalfFloats(tracefn::sdk::Program& program);

// Makes the gradient of a float32 pool compute in float64 where so many windows
// overlap that adding their shares in turn would lose digits.
void WidenCrowdedPools(tracefn::sdk::Program& program);

// Moves what is the same in each iteration of a WHILE, and cannot fail, before
// it.
void HoistInvariants(tracefn::sdk::Program& program);

// Gives each choice on `x == 0` a comparison of its own, at its own shape. A
// gradient holds many, and to compare again costs less than to store, load or
// broadcast the bools.
void RepeatZeroTests(tracefn::sdk::Program& program);

// Gives each loop that reads a large sum or product of small operands, such as
// an outer product, a copy of that node. One instruction costs less than to
// store the result and load it again.
void RepeatOuterProducts(tracefn::sdk::Program& program);

// Makes a depthwise convolution with a small channel multiplier, or a gradient
// of one, a plain depthwise one on an input whose channels are repeated.
void SpreadMultipliers(tracefn::sdk::Program& program);

}  // namespace tfn::fusion

#endif  // BACKENDS_COMMON_REWRITES_H_
