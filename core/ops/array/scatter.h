// What the scatters into tensors and into variables share.

#ifndef CORE_OPS_ARRAY_SCATTER_H_
#define CORE_OPS_ARRAY_SCATTER_H_

#include "core/program/program_builder.h"
#include "core/tensor/tensor.h"

namespace tfn {

// A `combiner` is TFN_OP_ADD, SUB, MUL, DIV, MAX or MIN; or this, with which
// the last update of a place replaces the element.
inline constexpr tfn_op kReplace = 0;

DTypeSet DTypesToCombine(tfn_op combiner);

// Whether N-d `indices` into `whole` select a tensor like `updates`.
absl::Status CheckUpdates(const PartialShape& whole,
                          const PartialShape& indices,
                          const PartialShape& updates);

Term ScatterInto(tfn_op combiner, Term x, Term indices, Term updates);

}  // namespace tfn

#endif  // CORE_OPS_ARRAY_SCATTER_H_
