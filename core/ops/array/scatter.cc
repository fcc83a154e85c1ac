// Ops that write into a tensor at indices that are data.

#include "core/ops/array/scatter.h"

#include "core/ops/array/gather.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

absl::Status InferScatter(InferContext& c, PartialShape whole, int indices,
                          int updates) {
  TFN_RETURN_IF_ERROR(CheckUpdates(whole, c.shape(indices), c.shape(updates)));
  return c.Output(std::move(whole));
}

// Each slice at `places`, divided by all the updates that go there. SCATTER
// cannot divide, so they are multiplied first, in a dtype that has room for it.
Term Quotients(Term base, Term places, Term updates) {
  const int64_t count = places.dim(1);
  const DType dtype = updates.dtype();
  const DType wide = IsFloat(dtype)         ? DType::kFloat64
                     : IsInexact(dtype)     ? DType::kComplex128
                     : IsIn(dtype, kSigned) ? DType::kInt64
                                            : DType::kUInt64;
  ProgramBuilder& builder = base.builder();
  const Term rows = prim::Reshape(places, {1, count});
  const Term order =
      builder.Emit(TFN_OP_ARG_SORT, {rows}, {0}, {DType::kInt32, rows.shape()});
  const Term sorted =
      prim::Reshape(prim::Gather(prim::Reshape(rows, {1, 1, count, 1}),
                                 prim::Reshape(order, places.shape())),
                    rows.shape());
  const Term groups =
      prim::Reshape(CountBelow(sorted, rows, false), places.shape());
  const Term products = prim::Scatter(
      TFN_OP_MUL, prim::BroadcastTo(builder.Scalar(wide, 1), updates.shape()),
      groups, prim::Cast(updates, wide));
  return prim::Cast(prim::Cast(prim::Gather(base, places), wide) /
                        prim::Gather(products, groups),
                    dtype);
}

// The gradient of the updates of a TensorScatterUpdate.
Value UpdatesGradient(GradientContext& c) {
  const Value& indices = c.input(1);
  const PartialShape shape = indices.shape();
  if (shape.dim(-1) > 0 && shape.num_elements() == shape.dim(-1))
    return GatherNd(c.grad(), indices);
  const bool is_flat = indices.rank() == 2;
  const Value flat =
      is_flat ? indices
              : Reshape(indices, Stack({ReduceProd(Before(Shape(indices), -1)),
                                        SizeAlong(indices, -1)}));
  const Value grad = GradientOfWrites(c.grad(), flat);
  return is_flat ? grad : Reshape(grad, c.InputShape(2));
}

void ReplaceGradient(GradientContext& c) {
  c.Add(2, [&] { return UpdatesGradient(c); });
  c.Add(0, [&] {
    return TensorScatterNdUpdate(c.grad(), c.input(1),
                                 Zeros(c.InputShape(2), c.grad().dtype()));
  });
}

void AddGradient(GradientContext& c) {
  c.Add(2, [&] { return GatherNd(c.grad(), c.input(1)); });
  PassGradient(c);
}

void SubGradient(GradientContext& c) {
  c.Add(2, [&] { return -GatherNd(c.grad(), c.input(1)); });
  PassGradient(c);
}

// Ties share the gradient equally, and so do the NaNs that make a result NaN.
void ExtremeGradient(GradientContext& c) {
  const Value& indices = c.input(1);
  const auto gives = [](const Value& x, const Value& result) {
    return LogicalOr(Equal(x, result), IsNan(x));
  };
  const Value stays = gives(c.input(0), c.output());
  const Value enters = gives(c.input(2), GatherNd(c.output(), indices));
  const Value grad = Widen(c.grad());
  const Value ties = TensorScatterNdAdd(Cast(stays, grad.dtype()), indices,
                                        Cast(enters, grad.dtype()));
  const Value shares = Cast(grad / ties, c.grad().dtype());
  c.Add(0, [&] { return Select(stays, shares, 0); });
  c.Add(2, [&] { return Select(enters, GatherNd(shares, indices), 0); });
}

