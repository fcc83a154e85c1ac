// Makes dense and sparse tensors of ragged ones.

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/host_op.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/ragged/ragged.h"

namespace tfn {
namespace {

using Names = std::vector<std::string>;
using NestedSplits = std::vector<Dims>;  // The outermost axis is first.

constexpr int kFirstPartition = 3;  // Among the inputs of RaggedTensorToTensor.

// The shape of the smallest dense tensor that holds the ragged one.
absl::StatusOr<Dims> BoundingShape(const NestedSplits& nested,
                                   const Tensor& values) {
  Dims shape = {std::ssize(nested[0]) - 1};
  for (size_t axis = 0; axis < nested.size(); ++axis) {
    const Dims& splits = nested[axis];
    TFN_RETURN_IF_ERROR(CheckRowSplits(
        splits, axis + 1 < nested.size() ? std::ssize(nested[axis + 1]) - 1
                                         : values.shape()[0]));
    int64_t width = 0;
    for (size_t i = 1; i < splits.size(); ++i)
      width = std::max(width, splits[i] - splits[i - 1]);
    shape.push_back(width);
  }
  return Joined({shape, DimsView(values.shape()).subspan(1)});
}

absl::StatusOr<DimsView> ElementShape(const PartialShape& values) {
  if (values.rank() == 0)
    return InvalidArgument("the values of a ragged tensor cannot be a scalar");
  return DimsView(values.dims()).subspan(values.has_rank() ? 1 : 0);
}

absl::Status InferToTensor(InferContext& c) {
  const Names& kinds = c.attr<Names>("row_partition_types");
  if (std::ssize(kinds) != c.num_inputs() - kFirstPartition) {
    return InvalidArgument("there are ", kinds.size(), " types for ",
                           c.num_inputs() - kFirstPartition, " row partitions");
  }
  const bool is_counted = kinds[0] == "FIRST_DIM_SIZE" && kinds.size() > 1;
  for (int i = 0; i < std::ssize(kinds); ++i) {
    const bool is_count = i == 0 && is_counted;
    if (!is_count && kinds[i] != "ROW_SPLITS" &&
        (i == 0 || kinds[i] != "VALUE_ROWIDS")) {
      return InvalidArgument("row partition ", i, " cannot be ", kinds[i]);
    }
    TFN_RETURN_IF_ERROR(
        c.ShapeOfRank(kFirstPartition + i, is_count ? 0 : 1).status());
  }
  const int64_t outer = std::ssize(kinds) + (is_counted ? 0 : 1);
  TFN_ASSIGN_OR_RETURN(const PartialShape asked, c.AsShape(0, true));
  TFN_ASSIGN_OR_RETURN(const DimsView element, ElementShape(c.shape(1)));
  if (!c.shape(1).has_rank()) return c.Output(asked);
  const std::optional<PartialShape> shape =
      asked.Intersect(Joined({Dims(outer, kUnknown), element}));
  if (!shape) {
    return InvalidArgument("the shape ", asked, " does not fit ", outer - 1,
                           " ragged axes and values of shape ", c.shape(1));
  }
  const absl::StatusOr<PartialShape> both = Broadcast(c.shape(2), element);
  if (!both.ok() || !both->Intersect(element)) {
    return InvalidArgument("a default_value of shape ", c.shape(2),
                           " does not broadcast to ", ShapeText(element));
  }
  return c.Output(*shape);
}

absl::StatusOr<NestedSplits> ReadPartitions(HostOp& c) {
  NestedSplits nested;
  int64_t rows = 0;
  for (int i = kFirstPartition;
       const std::string& kind : c.attr<Names>("row_partition_types")) {
    Dims given = c.Ints(i++);
    if (kind == "FIRST_DIM_SIZE") {
      rows = given[0];
    } else if (kind == "ROW_SPLITS") {
      rows = given.empty() ? 0 : given.back();
      nested.push_back(std::move(given));
    } else if (rows < 0 || !std::ranges::is_sorted(given) ||
               (!given.empty() && (given[0] < 0 || given.back() >= rows))) {
      return InvalidArgument("row ids must ascend within [0, ", rows, ")");
    } else {
      TFN_RETURN_IF_ERROR(c.Reserve(rows, 2 * sizeof(int64_t)));
      Dims& splits = nested.emplace_back(rows + 1, 0);
      for (const int64_t row : given) ++splits[row + 1];
      std::partial_sum(splits.begin(), splits.end(), splits.begin());
      rows = std::ssize(given);
    }
  }
  return nested;
}

// Broadcasts `value` to the last `rank` axes of `out`, and then to all.
absl::Status FillWith(const Tensor& value, int64_t rank, Tensor& out) {
  const DimsView element = DimsView(out.shape()).last(rank);
  const Dims own = Joined({Dims(rank - value.rank(), 1), value.shape()});
  const Dims strides = StridesOf(own);
  int64_t done = value.num_elements() == 1 ? 1 : NumElements(element);
  for (int64_t i = 0; i < done; ++i) {
    int64_t source = 0;
    for (int64_t axis = rank - 1, rest = i; axis >= 0; rest /= element[axis--])
      source += rest % element[axis] % own[axis] * strides[axis];
    TFN_RETURN_IF_ERROR(CopyElements(value, source, out, i, 1));
  }
  for (const int64_t total = out.num_elements(); done < total; done *= 2) {
    TFN_RETURN_IF_ERROR(
        CopyElements(out, 0, out, done, std::min(done, total - done)));
  }
  return absl::OkStatus();
}

absl::Status RunToTensor(HostOp& c) {
  const Tensor& values = c.input(1);
  TFN_ASSIGN_OR_RETURN(const NestedSplits nested, ReadPartitions(c));
  TFN_ASSIGN_OR_RETURN(Dims shape, BoundingShape(nested, values));
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const int64_t asked = c.inferred().shape.dim(axis);
    if (asked != kUnknown) shape[axis] = asked;
  }
  TFN_ASSIGN_OR_RETURN(Tensor out, Tensor::Allocate(values.dtype(), shape));
  if (out.num_elements() == 0) return c.Output(0, std::move(out));
  if (out.dtype() == DType::kString) {
    int64_t longest = 0;
    for (const std::string& text : c.strings(2))
      longest = std::max(longest, std::ssize(text));
    if (longest > 0)
      TFN_RETURN_IF_ERROR(c.Reserve(out.num_elements(), longest));
  }
  TFN_RETURN_IF_ERROR(FillWith(c.input(2), values.rank() - 1, out));

