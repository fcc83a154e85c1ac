// The list ops that only files hold, each in terms of other ops: the rest of
// TensorFlow 2's, its optionals, and TensorFlow 1's TensorArray.

#include "absl/container/flat_hash_map.h"
#include "core/ops/list/list_kit.h"
#include "core/ops/list/tensor_array.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using C = const ExpandContext&;

// The elements at `indices`, stacked.
Value GatherRows(const Value& list, const Value& indices, DType dtype,
                 const Value& element_shape) {
  const auto read = [&](ValueSpan index) -> absl::StatusOr<Values> {
    return Values{ListGet(list, index[0], dtype, element_shape)};
  };
  TFN_ASSIGN_OR_RETURN(const Values rows, MapFn(read, {indices}, {{dtype}}));
  return rows[0];
}

// `list` with the rows of `tensor` at `indices`.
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

// The elements joined along their first axis, and their sizes on it.
absl::StatusOr<Values> ConcatElements(const Value& list, DType dtype,
                                      const PartialShape& element_shape) {
  return ApplyN("TensorListConcatV2",
                {list, ShapeConstant(element_shape),
                 Constant(Tensor::Vector<int64_t>({}))},
                {{"element_dtype", dtype}});
}

DType ElementDType(C c) { return c.attr<DType>("element_dtype"); }

Expansion PopBack(C c) {
  const Value last = ListLength(c[0]) - 1;
  const Value element = ListGet(c[0], last, ElementDType(c), c[1]);
  return Values{ListResize(c[0], last), element};
}

Value NewScattered(C c, const Value& length) {
  return ScatterRows(ListNew(c[0].dtype(), length, c[2]), c[1], c[0],
                     /*grow=*/true);
}

// An optional is a list of one element, or of none.
Expansion OptionalOf(C c) {
  if (c.inputs().size() != 1)
    return Unimplemented("an optional of ", c.inputs().size(), " tensors");
  return ListSet(ListNew(c[0].dtype(), 1, ShapeConstant({})), 0, c[0]);
}

Expansion OptionalValue(C c) {
  const auto& dtypes = c.attr<std::vector<DType>>("output_types");
  const auto& shapes = c.attr<std::vector<PartialShape>>("output_shapes");
  if (dtypes.size() != 1)
    return Unimplemented("an optional must hold one tensor");
  const PartialShape shape = shapes.size() == 1 ? shapes[0] : PartialShape();
  return ListGet(c[0], 0, dtypes[0], ShapeConstant(shape));
}

Value Input(const Value& of, int i) {
  return {of.graph(), of.node().inputs[i]};
}

bool IsOp(const Value& value, std::string_view op) {
  return value.is_symbolic() && value.node().op->name == op;
}

Value Unwrapped(Value value) {
  while (value.is_symbolic() && value.node().op->kind == OpKind::kIdentity)
    value = Input(value, 0);
  return value;
}

bool AreSame(const Value& a, const Value& b) {
  const Tensor x = a.static_value();
  const Tensor y = b.static_value();
  return x && y ? SameBits(x, y)
                : Unwrapped(a).identity() == Unwrapped(b).identity();
}

// Returns n if `indices` are known to be 0 to n - 1, and else null.
Value CountedTo(const Value& indices) {
  if (const Tensor known = indices.static_value()) {
    for (int64_t i = 0; i < known.num_elements(); ++i) {
      if (IntAt(known, i) != i) return {};
    }
    return known.rank() == 1 ? IntConstant(known.num_elements()) : Value();
  }
  const bool counts = IsOp(indices, "Range") &&
                      AreSame(Input(indices, 0), Tensor::Scalar(0)) &&
                      AreSame(Input(indices, 2), Tensor::Scalar(1));
  return counts ? Input(indices, 1) : Value();
}

// A TensorFlow 1 TensorArray while it is traced. In a file the elements are
// behind the handle, and the flow is a dummy that orders the accesses. Here the
// flow is the list of elements, and the handle only leads to this record.
struct Array : Tensor::Object {
  static constexpr Tag kTag = {"a TensorArray", DType::kVariant};

  explicit Array(C c)
      : Object(kTag),
        dtype(c.attr<DType>("dtype")),
        grows(c.attr<bool>("dynamic_size")),
        element_shape(c.attr<PartialShape>("element_shape")),
        size(c[0]),
        empty(ListNew(dtype, size, ShapeConstant(element_shape))) {}

  // A file may use a flow from before a write, and still expect to see the
  // write.
  Value Latest(Value flow) const {
    for (auto next = writes.find(flow.identity()); next != writes.end();
         next = writes.find(flow.identity())) {
      flow = next->second.second;
    }
    return flow;
  }

  Value RecordWrite(const Value& before, Value after) {
    if (after.is_symbolic() && after.graph() == before.graph()) {
      writes[before.identity()] = {before, after};
    }
    return after;
  }

