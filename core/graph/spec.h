// What is known about a value before it is computed.

#ifndef CORE_GRAPH_SPEC_H_
#define CORE_GRAPH_SPEC_H_

#include <cstdint>
#include <limits>
#include <string>

#include "core/tensor/tensor.h"

namespace tfn {

struct TensorSpec {
  DType dtype = DType::kInvalid;
  // For a resource, the shape of the variable; for a variant, that of the
  // list's elements. The handle itself is always a scalar.
  PartialShape shape;
  // The dtype inside a resource or variant, where it is known.
  DType inner = DType::kInvalid;

  static TensorSpec Of(const Tensor& tensor);

  bool is_handle() const { return !IsIn(dtype, kData); }
  bool Covers(const TensorSpec& other) const;
  bool Covers(const Tensor& tensor) const;
  std::string ToString() const;  // "float32[None, 3]".

  bool operator==(const TensorSpec&) const = default;
};

// An element of ValueInfo::partial that is not known.
inline constexpr int64_t kNoValue = std::numeric_limits<int64_t>::min();

struct ValueInfo : TensorSpec {
  Tensor constant;  // On the host; null if the value is not known.
  // The elements of a small integer tensor of which only some are known, such
  // as the shape of a batch. Empty if none is.
  Dims partial;

  // Sets `constant` or `partial`, whichever fits. The shape must be known.
  void SetInts(Dims values);
};

}  // namespace tfn

#endif  // CORE_GRAPH_SPEC_H_
