// Dtypes, shapes and tensors to and from their messages.

#ifndef CORE_SERIALIZE_WIRE_TENSOR_PROTO_H_
#define CORE_SERIALIZE_WIRE_TENSOR_PROTO_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/crc/crc32c.h"
#include "absl/status/statusor.h"
#include "core/files/load_limits.h"
#include "core/serialize/wire/graph_def.pb.h"
#include "core/tensor/tensor.h"

namespace tfn {

inline wire::DataType EncodeDType(DType dtype) {
  return static_cast<wire::DataType>(dtype);
}
// UNIMPLEMENTED, with a message like "the dtype complex64", if it is not ours.
absl::StatusOr<DType> DecodeDType(int dtype);

void EncodeShape(const PartialShape& shape, wire::TensorShapeProto& proto);
absl::StatusOr<PartialShape> DecodeShape(const wire::TensorShapeProto& proto);

// For a host tensor that is no handle.
void EncodeTensor(const Tensor& tensor, wire::TensorProto& proto);

// Files store a string tensor packed: the lengths as varints, then `gap` other
// bytes, then the strings. A TensorProto has no gap. A checkpoint has a
// checksum of the lengths there.
absl::StatusOr<Tensor> UnpackStrings(std::string_view bytes, DimsView shape,
                                     size_t gap = 0);
// Appends a checkpoint's form, and returns the checksum for its entry.
absl::crc32c_t PackStrings(absl::Span<const std::string> strings,
                           std::string& out);

// The bytes of the elements that `proto` declares, but does not spell out.
// Readers add these up first, so as to refuse a file before they fill any in.
inline constexpr int64_t kMostExpandedBytes = int64_t{1} << 61;
int64_t ExpandedBytes(const wire::TensorProto& proto);
absl::Status TooMuchExpandedError(std::string_view where, int64_t bytes,
                                  const LoadLimits& limits);
// Takes its ExpandedBytes from `allowance` before anything is allocated.
absl::StatusOr<Tensor> DecodeTensor(const wire::TensorProto& proto,
                                    int64_t& allowance);

}  // namespace tfn

#endif  // CORE_SERIALIZE_WIRE_TENSOR_PROTO_H_
