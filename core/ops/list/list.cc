// Ops on the length and the single elements of lists. A program works on dense
// lists in place; what it cannot hold runs on the host.

#include "core/ops/list/list.h"

#include "core/compile/lower_control_flow.h"
#include "core/ops/list/list_kit.h"

namespace tfn {
namespace {

using Kind = Type::Kind;

Term Length(Term list) {
  return list.builder().Emit(TFN_OP_LIST_LENGTH, {list}, {}, {DType::kInt32});
}

Term Resized(Term list, Term length) {
  return list.builder().Emit(TFN_OP_LIST_RESIZE, {list, length}, {},
                             list.type());
}

absl::Status LowerReserve(LowerContext& c) {
  const DType dtype = c.attr<DType>("element_dtype");
  if (!IsIn(dtype, kData)) return Unimplemented("it is a list of lists");
  // Without its shape, the list takes that of the first write.
  const PartialShape shape =
      c.info(0).constant ? ShapeIn(c.info(0).constant) : PartialShape();
  const Type type = shape.is_known() ? Type{dtype, shape.dims(), Kind::kList}
                                     : Type{dtype, {0}, Kind::kUnshapedList};
  return c.Output(c.builder().Emit(TFN_OP_LIST_NEW, {c.input(1)}, {}, type));
}

absl::Status RunReserve(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const int64_t length, c.Int(1));
  Tensor list = TensorList::Unshaped(c.attr<DType>("element_dtype"));
  TFN_RETURN_IF_ERROR(list.object<TensorList>().Resize(length));
  return c.Output(std::move(list));
}

absl::Status LowerGet(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(Term list, c.List(0));
  const PartialShape shape =
      c.info(2).constant ? ShapeIn(c.info(2).constant) : PartialShape();
  if (list.type().kind == Kind::kUnshapedList) {
    if (!shape.is_known())
      return Unimplemented("the shape of its elements is not known");
    list = WithElementShape(list, shape.dims());
  }
  TFN_RETURN_IF_ERROR(
      CheckElement(list.dtype(), list.shape(), c.output_dtype(), shape));
  return c.Output(c.builder().Emit(TFN_OP_LIST_GET, {list, c.input(1)}, {},
                                   {list.dtype(), list.shape()}));
}

absl::Status RunGet(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const int64_t index, c.Int(1));
  TFN_ASSIGN_OR_RETURN(const PartialShape shape, ShapeInput(c, 2));
  TFN_ASSIGN_OR_RETURN(const TensorList* list, ListInput(c, 0));
  TFN_ASSIGN_OR_RETURN(Tensor element, list->Get(index, shape));
  TFN_RETURN_IF_ERROR(CheckElement(element.dtype(), element.shape(),
                                   c.attr<DType>("element_dtype"), shape));
  return c.Output(std::move(element));
}

absl::Status LowerSet(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(Term list, c.List(0));
  if (c.info(2).is_handle()) return Unimplemented("it is a list of lists");
  const Term index = c.input(1);
  const Term element = c.input(2);
  if (list.type().kind == Kind::kUnshapedList)
    list = WithElementShape(list, element.shape());
  if (list.dtype() != element.dtype() || list.shape() != element.shape()) {
    return Unimplemented("the list's elements differ in shape");
  }
  if (c.attr<bool>("resize_if_index_out_of_bounds"))
    list = Resized(list, prim::Max(Length(list), index + 1));
  return c.Output(c.builder().Emit(TFN_OP_LIST_SET, {list, index, element}, {},
                                   list.type()));
}

absl::Status RunSet(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const int64_t index, c.Int(1));
  Tensor handle = c.inputs()[0].Take();
  TFN_ASSIGN_OR_RETURN(TensorList * list, TensorList::Writable(handle));
  if (c.attr<bool>("resize_if_index_out_of_bounds") &&
      index >= list->length()) {
    TFN_RETURN_IF_ERROR(list->Resize(index + 1));
  }
  TFN_RETURN_IF_ERROR(list->Set(index, c.input(2)));
  return c.Output(std::move(handle));
}

absl::Status RunResize(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const int64_t length, c.Int(1));
  Tensor handle = c.inputs()[0].Take();
  TFN_ASSIGN_OR_RETURN(TensorList * list, TensorList::Writable(handle));
  TFN_RETURN_IF_ERROR(list->Resize(length));
  return c.Output(std::move(handle));
}

// The gradient of a list is a list of the same length and shapes.
Value ElementLike(const Value& list, const Value& index, const Value& like) {
  return ListGet(
      list, index, like.dtype(),
      like.dtype() == DType::kVariant ? ShapeConstant({}) : Shape(like));
}

