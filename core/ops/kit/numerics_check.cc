#include "core/ops/kit/numerics_check.h"

#include <algorithm>
#include <string>

#include "core/ops/kit/op_kit.h"
#include "core/trace/expand_context.h"
#include "core/trace/recorder.h"

namespace tfn {
namespace {

// As in TensorFlow, these may pass an infinity on, so that masks can be made.
// They give no number that they were not given.
constexpr std::string_view kUnchecked[] = {
    "concat",  "expand_dims", "fill",    "gather", "identity",
    "maximum", "minimum",     "reshape", "slice",  "squeeze",
    "stack",   "transpose",   "unstack"};

absl::Status Check(const Value& value, const std::string& what) {
  if (!IsFloat(value.dtype())) return absl::OkStatus();
  const std::string message =
      absl::StrCat("Detected Infinity or NaN in ", what, " (", value.dtype(),
                   " of shape ", value.shape(), ")");
  return ApplyUnrecorded(*FindOp("CheckNumerics"), {value},
                         {{"message", message}})
      .status();
}

// What TensorFlow's own checks look at: -inf, inf and NaN where the tensor has
// them, and otherwise zeros.
Expansion Summarize(const ExpandContext& c) {
  constexpr int64_t kThreeSlots = 8;
  if (c.attr<int64_t>("tensor_debug_mode") != kThreeSlots)
    return Unimplemented("only the mode REDUCE_INF_NAN_THREE_SLOTS is read");
  const Value& x = c[0];
  const Value odd = Select(IsFinite(x), Like(x, 0), x);
  const auto slot = [&](const Value& holds) {
    return ReduceSum(Select(holds, odd, 0));
  };
  return Cast(Stack({slot(Less(x, Like(x, 0))), slot(Greater(x, Like(x, 0))),
                     slot(IsNan(x))}),
              c.attr<DType>("output_dtype"));
}

const Registration kRegistration([] {
  RegisterExpansion({.name = "DebugNumericSummaryV2",
                     .signature = "input: T -> output: output_dtype",
                     .types = {{"T", kFloats}, {"output_dtype", kFloats}},
                     .attrs = {{"output_dtype", DType::kFloat32},
                               {"tensor_debug_mode", -1},
                               {"tensor_id", -1}}},
                    Summarize);
});

}  // namespace

absl::Status CheckResultsOf(std::string_view builder, ValueSpan results) {
  if (std::ranges::count(kUnchecked, builder) > 0) return absl::OkStatus();
  for (size_t i = 0; i < results.size(); ++i) {
    TFN_RETURN_IF_ERROR(
        Check(results[i], absl::StrCat("output ", i, " of `", builder, "`")));
  }
  return absl::OkStatus();
}

absl::Status CheckGradientOf(std::string_view op, const Value& gradient) {
  return Check(gradient, absl::StrCat("the gradient of ", op));
}

}  // namespace tfn