  Value Size(const Value& flow) const {
    return grows ? ListLength(flow) : size;
  }

  bool HasSize(const Value& flow, const Value& count) const {
    if (!grows) return AreSame(count, size);
    return IsOp(count, "TensorListLength") && AreSame(Input(count, 0), flow);
  }

  DType dtype;
  bool grows;
  PartialShape element_shape;
  Value size;   // The initial size.
  Value empty;  // The initial flow.
  absl::flat_hash_map<Value::Identity, std::pair<Value, Value>> writes;
};

Expansion NewArray(C c) {
  const Tensor array = Tensor::Holding(std::make_unique<Array>(c));
  return Values{TensorList::Carrying(array), array.object<Array>().empty};
}

// For an op that takes the handle first and the flow last.
template <Expansion (*kAccess)(C, Array&, const Value& flow)>
Expansion OnArray(C c) {
  const auto* const carrier =
      c[0].is_eager() ? c[0].tensor().object_if<TensorList>() : nullptr;
  if (carrier == nullptr || !carrier->token()) {
    return Unimplemented("which TensorArray it uses is decided as it runs");
  }
  TFN_ASSIGN_OR_RETURN(Array * array, carrier->token().checked_object<Array>());
  return kAccess(c, *array, array->Latest(c.inputs().back()));
}

Expansion Read(C c, Array& array, const Value& flow) {
  return ListGet(flow, c[1], array.dtype, ShapeConstant(array.element_shape));
}

Expansion Write(C c, Array& array, const Value& flow) {
  return array.RecordWrite(flow, ListSet(flow, c[1], c[2], array.grows));
}

Expansion SizeOfArray(C, Array& array, const Value& flow) {
  return array.Size(flow);
}

Expansion GatherFrom(C c, Array& array, const Value& flow) {
  const PartialShape& declared = c.attr<PartialShape>("element_shape");
  const Value shape =
      ShapeConstant(declared.Intersect(array.element_shape).value_or(declared));
  const Value count = CountedTo(c[1]);
  if (count.is_null() || !array.HasSize(flow, count)) {
    return GatherRows(flow, c[1], array.dtype, shape);
  }
  const Tensor length = count.static_value();
  return ListStack(flow, array.dtype, shape,
                   length ? IntAt(length, 0) : kUnknown);
}

Expansion ScatterInto(C c, Array& array, const Value& flow) {
  const Value count = CountedTo(c[1]);
  if (count.is_null() || flow.identity() != array.empty.identity() ||
      c[2].dtype() != array.dtype) {
    return array.RecordWrite(flow, ScatterRows(flow, c[1], c[2], array.grows));
  }
  Value rows = ListOfRows(c[2]);
  if (!AreSame(count, array.size)) {
    rows = ListResize(rows, Maximum(count, array.size));
  } else if (!array.grows && c[2].rank() > 0) {
    // Each element is written only once, so these are all that it will hold.
    const PartialShape row(DimsView(c[2].shape().dims()).subspan(1));
    array.element_shape = array.element_shape.Intersect(row).value_or(row);
  }
  return array.RecordWrite(flow, std::move(rows));
}

Expansion ConcatOf(C c, Array& array, const Value& flow) {
  PartialShape shape = c.attr<PartialShape>("element_shape_except0");
  if (shape.has_rank()) {
    Dims dims = shape.dims();
    dims.insert(dims.begin(), kUnknown);
    shape = dims;
  }
  return ConcatElements(flow, array.dtype, shape);
}

Expansion SplitInto(C c, Array& array, const Value& flow) {
  return array.RecordWrite(
      flow, Apply("TensorListSplit", {c[1], ShapeConstant({}), c[2]}));
}

