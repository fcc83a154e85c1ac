// Ops that make tensors and move their elements about.

#ifndef CORE_OPS_ARRAY_ARRAY_H_
#define CORE_OPS_ARRAY_ARRAY_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

#include "core/ops/kit/builder.h"

namespace tfn {

Value Identity(const Value& x);
Value StopGradient(const Value& x);
Value EnsureShape(const Value& x, const PartialShape& shape);

// Each is a constant where the static shape decides it.
Value Shape(const Value& x, DType out_type = DType::kInt32);
Value Size(const Value& x, DType out_type = DType::kInt32);
Value Rank(const Value& x);

Value Fill(const Aux& shape, const Value& value);
Value Zeros(const Aux& shape, DType dtype);
Value Ones(const Aux& shape, DType dtype);
Value ZerosLike(const Value& x, std::optional<DType> dtype = {});
Value OnesLike(const Value& x, std::optional<DType> dtype = {});
// Without `dtype`, the widest of the three dtypes.
Value Range(const Aux& start, const Aux& limit, const Aux& delta,
            std::optional<DType> dtype = {});
Value Linspace(const Value& start, const Value& stop, const Aux& num,
               int64_t axis);
Value OneHot(const Aux& indices, const Aux& depth, const Value& on_value,
             const Value& off_value, int64_t axis);

// The op StatelessRandom<kind>V2, from a seed of two integers.
Value StatelessDraw(std::string_view kind, const Value& shape,
                    const Value& seed, DType dtype, ValueSpan bounds = {});

Value Reshape(const Value& x, const Aux& shape);
Value ExpandDims(const Value& x, const Aux& axis);
Value Squeeze(const Value& x,
              DimsView axes);  // All of size 1 if none is given.
Value Transpose(const Value& x, const std::optional<Aux>& permutation = {});
Value BroadcastTo(const Value& x, const Aux& shape);
Value Tile(const Value& x, const Aux& multiples);
Value Reverse(const Value& x, const Aux& axes);
Value Pad(const Value& x, const Aux& paddings,
          const std::optional<Value>& constant_values = {});

Value Concat(ValueSpan values, const Aux& axis);
Value Stack(ValueSpan values, int64_t axis = 0);
absl::StatusOr<Values> Unstack(const Value& x, std::optional<int64_t> num,
                               int64_t axis);
absl::StatusOr<Values> Split(const Value& x, int64_t num, const Aux& axis);
absl::StatusOr<Values> SplitSizes(const Value& x, const Aux& sizes,
                                  const Aux& axis, std::optional<int64_t> num);

Value Slice(const Value& x, const Aux& begin, const Aux& size);

Value Gather(const Value& x, const Aux& indices, const Aux& axis,
             int64_t batch_dims = 0);
Value GatherNd(const Value& x, const Aux& indices, int64_t batch_dims = 0);
Value ScatterNd(const Aux& indices, const Value& updates, const Aux& shape);
Value TensorScatterNdUpdate(const Value& x, const Aux& indices,
                            const Value& updates);
Value TensorScatterNdAdd(const Value& x, const Aux& indices,
                         const Value& updates);
Value UnsortedSegmentSum(const Value& data, const Aux& segment_ids,
                         const Aux& num_segments);
// The op Segment<reduction>: Sum, Mean, Prod, Max or Min.
Value ReduceSortedSegments(std::string_view reduction, const Value& data,
                           const Value& segment_ids);
Value Where(const Value& condition);  // The coordinates of what is not zero.
Value BooleanMask(const Value& x, const Aux& mask, int64_t axis = 0);

// One part of a subscript such as x[1, a:b:2, ..., None].
struct Subscript {
  enum class Kind : uint8_t { kIndex, kSlice, kEllipsis, kNewAxis };
  // Left out, a number, or an integer scalar.
  using Bound = std::variant<std::monostate, int64_t, Value>;

  Kind kind = Kind::kSlice;
  Bound start;  // For kIndex, the index; or a mask, if it stands alone.
  Bound stop;
  Bound step;
};
// Python's x[...].
Value GetItem(const Value& x, absl::Span<const Subscript> subscripts);
Value GetItem(const Value& x, const Value& index);

}  // namespace tfn

#endif  // CORE_OPS_ARRAY_ARRAY_H_
