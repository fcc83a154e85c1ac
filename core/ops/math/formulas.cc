// Functions that are short formulas in the ops of arithmetic.

#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

Value AccumulateN(ValueSpan inputs, const std::optional<PartialShape>& shape,
                  std::optional<DType> dtype) {
  if (inputs.empty())
    return ValueError("accumulate_n needs at least one tensor");
  PartialShape common = shape.value_or(PartialShape());
  for (const Value& x : inputs) {
    TFN_RETURN_IF_ERROR(x.status());
    const std::optional<PartialShape> both = common.Intersect(x.shape());
    if (!both || x.dtype() != inputs[0].dtype()) {
      return ValueError("accumulate_n: expected ", inputs[0].dtype(), common,
                        ", but got ", x.dtype(), x.shape());
    }
    common = *both;
  }
  if (dtype && *dtype != inputs[0].dtype()) {
    return TypeError("accumulate_n: tensor_dtype is ", *dtype,
                     ", but the inputs are ", inputs[0].dtype());
  }
  const Value sum = AddN(inputs);
  return common.Covers(sum.shape()) ? sum : EnsureShape(sum, common);
}

// Horner's rule.
Value Polyval(ValueSpan coefficients, const Value& x) {
  if (coefficients.empty()) return ZerosLike(x);
  Value sum = coefficients[0];
  if (coefficients.size() == 1) return sum + x * 0;
  for (const Value& coefficient : coefficients.subspan(1))
    sum = coefficient + sum * x;
  return sum;
}

Value ZeroFraction(const Value& x) {
  const Value zeros = ReduceSum(Cast(Equal(x, ZerosLike(x)), DType::kInt64));
  return Cast(zeros, DType::kFloat32) /
         Cast(Size(x, DType::kInt64), DType::kFloat32);
}

const Registration kRegistration([] {
  RegisterApi({.names = "tf.math.accumulate_n",
               .parameters = "inputs, shape=None, tensor_dtype=None, name=None",
               .doc = "As `add_n`, with a check of the shape and the dtype.",
               .example = "tf.math.accumulate_n([[1, 2], [3, 4]]) -> [4, 6]"},
              AccumulateN);
  RegisterApi({.names = "tf.math.polyval",
               .parameters = "coeffs, x, name=None",
               .doc = "The polynomial with this list of coefficients, of which "
                      "the first is that of the highest power.",
               .example = "tf.math.polyval([1.0, 0.0, 2.0], 3.0) -> 11.0"},
              Polyval);
  RegisterApi(
      {.names = "tf.math.reciprocal_no_nan",
       .parameters = "x, name=None",
       .doc = "`1 / x`, or 0 where `x` is 0.",
       .example = "tf.math.reciprocal_no_nan([2.0, 0.0]) -> [0.5, 0.0]"},
      [](const Value& x) { return Apply("DivNoNan", {Like(x, 1), x}); });
  RegisterApi({.names = "tf.math.zero_fraction tf.nn.zero_fraction",
               .parameters = "value, name=None",
               .doc = "The share of the elements that are 0, as a float32. It "
                      "is NaN if there are none at all.",
               .example = "tf.math.zero_fraction([0, 1, 2, 3]) -> 0.25"},
              ZeroFraction);
});

}  // namespace
}  // namespace tfn
