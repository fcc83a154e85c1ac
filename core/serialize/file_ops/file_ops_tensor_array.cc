// TensorFlow 1's TensorArray, as a list.
//
// In a file, the elements are behind the array's handle, and its flow is a
// dummy that orders the accesses. Here the flow is the list, and the handle
// only carries what is known about the array while it is traced.

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "core/ops/list/list.h"
#include "core/serialize/file_ops/file_op_kit.h"
#include "core/serialize/file_ops/list_access.h"
#include "core/tensor/elements.h"
#include "core/tensor/tensor_list.h"

namespace tfn {
namespace {

Value Input(const Value& of, int i) {
  return {of.graph(), of.node().inputs[i]};
}

bool IsOp(const Value& value, std::string_view op) {
  return value.is_symbolic() && value.node().op->name == op;
}

Value Unwrapped(Value value) {
  while (IsOp(value, "Identity")) value = Input(value, 0);
  return value;
}

bool AreSame(const Value& a, const Value& b) {
  const Tensor x = a.static_value();
  const Tensor y = b.static_value();
  return x && y ? SameBits(x, y)
                : Unwrapped(a).identity() == Unwrapped(b).identity();
}

// The n for which `indices` are known to be 0 to n - 1, or null.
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

struct Array {
  // A file may go on with a flow from before a write, and yet see that write.
  Value Latest(Value flow) const {
    for (auto next = writes.find(flow.identity()); next != writes.end();
         next = writes.find(flow.identity())) {
      flow = next->second.second;
    }
    return flow;
  }

  Value Wrote(const Value& before, Value after) {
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
  Value size;   // At first.
  Value empty;  // The first flow.
  absl::flat_hash_map<Value::Identity, std::pair<Value, Value>> writes;
};

absl::StatusOr<Values> New(const FileCall& c) {
  const auto array = std::make_shared<Array>(
      Array{c.attr<DType>("dtype"), c.attr<bool>("dynamic_size"),
            c.attr<PartialShape>("element_shape"), c[0]});
  array->empty =
      ListNew(array->dtype, array->size, ShapeConstant(array->element_shape));
  TFN_RETURN_IF_ERROR(array->empty.status());
  return Values{TensorList::Carrying(array), array->empty};
}

// For an op that takes the handle first and the flow last.
template <absl::StatusOr<Values> (*kAccess)(const FileCall&, Array&,
                                            const Value& flow)>
absl::StatusOr<Values> OnArray(const FileCall& c) {
  void* const token = c[0].is_eager()
                          ? c[0].tensor().object<TensorList>().token().get()
                          : nullptr;
  if (token == nullptr) {
    return Unimplemented("which TensorArray it uses is decided as it runs");
  }
  auto& array = *static_cast<Array*>(token);
  return kAccess(c, array, array.Latest(c.inputs().back()));
}

absl::StatusOr<Values> Read(const FileCall& c, Array& array,
                            const Value& flow) {
  return One(
      ListGet(flow, c[1], array.dtype, ShapeConstant(array.element_shape)));
}

absl::StatusOr<Values> Write(const FileCall& c, Array& array,
                             const Value& flow) {
  return One(array.Wrote(flow, ListSet(flow, c[1], c[2], array.grows)));
}

absl::StatusOr<Values> SizeOfArray(const FileCall&, Array& array,
                                   const Value& flow) {
  return One(array.Size(flow));
}

absl::StatusOr<Values> GatherFrom(const FileCall& c, Array& array,
                                  const Value& flow) {
  const PartialShape& declared = c.attr<PartialShape>("element_shape");
  const Value shape =
      ShapeConstant(declared.Intersect(array.element_shape).value_or(declared));
  const Value count = CountedTo(c[1]);
  if (count.is_null() || !array.HasSize(flow, count)) {
    return One(GatherRows(flow, c[1], array.dtype, shape));
  }
  const Tensor length = count.static_value();
  return One(ListStack(flow, array.dtype, shape,
                       length ? IntAt(length, 0) : kUnknown));
}

absl::StatusOr<Values> ScatterInto(const FileCall& c, Array& array,
                                   const Value& flow) {
  const Value count = CountedTo(c[1]);
  if (count.is_null() || flow.identity() != array.empty.identity() ||
      c[2].dtype() != array.dtype) {
    return One(array.Wrote(flow, ScatterRows(flow, c[1], c[2], array.grows)));
  }
  Value rows = ListOfRows(c[2]);
  if (!AreSame(count, array.size)) {
    rows = ListResize(rows, Apply("Maximum", {count, array.size}));
  } else if (!array.grows && c[2].rank() > 0) {
    // Each element is written only once, so these are all that it will hold.
    const PartialShape row(DimsView(c[2].shape().dims()).subspan(1));
    array.element_shape = array.element_shape.Intersect(row).value_or(row);
  }
  return One(array.Wrote(flow, std::move(rows)));
}

absl::StatusOr<Values> ConcatOf(const FileCall& c, Array& array,
                                const Value& flow) {
  PartialShape shape = c.attr<PartialShape>("element_shape_except0");
  if (shape.has_rank()) {
    Dims dims = shape.dims();
    dims.insert(dims.begin(), kUnknown);
    shape = dims;
  }
  return ConcatElements(flow, array.dtype, shape);
}

absl::StatusOr<Values> SplitInto(const FileCall& c, Array& array,
                                 const Value& flow) {
  return One(array.Wrote(
      flow, Apply("TensorListSplit", {c[1], ShapeConstant({}), c[2]})));
}

}  // namespace

std::vector<FileOp> TensorArrayFileOps() {
  const AttrDef dtype = {"dtype", AttrKind::kDType};
  return {
      {{.name = "TensorArrayV3",
        .signature = "size: int32 -> handle: variant, flow: variant",
        .attrs = {dtype,
                  {"element_shape", PartialShape()},
                  {"dynamic_size", false},
                  {"clear_after_read", true},
                  {"identical_element_shapes", false},
                  {"tensor_array_name", ""}}},
       New},
      {{.name = "TensorArrayReadV3",
        .signature =
            "handle: variant, index: int32, flow_in: variant -> value: dtype",
        .attrs = {dtype}},
       OnArray<Read>},
      {{.name = "TensorArrayWriteV3",
        .signature = "handle: variant, index: int32, value: T, flow_in: "
                     "variant -> flow_out: variant"},
       OnArray<Write>},
      {{.name = "TensorArraySizeV3",
        .signature = "handle: variant, flow_in: variant -> size: int32"},
       OnArray<SizeOfArray>},
      {{.name = "TensorArrayGatherV3",
        .signature =
            "handle: variant, indices: int32, flow_in: variant -> value: dtype",
        .attrs = {dtype, {"element_shape", PartialShape()}}},
       OnArray<GatherFrom>},
      {{.name = "TensorArrayScatterV3",
        .signature = "handle: variant, indices: int32, value: T, flow_in: "
                     "variant -> flow_out: variant"},
       OnArray<ScatterInto>},
      {{.name = "TensorArrayConcatV3",
        .signature =
            "handle: variant, flow_in: variant -> value: dtype, lengths: int64",
        .attrs = {dtype, {"element_shape_except0", PartialShape()}}},
       OnArray<ConcatOf>},
      {{.name = "TensorArraySplitV3",
        .signature = "handle: variant, value: T, lengths: int64, flow_in: "
                     "variant -> flow_out: variant"},
       OnArray<SplitInto>},
      {{.name = "TensorArrayCloseV3", .signature = "handle: variant ->"},
       [](const FileCall&) -> absl::StatusOr<Values> { return Values(); }},
  };
}

}  // namespace tfn
