// What the batching of branches and of loops have in common.

#ifndef CORE_BATCHING_CONTROL_H_
#define CORE_BATCHING_CONTROL_H_

#include "core/batching/batcher.h"
#include "core/ops/array/array.h"
#include "core/ops/kit/axes.h"
#include "core/ops/math/math.h"

namespace tfn {

// A condition as a bool for each row, or as one bool if it is shared.
inline Value TruthByRow(const Batcher& batcher, const Mapped& condition) {
  const Value shape = IntsConstant({});
  return Reshape(Cast(condition.value, DType::kBool),
                 condition.is_batched() ? batcher.WithRows(shape) : shape);
}

// The inputs as a branch or loop that fewer rows run sees them.
inline MappedValues ForFewerRows(MappedValues inputs) {
  for (int i = 0; Mapped& input : inputs) {
    input.is_filled = false;
    input.form.source = input.is_list() ? i : Form::kNoSource;
    ++i;
  }
  return inputs;
}

// `x` in a form that can hold it.
inline Value InForm(const Batcher& batcher, const Mapped& x, const Form& form) {
  return form.is_batched ? batcher.Batched(x) : x.value;
}

// Whether the rows of two tensors of one rank have the same shape.
inline Value HaveSameRowShape(const Mapped& x, const Mapped& y) {
  const auto sizes = [](const Mapped& each) {
    return From(Shape(each.value), each.is_batched() ? 1 : 0);
  };
  return ReduceAll(Equal(sizes(x), sizes(y)));
}

inline constexpr std::string_view kShapesDiffer =
    "the rows of a vectorized_map take paths that give different shapes. Use "
    "map_fn.";

}  // namespace tfn

#endif  // CORE_BATCHING_CONTROL_H_
