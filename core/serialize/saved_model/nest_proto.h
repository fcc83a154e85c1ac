// Nests and parameters to and from their messages.

#ifndef CORE_SERIALIZE_SAVED_MODEL_NEST_PROTO_H_
#define CORE_SERIALIZE_SAVED_MODEL_NEST_PROTO_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/serialize/checkpoint/object_graph.h"
#include "core/serialize/wire/saved_model.pb.h"

namespace tfn {

absl::Status EncodeNest(const SavedNest& nest, wire::StructuredValue& proto);
// What tracefn lacks becomes a kUnsupported leaf. See DecodeTensor on
// `allowance`.
absl::StatusOr<SavedNest> DecodeNest(const wire::StructuredValue& proto,
                                     int64_t& allowance);

// The sum over the tensors in it. See tensor_proto.h.
int64_t ExpandedBytes(const wire::StructuredValue& proto);

absl::Status EncodeParameters(const SavedParameters& parameters,
                              wire::FunctionSpec& proto);
absl::StatusOr<SavedParameters> DecodeParameters(
    const wire::FunctionSpec& proto, int64_t& allowance);

// The arguments of a call that passes only the keywords in `dict`.
SavedNest CallOfKeywords(SavedNest dict);

}  // namespace tfn

#endif  // CORE_SERIALIZE_SAVED_MODEL_NEST_PROTO_H_
