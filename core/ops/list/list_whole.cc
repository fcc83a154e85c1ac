// Ops on all elements of a list at once.

#include "core/ops/kit/axes.h"
#include "core/ops/list/list_copies.h"
#include "core/ops/list/list_kit.h"
#include "core/tensor/memory_limit.h"

namespace tfn {
namespace {

absl::Status RunStack(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const TensorList* list, ListInput(c, 0));
  TFN_RETURN_IF_ERROR(MergeSizes(list->length(),
                                 c.attr<int64_t>("num_elements"),
                                 "the list's length and the expected one")
                          .status());
  TFN_ASSIGN_OR_RETURN(const PartialShape shape, ShapeInput(c, 1));
  TFN_ASSIGN_OR_RETURN(Tensor all, list->Stack(shape));
  TFN_RETURN_IF_ERROR(CheckElement(all.dtype(),
                                   DimsView(all.shape()).subspan(1),
                                   c.attr<DType>("element_dtype"), shape));
  return c.Output(std::move(all));
}

// The elements' first sizes may differ, so the shape says nothing of those.
PartialShape WithAnyFirstSize(const PartialShape& shape) {
  Dims dims = shape.dims();
  if (dims.empty()) return {};
  dims[0] = kUnknown;
  return dims;
}

absl::Status RunConcat(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const TensorList* list, ListInput(c, 0));
  const DType dtype = c.attr<DType>("element_dtype");
  TFN_ASSIGN_OR_RETURN(const PartialShape shape, ShapeInput(c, 1));
  TFN_RETURN_IF_ERROR(CheckRoomForList(list->length(), kLeastTensorBytes));
  Values parts;
  Dims lengths;
  for (int64_t i = 0; i < list->length(); ++i) {
    TFN_ASSIGN_OR_RETURN(Tensor part, list->Get(i, shape));
    if (part.rank() == 0)
      return InvalidArgument("cannot concatenate scalars. Use stack.");
    TFN_RETURN_IF_ERROR(CheckElement(part.dtype(), part.shape(), dtype,
                                     WithAnyFirstSize(shape)));
    lengths.push_back(part.shape()[0]);
    parts.emplace_back(std::move(part));
  }
  c.outputs()[1] = Tensor::Vector<int64_t>(lengths);
  if (!parts.empty())
    return c.Output(Compute([&] { return Concat(parts, 0); }));
  Dims empty = shape.rank() > 0 ? WithAnyFirstSize(shape).dims() : Dims{0};
  std::ranges::replace(empty, kUnknown, 0);
  return c.Output(Tensor::Zeros(dtype, empty));
}

absl::Status RunSplit(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const Tensor lengths, c.OnHost(2));
  Tensor handle = TensorList::Unshaped(c.input(0).dtype());
  auto& list = handle.object<TensorList>();
  TFN_RETURN_IF_ERROR(list.Resize(lengths.num_elements()));
  int64_t start = 0;
  for (int64_t i = 0; i < list.length(); ++i) {
    const int64_t length = IntAt(lengths, i);
    if (length < 0 || c.input(0).rank() == 0 ||
        length > c.input(0).shape()[0] - start) {
      return InvalidArgument("cannot split ", ShapeText(c.input(0).shape()),
                             " into ", FormatElements(lengths));
    }
    const Subscript rows = {.start = start, .stop = start + length};
    TFN_ASSIGN_OR_RETURN(const Tensor part,
                         Compute([&] { return GetItem(c.input(0), {rows}); }));
    TFN_RETURN_IF_ERROR(list.Set(i, part));
    start += length;
  }
  return c.Output(std::move(handle));
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "TensorListStack",
      .signature = "input_handle: variant, element_shape: int32 -> tensor: "
                   "element_dtype",
      .attrs = {{"element_dtype", AttrKind::kDType}, {"num_elements", -1}},
      .op_class = OpClass::kLinear,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(CheckListDType(c.input(0), c.output().dtype));
        TFN_ASSIGN_OR_RETURN(const PartialShape shape, c.AsShape(1, true));
        return c.Output(StackedShape(c.attr<int64_t>("num_elements"), shape));
      },
      .lower = LowerListStack,
      .run_on_host = RunStack,
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] { return ListOfRows(c.grad()); });
          },
  });
  RegisterOp({
      .name = "TensorListFromTensor",
      .signature = "tensor: element_dtype, element_shape: shape_type -> "
                   "output_handle: variant",
      .types = {{"shape_type", kIndices}},
      .op_class = OpClass::kLinear,
      .infer =
          [](InferContext& c) {
            c.output().inner = c.input(0).dtype;
            return absl::OkStatus();
          },
      .lower = LowerListOfRows,
      .run_on_host = [](HostContext& c) -> absl::Status {
        if (c.input(0).rank() == 0)
          return InvalidArgument("a scalar has no rows");
        return c.Output(TensorList::OfRows(c.inputs()[0].Take()));
      },
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] {
              return ListStack(c.grad(), c.input(0).dtype(),
                               From(c.InputShape(0), 1));
            });
          },
  });
  RegisterOp({
      .name = "TensorListConcatV2",
      .signature = "input_handle: variant, element_shape: shape_type, "
                   "leading_dims: int64 -> "
                   "tensor: element_dtype, lengths: int64",
      .types = {{"shape_type", kIndices}},
      .attrs = {{"element_dtype", AttrKind::kDType}},
      .op_class = OpClass::kLinear,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(CheckListDType(c.input(0), c.output().dtype));
        TFN_ASSIGN_OR_RETURN(const PartialShape shape, c.AsShape(1, true));
        c.output(1).shape = PartialShape::OfRank(1);
        return c.Output(WithAnyFirstSize(shape));
      },
      .run_on_host = RunConcat,
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] {
              return Apply("TensorListSplit",
                           {c.grad(), ShapeConstant({}), c.output(1)});
            });
          },
  });
  RegisterOp({
      .name = "TensorListSplit",
      .signature = "tensor: element_dtype, element_shape: shape_type, lengths: "
                   "int64 -> output_handle: variant",
      .types = {{"shape_type", kIndices}},
      .op_class = OpClass::kLinear,
      .infer =
          [](InferContext& c) {
            c.output().inner = c.input(0).dtype;
            return c.ShapeOfRank(2, 1).status();
          },
      .run_on_host = RunSplit,
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] {
              return ListConcat(c.grad(), c.input(0).dtype(), c.InputShape(0));
            });
          },
  });
});

}  // namespace

Value ListStack(const Value& list, DType dtype, const Value& element_shape,
                int64_t length) {
  return Apply("TensorListStack", {list, element_shape},
               {{"element_dtype", dtype}, {"num_elements", length}});
}

Value ListConcat(const Value& list, DType dtype, const Value& element_shape) {
  return Apply("TensorListConcatV2",
               {list, element_shape, Constant(Tensor::Vector<int64_t>({}))},
               {{"element_dtype", dtype}});
}

Value ListOfRows(const Value& tensor) {
  return Apply("TensorListFromTensor", {tensor, ShapeConstant({})});
}

}  // namespace tfn
