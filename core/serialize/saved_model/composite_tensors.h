// Sparse and ragged tensors in the files of a SavedModel. Each is a SavedNest
// whose parts are the specs of the tensors that it is made of.

#ifndef CORE_SERIALIZE_SAVED_MODEL_COMPOSITE_TENSORS_H_
#define CORE_SERIALIZE_SAVED_MODEL_COMPOSITE_TENSORS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/serialize/checkpoint/object_graph.h"
#include "core/serialize/wire/saved_model.pb.h"

namespace tfn {

inline bool IsSparseOrRagged(const SavedNest& nest) {
  return nest.kind == SavedNest::Kind::kSparse ||
         nest.kind == SavedNest::Kind::kRagged;
}

void EncodeCompositeSpec(const SavedNest& nest,
                         wire::StructuredValue::TypeSpec& proto);
// UNIMPLEMENTED for a spec of any other class.
absl::StatusOr<SavedNest> DecodeCompositeSpec(
    const wire::StructuredValue::TypeSpec& proto);

// What a signature calls part `i` of the input or output `key`, where it has
// only dense tensors. These are the keys that TensorFlow's loader makes.
std::string KeyOfPart(std::string_view key, const SavedNest& nest, size_t i);

// Describes a value of `nest`, which may be a dense spec too, that is made of
// the graph's `tensors`.
void EncodeTensorInfo(const SavedNest& nest,
                      absl::Span<const std::string> tensors,
                      wire::TensorInfo& info);
// The inverse, for one that is not dense. The `text` of each part is the name
// of its tensor.
absl::StatusOr<SavedNest> DecodeCompositeInfo(const wire::TensorInfo& info);

}  // namespace tfn

#endif  // CORE_SERIALIZE_SAVED_MODEL_COMPOSITE_TENSORS_H_
