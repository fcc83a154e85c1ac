// AddN and ZerosLike, which take lists as well as tensors, as gradients need.

#include "core/compile/lower_control_flow.h"
#include "core/ops/list/list_kit.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

absl::StatusOr<Tensor> AddValues(const Tensor& a, const Tensor& b) {
  if (a.dtype() != DType::kVariant)
    return Compute([&] { return Value(a) + b; });
  TFN_RETURN_IF_ERROR(a.checked_object<TensorList>().status());
  TFN_RETURN_IF_ERROR(b.checked_object<TensorList>().status());
  const auto& x = a.object<TensorList>();
  const auto& y = b.object<TensorList>();
  TFN_RETURN_IF_ERROR(
      MergeSizes(x.length(), y.length(), "the lists' lengths").status());
  using enum TensorList::Layout;
  if (x.layout() == kUnshaped || x.length() == 0) return b;
  if (y.layout() == kUnshaped) return a;
  if (x.layout() == kDense && y.layout() == kDense) {
    TFN_ASSIGN_OR_RETURN(const Tensor rows,
                         Compute([&] { return Value(x.Stack()) + y.Stack(); }));
    return TensorList::OfRows(rows);
  }
  Tensor handle = a;
  TFN_ASSIGN_OR_RETURN(TensorList * sum, TensorList::Writable(handle));
  for (int64_t i = 0; i < x.length(); ++i) {
    // An element that was never set is zeros.
    const absl::StatusOr<Tensor> first = x.Get(i);
    absl::StatusOr<Tensor> element = y.Get(i);
    if (!element.ok()) continue;
    if (first.ok()) element = AddValues(*first, *element);
    TFN_RETURN_IF_ERROR(element.status());
    TFN_RETURN_IF_ERROR(sum->Set(i, *element));
  }
  return handle;
}

// Adds by halves, so that the error hardly grows with the number of inputs.
Term SumOfInputs(LowerContext& c, int begin, int end) {
  if (end - begin == 1) return Widen(c.input(begin));
  const int middle = end - (end - begin) / 2;
  const Term first = SumOfInputs(c, begin, middle);
  return first + SumOfInputs(c, middle, end);
}

absl::Status InferAddN(InferContext& c) {
  c.output().inner = c.input(0).inner;
  if (c.output().is_handle()) return absl::OkStatus();
  for (int i = 0; i < c.num_inputs(); ++i) {
    std::optional<PartialShape> both = c.output().shape.Intersect(c.shape(i));
    if (!both)
      return InvalidArgument("shapes must be equal, but are ", c.output().shape,
                             " and ", c.shape(i));
    c.output().shape = *std::move(both);
  }
  return absl::OkStatus();
}

absl::Status RunAddN(HostContext& c) {
  Tensor total = c.input(0);
  for (int i = 1; i < c.num_inputs(); ++i) {
    if (total.shape() != c.input(i).shape()) {
      return InvalidArgument("shapes must be equal, but are ",
                             ShapeText(total.shape()), " and ",
                             ShapeText(c.input(i).shape()));
    }
    TFN_ASSIGN_OR_RETURN(total, AddValues(total, c.input(i)));
  }
  return c.Output(std::move(total));
}

// The shared inputs are added once, and not for each row.
void BatchAddN(BatchContext& c) {
  Values batched;
  Values shared;
  for (int i = 0; i < c.num_inputs(); ++i)
    (c.is_batched(i) ? batched : shared).push_back(c.input(i));
  c.SetOutput(shared.empty() ? AddN(batched) : AddN(batched) + AddN(shared));
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "AddN",
      .signature = "inputs: N*T -> sum: T",
      .types = {{"T", kArithmetic | SetOf(DType::kVariant)}},
      .op_class = OpClass::kLinear,
      .infer = InferAddN,
      .lower = [](LowerContext& c) -> absl::Status {
        if (c.info(0).is_handle()) return Unimplemented("it adds lists");
        if (c.num_inputs() == 1) return c.Output(c.input(0));
        return c.Output(
            prim::Cast(SumOfInputs(c, 0, c.num_inputs()), c.output_dtype()));
      },
      .run_on_host = RunAddN,
      .gradient =
          [](GradientContext& c) {
            for (int i = 0; i < c.num_inputs(); ++i)
              c.Add(i, [&] { return c.grad(); });
          },
      .batch = BatchAddN,
  });
  RegisterOp({
      .name = "ZerosLike",
      .signature = "x: T -> y: T",
      .types = {{"T", kListElements}},
      .infer =
          [](InferContext& c) {
            c.output().inner = c.input(0).inner;
            return c.Output(c.output().is_handle() ? PartialShape()
                                                   : c.shape(0));
          },
      .lower = [](LowerContext& c) -> absl::Status {
        if (!c.info(0).is_handle())
          return c.Output(
              prim::Zeros(c.builder(), c.output_dtype(), c.output_shape()));
        TFN_ASSIGN_OR_RETURN(const Term list, c.List(0));
        return c.Output(list.type().kind == Type::Kind::kList
                            ? WithElementShape(list, list.shape())
                            : list);
      },
      .run_on_host = [](HostContext& c) -> absl::Status {
        const Tensor& x = c.input(0);
        if (x.dtype() != DType::kVariant)
          return c.Output(Tensor::Zeros(x.dtype(), x.shape()));
        TFN_ASSIGN_OR_RETURN(const TensorList* list,
                             x.checked_object<TensorList>());
        return c.Output(list->ZerosLike());
      },
      .gradient = NoGradient,
      .batch =
          [](BatchContext& c) {
            c.SetOutput(0, Zeros(c.RowShape(0), c.input(0).dtype()), false);
          },
  });
  RegisterExpansion({.name = "AccumulateNV2",
                     .signature = "inputs: N*T -> sum: T",
                     .attrs = {{"shape", PartialShape()}}},
                    [](const ExpandContext& c) { return AddN(c.inputs()); });
  RegisterApi({.names = "tf.add_n tf.math.add_n",
               .parameters = "inputs, name=None",
               .doc = "The sum of a list of tensors of one shape.",
               .example = "tf.add_n([[1, 2], [3, 4]]) -> [4, 6]"},
              AddN);
});

}  // namespace

Value AddN(ValueSpan inputs) {
  if (inputs.empty()) return ValueError("add_n needs at least one tensor");
  return Apply("AddN", inputs);
}

Value Sum(const Value& a, const Value& b) {
  return a.dtype() == DType::kVariant ? AddN({a, b}) : a + b;
}

}  // namespace tfn
