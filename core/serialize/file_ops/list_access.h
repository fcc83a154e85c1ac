// Reads and writes of many elements of a list, for the ops of files.

#ifndef CORE_SERIALIZE_FILE_OPS_LIST_ACCESS_H_
#define CORE_SERIALIZE_FILE_OPS_LIST_ACCESS_H_

#include "absl/status/statusor.h"
#include "core/trace/value.h"

namespace tfn {

// The elements at `indices`, stacked. See ListGet on `element_shape`.
Value GatherRows(const Value& list, const Value& indices, DType dtype,
                 const Value& element_shape);
// `list` with the rows of `tensor` at `indices`. See ListSet on `grow`.
Value ScatterRows(const Value& list, const Value& indices, const Value& tensor,
                  bool grow);
// The elements joined along their first axis, and their sizes there.
absl::StatusOr<Values> ConcatElements(const Value& list, DType dtype,
                                      const PartialShape& element_shape);

}  // namespace tfn

#endif  // CORE_SERIALIZE_FILE_OPS_LIST_ACCESS_H_
