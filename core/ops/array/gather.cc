// Ops that read at indices that are data.

#include "core/ops/array/gather.h"

#include <algorithm>

#include "core/ops/array/batching.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/state/effects.h"
#include "core/tensor/convert.h"

namespace tfn {
namespace {

struct GatherAxes {
  int64_t batch;
  int64_t axis;
};

absl::StatusOr<GatherAxes> ResolveGather(int64_t axis, int64_t batch,
                                         const PartialShape& params,
                                         const PartialShape& indices) {
  TFN_ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, params.rank()));
  if (batch < 0) batch += indices.rank();
  if (batch < 0 || batch > indices.rank() || batch > axis) {
    return InvalidArgument("batch_dims ", batch, " does not fit axis ", axis,
                           " and indices of shape ", indices);
  }
  for (int64_t i = 0; i < batch; ++i) {
    TFN_RETURN_IF_ERROR(
        MergeSizes(params.dim(i), indices.dim(i), "batch sizes").status());
  }
  return GatherAxes{batch, axis};
}

absl::Status InferGather(InferContext& c) {
  TFN_RETURN_IF_ERROR(c.CheckScalar(2));
  const int64_t batch_dims = c.attr<int64_t>("batch_dims");
  if (const std::optional<int64_t> axis = c.Int(2)) {
    TFN_ASSIGN_OR_RETURN(c.output().shape, GatheredShape(c.shape(0), c.shape(1),
                                                         *axis, batch_dims));
  } else if (c.shape(0).has_rank() && c.shape(1).has_rank() &&
             batch_dims == 0) {
    c.output().shape =
        PartialShape::OfRank(c.shape(0).rank() + c.shape(1).rank() - 1);
  }
  return absl::OkStatus();
}

absl::Status LowerGather(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(const int64_t axis, c.Int(2));
  TFN_ASSIGN_OR_RETURN(
      const Term slices,
      GatherAlong(c.input(0), c.input(1), axis, c.attr<int64_t>("batch_dims")));
  return c.Output(slices);
}

absl::Status RunWhere(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const Tensor x, c.OnHost(0));
  std::vector<int64_t> found;
  VisitDType<kPlain>(x.dtype(), [&]<typename T>() {
    const absl::Span<const T> elements = x.elements<T>();
    for (int64_t i = 0; i < x.num_elements(); ++i) {
      if (Convert<bool>(elements[i])) found.push_back(i);
    }
  });
  TFN_ASSIGN_OR_RETURN(
      Tensor result,
      Tensor::Allocate(DType::kInt64, {std::ssize(found), x.rank()}));
  int64_t* row = result.mutable_elements<int64_t>().data();
  for (int64_t flat : found) {
    for (int64_t axis = x.rank() - 1; axis >= 0; --axis) {
      row[axis] = flat % x.shape()[axis];
      flat /= x.shape()[axis];
    }
    row += x.rank();
  }
  return c.Output(std::move(result));
}

// The mask's axes are those from `first` up to `end`.
Value MaskAxes(const Value& x, const Value& mask, const Subscript::Bound& first,
               const Subscript::Bound& end, const Aux& axis) {
  const Value shape = Shape(x);
  const Value flat = FlattenChecked(
      mask, GetItem(shape, {Subscript{.start = first, .stop = end}}));
  const Value merged =
      Concat({GetItem(shape, {Subscript{.stop = first}}), Stack({Size(mask)}),
              GetItem(shape, {Subscript{.start = end}})},
             0);
  return Gather(Reshape(x, merged), Squeeze(Where(flat), {1}), axis);
}

Value BooleanMaskAt(const Value& x, const Aux& mask, const Aux& axis) {
  TFN_RETURN_IF_ERROR(StatusOf({x, mask, axis}));
  if (!IsInteger(axis.dtype()) || axis.rank() > 0) {
    return TypeError("boolean_mask: axis must be an integer scalar, but is ",
                     axis.spec().ToString());
  }
  const Tensor known = axis.static_value();
  // BooleanMask reports a mask of no known rank.
  if (known || mask.rank() <= 0)
    return BooleanMask(x, mask, known ? IntAt(known, 0) : 0);
  const Value given = Cast(axis, DType::kInt32);
  const Value first =
      Select(Less(given, Like(given, 0)), given + Rank(x), given);
  return MaskAxes(x, mask, first, first + IntConstant(mask.rank()), first);
}

