// A sparse tensor is three tensors, and each op on it is a formula in dense
// ops, from which it has its gradient and its other rules.

#ifndef CORE_OPS_SPARSE_SPARSE_H_
#define CORE_OPS_SPARSE_SPARSE_H_

#include <string_view>

#include "core/ops/kit/builder.h"
#include "core/trace/expand_context.h"

namespace tfn::sparse {

struct Parts {
  // If the three do not fit together, `indices` holds the error.
  static Parts Of(const Value& indices, const Value& values,
                  const Value& shape);
  // Of an op's inputs, from `first` on.
  static Parts At(const ExpandContext& c, size_t first = 0) {
    return Of(c[first], c[first + 1], c[first + 2]);
  }

  Values all() const { return {indices, values, shape}; }
  // The entries at these places of `values`.
  Parts Taken(const Value& places) const;

  Value indices;  // int64 [entries, rank].
  Value values;   // [entries].
  Value shape;    // int64 [rank].
};

// The row-major offset of each index. It fails for one outside the shape.
Value Offsets(const Value& indices, const Value& shape);
Value IndicesAt(const Value& offsets, const Value& shape);  // The inverse.

// The places that sort a vector of numbers that are not negative. Equal ones
// keep their order.
Value Order(const Value& keys);

struct Groups {
  Value keys;  // The distinct ones, ascending.
  Value ids;   // For each given key, its place among those.
};
absl::StatusOr<Groups> GroupsOf(const Value& keys);

// Registers an op that has no attribute, and a builder on a list of its inputs.
void Define(OpDef op, std::string_view builder, decltype(OpDef::expand) expand);

}  // namespace tfn::sparse

#endif  // CORE_OPS_SPARSE_SPARSE_H_
