// What the files of list ops share.

#ifndef CORE_OPS_LIST_LIST_KIT_H_
#define CORE_OPS_LIST_LIST_KIT_H_

#include <algorithm>

#include "core/ops/kit/op_kit.h"      // IWYU pragma: export
#include "core/ops/list/list.h"       // IWYU pragma: export
#include "core/tensor/tensor_list.h"  // IWYU pragma: export
#include "core/trace/trace.h"

namespace tfn {

inline constexpr DTypeSet kListElements = kData | SetOf(DType::kVariant);

// The shape that a host tensor holds, as ShapeConstant writes it.
inline PartialShape ShapeIn(const Tensor& tensor) {
  if (tensor.rank() == 0) return {};
  Dims dims = IntsOf(tensor);
  for (int64_t& size : dims) size = std::max(size, kUnknown);
  return dims;
}

inline absl::StatusOr<PartialShape> ShapeInput(HostContext& c, int i) {
  TFN_ASSIGN_OR_RETURN(const Tensor tensor, c.OnHost(i));
  return ShapeIn(tensor);
}

inline absl::StatusOr<TensorList*> ListInput(HostContext& c, int i) {
  return c.input(i).checked_object<TensorList>();
}

inline absl::Status CheckListDType(const ValueInfo& list, DType dtype) {
  if (list.inner == DType::kInvalid || list.inner == dtype)
    return absl::OkStatus();
  return TypeError("the list holds ", list.inner, ", not ", dtype);
}

// The host computes with ops, which must not be traced or recorded.
inline absl::StatusOr<Tensor> Compute(absl::FunctionRef<Value()> formula) {
  const UnrecordedScope unrecorded;
  const Value result = formula();
  TFN_RETURN_IF_ERROR(result.status());
  return result.tensor();
}

// Later nodes rely on what a node says of the elements that it reads.
inline absl::Status CheckElement(DType dtype, DimsView shape,
                                 DType expected_dtype,
                                 const PartialShape& expected_shape) {
  if (dtype == expected_dtype && expected_shape.Covers(shape))
    return absl::OkStatus();
  return InvalidArgument("the list holds ", dtype, ShapeText(shape), ", not ",
                         expected_dtype, expected_shape);
}

}  // namespace tfn

#endif  // CORE_OPS_LIST_LIST_KIT_H_
