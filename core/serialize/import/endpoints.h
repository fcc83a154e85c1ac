// The inputs and outputs of a graph in a file.

#ifndef CORE_SERIALIZE_IMPORT_ENDPOINTS_H_
#define CORE_SERIALIZE_IMPORT_ENDPOINTS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/graph/spec.h"
#include "core/serialize/import/plan.h"

namespace tfn {

// The nodes whose results are the default outputs: see LoadOptions.
absl::StatusOr<std::vector<std::string>> FindOutputs(const NodeIndex& index);
std::vector<std::string> FindPlaceholders(const NodeIndex& index);

// These check that the tensors are in the graph. An error suggests the graph's
// own inputs or outputs. An output may be "^node".
absl::StatusOr<std::vector<TensorName>> ResolveInputs(
    const NodeIndex& index, absl::Span<const std::string> names);
absl::StatusOr<std::vector<TensorName>> ResolveOutputs(
    const NodeIndex& index, absl::Span<const std::string> names);

// Whether an empty shape is a scalar's in a graph of this version. In older
// ones it may be any shape.
inline bool EmptyShapeIsScalar(int producer_version) {
  return producer_version >= 22;
}

// The spec of a tensor that is fed. Only a placeholder constrains the shape.
absl::StatusOr<TensorSpec> SpecOfFeed(const NodeIndex& index,
                                      const TensorName& name,
                                      int producer_version);

// "`a`, `b` and 7 more".
std::string ListNames(absl::Span<const std::string> names);

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_ENDPOINTS_H_
