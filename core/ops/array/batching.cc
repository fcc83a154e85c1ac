#include "core/ops/array/batching.h"

#include "core/ops/array/array.h"
#include "core/ops/kit/axes.h"
#include "core/tensor/elements.h"

namespace tfn {

Value MoveAxis(const Value& x, int64_t from, int64_t to) {
  TFN_RETURN_IF_ERROR(x.status());
  TFN_ASSIGN_OR_RETURN(from, NormalizeAxis(from, x.rank()));
  TFN_ASSIGN_OR_RETURN(to, NormalizeAxis(to, x.rank()));
  if (from == to) return x;
  Dims order = AllAxes(x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return Transpose(x, order);
}

Value Prepend(int64_t first, const Value& rest) {
  TFN_RETURN_IF_ERROR(rest.status());
  return Concat({Constant(TensorOfInts(rest.dtype(), {1}, {first})), rest}, 0);
}

void BatchTrailingAxes(BatchContext& c, int first, int count) {
  Values inputs;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const bool is_data = i >= first && i < first + count;
    if (!is_data && c.is_batched(i)) return c.RowByRow();
    inputs.push_back(is_data ? MoveAxis(c.Batched(i), 0, -1) : c.input(i));
  }
  absl::StatusOr<Values> outputs = c.Reapply(inputs);
  if (outputs.ok()) {
    for (Value& output : *outputs) output = MoveAxis(output, -1, 0);
  }
  c.SetOutputs(outputs);
}

}  // namespace tfn
