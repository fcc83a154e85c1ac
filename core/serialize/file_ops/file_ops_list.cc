// The rest of TensorFlow 2's list ops, and its optionals, which are lists of
// one element or of none.

#include "core/ops/list/list.h"
#include "core/serialize/file_ops/file_op_kit.h"
#include "core/serialize/file_ops/list_access.h"

namespace tfn {
namespace {

constexpr DTypeSet kElements = kData | SetOf(DType::kVariant);

DType ElementDType(const FileCall& c) { return c.attr<DType>("element_dtype"); }

absl::StatusOr<Values> PopBack(const FileCall& c) {
  const Value last = ListLength(c[0]) - 1;
  const Value element = ListGet(c[0], last, ElementDType(c), c[1]);
  return Values{ListResize(c[0], last), element};
}

Value NewScattered(const FileCall& c, const Value& length) {
  return ScatterRows(ListNew(c[0].dtype(), length, c[2]), c[1], c[0],
                     /*grow=*/true);
}

Value Holding(const Value& element) {
  return ListSet(ListNew(element.dtype(), 1, ShapeConstant({})), 0, element);
}

absl::StatusOr<Values> OptionalOf(const FileCall& c) {
  if (c.inputs().size() == 1) return One(Holding(c[0]));
  return Unimplemented("an optional of ", c.inputs().size(), " tensors");
}

}  // namespace

std::vector<FileOp> ListFileOps() {
  const std::vector<OpDef::TypeRule> types = {{"element_dtype", kElements},
                                              {"shape_type", kIndices}};
  const std::vector<AttrDef> typed = {{"element_dtype", AttrKind::kDType}};
  return {
      {{.name = "EmptyTensorList",
        .signature = "element_shape: shape_type, max_num_elements: int32 -> "
                     "handle: variant",
        .types = types,
        .attrs = typed},
       [](const FileCall& c) {
         return One(ListNew(ElementDType(c), 0, c[0]));
       }},
      {{.name = "TensorListPushBack",
        .signature = "input_handle: variant, tensor: element_dtype -> "
                     "output_handle: variant",
        .types = types},
       [](const FileCall& c) {
         return One(ListSet(c[0], ListLength(c[0]), c[1], /*grow=*/true));
       }},
      {{.name = "TensorListPopBack",
        .signature = "input_handle: variant, element_shape: int32 -> "
                     "output_handle: variant, tensor: element_dtype",
        .types = types,
        .attrs = typed},
       PopBack},
      // Lists find their element shape as they are written, and so need none.
      {{.name = "TensorListElementShape",
        .signature = "input_handle: variant -> element_shape: shape_type",
        .types = types,
        .attrs = {{"shape_type", AttrKind::kDType}}},
       [](const FileCall& c) {
         return One(Cast(ShapeConstant({}), c.attr<DType>("shape_type")));
       }},
      {{.name = "TensorListGather",
        .signature = "input_handle: variant, indices: int32, element_shape: "
                     "int32 -> values: element_dtype",
        .attrs = typed},
       [](const FileCall& c) {
         return One(GatherRows(c[0], c[1], ElementDType(c), c[2]));
       }},
      {{.name = "TensorListScatter",
        .signature = "tensor: element_dtype, indices: int32, element_shape: "
                     "shape_type -> output_handle: variant",
        .types = types},
       [](const FileCall& c) { return One(NewScattered(c, IntConstant(0))); }},
      {{.name = "TensorListScatterV2",
        .signature =
            "tensor: element_dtype, indices: int32, element_shape: "
            "shape_type, num_elements: int32 -> output_handle: variant",
        .types = types},
       [](const FileCall& c) {
         return One(NewScattered(c, Apply("Maximum", {c[3], IntConstant(0)})));
       }},
      {{.name = "TensorListScatterIntoExistingList",
        .signature = "input_handle: variant, tensor: element_dtype, indices: "
                     "int32 -> output_handle: variant"},
       [](const FileCall& c) {
         return One(ScatterRows(c[0], c[2], c[1], /*grow=*/true));
       }},
      {{.name = "TensorListConcat",
        .signature =
            "input_handle: variant -> tensor: element_dtype, lengths: int64",
        .attrs = {typed[0], {"element_shape", PartialShape()}}},
       [](const FileCall& c) {
         return ConcatElements(c[0], ElementDType(c),
                               c.attr<PartialShape>("element_shape"));
       }},

      {{.name = "OptionalNone", .signature = "-> optional: variant"},
       [](const FileCall&) {
         return One(ListNew(DType::kFloat32, 0, ShapeConstant({})));
       }},
      {{.name = "OptionalFromValue",
        .signature = "components: *Toutput_types -> optional: variant",
        .types = {{"Toutput_types", kElements}}},
       OptionalOf},
      {{.name = "OptionalHasValue",
        .signature = "optional: variant -> has_value: bool"},
       [](const FileCall& c) {
         return One(Apply("Greater", {ListLength(c[0]), IntConstant(0)}));
       }},
      // The replay does it, as its attributes are lists of dtypes and shapes.
      {{.name = "OptionalGetValue",
        .signature = "optional: variant -> components: *output_types"},
       nullptr},
  };
}

}  // namespace tfn