Value WhereOrSelect(const Aux& condition, const std::optional<Value>& x,
                    const std::optional<Value>& y) {
  if (x.has_value() != y.has_value())
    return ValueError("where: `x` and `y` must both be given, or neither");
  return x ? Select(condition, *x, *y) : Where(condition);
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "GatherV2",
      .signature =
          "params: Tparams, indices: Tindices, axis: Taxis -> output: Tparams",
      .types = {{"Tindices", kIndices}, {"Taxis", kIndices}},
      .attrs = {{"batch_dims", 0}},
      .op_class = OpClass::kLinear,
      .infer = InferGather,
      .lower = LowerGather,
      .gradient = [](GradientContext& c) { GatherGradient(c, c.input(2)); },
      .batch =
          [](BatchContext& c) {
            const std::optional<Dims> axis = c.StaticInts(2);
            axis ? BatchGather(c, c.input(0), axis->front()) : c.RowByRow();
          },
  });
  RegisterOp({
      .name = "GatherNd",
      .signature = "params: Tparams, indices: Tindices -> output: Tparams",
      .types = {{"Tindices", kIndices}},
      .op_class = OpClass::kLinear,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(c.output().shape,
                             SelectedShape(c.shape(0), c.shape(1)));
        return absl::OkStatus();
      },
      .lower = [](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const Term slices,
                             GatherAt(c.input(0), c.input(1)));
        return c.Output(slices);
      },
      .gradient = GatherNdGradient,
      .batch =
          [](BatchContext& c) {
            c.SetOutput(GatherNd(c.input(0), c.is_batched(0)
                                                 ? WithRowNumbers(c, 1)
                                                 : c.input(1)));
          },
  });
  RegisterOp({
      .name = "Where",
      .signature = "input: T -> index: int64",
      .types = {{"T", kPlain}},
      .infer =
          [](InferContext& c) {
            return c.Output(Dims{kUnknown, c.shape(0).rank()});
          },
      .run_on_host = RunWhere,
      .batch = BatchRowByRow,
  });
  RegisterApi(
      {.names = "tf.gather",
       .parameters = "params: by_handle, indices, validate_indices: ignored = "
                     "None, axis=None, batch_dims=0, name=None",
       .doc = "The slices of `params` at `indices` along `axis`. "
              "Indices are always checked.",
       .example = "tf.gather([10, 20, 30], [2, 0]) -> [30, 10]"},
      [](const Value& x, const Aux& indices, const std::optional<Aux>& axis,
         int64_t batch_dims) {
        return Gather(x, indices, axis ? *axis : Aux(batch_dims), batch_dims);
      });
  RegisterApi(
      {.names = "tf.gather_nd",
       .parameters = "params, indices, batch_dims=0, name=None, "
                     "bad_indices_policy: "
                     "only('', None, 'DEFAULT', 'ERROR') = ''",
       .doc = "The slices of `params` at the coordinates along the last axis "
              "of `indices`.\n\nThe first `batch_dims` axes of both are a "
              "batch, and the coordinates start after them.",
       .example = "tf.gather_nd([[1, 2], [3, 4]], [[1, 0]]) -> [3]"},
      GatherNd);
  RegisterApi({.names = "tf.where",
               .parameters = "condition: truths, x=None, y=None, name=None",
               .doc = "`x` where `condition` holds and `y` elsewhere. Without "
                      "them, the coordinates where it holds.",
               .example = "tf.where([True, False], [1, 2], 0) -> [1, 0]"},
              WhereOrSelect);
  RegisterApi(
      {.names = "tf.boolean_mask",
       .parameters = "tensor, mask, axis=None or 0, name='boolean_mask'",
       .doc = "The slices of `tensor` for which `mask` holds. The mask's first "
              "axis is at `axis`.",
       .example = "tf.boolean_mask([1, 2, 3], [True, False, True]) -> [1, 3]"},
      BooleanMaskAt);
});

}  // namespace

