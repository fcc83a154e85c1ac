// Ops that read and write at indices that are data.

#include "core/ops/array/gather.h"

#include <algorithm>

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
  const std::optional<int64_t> given = c.Int(2);
  if (!c.shape(0).has_rank() || !c.shape(1).has_rank()) return absl::OkStatus();
  if (!given) {
    if (c.attr<int64_t>("batch_dims") != 0) return absl::OkStatus();
    return c.Output(
        PartialShape::OfRank(c.shape(0).rank() + c.shape(1).rank() - 1));
  }
  TFN_ASSIGN_OR_RETURN(const GatherAxes at,
                       ResolveGather(*given, c.attr<int64_t>("batch_dims"),
                                     c.shape(0), c.shape(1)));
  const DimsView params = c.shape(0).dims();
  return c.Output(Joined({params.first(at.axis),
                          DimsView(c.shape(1).dims()).subspan(at.batch),
                          params.subspan(at.axis + 1)}));
}

absl::Status LowerGather(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(const int64_t given, c.Int(2));
  TFN_ASSIGN_OR_RETURN(const GatherAxes at,
                       ResolveGather(given, c.attr<int64_t>("batch_dims"),
                                     c.info(0).shape, c.info(1).shape));
  const DimsView params = c.info(0).shape.dims();
  const int64_t batches = NumElements(params.first(at.batch));
  const Term x = prim::Reshape(
      c.input(0),
      {batches, NumElements(params.subspan(at.batch, at.axis - at.batch)),
       params[at.axis], NumElements(params.subspan(at.axis + 1))});
  const Term indices = prim::Reshape(
      c.input(1),
      {batches, NumElements(DimsView(c.info(1).shape.dims()).subspan(at.batch)),
       1});
  return c.Output(prim::Reshape(prim::Gather(x, indices), c.output_shape()));
}

void GatherGradient(GradientContext& c) {
  const int64_t batch_dims = c.attr<int64_t>("batch_dims");
  const Tensor axis = c.input(2).static_value();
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
                                 c.input(2), batch_dims);
    return Reshape(UnsortedSegmentSum(c.grad(), sources, count), shape);
  });
}

// The shape of what `indices` selects from a tensor of shape `whole`.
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

absl::Status InferScatter(InferContext& c, PartialShape whole, int indices,
                          int updates) {
  TFN_RETURN_IF_ERROR(CheckUpdates(whole, c.shape(indices), c.shape(updates)));
  return c.Output(std::move(whole));
}

// A tensor and its N-d indices, laid out for GATHER and SCATTER.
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

Term ScatterInto(tfn_op combiner, Term x, Term indices, Term updates) {
  const auto [base, places] = LayOut(x, indices);
  updates = prim::Reshape(updates, {1, 1, places.dim(1), base.dim(-1)});
  return prim::Reshape(prim::Scatter(combiner, base, places, updates),
                       x.shape());
}

// One op, so that no other thread's write comes between its read and its write.
void DefineVariableScatter(std::string_view name, tfn_op combiner) {
  RegisterOp({
      .name = name,
      .signature = "ref: resource, indices: Tindices, updates: T ->",
      .types = {{"T", combiner == 0 ? kData : kNumbers},
                {"Tindices", kIndices}},
      .effect = Effect::kWrites,
      .infer = [](InferContext& c) -> absl::Status {
        const DType held = c.input(0).inner;
        if (held != DType::kInvalid && held != c.input(2).dtype) {
          return TypeError("the variable is ", held, ", but the updates are ",
                           c.input(2).dtype);
        }
        return CheckUpdates(c.shape(0), c.shape(1), c.shape(2));
      },
      .lower = [combiner](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const Term old, c.ReadVariable(0));
        TFN_RETURN_IF_ERROR(
            CheckUpdates(old.shape(), c.info(1).shape, c.info(2).shape));
        return c.WriteVariable(
            0, ScatterInto(combiner, old, c.input(1), c.input(2)));
      },
  });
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

