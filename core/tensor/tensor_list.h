// A list of tensors of one dtype: what TensorArrays and loop gradients keep.

#ifndef CORE_TENSOR_TENSOR_LIST_H_
#define CORE_TENSOR_TENSOR_LIST_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor/tensor.h"

namespace tfn {

// A list is held by a variant tensor. Like any tensor, it may be changed only
// while it is unshared: see Writable.
class TensorList : public Tensor::Object {
 public:
  static constexpr Tag kTag = {"a list", DType::kVariant};

  enum class Layout : uint8_t {
    kUnshaped,  // No element has been set, and their shape is not known yet.
    kDense,     // Elements of one shape, back to back; unset ones are zeros.
    kRagged,    // Separate tensors of any shapes. Only the host works on these.
  };

  // Empty lists. An unshaped one has the element shape [0], and so no bytes.
  static Tensor Unshaped(DType dtype);
  static Tensor Dense(DType dtype, DimsView element_shape,
                      Memory* memory = nullptr);
  // The rows of `tensor`, which has rank 1 or more. Shares its bytes.
  static Tensor OfRows(const Tensor& tensor);

  // An empty list that carries another handle, where only a list can go: into
  // the values that a branch or a loop saves for its gradient, for instance.
  static Tensor Carrying(Tensor token);

  // Replaces `list` with a copy if it is shared, so that it can be changed.
  static absl::StatusOr<TensorList*> Writable(Tensor& list);
  // Copies a list of packed, plain elements to `memory`, unless it is there.
  // Returns any other handle as it is.
  static absl::StatusOr<Tensor> In(const Tensor& list, Memory* memory);

  DType dtype() const { return dtype_; }
  Layout layout() const { return layout_; }
  int64_t length() const { return length_; }
  const Tensor& token() const { return token_; }  // See Carrying; else null.
  // Unless the list is ragged.
  const Dims& element_shape() const { return element_shape_; }

  // An element that was never set reads as zeros. Unless the list is dense,
  // they have the shape `if_unset`, which must then be fully known.
  absl::StatusOr<Tensor> Get(int64_t index,
                             const PartialShape& if_unset = {}) const;
  // A list with the same length and shapes, and zeros in every element.
  absl::StatusOr<Tensor> ZerosLike() const;
  // All elements as one tensor, which shares a dense list's bytes.
  absl::StatusOr<Tensor> Stack(const PartialShape& if_unset = {}) const;

  // These take amortised constant time for each element.
  absl::Status Set(int64_t index, const Tensor& element);
  absl::Status Resize(int64_t length);

  // For a device that fills a list which is not ragged.
  Memory* memory() const { return memory_; }
  Address address() const { return storage_ ? storage_.address() : Address(); }
  int64_t capacity() const { return storage_ ? storage_.shape()[0] : 0; }
  absl::Status Reserve(int64_t capacity);  // Keeps the first length() elements.
  void set_length(int64_t length) { length_ = length; }

 private:
  TensorList(DType dtype, Layout layout, DimsView element_shape,
             Memory* memory);

  absl::Status CheckIndex(int64_t index) const;
  absl::Status Reallocate(int64_t capacity, Memory* memory);
  absl::Status MakeRagged();

  DType dtype_;
  Layout layout_;
  Dims element_shape_;
  Memory* memory_;
  int64_t length_ = 0;
  Tensor storage_;              // [capacity, element_shape...], or null.
  std::vector<Tensor> ragged_;  // Null for an element that was never set.
  Tensor token_;
};

}  // namespace tfn

#endif  // CORE_TENSOR_TENSOR_LIST_H_
