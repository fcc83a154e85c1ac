// All that a file of dataset ops needs.

#ifndef CORE_DATA_KIT_H_
#define CORE_DATA_KIT_H_

#include <algorithm>
#include <limits>
#include <memory>
#include <string_view>
#include <vector>

// IWYU pragma: begin_exports
#include "core/data/dataset.h"
#include "core/ops/kit/op_kit.h"
// IWYU pragma: end_exports

namespace tfn::data {

inline constexpr int64_t kMaxCount = std::numeric_limits<int64_t>::max();

// A scalar input that must be `least` or more, or else `special`.
absl::StatusOr<int64_t> CountAt(const HostContext& c, int i,
                                std::string_view name, int64_t least,
                                std::optional<int64_t> special = {});

// The inputs from `first` on.
absl::StatusOr<std::vector<Dataset>> DatasetsFrom(const HostContext& c,
                                                  int first);
absl::StatusOr<Element> TensorsFrom(const HostContext& c, int first, int count);

// A recipe whose iterators are T(context, arguments...).
template <typename T, typename... Arguments>
Recipe RecipeOf(int64_t cardinality, Arguments... arguments) {
  return {.iterate =
              [... arguments = std::move(arguments)](const Context& context) {
                return std::make_unique<T>(context, arguments...);
              },
          .cardinality = cardinality};
}

// The product of a cardinality and a count; unknown if that overflows.
int64_t Times(int64_t cardinality, int64_t count);

// Fails if a buffer of `size` elements may not grow.
absl::Status CheckRoomToGrow(size_t size);

// The number of rows that all the tensors have.
absl::StatusOr<int64_t> RowsOf(const Element& tensors);
// Sets `out` to a row of each. With `may_share`, large ones are views.
absl::Status TakeRow(const Element& tensors, int64_t row, bool may_share,
                     Element& out);

}  // namespace tfn::data

#endif  // CORE_DATA_KIT_H_