void DefineTensorScatter(std::string_view name, tfn_op combiner) {
  RegisterOp({
      .name = name,
      .signature = "tensor: T, indices: Tindices, updates: T -> output: T",
      .types = {{"T", combiner == 0 ? kData : kNumbers},
                {"Tindices", kIndices}},
      .op_class = OpClass::kLinear,
      .infer =
          [](InferContext& c) { return InferScatter(c, c.shape(0), 1, 2); },
      .lower =
          [combiner](LowerContext& c) {
            return c.Output(
                ScatterInto(combiner, c.input(0), c.input(1), c.input(2)));
          },
      .gradient =
          [combiner](GradientContext& c) {
            c.Add(2, [&] {
              return combiner == 0 ? UpdatesGradient(c)
                                   : GatherNd(c.grad(), c.input(1));
            });
            c.Add(0, [&] {
              if (combiner != 0) return c.grad();
              return TensorScatterNdUpdate(
                  c.grad(), c.input(1),
                  Zeros(c.InputShape(2), c.grad().dtype()));
            });
          },
  });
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
      .gradient = GatherGradient,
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
      .lower =
          [](LowerContext& c) {
            const auto [x, indices] = LayOut(c.input(0), c.input(1));
            return c.Output(
                prim::Reshape(prim::Gather(x, indices), c.output_shape()));
          },
      .gradient =
          [](GradientContext& c) {
            c.Update(0, [&](const Value& total) {
              return TensorScatterNdAdd(total, c.input(1), c.grad());
            });
          },
  });
  RegisterOp({
      .name = "ScatterNd",
      .signature =
          "indices: Tindices, updates: T, shape: Tindices -> output: T",
      .types = {{"T", kPlain}, {"Tindices", kIndices}},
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
  });
  DefineTensorScatter("TensorScatterUpdate", 0);
  DefineTensorScatter("TensorScatterAdd", TFN_OP_ADD);
  DefineVariableScatter("ResourceScatterNdUpdate", 0);
  DefineVariableScatter("ResourceScatterNdAdd", TFN_OP_ADD);
  RegisterOp({
      .name = "Where",
      .signature = "input: T -> index: int64",
      .types = {{"T", kPlain}},
      .infer =
          [](InferContext& c) {
            return c.Output(Dims{kUnknown, c.shape(0).rank()});
          },
      .run_on_host = RunWhere,
  });
  RegisterApi({.names = "tf.gather",
               .parameters = "params, indices, validate_indices: ignored = "
                             "None, axis=None, batch_dims=0, name=None",
               .doc = "The slices of `params` at `indices` along `axis`. "
                      "Indices are always checked.",
               .example = "tf.gather([10, 20, 30], [2, 0]) -> [30, 10]"},
              [](const Value& x, const Aux& indices,
                 const std::optional<Aux>& axis, int64_t batch_dims) {
                return Gather(x, indices, axis ? *axis : Aux(batch_dims),
                              batch_dims);
              });
  RegisterApi(
      {.names = "tf.gather_nd",
       .parameters =
           "params, indices, batch_dims=0, name=None, bad_indices_policy: "
           "only('', None, 'DEFAULT', 'ERROR') = ''",
       .doc = "The slices of `params` at the coordinates along the last axis "
              "of `indices`.\n\nThe first `batch_dims` axes of both are a "
              "batch, and the coordinates start after them.",
       .example = "tf.gather_nd([[1, 2], [3, 4]], [[1, 0]]) -> [3]"},
      GatherNd);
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
  RegisterApi(
      {.names = "tf.tensor_scatter_nd_add",
       .parameters = "tensor, indices, updates, bad_indices_policy: only('', "
                     "None, 'DEFAULT', 'ERROR') = '', name=None",
       .doc = "`tensor`, with `updates` added to its slices at the coordinates "
              "in `indices`.",
       .example = "tf.tensor_scatter_nd_add([1, 2], [[1]], [9]) -> [1, 11]"},
      TensorScatterNdAdd);
  RegisterBuilder("scatter_nd_update_variable", ScatterNdUpdateVariable);
  RegisterBuilder("scatter_nd_add_variable", ScatterNdAddVariable);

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

Value Gather(const Value& x, const Aux& indices, const Aux& axis,
             int64_t batch_dims) {
  return Apply("GatherV2", {x, AsIndices(indices), axis},
               {{"batch_dims", batch_dims}});
}

Value GatherNd(const Value& x, const Aux& given, int64_t batch_dims) {
  const Value indices = AsIndices(given);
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

Value ScatterNd(const Aux& indices, const Value& updates, const Aux& shape) {
  // The op takes one dtype for both.
  const bool widens = IsIn(indices.dtype(), kIndices) &&
                      IsIn(shape.dtype(), kIndices) &&
                      indices.dtype() != shape.dtype();
  if (!widens) return Apply("ScatterNd", {indices, updates, shape});
  return Apply("ScatterNd", {Cast(indices, DType::kInt64), updates,
                             Cast(shape, DType::kInt64)});
}

Value ScatterNdUpdateVariable(const Aux& handle, const Aux& indices,
                              const Value& updates) {
  return Apply("ResourceScatterNdUpdate", {handle, indices, updates});
}

Value ScatterNdAddVariable(const Aux& handle, const Aux& indices,
                           const Value& updates) {
  return Apply("ResourceScatterNdAdd", {handle, indices, updates});
}

Value TensorScatterNdUpdate(const Value& x, const Aux& indices,
                            const Value& updates) {
  return Apply("TensorScatterUpdate", {x, indices, updates});
}

Value TensorScatterNdAdd(const Value& x, const Aux& indices,
                         const Value& updates) {
  return Apply("TensorScatterAdd", {x, indices, updates});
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
