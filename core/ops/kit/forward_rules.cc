#include "core/ops/kit/forward_rules.h"

#include <utility>

#include "core/ops/math/math.h"

namespace tfn {
namespace {

Values Reapplied(const ForwardContext& c, ValueSpan inputs) {
  absl::StatusOr<Values> outputs = ApplyN(c.op(), inputs, c.attrs());
  return outputs.ok() ? *std::move(outputs)
                      : Values(c.outputs().size(), outputs.status());
}

}  // namespace

void ForwardLinear(ForwardContext& c) {
  Values inputs;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const DType dtype = c.input(i).dtype();
    const bool varies =
        c.has_tangent(i) || IsInexact(dtype) || dtype == DType::kVariant;
    inputs.push_back(varies ? c.tangent(i) : c.input(i));
  }
  const Values tangents = Reapplied(c, inputs);
  for (int i = 0; i < std::ssize(tangents); ++i) c.SetTangent(i, tangents[i]);
}

void ForwardBilinear(ForwardContext& c) {
  Value total;
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (!c.has_tangent(i)) continue;
    Values inputs(c.inputs().begin(), c.inputs().end());
    inputs[i] = c.tangent(i);
    const Value part = Reapplied(c, inputs)[0];
    total = total.is_null() ? part : total + part;
  }
  c.SetTangent(0, total);
}

}  // namespace tfn
