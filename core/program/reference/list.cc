// The primitives on lists.

#include <cstdint>

#include "core/program/reference/kernels.h"
#include "core/program/reference/layout.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor_list.h"

namespace tfn::reference {
namespace {

int32_t ScalarIn(const Tensor& tensor) { return tensor.elements<int32_t>()[0]; }

absl::Status Get(const TensorList& list, int64_t index, Tensor& out) {
  if (list.layout() == TensorList::Layout::kDense && index >= 0 &&
      index < list.length()) {
    const int64_t count = out.num_elements();
    CopyRun(out.dtype(), list.address().handle, {index * count},
            out.mutable_raw(), {}, count);
    return absl::OkStatus();
  }
  TFN_ASSIGN_OR_RETURN(const Tensor unset, list.Get(index, out.shape()));
  CopyRun(unset, {}, out, {}, out.num_elements());
  return absl::OkStatus();
}

}  // namespace

absl::Status List(const Call& call) {
  if (call.op == TFN_OP_LIST_NEW) {
    return call.out.object<TensorList>().Resize(ScalarIn(call.in(0)));
  }
  const auto& list = call.in(0).object<TensorList>();
  if (call.op == TFN_OP_LIST_LENGTH) {
    call.out.mutable_elements<int32_t>()[0] =
        static_cast<int32_t>(list.length());
    return absl::OkStatus();
  }
  const int32_t number = ScalarIn(call.in(1));
  if (call.op == TFN_OP_LIST_GET) return Get(list, number, call.out);

  // A second reference to the input makes Writable copy it.
  if (!call.in_place()) call.out = call.in(0);
  TFN_ASSIGN_OR_RETURN(TensorList* const result,
                       TensorList::Writable(call.out));
  return call.op == TFN_OP_LIST_SET ? result->Set(number, call.in(2))
                                    : result->Resize(number);
}

}  // namespace tfn::reference