const Registration kRegistration([] {
  const std::vector<OpDef::TypeRule> types = {{"element_dtype", kListElements},
                                              {"shape_type", kIndices}};
  const std::vector<AttrDef> typed = {{"element_dtype", AttrKind::kDType}};
  RegisterExpansion(
      {.name = "EmptyTensorList",
       .signature = "element_shape: shape_type, max_num_elements: int32 -> "
                    "handle: variant",
       .types = types,
       .attrs = typed},
      [](C c) { return ListNew(ElementDType(c), 0, c[0]); });
  RegisterExpansion(
      {.name = "TensorListPushBack",
       .signature = "input_handle: variant, tensor: element_dtype -> "
                    "output_handle: variant",
       .types = types},
      [](C c) { return ListSet(c[0], ListLength(c[0]), c[1], /*grow=*/true); });
  RegisterExpansion(
      {.name = "TensorListPopBack",
       .signature = "input_handle: variant, element_shape: int32 -> "
                    "output_handle: variant, tensor: element_dtype",
       .types = types,
       .attrs = typed},
      PopBack);
  // Lists find their element shape as they are written, and so need none.
  RegisterExpansion(
      {.name = "TensorListElementShape",
       .signature = "input_handle: variant -> element_shape: shape_type",
       .types = types,
       .attrs = {{"shape_type", AttrKind::kDType}}},
      [](C c) { return Cast(ShapeConstant({}), c.attr<DType>("shape_type")); });
  RegisterExpansion(
      {.name = "TensorListGather",
       .signature = "input_handle: variant, indices: int32, element_shape: "
                    "int32 -> values: element_dtype",
       .attrs = typed},
      [](C c) { return GatherRows(c[0], c[1], ElementDType(c), c[2]); });
  RegisterExpansion(
      {.name = "TensorListScatter",
       .signature = "tensor: element_dtype, indices: int32, element_shape: "
                    "shape_type -> output_handle: variant",
       .types = types},
      [](C c) { return NewScattered(c, IntConstant(0)); });
  RegisterExpansion(
      {.name = "TensorListScatterV2",
       .signature = "tensor: element_dtype, indices: int32, element_shape: "
                    "shape_type, num_elements: int32 -> output_handle: variant",
       .types = types},
      [](C c) { return NewScattered(c, Maximum(c[3], IntConstant(0))); });
  RegisterExpansion(
      {.name = "TensorListScatterIntoExistingList",
       .signature = "input_handle: variant, tensor: element_dtype, indices: "
                    "int32 -> output_handle: variant"},
      [](C c) { return ScatterRows(c[0], c[2], c[1], /*grow=*/true); });
  RegisterExpansion(
      {.name = "TensorListConcat",
       .signature =
           "input_handle: variant -> tensor: element_dtype, lengths: int64",
       .attrs = {typed[0], {"element_shape", PartialShape()}}},
      [](C c) {
        return ConcatElements(c[0], ElementDType(c),
                              c.attr<PartialShape>("element_shape"));
      });

  RegisterExpansion(
      {.name = "OptionalNone", .signature = "-> optional: variant"},
      [](C) { return ListNew(DType::kFloat32, 0, ShapeConstant({})); });
  RegisterExpansion(
      {.name = "OptionalFromValue",
       .signature = "components: *Toutput_types -> optional: variant",
       .types = {{"Toutput_types", kListElements}}},
      OptionalOf);
  RegisterExpansion(
      {.name = "OptionalHasValue",
       .signature = "optional: variant -> has_value: bool"},
      [](C c) { return Greater(ListLength(c[0]), IntConstant(0)); });
  RegisterExpansion(
      {.name = "OptionalGetValue",
       .signature = "optional: variant -> components: *output_types",
       .types = {{"output_types", kListElements}},
       .attrs = {{"output_types", AttrKind::kDTypes},
                 {"output_shapes", std::vector<PartialShape>()}}},
      OptionalValue);

  const AttrDef dtype = {"dtype", AttrKind::kDType};
  RegisterExpansion(
      {.name = "TensorArrayV3",
       .signature = "size: int32 -> handle: variant, flow: variant",
       .attrs = {dtype,
                 {"element_shape", PartialShape()},
                 {"dynamic_size", false},
                 {"clear_after_read", true},
                 {"identical_element_shapes", false},
                 {"tensor_array_name", ""}}},
      NewArray);
  RegisterExpansion(
      {.name = "TensorArrayReadV3",
       .signature =
           "handle: variant, index: int32, flow_in: variant -> value: dtype",
       .attrs = {dtype}},
      OnArray<Read>);
  RegisterExpansion(
      {.name = "TensorArrayWriteV3",
       .signature = "handle: variant, index: int32, value: T, flow_in: "
                    "variant -> flow_out: variant"},
      OnArray<Write>);
  RegisterExpansion(
      {.name = "TensorArraySizeV3",
       .signature = "handle: variant, flow_in: variant -> size: int32"},
      OnArray<SizeOfArray>);
  RegisterExpansion(
      {.name = "TensorArrayGatherV3",
       .signature =
           "handle: variant, indices: int32, flow_in: variant -> value: dtype",
       .attrs = {dtype, {"element_shape", PartialShape()}}},
      OnArray<GatherFrom>);
  RegisterExpansion(
      {.name = "TensorArrayScatterV3",
       .signature = "handle: variant, indices: int32, value: T, flow_in: "
                    "variant -> flow_out: variant"},
      OnArray<ScatterInto>);
  RegisterExpansion(
      {.name = "TensorArrayConcatV3",
       .signature =
           "handle: variant, flow_in: variant -> value: dtype, lengths: int64",
       .attrs = {dtype, {"element_shape_except0", PartialShape()}}},
      OnArray<ConcatOf>);
  RegisterExpansion(
      {.name = "TensorArraySplitV3",
       .signature = "handle: variant, value: T, lengths: int64, flow_in: "
                    "variant -> flow_out: variant"},
      OnArray<SplitInto>);
  RegisterExpansion(
      {.name = "TensorArrayCloseV3", .signature = "handle: variant ->"},
      ExpandAsNothing);
});

}  // namespace
}  // namespace tfn
