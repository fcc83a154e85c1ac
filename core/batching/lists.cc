// Batches the ops on lists. The lists of all rows are one list, whose elements
// have the axis of rows. So an access at a shared index stays one access.

#include <algorithm>
#include <limits>
#include <utility>

#include "core/batching/batcher.h"
#include "core/batching/vectorized_map.h"
#include "core/ops/array/array.h"
#include "core/ops/kit/axes.h"
#include "core/ops/list/list.h"
#include "core/ops/math/math.h"
#include "core/tensor/tensor_list.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

using Outputs = absl::StatusOr<MappedValues>;

constexpr std::string_view kUneven = "the length of a list may differ by row";

Outputs One(Value value, Form form = {true}) {
  return MappedValues{{std::move(value), form}};
}

// The `element_shape` of the batched list. A scalar stands for any rank.
Value ElementShape(const Batcher& batcher, const Mapped& of_row) {
  return of_row.value.rank() == 1 && !of_row.is_batched()
             ? batcher.WithRows(of_row.value)
             : ShapeConstant({});
}

// A list of what `change` gives for each element of `list`.
Value MapElements(const Value& list, const Value& element_shape,
                  absl::FunctionRef<Value(const Value&)> change) {
  const DType dtype = list.spec().inner;
  const Value length = ListLength(list);
  const auto body = [&](ValueSpan now) -> absl::StatusOr<Values> {
    const Value element = change(ListGet(list, now[0], dtype, element_shape));
    return Values{now[0] + 1, ListSet(now[1], now[0], element)};
  };
  TFN_ASSIGN_OR_RETURN(
      const Values state,
      While([&](ValueSpan now) { return Less(now[0], length); }, body,
            {IntConstant(0), ListNew(dtype, length, ShapeConstant({}))}));
  return state[1];
}

Value SwapFirstAxes(const Value& x) { return SwapAxes(x, 0, 1); }

// Repeats `total = step(total, index, marks)` for each index that any of the
// `pending` rows has in `indices`, with the marks of those that have it.
Value ForEachIndex(
    const Value& indices, const Value& pending, const Value& initial,
    absl::FunctionRef<Value(const Value&, const Value&, const Value&)> step) {
  const auto body = [&](ValueSpan now) -> absl::StatusOr<Values> {
    const Value lowest = IntConstant(std::numeric_limits<int32_t>::min());
    const Value index = ReduceMax(Select(now[0], indices, lowest));
    const Value marks = LogicalAnd(now[0], Equal(indices, index));
    return Values{NotEqual(now[0], marks), step(now[1], index, marks)};
  };
  TFN_ASSIGN_OR_RETURN(const Values state,
                       While([](ValueSpan now) { return ReduceAny(now[0]); },
                             body, {pending, initial}));
  return state[1];
}

Outputs BatchReserve(const Batcher& batcher, Use& use) {
  return batcher.NeedsLoop(use.node, kUneven);
}

Outputs BatchLength(const Batcher& batcher, Use& use) {
  if (use.inputs[0].form.is_uneven) return batcher.NeedsLoop(use.node, kUneven);
  return One(ListLength(use.inputs[0].value), {});
}

Outputs BatchResize(const Batcher& batcher, Use& use) {
  const Mapped& list = use.inputs[0];
  if (use.inputs[1].is_batched()) return batcher.NeedsLoop(use.node, kUneven);
  return One(ListResize(list.value, use.inputs[1].value), {list.is_batched()});
}

Outputs BatchGet(const Batcher& batcher, Use& use) {
  const Mapped& list = use.inputs[0];
  Mapped& index = use.inputs[1];
  if (list.form.is_uneven && use.node.origin.name != kReadInRange)
    return batcher.NeedsLoop(use.node, kUneven);
  const ValueInfo& element = use.node.outputs[0];
  const Value shape = ElementShape(batcher, use.inputs[2]);
  const auto get = [&](const Value& at) {
    return ListGet(list.value, at, element.dtype, shape);
  };
  if (use.inputs[2].is_batched() || (index.is_batched() && element.is_handle()))
    return batcher.NeedsLoop(use.node, "its result may differ in shape by row");
  if (!index.is_batched()) {
    if (list.is_batched())
      return One(get(index.value),
                 {true, element.is_handle() && list.form.is_uneven});
    return One(
        ListGet(list.value, index.value, element.dtype, use.inputs[2].value),
        {});
  }
  batcher.Fill(index);
  if (!list.is_batched()) {
    TFN_ASSIGN_OR_RETURN(const Values stacked,
                         LoopOverRows(use.inputs, Range(0, batcher.rows(), 1),
                                      {element}, [&](ValueSpan row) {
                                        return ApplyN(*use.node.op, row,
                                                      use.node.named_attrs());
                                      }));
    return One(stacked[0]);
  }
  const Value initial =
      element.shape.is_known()
          ? Zeros(batcher.WithRows(IntsConstant(element.shape.dims())),
                  element.dtype)
          : get(Maximum(ReduceMax(index.value), IntConstant(0)));
  return One(ForEachIndex(
      index.value, batcher.ActiveAmong(Constant(Tensor::Scalar(true))), initial,
      [&](const Value& total, const Value& at, const Value& marks) {
        return Select(AlongAxis(marks, 0, total), get(at), total);
      }));
}

// Writes only the marked rows of an element.
Value SetRows(Value list, const Value& index, const Value& element,
              const Value& marks, bool grows) {
  if (grows) list = ListResize(list, Maximum(ListLength(list), index + 1));
  const Value old = ListGet(list, index, element.dtype(), Shape(element));
  return ListSet(list, index,
                 Select(AlongAxis(marks, 0, element), element, old));
}

