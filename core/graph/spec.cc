#include "core/graph/spec.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/tensor/elements.h"
#include "core/tensor/stateful_object.h"
#include "core/tensor/tensor_list.h"
#include "core/tensor/variable.h"

namespace tfn {

TensorSpec TensorSpec::Of(const Tensor& tensor) {
  if (IsIn(tensor.dtype(), kData)) return {tensor.dtype(), tensor.shape()};
  if (const auto* const variable = tensor.object_if<Variable>()) {
    return {DType::kResource, variable->shape(), variable->dtype()};
  }
  // A later write may change the shape of a list's elements.
  if (const auto* const list = tensor.object_if<TensorList>()) {
    return {DType::kVariant, {}, list->dtype()};
  }
  const Tensor::Object* const object = tensor.any_object();
  const auto* const stateful = dynamic_cast<const StatefulObject*>(object);
  return {.dtype = tensor.dtype(),
          .shape = stateful ? stateful->element_shape() : PartialShape(),
          .object = object ? &object->tag() : nullptr};
}

bool TensorSpec::Covers(const TensorSpec& other) const {
  return dtype == other.dtype && shape.Covers(other.shape) &&
         (inner == DType::kInvalid || inner == other.inner) &&
         (object == nullptr || object == other.object);
}

bool TensorSpec::Covers(const Tensor& tensor) const {
  if (is_handle()) return Covers(Of(tensor));
  // Each call of a function comes here twice for each argument.
  if (dtype != tensor.dtype()) return false;
  if (!shape.has_rank()) return true;
  if (shape.rank() != tensor.rank()) return false;
  for (const int64_t* given = tensor.shape().data();
       const int64_t size : shape.dims()) {
    if (size != *given++ && size != kUnknown) return false;
  }
  return true;
}

std::string TensorSpec::ToString() const {
  if (!is_handle()) return absl::StrCat(dtype, shape);
  if (object != nullptr) return std::string(object->name);
  const char* const kind = dtype == DType::kResource ? "variable" : "list";
  if (inner == DType::kInvalid) return kind;
  return absl::StrCat(kind, "<", inner,
                      shape.has_rank() ? shape.ToString() : "", ">");
}

void ValueInfo::SetInts(Dims values) {
  if (shape.num_elements() == kUnknown) return;  // The node will be refused.
  const size_t unknown = std::ranges::count(values, kNoValue);
  if (unknown == 0) {
    constant = TensorOfInts(dtype, shape.dims(), values);
  } else if (unknown < values.size()) {
    partial = std::move(values);
  }
}

}  // namespace tfn