void DefineTensorScatter(std::string_view name, tfn_op combiner,
                         void (*gradient)(GradientContext&)) {
  RegisterOp({
      .name = name,
      .signature = "tensor: T, indices: Tindices, updates: T -> output: T",
      .types = {{"T", DTypesToCombine(combiner)}, {"Tindices", kIndices}},
      .op_class =
          gradient == ExtremeGradient ? OpClass::kOther : OpClass::kLinear,
      .infer =
          [](InferContext& c) { return InferScatter(c, c.shape(0), 1, 2); },
      .lower =
          [combiner](LowerContext& c) {
            return c.Output(
                ScatterInto(combiner, c.input(0), c.input(1), c.input(2)));
          },
      .gradient = gradient,
      .batch =
          [](BatchContext& c) {
            c.SetOutputs(
                c.Reapply({c.Batched(0), WithRowNumbers(c, 1), c.Batched(2)}));
          },
  });
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "ScatterNd",
      .signature =
          "indices: Tindices, updates: T, shape: Tindices -> output: T",
      .types = {{"Tindices", kIndices}},
      .op_class = OpClass::kLinear,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(PartialShape whole, c.AsShape(2));
        return InferScatter(c, std::move(whole), 0, 1);
      },
      .lower =
          [](LowerContext& c) {
            Term updates = c.input(1);
            if (updates.dtype() == DType::kBool)
              updates = prim::Cast(updates, DType::kInt32);
            const Term zeros =
                prim::Zeros(c.builder(), updates.dtype(), c.output_shape());
            return c.Output(
                prim::Cast(ScatterInto(TFN_OP_ADD, zeros, c.input(0), updates),
                           c.output_dtype()));
          },
      .gradient =
          [](GradientContext& c) {
            c.Add(1, [&] { return GatherNd(c.grad(), c.input(0)); });
          },
      .batch =
          [](BatchContext& c) {
            if (c.is_batched(2)) return c.RowByRow();
            c.SetOutputs(c.Reapply(
                {WithRowNumbers(c, 0), c.Batched(1), c.WithRows(c.input(2))}));
          },
  });
  DefineTensorScatter("TensorScatterUpdate", kReplace, ReplaceGradient);
  DefineTensorScatter("TensorScatterAdd", TFN_OP_ADD, AddGradient);
  DefineTensorScatter("TensorScatterSub", TFN_OP_SUB, SubGradient);
  DefineTensorScatter("TensorScatterMax", TFN_OP_MAX, ExtremeGradient);
  DefineTensorScatter("TensorScatterMin", TFN_OP_MIN, ExtremeGradient);

  RegisterApi(
      {.names = "tf.scatter_nd",
       .parameters = "indices, updates, shape, bad_indices_policy: only('', "
                     "None, 'DEFAULT', 'ERROR') = '', name=None",
       .doc = "Zeros of `shape`, with `updates` added at the coordinates in "
              "`indices`.",
       .example = "tf.scatter_nd([[1], [1]], [2, 3], [3]) -> [0, 5, 0]"},
      ScatterNd);
  RegisterApi(
      {.names = "tf.tensor_scatter_nd_update",
       .parameters = "tensor, indices, updates, name=None",
       .doc = "`tensor`, with `updates` in place of its slices at the "
              "coordinates in `indices`.",
       .example = "tf.tensor_scatter_nd_update([1, 2], [[1]], [9]) -> [1, 9]"},
      TensorScatterNdUpdate);
  constexpr std::string_view kParameters =
      "tensor, indices, updates, bad_indices_policy: only('', None, "
      "'DEFAULT', 'ERROR') = '', name=None";
  RegisterApi(
      {.names = "tf.tensor_scatter_nd_add",
       .parameters = kParameters,
       .doc = "`tensor`, with `updates` added to its slices at the coordinates "
              "in `indices`.",
       .example = "tf.tensor_scatter_nd_add([1, 2], [[1]], [9]) -> [1, 11]"},
      TensorScatterNdAdd);
  RegisterApi(
      {.names = "tf.tensor_scatter_nd_sub",
       .parameters = kParameters,
       .doc = "As `tensor_scatter_nd_add`, but subtracts the updates.",
       .example = "tf.tensor_scatter_nd_sub([1, 2], [[1]], [9]) -> [1, -7]"},
      [](const Value& x, const Aux& indices, const Value& updates) {
        return Apply("TensorScatterSub", {x, indices, updates});
      });
  RegisterApi(
      {.names = "tf.tensor_scatter_nd_max",
       .parameters = kParameters,
       .doc = "As `tensor_scatter_nd_add`, but keeps the greatest of each "
              "element and its updates.",
       .example =
           "tf.tensor_scatter_nd_max([5, 2], [[0], [1]], [3, 3]) -> [5, 3]"},
      [](const Value& x, const Aux& indices, const Value& updates) {
        return Apply("TensorScatterMax", {x, indices, updates});
      });
  RegisterApi(
      {.names = "tf.tensor_scatter_nd_min",
       .parameters = kParameters,
       .doc = "As `tensor_scatter_nd_add`, but keeps the least of each element "
              "and its updates.",
       .example =
           "tf.tensor_scatter_nd_min([5, 2], [[0], [1]], [3, 3]) -> [3, 2]"},
      [](const Value& x, const Aux& indices, const Value& updates) {
        return Apply("TensorScatterMin", {x, indices, updates});
      });
});

}  // namespace