void SetGradient(GradientContext& c) {
  const Value& index = c.input(1);
  const DType dtype = c.input(2).dtype();
  const Value element =
      ListGet(c.grad(), index, dtype,
              dtype == DType::kVariant ? ShapeConstant({}) : c.InputShape(2));
  c.Add(2, [&] { return Value(element); });
  c.Add(0, [&] {
    const Value rest = ListSet(c.grad(), index, ZerosLike(element));
    return c.attr<bool>("resize_if_index_out_of_bounds")
               ? ListResize(rest, c.InputShape(0))
               : rest;
  });
}

// For an op that gives a list like its first input, at a scalar index or
// length.
absl::Status InferSameList(InferContext& c) {
  c.output().inner = c.input(0).inner;
  return c.CheckScalar(1);
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "TensorListReserve",
      .signature =
          "element_shape: shape_type, num_elements: int32 -> handle: variant",
      .types = {{"shape_type", kIndices}},
      .attrs = {{"element_dtype", AttrKind::kDType}},
      .infer = [](InferContext& c) -> absl::Status {
        c.output().inner = c.attr<DType>("element_dtype");
        TFN_RETURN_IF_ERROR(c.AsShape(0, true).status());
        return c.CheckScalar(1);
      },
      .lower = LowerReserve,
      .run_on_host = RunReserve,
  });
  RegisterOp({
      .name = "TensorListLength",
      .signature = "input_handle: variant -> length: int32",
      .infer = InferScalars,
      .lower = [](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const Term list, c.List(0));
        return c.Output(Length(list));
      },
      .run_on_host = [](HostContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const TensorList* list, ListInput(c, 0));
        return c.Output(Tensor::Scalar(static_cast<int32_t>(list->length())));
      },
  });
  RegisterOp({
      .name = "TensorListResize",
      .signature =
          "input_handle: variant, size: int32 -> output_handle: variant",
      .op_class = OpClass::kLinear,
      .infer = InferSameList,
      .lower = [](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const Term list, c.List(0));
        return c.Output(Resized(list, c.input(1)));
      },
      .run_on_host = RunResize,
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] { return ListResize(c.grad(), c.InputShape(0)); });
          },
  });
  RegisterOp({
      .name = "TensorListGetItem",
      .signature = "input_handle: variant, index: int32, element_shape: int32 "
                   "-> item: element_dtype",
      .types = {{"element_dtype", kListElements}},
      .attrs = {{"element_dtype", AttrKind::kDType}},
      .op_class = OpClass::kLinear,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(c.CheckScalar(1));
        TFN_RETURN_IF_ERROR(CheckListDType(c.input(0), c.output().dtype));
        TFN_ASSIGN_OR_RETURN(const PartialShape shape, c.AsShape(2, true));
        return c.Output(c.output().is_handle() ? PartialShape() : shape);
      },
      .lower = LowerGet,
      .run_on_host = RunGet,
      .gradient =
          [](GradientContext& c) {
            c.Update(0, [&](const Value& total) {
              return ListSet(
                  total, c.input(1),
                  Sum(ElementLike(total, c.input(1), c.grad()), c.grad()));
            });
          },
  });
  RegisterOp({
      .name = "TensorListSetItem",
      .signature = "input_handle: variant, index: int32, item: element_dtype "
                   "-> output_handle: variant",
      .types = {{"element_dtype", kListElements}},
      .attrs = {{"resize_if_index_out_of_bounds", false}},
      .op_class = OpClass::kLinear,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(CheckListDType(c.input(0), c.input(2).dtype));
        return InferSameList(c);
      },
      .lower = LowerSet,
      .run_on_host = RunSet,
      .gradient = SetGradient,
  });
});

}  // namespace

Value ShapeConstant(const PartialShape& shape) {
  return shape.has_rank() ? IntsConstant(shape.dims()) : IntConstant(-1);
}

Value ListNew(DType dtype, const Aux& length, const Value& element_shape) {
  return Apply("TensorListReserve", {element_shape, length},
               {{"element_dtype", dtype}});
}

Value ListLength(const Value& list) {
  return Apply("TensorListLength", {list});
}

Value ListResize(const Value& list, const Aux& length) {
  return Apply("TensorListResize", {list, length});
}

Value ListGet(const Value& list, const Aux& index, DType dtype,
              const Value& element_shape) {
  return Apply("TensorListGetItem", {list, index, element_shape},
               {{"element_dtype", dtype}});
}

Value ListSet(const Value& list, const Aux& index, const Value& element,
              bool grow) {
  return Apply("TensorListSetItem", {list, index, element},
               {{"resize_if_index_out_of_bounds", grow}});
}

}  // namespace tfn
