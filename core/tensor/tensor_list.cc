#include "core/tensor/tensor_list.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <memory>
#include <string>

#include "core/tensor/elements.h"
#include "core/tensor/memory_limit.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

Dims WithLength(int64_t length, DimsView element_shape) {
  Dims shape = {length};
  shape.insert(shape.end(), element_shape.begin(), element_shape.end());
  return shape;
}

absl::Status ClearElements(Tensor& tensor, int64_t start, int64_t count) {
  if (count == 0) return absl::OkStatus();
  if (tensor.memory() == nullptr && IsPlain(tensor.dtype())) {
    const size_t size = SizeOf(tensor.dtype());
    std::memset(static_cast<char*>(tensor.mutable_raw()) + start * size, 0,
                count * size);
    return absl::OkStatus();
  }
  TFN_ASSIGN_OR_RETURN(const Tensor zeros,
                       Tensor::Zeros(tensor.dtype(), {count}));
  return CopyElements(zeros, 0, tensor, start, count);
}

Tensor Hold(TensorList list) {
  return Tensor::Holding(std::make_unique<TensorList>(std::move(list)));
}

}  // namespace

TensorList::TensorList(DType dtype, Layout layout, DimsView element_shape,
                       Memory* memory)
    : Object(kTag),
      dtype_(dtype),
      // Handles have no bytes to pack.
      layout_(IsIn(dtype, kData) ? layout : Layout::kRagged),
      element_shape_(element_shape.begin(), element_shape.end()),
      memory_(IsPlain(dtype) ? memory : nullptr) {}

Tensor TensorList::Unshaped(DType dtype) {
  return Hold(TensorList(dtype, Layout::kUnshaped, {0}, nullptr));
}

Tensor TensorList::Dense(DType dtype, DimsView element_shape, Memory* memory) {
  return Hold(TensorList(dtype, Layout::kDense, element_shape, memory));
}

Tensor TensorList::OfRows(const Tensor& tensor) {
  TensorList list(tensor.dtype(), Layout::kDense,
                  DimsView(tensor.shape()).subspan(1), tensor.memory());
  list.length_ = tensor.shape()[0];
  list.storage_ = tensor;
  return Hold(std::move(list));
}

Tensor TensorList::Carrying(Tensor token) {
  TensorList list(DType::kVariant, Layout::kRagged, {}, nullptr);
  list.token_ = std::move(token);
  return Hold(std::move(list));
}

absl::StatusOr<TensorList*> TensorList::Writable(Tensor& list) {
  TFN_ASSIGN_OR_RETURN(const auto* given, list.checked_object<TensorList>());
  if (!list.Reclaim()) list = Hold(*given);
  auto& self = list.object<TensorList>();
  if (self.storage_ && !self.storage_.Reclaim()) {
    TFN_RETURN_IF_ERROR(self.Reallocate(self.length_, self.memory_));
  }
  return &self;
}

absl::StatusOr<Tensor> TensorList::In(const Tensor& list, Memory* memory) {
  const auto* const self = list.object_if<TensorList>();
  if (self == nullptr || self->memory_ == memory ||
      self->layout_ == Layout::kRagged || !IsPlain(self->dtype_)) {
    return list;
  }
  TensorList copy = *self;
  TFN_RETURN_IF_ERROR(copy.Reallocate(copy.length_, memory));
  return Hold(std::move(copy));
}

absl::Status TensorList::CheckIndex(int64_t index) const {
  if (index >= 0 && index < length_) return absl::OkStatus();
  return InvalidArgument("index ", index,
                         " is out of range for a list of length ", length_);
}

absl::StatusOr<Tensor> TensorList::Get(int64_t index,
                                       const PartialShape& if_unset) const {
  TFN_RETURN_IF_ERROR(CheckIndex(index));
  if (layout_ == Layout::kDense) {
    TFN_ASSIGN_OR_RETURN(Tensor element,
                         Tensor::Allocate(dtype_, element_shape_, memory_));
    const int64_t count = element.num_elements();
    TFN_RETURN_IF_ERROR(
        CopyElements(storage_, index * count, element, 0, count));
    return element;
  }
  if (layout_ == Layout::kRagged && ragged_[index]) return ragged_[index];
  if (!if_unset.is_known()) {
    return InvalidArgument(
        "element ", index,
        " of the list was never written, and its shape is "
        "unknown. Write it first, or give an element shape.");
  }
  return Tensor::Zeros(dtype_, if_unset.dims());
}

