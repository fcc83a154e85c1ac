// What the ops that read and write at indices share.

#ifndef CORE_OPS_ARRAY_GATHER_H_
#define CORE_OPS_ARRAY_GATHER_H_

#include <cstdint>
#include <utility>

#include "core/ops/kit/batch_context.h"
#include "core/ops/kit/gradient_context.h"
#include "core/program/program_builder.h"
#include "core/trace/value.h"

namespace tfn {

// The rules of a gather along one axis. Input 0 is a tensor or a variable, and
// input 1 has the indices.
absl::StatusOr<PartialShape> GatheredShape(const PartialShape& whole,
                                           const PartialShape& indices,
                                           int64_t axis, int64_t batch_dims);
absl::StatusOr<Term> GatherAlong(Term whole, Term indices, int64_t axis,
                                 int64_t batch_dims);
void GatherGradient(GradientContext& c, const Value& axis);
// `whole` is the value of input 0.
void BatchGather(BatchContext& c, const Value& whole, int64_t axis);

// Likewise for a gather at the coordinates along the last axis of the indices.
absl::StatusOr<PartialShape> SelectedShape(const PartialShape& whole,
                                           const PartialShape& indices);
absl::StatusOr<Term> GatherAt(Term whole, Term indices);
void GatherNdGradient(GradientContext& c);

// A tensor and its N-d indices, laid out for GATHER and SCATTER.
std::pair<Term, Term> LayOut(Term x, Term indices);
// The N-d indices at `input` for all rows, each after the number of its row.
Value WithRowNumbers(const BatchContext& c, int input);

// Whether the op only takes whole rows of its first input. Its second input
// then has the number of each.
bool TakesRows(const OpDef& op, ValueSpan inputs, NamedAttrs attrs);

// The rows at `ids` of a table whose rows the shards hold in turn. It costs the
// rows that it takes, once for each shard. Like Gather and GatherNd, it takes a
// variable's handle for its value.
Value GatherFromShards(ValueSpan shards, const Value& ids);

// The gradient of `count` slices that were written in turn at `indices`, which
// are [count, depth], given that of the whole result. A slice that a later one
// overwrote has none.
Value GradientOfWrites(const Value& grad, const Value& indices);

}  // namespace tfn

#endif  // CORE_OPS_ARRAY_GATHER_H_