absl::StatusOr<PartialShape> GatheredShape(const PartialShape& whole,
                                           const PartialShape& indices,
                                           int64_t axis, int64_t batch_dims) {
  if (!whole.has_rank() || !indices.has_rank()) return PartialShape();
  TFN_ASSIGN_OR_RETURN(const GatherAxes at,
                       ResolveGather(axis, batch_dims, whole, indices));
  const DimsView sizes = whole.dims();
  return PartialShape(
      Joined({sizes.first(at.axis), DimsView(indices.dims()).subspan(at.batch),
              sizes.subspan(at.axis + 1)}));
}

absl::StatusOr<Term> GatherAlong(Term whole, Term indices, int64_t axis,
                                 int64_t batch_dims) {
  const Dims shape = whole.shape();
  const Dims index_shape = indices.shape();
  TFN_ASSIGN_OR_RETURN(const GatherAxes at,
                       ResolveGather(axis, batch_dims, shape, index_shape));
  TFN_ASSIGN_OR_RETURN(const PartialShape result,
                       GatheredShape(shape, index_shape, axis, batch_dims));
  const DimsView sizes = shape;
  const int64_t batches = NumElements(sizes.first(at.batch));
  whole = prim::Reshape(
      whole, {batches, NumElements(sizes.subspan(at.batch, at.axis - at.batch)),
              sizes[at.axis], NumElements(sizes.subspan(at.axis + 1))});
  indices = prim::Reshape(
      indices,
      {batches, NumElements(DimsView(index_shape).subspan(at.batch)), 1});
  return prim::Reshape(prim::Gather(whole, indices), result.dims());
}

void GatherGradient(GradientContext& c, const Value& given_axis) {
  const int64_t batch_dims = c.attr<int64_t>("batch_dims");
  const Tensor axis = given_axis.static_value();
  if (axis && IntAt(axis, 0) == 0 && batch_dims == 0) {
    return c.Update(0, [&](const Value& total) {
      // TensorFlow's op needs indices of rank 2 or more.
      const Value indices = ExpandDims(ExpandDims(c.input(1), -1), 0);
      return TensorScatterNdAdd(total, indices, ExpandDims(c.grad(), 0));
    });
  }
  if (const int64_t rank = c.input(0).rank();
      axis && batch_dims == 0 && rank != kUnknown) {
    // With the axis in front, whole slices are added at a time.
    return c.Add(0, [&] {
      const int64_t along = *NormalizeAxis(IntAt(axis, 0), rank);
      const Value shape = c.InputShape(0);
      const Value indices = Reshape(c.input(1), Dims{-1});
      const Value lines = Reshape(
          c.grad(),
          Concat({Before(shape, along), Shape(indices), From(shape, along + 1)},
                 0));
      return SwapAxes(UnsortedSegmentSum(SwapAxes(lines, 0, along), indices,
                                         GetItem(shape, IntConstant(along))),
                      0, along);
    });
  }
  // Gathering the elements' own numbers tells where each result came from.
  c.Add(0, [&] {
    const Value shape = c.InputShape(0);
    const Value count = ReduceProd(shape);
    const Value sources = Gather(Reshape(Range(0, count, 1), shape), c.input(1),
                                 given_axis, batch_dims);
    return Reshape(UnsortedSegmentSum(c.grad(), sources, count), shape);
  });
}

void BatchGather(BatchContext& c, const Value& whole, int64_t axis) {
  const absl::StatusOr<GatherAxes> at = ResolveGather(
      axis, c.attr<int64_t>("batch_dims"), c.row_shape(0), c.row_shape(1));
  if (!at.ok()) return c.SetOutput(at.status());
  if (!c.is_batched(0)) {
    // The rows are one more axis of the indices, so `whole` is not copied.
    const Value indices = MoveAxis(c.input(1), 0, at->batch);
    return c.SetOutput(
        MoveAxis(Gather(whole, indices, at->axis, at->batch), at->axis, 0));
  }
  c.SetOutput(!c.is_batched(1) && at->batch == 0
                  ? Gather(whole, c.input(1), at->axis + 1)
                  : Gather(whole, c.Batched(1), at->axis + 1, at->batch + 1));
}

