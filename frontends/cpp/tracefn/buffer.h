// Feeding and reading tensors without a copy.

#ifndef TRACEFN_BUFFER_H_
#define TRACEFN_BUFFER_H_

#include <cstddef>
#include <functional>
#include <ranges>
#include <span>
#include <utility>

#include "tracefn/tensor.h"

namespace tracefn {

// Kernels work on whole vector registers. So a tensor's memory starts at a
// multiple of the first, and they may read the second number of bytes past its
// last element.
inline constexpr size_t buffer_alignment = 64;
inline constexpr size_t buffer_padding = 64;

namespace internal {

template <typename T>
concept Plain = Number<T> || ComplexNumber<T>;

struct Storage {
  void* data;
  size_t count;
};

Tensor MakeZeros(DType dtype, const Shape& shape);
// These two replace `tensor` by a copy if they must: the first if it is on a
// device, the second if anything else refers to its elements.
Storage ToRead(DType dtype, Tensor& tensor);
Storage ToWrite(Tensor& tensor);

Tensor Borrow(DType dtype, const Shape& shape, std::span<const std::byte> bytes,
              std::function<void()> release);

}  // namespace internal

// The elements of a tensor where they lie, in row-major order. It keeps them
// alive and unchanged. Those on a device are first brought to the host.
template <Element T>
class View {
 public:
  explicit View(Tensor tensor)
      : tensor_(std::move(tensor)),
        storage_(internal::ToRead(dtype_of<T>, tensor_)) {}

  const T* data() const { return static_cast<const T*>(storage_.data); }
  size_t size() const { return storage_.count; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }
  const T& operator[](size_t index) const { return data()[index]; }

 private:
  Tensor tensor_;
  internal::Storage storage_;
};

// Memory to fill in place and to feed, as often as need be. It starts as zeros,
// and only its user writes it. For one thread at a time.
template <internal::Plain T>
class Buffer {
 public:
  explicit Buffer(const Shape& shape)
      : tensor_(internal::MakeZeros(dtype_of<T>, shape)) {}

  // May be written until the next call of tensor(). If an earlier tensor() is
  // still in use, the buffer first moves to a copy, so that tensor stays as it
  // was.
  std::span<T> span() {
    const internal::Storage storage = internal::ToWrite(tensor_);
    return {static_cast<T*>(storage.data), storage.count};
  }
  Tensor tensor() const { return tensor_; }

 private:
  Tensor tensor_;
};

// A tensor on the start of `memory`, such as a mapped file or a camera's frame.
// `memory` must have buffer_alignment, and buffer_padding after the elements.
//
// tracefn never writes it. It must stay as it is while anything refers to it: a
// result such as a reshape may, and so may a variable or a trace. Then
// `release` is called, once, on any thread. It must neither throw nor call
// tracefn, and is not called if the memory is refused.
template <std::ranges::contiguous_range Range>
  requires(std::ranges::borrowed_range<Range> &&
           internal::Plain<std::ranges::range_value_t<Range>>)
Tensor borrow(Range&& memory, const Shape& shape,
              std::function<void()> release = {}) {
  return internal::Borrow(dtype_of<std::ranges::range_value_t<Range>>, shape,
                          std::as_bytes(std::span(memory)), std::move(release));
}

}  // namespace tracefn

#endif  // TRACEFN_BUFFER_H_