DTypeSet DTypesToCombine(tfn_op combiner) {
  if (combiner == kReplace) return kData;
  return combiner == TFN_OP_MAX || combiner == TFN_OP_MIN ? kNumbers
                                                          : kArithmetic;
}

absl::Status CheckUpdates(const PartialShape& whole,
                          const PartialShape& indices,
                          const PartialShape& updates) {
  TFN_ASSIGN_OR_RETURN(const PartialShape selected,
                       SelectedShape(whole, indices));
  if (selected.Intersect(updates)) return absl::OkStatus();
  return InvalidArgument("indices of shape ", indices, " into ", whole,
                         " need updates of shape ", selected, ", but got ",
                         updates);
}

Term ScatterInto(tfn_op combiner, Term x, Term indices, Term updates) {
  const auto [base, places] = LayOut(x, indices);
  updates = prim::Reshape(updates, {1, 1, places.dim(1), base.dim(-1)});
  if (combiner == TFN_OP_SUB) {
    updates = -updates;
    combiner = TFN_OP_ADD;
  } else if (combiner == TFN_OP_DIV) {
    updates = Quotients(base, places, updates);
    combiner = kReplace;
  }
  return prim::Reshape(prim::Scatter(combiner, base, places, updates),
                       x.shape());
}

Value ScatterNd(const Aux& indices, const Value& updates, const Aux& shape) {
  // The op takes one dtype for both.
  const bool widens = IsIn(indices.dtype(), kIndices) &&
                      IsIn(shape.dtype(), kIndices) &&
                      indices.dtype() != shape.dtype();
  if (!widens) return Apply("ScatterNd", {indices, updates, shape});
  return Apply("ScatterNd", {Cast(indices, DType::kInt64), updates,
                             Cast(shape, DType::kInt64)});
}

Value TensorScatterNdUpdate(const Value& x, const Aux& indices,
                            const Value& updates) {
  return Apply("TensorScatterUpdate", {x, indices, updates});
}

Value TensorScatterNdAdd(const Value& x, const Aux& indices,
                         const Value& updates) {
  return Apply("TensorScatterAdd", {x, indices, updates});
}

Value GradientOfWrites(const Value& grad, const Value& indices) {
  // A few indices are compared in pairs, since a table of the last write to
  // each place would cost a loop the whole result in each iteration.
  constexpr int64_t kFewWrites = 128;
  const int64_t count = indices.shape().dim(0);
  const Value numbers = Range(0, SizeAlong(indices, 0), 1);
  Value last;
  if (count > 0 && count <= kFewWrites) {
    const Value same =
        ReduceAll(Equal(ExpandDims(indices, 1), ExpandDims(indices, 0)), 2);
    last = ReduceMax(Select(same, numbers, 0), 1);
  } else {
    const Value places =
        Slice(Shape(grad), Dims{0}, Stack({SizeAlong(indices, 1)}));
    last = GatherNd(
        TensorScatterNdUpdate(Zeros(places, DType::kInt32), indices, numbers),
        indices);
  }
  const Value slices = GatherNd(grad, indices);
  return Select(AlongAxis(Equal(last, numbers), 0, slices), slices, 0);
}

}  // namespace tfn