absl::StatusOr<Tensor> TensorList::ZerosLike() const {
  TensorList zeros(dtype_, layout_, element_shape_, memory_);
  TFN_RETURN_IF_ERROR(zeros.Resize(length_));
  for (size_t i = 0; i < ragged_.size(); ++i) {
    if (const Tensor& element = ragged_[i]) {
      const auto* const inner = element.object_if<TensorList>();
      TFN_ASSIGN_OR_RETURN(zeros.ragged_[i],
                           inner != nullptr
                               ? inner->ZerosLike()
                               : Tensor::Zeros(dtype_, element.shape()));
    }
  }
  return Hold(std::move(zeros));
}

absl::StatusOr<Tensor> TensorList::Stack(const PartialShape& if_unset) const {
  if (layout_ == Layout::kDense && storage_) {
    return storage_.View(dtype_, WithLength(length_, element_shape_));
  }
  PartialShape shape = layout_ == Layout::kDense ? element_shape_ : if_unset;
  const auto set = std::ranges::find_if(ragged_, [](const Tensor& element) {
    return static_cast<bool>(element);
  });
  if (set != ragged_.end()) shape = set->shape();
  if (length_ == 0) {  // With no elements, an unknown size may as well be 0.
    Dims dims = shape.dims();
    std::ranges::replace(dims, kUnknown, 0);
    return Tensor::Zeros(dtype_, WithLength(0, dims));
  }
  if (!shape.is_known()) return Get(0, shape).status();
  TFN_ASSIGN_OR_RETURN(
      Tensor all, Tensor::Zeros(dtype_, WithLength(length_, shape.dims())));
  for (size_t i = 0; i < ragged_.size(); ++i) {
    const Tensor& element = ragged_[i];
    if (!element) continue;
    if (element.shape() != shape.dims()) {
      return InvalidArgument("cannot stack elements of different shapes: ",
                             shape, " and ", ShapeText(element.shape()));
    }
    const int64_t count = element.num_elements();
    TFN_RETURN_IF_ERROR(
        CopyElements(element, 0, all, static_cast<int64_t>(i) * count, count));
  }
  return all;
}

absl::Status TensorList::Set(int64_t index, const Tensor& element) {
  TFN_RETURN_IF_ERROR(CheckIndex(index));
  if (element.dtype() != dtype_) {
    return InvalidArgument("cannot put a ", element.dtype(),
                           " tensor in a list of ", dtype_);
  }
  if (layout_ == Layout::kUnshaped) {
    TensorList dense(dtype_, Layout::kDense, element.shape(), element.memory());
    TFN_RETURN_IF_ERROR(dense.Resize(length_));
    *this = std::move(dense);
  } else if (layout_ == Layout::kDense && element.shape() != element_shape_) {
    TFN_RETURN_IF_ERROR(MakeRagged());
  }
  if (layout_ == Layout::kRagged) {
    ragged_[index] = element;
    return absl::OkStatus();
  }
  const int64_t count = element.num_elements();
  return CopyElements(element, 0, storage_, index * count, count);
}

absl::Status TensorList::Resize(int64_t length) {
  if (length < 0 || length > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("a list cannot have length ", length);
  }
  if (layout_ == Layout::kRagged) {
    TFN_RETURN_IF_ERROR(CheckRoomForList(length, sizeof(Tensor)));
    ragged_.resize(length);
  } else if (length > length_) {
    TFN_RETURN_IF_ERROR(Reserve(length));
    const int64_t count = NumElements(element_shape_);
    TFN_RETURN_IF_ERROR(
        ClearElements(storage_, length_ * count, (length - length_) * count));
  }
  length_ = length;
  return absl::OkStatus();
}

absl::Status TensorList::Reserve(int64_t capacity) {
  if (capacity <= this->capacity()) return absl::OkStatus();
  return Reallocate(std::max(capacity, 2 * this->capacity()), memory_);
}

absl::Status TensorList::Reallocate(int64_t capacity, Memory* memory) {
  TFN_ASSIGN_OR_RETURN(
      Tensor storage,
      Tensor::Allocate(dtype_, WithLength(capacity, element_shape_), memory));
  TFN_RETURN_IF_ERROR(CopyElements(storage_, 0, storage, 0,
                                   length_ * NumElements(element_shape_)));
  storage_ = std::move(storage);
  memory_ = memory;
  return absl::OkStatus();
}

absl::Status TensorList::MakeRagged() {
  TFN_RETURN_IF_ERROR(CheckRoomForList(length_, kLeastTensorBytes));
  std::vector<Tensor> elements(length_);
  for (int64_t i = 0; i < length_; ++i) {
    TFN_ASSIGN_OR_RETURN(elements[i], Get(i));
  }
  ragged_ = std::move(elements);
  storage_ = Tensor();
  layout_ = Layout::kRagged;
  return absl::OkStatus();
}

}  // namespace tfn