absl::StatusOr<PartialShape> SelectedShape(const PartialShape& whole,
                                           const PartialShape& indices) {
  if (indices.rank() == 0)
    return InvalidArgument("indices need rank 1 or more");
  const int64_t depth = indices.dim(-1);
  if (!whole.has_rank() || depth == kUnknown) return PartialShape();
  if (depth > whole.rank()) {
    return InvalidArgument("indices of shape ", indices,
                           " are too long for shape ", whole);
  }
  return PartialShape(
      Joined({DimsView(indices.dims()).first(indices.rank() - 1),
              DimsView(whole.dims()).subspan(depth)}));
}

absl::StatusOr<Term> GatherAt(Term whole, Term indices) {
  TFN_ASSIGN_OR_RETURN(const PartialShape result,
                       SelectedShape(whole.shape(), indices.shape()));
  const auto [x, places] = LayOut(whole, indices);
  return prim::Reshape(prim::Gather(x, places), result.dims());
}

void GatherNdGradient(GradientContext& c) {
  c.Update(0, [&](const Value& total) {
    return TensorScatterNdAdd(total, c.input(1), c.grad());
  });
}

std::pair<Term, Term> LayOut(Term x, Term indices) {
  const Dims shape = x.shape();
  const Dims index_shape = indices.shape();
  const int64_t depth = indices.dim(-1);
  const int64_t count =
      NumElements(DimsView(index_shape).first(indices.rank() - 1));
  const int64_t inner = NumElements(DimsView(shape).subspan(depth));
  if (depth == 0) {  // Each index selects the whole tensor.
    return {prim::Reshape(x, {1, 1, 1, inner}),
            prim::Zeros(x.builder(), DType::kInt32, {1, count, 1})};
  }
  return {
      prim::Reshape(x, Joined({{1, 1}, DimsView(shape).first(depth), {inner}})),
      prim::Reshape(indices, {1, count, depth})};
}

Value WithRowNumbers(const BatchContext& c, int input) {
  const Value indices = c.Batched(input);
  const Value numbers = Range(0, c.rows(), 1, indices.dtype());
  const Value column =
      c.WithRows(Concat({Before(c.RowShape(input), -1), IntsConstant({1})}, 0));
  return Concat({BroadcastTo(AlongAxis(numbers, 0, indices), column), indices},
                -1);
}

bool TakesRows(const OpDef& op, ValueSpan inputs, NamedAttrs attrs) {
  if (op.name == "GatherNd" || op.name == "ResourceGatherNd")
    return inputs[1].shape().dim(-1) == 1;
  if (op.name != "GatherV2" && op.name != "ResourceGather") return false;
  const auto batch = std::ranges::find(attrs, std::string_view("batch_dims"),
                                       &NamedAttr::name);
  if (batch != attrs.end() && batch->value.as<int64_t>() != 0) return false;
  if (inputs.size() == 2) return true;
  const Tensor axis = inputs[2].static_value();
  return axis && (IntAt(axis, 0) == 0 ||
                  (IntAt(axis, 0) < 0 && IntAt(axis, 0) == -inputs[0].rank()));
}

Value GatherFromShards(ValueSpan shards, const Value& ids) {
  TFN_RETURN_IF_ERROR(ids.status());
  if (shards.size() == 1) return Gather(shards[0], ids, 0);
  const PartialShape row = shards[0].shape();
  const auto is_alike = [&](const Value& shard) {
    const PartialShape shape = shard.shape();
    return shape.is_known() && shape.dim(0) > 0 && row.rank() == shape.rank() &&
           std::equal(shape.dims().begin() + 1, shape.dims().end(),
                      row.dims().begin() + 1);
  };
  if (row.rank() < 1 || !IsInteger(ids.dtype()) ||
      !std::ranges::all_of(shards, is_alike)) {
    Values parts;
    for (const Value& shard : shards)
      parts.push_back(shard.dtype() == DType::kResource ? ReadVariable(shard)
                                                        : shard);
    return Gather(Concat(parts, 0), ids, 0);
  }
  // A gather of empty rows checks the ids against the whole table.
  int64_t total = 0;
  for (const Value& shard : shards) total += shard.shape().dim(0);
  Value indices = AsIndices(ids);
  indices =
      indices +
      ReduceSum(Gather(Zeros(Dims{total, 0}, indices.dtype()), indices, 0), -1);
  // Each shard gives a row for each id, so that no shape depends on the ids.
  Value rows;
  int64_t start = 0;
  for (const Value& shard : shards) {
    const int64_t size = shard.shape().dim(0);
    const Value own = indices - static_cast<double>(start);
    const Value is_reached = GreaterEqual(own, Like(own, 0));
    Value places = start == 0 ? own : Select(is_reached, own, 0);
    if (&shard != &shards.back())
      places =
          Select(Less(own, Like(own, static_cast<double>(size))), places, 0);
    const Value part = Gather(shard, places, 0);
    Value chosen = is_reached;
    for (int64_t axis = 1; axis < row.rank(); ++axis)
      chosen = ExpandDims(chosen, -1);
    rows = start == 0 ? part : Select(chosen, part, rows);
    start += size;
  }
  return rows;
}

