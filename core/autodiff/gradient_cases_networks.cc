// The rows of patches, indexed pools, the CTC loss and fake quantization.

#include "core/autodiff/gradient_cases.h"

namespace tfn::gradient_cases {
namespace {

// With 16 bits the steps are far below those of a coarse difference, which so
// sees the slope that the gradient stands for. The bounds' gradients are a
// convention, which tests/interop compares with TensorFlow's.
void AddQuantization(Cases& cases) {
  const auto add = [&](const std::function<Value(const Value&)>& quantize) {
    cases.push_back({.name = "fake quantization",
                     .shapes = {{2, 3}},
                     .function =
                         [=](X x) {
                           return Cast(quantize(Cast(x[0], DType::kFloat32)),
                                       kReal);
                         },
                     .low = -0.5,
                     .high = 0.5,
                     .order = 1,
                     .is_coarse = true});
  };
  add([](const Value& x) {
    return Apply("FakeQuantWithMinMaxArgs", {x},
                 {{"min", -0.25}, {"max", 0.25}, {"num_bits", 16}});
  });
  add([](const Value& x) {
    return Apply("FakeQuantWithMinMaxVars", {x, Like(x, -0.25), Like(x, 0.25)},
                 {{"num_bits", 16}});
  });
  add([](const Value& x) {
    const Value high = Fill(Dims{3}, Like(x, 0.25));
    return Apply("FakeQuantWithMinMaxVarsPerChannel", {x, -high, high},
                 {{"num_bits", 16}});
  });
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
