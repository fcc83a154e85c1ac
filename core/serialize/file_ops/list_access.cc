#include "core/serialize/file_ops/list_access.h"

#include "core/ops/list/list.h"
#include "core/ops/list/tensor_array.h"

namespace tfn {

Value GatherRows(const Value& list, const Value& indices, DType dtype,
                 const Value& element_shape) {
  const auto read = [&](ValueSpan index) -> absl::StatusOr<Values> {
    return Values{ListGet(list, index[0], dtype, element_shape)};
  };
  TFN_ASSIGN_OR_RETURN(const Values rows, MapFn(read, {indices}, {{dtype}}));
  return rows[0];
}

Value ScatterRows(const Value& list, const Value& indices, const Value& tensor,
                  bool grow) {
  const auto write = [&](ValueSpan state,
                         ValueSpan row) -> absl::StatusOr<Values> {
    return Values{ListSet(state[0], row[0], row[1], grow)};
  };
  TFN_ASSIGN_OR_RETURN(
      const Values last,
      Fold(write, {indices, tensor}, Values{list}, /*reverse=*/false));
  return last[0];
}

absl::StatusOr<Values> ConcatElements(const Value& list, DType dtype,
                                      const PartialShape& element_shape) {
  return ApplyN("TensorListConcatV2",
                {list, ShapeConstant(element_shape),
                 Constant(Tensor::Vector<int64_t>({}))},
                {{"element_dtype", dtype}});
}

}  // namespace tfn
