// Ops on list values, for TensorArrays and gradients. None is a Builder.

#ifndef CORE_OPS_LIST_LIST_H_
#define CORE_OPS_LIST_LIST_H_

#include "core/ops/kit/builder.h"

namespace tfn {

// An int32 vector with -1 for unknown sizes, or the scalar -1 for unknown rank.
Value ShapeConstant(const PartialShape& shape);

// An `element_shape` is such a value. Where it is whole, an element that was
// never set is zeros of that shape.
Value ListNew(DType dtype, const Aux& length, const Value& element_shape);
Value ListLength(const Value& list);
Value ListResize(const Value& list, const Aux& length);
Value ListGet(const Value& list, const Aux& index, DType dtype,
              const Value& element_shape);
// With `grow`, an index beyond the end makes the list longer.
Value ListSet(const Value& list, const Aux& index, const Value& element,
              bool grow = false);
Value ListStack(const Value& list, DType dtype, const Value& element_shape,
                int64_t length = kUnknown);
Value ListConcat(const Value& list, DType dtype, const Value& element_shape);
Value ListOfRows(const Value& tensor);

// The sum of two tensors, or of two lists.
Value Sum(const Value& a, const Value& b);

}  // namespace tfn

#endif  // CORE_OPS_LIST_LIST_H_