Value Gather(const Value& x, const Aux& indices, const Aux& axis,
             int64_t batch_dims) {
  if (x.dtype() == DType::kResource) {
    // No reading of the whole is left for a tape to keep, which would make the
    // next write copy the variable.
    const Tensor known = axis.static_value();
    if (!known || known.rank() != 0 || !IsInteger(known.dtype()) ||
        IntAt(known, 0) != 0 || batch_dims != 0) {
      return Gather(ReadVariable(x), indices, axis, batch_dims);
    }
    return Apply("ResourceGather", {x, AsIndices(indices)},
                 {{"dtype", x.spec().inner}});
  }
  return Apply("GatherV2", {x, AsIndices(indices), axis},
               {{"batch_dims", batch_dims}});
}

Value GatherNd(const Value& x, const Aux& given, int64_t batch_dims) {
  const Value indices = AsIndices(given);
  if (x.dtype() == DType::kResource) {
    if (batch_dims != 0) return GatherNd(ReadVariable(x), indices, batch_dims);
    return Apply("ResourceGatherNd", {x, indices}, {{"dtype", x.spec().inner}});
  }
  if (batch_dims == 0) return Apply("GatherNd", {x, indices});
  TFN_RETURN_IF_ERROR(StatusOf({x, indices}));
  const auto fits = [&](const Value& value) {
    return !value.shape().has_rank() || batch_dims < value.rank();
  };
  if (batch_dims < 0 || batch_dims > kMaxRank || !fits(x) || !fits(indices)) {
    return ValueError("gather_nd: batch_dims ", batch_dims, " does not fit ",
                      x.shape(), " and indices of shape ", indices.shape());
  }
  // Each index gets the coordinates of its place in the batch before it.
  const Value column =
      Concat({Before(Shape(indices), -1), IntsConstant({1})}, 0);
  Values coordinates;
  for (int64_t axis = 0; axis < batch_dims; ++axis) {
    TFN_RETURN_IF_ERROR(MergeSizes(x.shape().dim(axis),
                                   indices.shape().dim(axis),
                                   "gather_nd: batch sizes")
                            .status());
    const Value places = Range(0, SizeAlong(x, axis), 1, indices.dtype());
    coordinates.push_back(
        BroadcastTo(AlongAxis(places, axis, indices), column));
  }
  coordinates.push_back(indices);
  return GatherNd(x, Concat(coordinates, -1));
}

Value Where(const Value& condition) { return Apply("Where", {condition}); }

Value BooleanMask(const Value& x, const Aux& mask, int64_t axis) {
  TFN_RETURN_IF_ERROR(StatusOf({x, mask}));
  const int64_t rank = mask.rank();
  if (rank <= 0)
    return ValueError("boolean_mask: the mask needs a known rank of 1 or more");
  if (axis < 0) axis += x.rank();
  const bool fits =
      !x.shape().has_rank() ||
      (axis + rank <= x.rank() &&
       mask.shape().Intersect(DimsView(x.shape().dims())
                                  .subspan(std::max<int64_t>(axis, 0), rank)));
  if (axis < 0 || !fits) {
    return ValueError("boolean_mask: a mask of shape ", mask.shape(),
                      " does not fit ", x.shape(), " at axis ", axis);
  }
  return MaskAxes(x, mask, axis, axis + rank, axis);
}

}  // namespace tfn
