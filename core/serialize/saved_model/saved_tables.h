// TensorFlow knows nothing of a saved table but its functions: one makes it,
// one fills it, and two save and restore it.

#ifndef CORE_SERIALIZE_SAVED_MODEL_SAVED_TABLES_H_
#define CORE_SERIALIZE_SAVED_MODEL_SAVED_TABLES_H_

#include <map>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/serialize/checkpoint/object_graph.h"

namespace tfn {

// The children of a resource.
inline constexpr std::string_view kCreateChild = "_create_resource";
inline constexpr std::string_view kInitializeChild = "_initialize";
inline constexpr std::string_view kDestroyChild = "_destroy_resource";

// The objects of a table's functions.
struct TableFunctions {
  int create = -1;  // Its trace's result has the spec of a plain scalar.
  int initialize = -1;
  int save = -1;  // These two are only for a mutable table.
  int restore = -1;
};

// Adds the tables that only traces hold to the root, and gives each table its
// functions, by its object. One that is filled from a file has that as an
// asset, whose `value` is what the function captures.
absl::StatusOr<std::map<int, TableFunctions>> AddTableFunctions(
    ObjectGraph& graph);

}  // namespace tfn

#endif  // CORE_SERIALIZE_SAVED_MODEL_SAVED_TABLES_H_
