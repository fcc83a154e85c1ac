// The cross product of vectors of three elements.

#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

Value Cross(const Value& a, const Value& b) { return Apply("Cross", {a, b}); }

absl::Status InferCross(InferContext& c) {
  const std::optional<PartialShape> both = c.shape(0).Intersect(c.shape(1));
  if (!both || both->rank() == 0 || !MergeSizes(both->dim(-1), 3, "").ok()) {
    return InvalidArgument("the operands need one shape that ends in 3, but ",
                           "have ", c.shape(0), " and ", c.shape(1));
  }
  return c.Output(*both);
}

absl::Status LowerCross(LowerContext& c) {
  const int64_t last = c.input(0).rank() - 1;
  const auto element = [&](int input, int i) {
    return prim::SliceAxis(Widen(c.input(input)), last, i % 3, 1);
  };
  Term parts[3];
  for (int i = 0; i < 3; ++i) {
    parts[i] = element(0, i + 1) * element(1, i + 2) -
               element(0, i + 2) * element(1, i + 1);
  }
  return c.Output(prim::Cast(prim::Concat(parts, last), c.output_dtype()));
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "Cross",
      .signature = "a: T, b: T -> product: T",
      .types = {{"T", kNumbers}},
      .op_class = OpClass::kBilinear,
      .infer = InferCross,
      .lower = LowerCross,
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] { return Cross(c.input(1), c.grad()); });
            c.Add(1, [&] { return Cross(c.grad(), c.input(0)); });
          },
      .batch = BatchLeadingAxes(2),
  });
  RegisterApi({.names = "tf.linalg.cross",
               .parameters = "a, b, name=None",
               .doc = "The cross product along the last axis, of size 3.",
               .example = "tf.linalg.cross([1, 0, 0], [0, 1, 0]) -> [0, 0, 1]"},
              Cross);
});

}  // namespace
}  // namespace tfn
