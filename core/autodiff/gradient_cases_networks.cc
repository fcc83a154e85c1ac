// The rows of patches, indexed pools, the CTC loss and fake quantization.

#include "core/autodiff/gradient_cases.h"

namespace tfn::gradient_cases {
namespace {

// With 16 bits the steps are far below those of a coarse difference, which so
// sees the slope that the gradient stands for.
void AddQuantization(Cases& cases) {
  const auto narrow = [](const Value& x) { return Cast(x, DType::kFloat32); };
  cases.push_back(
      {.name = "fake quantization",
       .shapes = {{2, 3}},
       .function =
           [=](X x) {
             return Cast(
                 Apply("FakeQuantWithMinMaxArgs", {narrow(x[0])},
                       {{"min", -0.25}, {"max", 0.25}, {"num_bits", 16}}),
                 kReal);
           },
       .low = -0.5,
       .high = 0.5,
       .order = 1,
       .is_coarse = true});
  for (const bool per_channel : {false, true}) {
    const Dims bounds = per_channel ? Dims{3} : Dims();
    cases.push_back({.name = "fake quantization with bounds",
                     .shapes = {{2, 3}, bounds, bounds},
                     .function =
                         [=](X x) {
                           return Cast(
                               Apply(per_channel
                                         ? "FakeQuantWithMinMaxVarsPerChannel"
                                         : "FakeQuantWithMinMaxVars",
                                     {narrow(x[0]), narrow(x[1] * 0.1 - 0.25),
                                      narrow(x[2] * 0.1 + 0.25)},
                                     {{"num_bits", 16}}),
                               kReal);
                         },
                     .low = -0.5,
                     .high = 0.5,
                     .order = 1,
                     .is_coarse = true});
  }
}

void AddNetworks(Cases& cases) {
  AddQuantization(cases);
  cases.push_back(Op("ExtractImagePatches", {{2, 3, 4, 2}}, -2, 2,
                     {{"ksizes", Dims{1, 2, 2, 1}},
                      {"strides", Dims{1, 2, 1, 1}},
                      {"rates", Dims{1, 1, 2, 1}},
                      {"padding", "SAME"}}));
  cases.push_back(Op("ExtractVolumePatches", {{1, 3, 2, 2, 2}}, -2, 2,
                     {{"ksizes", Dims{1, 2, 1, 2, 1}},
                      {"strides", Dims{1, 1, 2, 1, 1}},
                      {"padding", "SAME"}}));
  cases.push_back(Op("MaxPoolWithArgmax", {{2, 3, 2, 2}}, -2, 2,
                     {{"ksize", Dims{1, 2, 2, 1}},
                      {"strides", Dims{1, 2, 1, 1}},
                      {"padding", "SAME"},
                      {"include_batch_in_index", true}}));
  cases.push_back({"ctc loss", {{3, 2, 3}}, [](X x) {
                     return Build("ctc_loss",
                                  {Ints({2, 2}, {1, 1, 2, 0}), x[0], Dims{2, 1},
                                   Dims{3, 2}, true, 0});
                   }});
}

const Table kTable(AddNetworks);

}  // namespace
}  // namespace tfn::gradient_cases