Outputs BatchSet(const Batcher& batcher, Use& use) {
  const Mapped& index = use.inputs[1];
  const Mapped& item = use.inputs[2];
  const bool grows = use.node.attr<bool>("resize_if_index_out_of_bounds");
  Form form = use.inputs[0].form;
  if (form.is_uneven && !grows) return batcher.NeedsLoop(use.node, kUneven);
  form.is_batched = true;
  const bool is_whole = !index.is_batched() && form.source == Form::kNoSource;
  if (!is_whole && item.is_list())
    return batcher.NeedsLoop(use.node, "its rows give different lists");
  const Value list = batcher.Batched(use.inputs[0]);
  const Value element = batcher.Batched(item);
  // In a list of lists, this stands for the inner ones too.
  form.is_uneven |= item.form.is_uneven || (grows && !is_whole);
  if (is_whole) return One(ListSet(list, index.value, element, grows), form);
  const auto set = [&](const Value& total, const Value& at,
                       const Value& marks) {
    return SetRows(total, at, element, marks, grows);
  };
  const Value active = batcher.ActiveAmong(Constant(Tensor::Scalar(true)));
  return One(index.is_batched() ? ForEachIndex(index.value, active, list, set)
                                : set(list, index.value, active),
             form);
}

Outputs BatchStack(const Batcher& batcher, Use& use) {
  const Mapped& list = use.inputs[0];
  if (list.form.is_uneven) return batcher.NeedsLoop(use.node, kUneven);
  return One(
      SwapFirstAxes(ListStack(batcher.Batched(list), use.node.outputs[0].dtype,
                              ElementShape(batcher, use.inputs[1]),
                              use.node.attr<int64_t>("num_elements"))));
}

Outputs BatchFromTensor(const Batcher& batcher, Use& use) {
  return One(ListOfRows(SwapFirstAxes(batcher.Batched(use.inputs[0]))));
}

Outputs BatchConcat(const Batcher& batcher, Use& use) {
  const Mapped& list = use.inputs[0];
  if (list.form.is_uneven) return batcher.NeedsLoop(use.node, kUneven);
  const Value shape = ElementShape(batcher, use.inputs[1]);
  const Value swapped =
      MapElements(batcher.Batched(list), shape, SwapFirstAxes);
  const Value swapped_shape =
      shape.rank() == 1 && shape.shape().dim(0) > 1
          ? Concat({Reverse(Before(shape, 2), Dims{0}), From(shape, 2)}, 0)
          : ShapeConstant({});
  TFN_ASSIGN_OR_RETURN(
      const Values joined,
      ApplyN(*use.node.op, {swapped, swapped_shape, use.inputs[2].value},
             use.node.named_attrs()));
  return MappedValues{{SwapFirstAxes(joined[0]), {true}}, {joined[1]}};
}

Outputs BatchSplit(const Batcher& batcher, Use& use) {
  if (use.inputs[2].is_batched())
    return batcher.NeedsLoop(use.node, "its result may differ in shape by row");
  const Value parts =
      Apply(*use.node.op, {SwapFirstAxes(batcher.Batched(use.inputs[0])),
                           ShapeConstant({}), use.inputs[2].value});
  return One(MapElements(parts, ShapeConstant({}), SwapFirstAxes));
}

// For an op that combines lists element by element.
Outputs BatchOnElements(const Batcher& batcher, Use& use) {
  Form form;
  for (const Mapped& input : use.inputs) form = form.Union(input.form);
  Values lists;
  for (const Mapped& input : use.inputs)
    lists.push_back(form.is_batched ? batcher.Batched(input) : input.value);
  return One(Apply(*use.node.op, lists), form);
}

}  // namespace

Value BatchedList(const Batcher& batcher, const Value& list) {
  // A new list needs no copy, and may have no element to take a shape from.
  Value origin = list;
  const auto input = [&](int i) {
    return Value(origin.graph(), origin.node().inputs[i]);
  };
  while (origin.is_symbolic() && (origin.node().op->kind == OpKind::kIdentity ||
                                  origin.node().op->name == "ZerosLike")) {
    origin = input(0);
  }
  if (origin.is_symbolic() && origin.node().op->name == "TensorListReserve") {
    return ListNew(list.spec().inner, input(1),
                   ElementShape(batcher, {input(0)}));
  }
  if (origin.is_eager() && origin.tensor().object<TensorList>().layout() ==
                               TensorList::Layout::kUnshaped) {
    return list;
  }
  if (!IsIn(list.spec().inner, kData)) {
    return list.is_eager() ? Unimplemented("cannot batch a list of lists")
                           : batcher.NeedsLoop(list.node(),
                                               "its rows give different lists");
  }
  return MapElements(list, ShapeConstant({}), [&](const Value& element) {
    return batcher.Batched({element});
  });
}

EngineRule ListRuleOf(const OpDef& op) {
  static constexpr std::pair<std::string_view, EngineRule> kRules[] = {
      {"AddN", BatchOnElements},
      {"Identity", BatchIdentities},
      {"IdentityN", BatchIdentities},
      {"StopGradient", BatchIdentities},
      {"TensorListConcatV2", BatchConcat},
      {"TensorListFromTensor", BatchFromTensor},
      {"TensorListGetItem", BatchGet},
      {"TensorListLength", BatchLength},
      {"TensorListReserve", BatchReserve},
      {"TensorListResize", BatchResize},
      {"TensorListSetItem", BatchSet},
      {"TensorListSplit", BatchSplit},
      {"TensorListStack", BatchStack},
      {"ZerosLike", BatchOnElements},
  };
  for (const auto& [name, rule] : kRules) {
    if (name == op.name) return rule;
  }
  return nullptr;
}

}  // namespace tfn
