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
  // For a handle, which is itself a scalar, the shape of the variable or of the
  // list's elements.
  PartialShape shape;
  // For a handle, the dtype of those, if it is known.
  DType inner = DType::kInvalid;
  // What a handle refers to, if that is known to be no variable and no list.
  const Tensor::Object::Tag* object = nullptr;

  static TensorSpec Of(const Tensor& tensor);

  bool is_handle() const { return !IsIn(dtype, kData); }
  bool is_variable() const { return dtype == DType::kResource && !object; }
  bool is_list() const { return dtype == DType::kVariant && !object; }
  // Whether every value that fits `other` fits this spec.
  bool Covers(const TensorSpec& other) const;
  bool Covers(const Tensor& tensor) const;
  std::string ToString() const;  // "float32[None, 3]".

  bool operator==(const TensorSpec&) const = default;
};

// An element of ValueInfo::partial that is not known.
inline constexpr int64_t kNoValue = std::numeric_limits<int64_t>::min();

// A spec, and what is known of the elements.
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
