// Helpers for ops that work along axes, on shapes, values and terms.

#ifndef CORE_OPS_KIT_AXES_H_
#define CORE_OPS_KIT_AXES_H_

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "core/program/program_builder.h"
#include "core/trace/value.h"

namespace tfn {

Dims Joined(std::initializer_list<DimsView> parts);
Dims AllAxes(int64_t rank);  // 0, 1, 2...
// The shape of a stack of `count` tensors of the shape `each`.
PartialShape StackedShape(int64_t count, const PartialShape& each);

// These need no static rank. Negative axes count from the end, and sizes are
// int32.
Value SizeAlong(const Value& x, int64_t axis);
// Python's shape[:axis] and shape[axis:].
Value Before(const Value& shape, int64_t axis);
Value From(const Value& shape, int64_t axis);
// The elements of `vector` along one axis of a tensor with the rank of `like`.
Value AlongAxis(const Value& vector, int64_t axis, const Value& like);
Value SwapAxes(const Value& x, int64_t first, int64_t second);

// TensorFlow also takes int16 indices, which become int32.
Value AsIndices(const Value& indices);
// Casts counts or indices, none of which may be negative. Where a cast would
// wrap, it gives an error, or -1 for a number that is not known yet.
Value CountsAsInt32(const Value& counts);

// Fails the call unless all elements of `holds` are true. This is a host step,
// so it suits an op whose shape depends on the same data.
absl::Status Require(const Value& holds, std::string_view message);

// One line of `x` for each of the vector `indices`, along `axis`.
Term LinesAt(Term x, int64_t axis, Term indices);
// `size` lines of `x` from `start` on, last first.
Term ReversedLines(Term x, int64_t axis, int64_t start, int64_t size);
// For each of `values` [B, M], how many of the ascending `sorted` [B, N] are
// below it, or with `or_equal` are not above it. The result is int32.
Term CountBelow(Term sorted, Term values, bool or_equal);

}  // namespace tfn

#endif  // CORE_OPS_KIT_AXES_H_