  // The rows of one axis that are kept, with the place of each in `out`.
  std::vector<std::pair<int64_t, int64_t>> rows;
  for (int64_t i = 0; i < std::min(shape[0], std::ssize(nested[0]) - 1); ++i)
    rows.emplace_back(i, i);
  const int64_t size = NumElements(DimsView(values.shape()).subspan(1));
  for (size_t axis = 0; axis < nested.size(); ++axis) {
    const int64_t width = shape[axis + 1];
    for (const auto& [row, place] : std::exchange(rows, {})) {
      const int64_t start = nested[axis][row];
      const int64_t count = std::min(width, nested[axis][row + 1] - start);
      TFN_RETURN_IF_ERROR(c.Step(count + 1));
      if (axis + 1 == nested.size()) {
        TFN_RETURN_IF_ERROR(CopyElements(values, start * size, out,
                                         place * width * size, count * size));
        continue;
      }
      for (int64_t i = 0; i < count; ++i)
        rows.emplace_back(start + i, place * width + i);
    }
  }
  return c.Output(0, std::move(out));
}

// The op itself, applied to the numbers of the elements of the values and the
// default, tells where each element of the result came from.
void ToTensorGradient(GradientContext& c) {
  const Value shapes[] = {c.InputShape(1), c.InputShape(2)};
  const Value count = ReduceProd(shapes[0]);
  const Value total = count + ReduceProd(shapes[1]);
  Values inputs(c.inputs().begin(), c.inputs().end());
  inputs[1] = Reshape(Range(0, count, 1), shapes[0]);
  inputs[2] = Reshape(Range(count, total, 1), shapes[1]);
  const Value sums =
      UnsortedSegmentSum(c.grad(), Apply(c.op(), inputs, c.attrs()), total);
  c.Add(1, [&] {
    return Reshape(Slice(sums, Dims{0}, Stack({count})), shapes[0]);
  });
  c.Add(2, [&] {
    return Reshape(Slice(sums, Stack({count}), Dims{-1}), shapes[1]);
  });
}

Value ToTensor(const Value& values, AuxSpan splits,
               const std::optional<Value>& default_value, const Aux& shape) {
  Values inputs = {
      shape, values,
      default_value ? *default_value : Zeros(Dims(), values.dtype())};
  inputs.insert(inputs.end(), splits.begin(), splits.end());
  return Apply("RaggedTensorToTensor", inputs,
               {{"row_partition_types", Names(splits.size(), "ROW_SPLITS")}});
}

absl::Status InferToSparse(InferContext& c) {
  const int axes = c.num_inputs() - 1;
  for (int i = 0; i < axes; ++i)
    TFN_RETURN_IF_ERROR(c.ShapeOfRank(i, 1).status());
  const PartialShape& values = c.shape(axes);
  TFN_RETURN_IF_ERROR(ElementShape(values).status());
  const int64_t rank = values.has_rank() ? axes + values.rank() : kUnknown;
  c.output(0).shape = Dims{values.num_elements(), rank};
  c.output(1).shape = Dims{values.num_elements()};
  c.output(2).shape = Dims{rank};
  return absl::OkStatus();
}

absl::Status RunToSparse(HostOp& c) {
  const int axes = c.num_inputs() - 1;
  const Tensor& values = c.input(axes);
  NestedSplits nested;
  for (int i = 0; i < axes; ++i) nested.push_back(c.Ints(i));
  TFN_ASSIGN_OR_RETURN(const Dims shape, BoundingShape(nested, values));
  const int64_t count = values.num_elements();
  const int64_t rank = std::ssize(shape);
  TFN_ASSIGN_OR_RETURN(const absl::Span<int64_t> indices,
                       c.Allocate<int64_t>(0, {count, rank}));
  Dims rows(axes, 0);  // Of the current element, along each ragged axis.
  for (int64_t i = 0; i < count; ++i) {
    TFN_RETURN_IF_ERROR(c.Step(rank));
    const absl::Span<int64_t> index = indices.subspan(i * rank, rank);
    int64_t place = i;
    for (int64_t axis = rank - 1; axis > axes; place /= shape[axis--])
      index[axis] = place % shape[axis];
    for (int axis = axes - 1; axis >= 0; place = rows[axis--]) {
      while (nested[axis][rows[axis] + 1] <= place) ++rows[axis];
      index[axis + 1] = place - nested[axis][rows[axis]];
    }
    index[0] = place;
  }
  TFN_RETURN_IF_ERROR(c.Output(1, values.View(values.dtype(), {count})));
  return c.OutputInts(2, shape);
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "RaggedTensorToTensor",
      .signature = "shape: Tshape, values: T, default_value: T, "
                   "row_partition_tensors: num_row_partition_tensors*Tindex -> "
                   "result: T",
      .types = {{"Tshape", kIndices}, {"Tindex", kIndices}},
      .attrs = {{"row_partition_types", AttrKind::kStrings}},
      .op_class = OpClass::kLinear,
      .infer = InferToTensor,
      .run_on_host = HostKernel(RunToTensor),
      .gradient = ToTensorGradient,
      .batch = BatchRowByRow,
  });
  RegisterOp({
      .name = "RaggedTensorToSparse",
      .signature = "rt_nested_splits: RAGGED_RANK*Tsplits, rt_dense_values: T "
                   "-> sparse_indices: int64, sparse_values: T, "
                   "sparse_dense_shape: int64",
      .types = {{"Tsplits", kIndices}},
      .infer = InferToSparse,
      .run_on_host = HostKernel(RunToSparse),
      .gradient =
          [](GradientContext& c) {
            const int last = c.num_inputs() - 1;
            c.Add(last, [&] { return Reshape(c.grad(1), c.InputShape(last)); });
          },
      .batch = BatchRowByRow,
  });
  RegisterApi({.names = "tf::ragged_to_tensor",
               .doc = "Pads a ragged tensor to a dense one. A size in `shape` "
                      "other than -1 pads or cuts its axis. In Python it is "
                      "`RaggedTensor.to_tensor`.",
               .cpp_parameters = "flat_values, nested_row_splits, "
                                 "default_value=None, shape=-1"},
              ToTensor);
  RegisterApi({.names = "tf::ragged_to_sparse",
               .doc = "The indices, the values and the dense shape of a sparse "
                      "tensor with the elements of a ragged one. In Python it "
                      "is `RaggedTensor.to_sparse`.",
               .cpp_parameters = "flat_values, nested_row_splits"},
              [](const Value& values, AuxSpan splits) {
                Values inputs(splits.begin(), splits.end());
                inputs.push_back(values);
                return ApplyN("RaggedTensorToSparse", inputs);
              });
});

}  // namespace
}  // namespace tfn
