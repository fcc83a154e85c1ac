// Ops that sort slices into groups whose sizes depend on the data.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/ops/array/batching.h"
#include "core/ops/array/gather.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using Numbers = std::vector<int64_t>;

// Copies one slice of `width` elements between host tensors.
void CopySlice(const Tensor& from, int64_t source, Tensor& to, int64_t target,
               int64_t width) {
  if (width == 0) return;
  if (from.dtype() == DType::kString) {
    std::copy_n(&from.elements<std::string>()[source * width], width,
                &to.mutable_elements<std::string>()[target * width]);
    return;
  }
  const size_t bytes = width * SizeOf(from.dtype());
  std::memcpy(static_cast<char*>(to.mutable_raw()) + target * bytes,
              static_cast<const char*>(from.raw()) + source * bytes, bytes);
}

absl::StatusOr<Tensor> SlicesAt(const Tensor& x, const Numbers& places,
                                DimsView slice = {}) {
  TFN_ASSIGN_OR_RETURN(
      Tensor result,
      Tensor::Allocate(x.dtype(), Joined({{std::ssize(places)}, slice})));
  const int64_t width = NumElements(slice);
  for (int64_t i = 0; i < std::ssize(places); ++i)
    CopySlice(x, places[i], result, i, width);
  return result;
}

absl::StatusOr<Tensor> VectorOf(DType dtype, const Numbers& numbers) {
  TFN_ASSIGN_OR_RETURN(Tensor vector,
                       Tensor::Allocate(dtype, {std::ssize(numbers)}));
  VisitDType<kIndices>(dtype, [&]<typename T>() {
    std::ranges::transform(numbers, vector.mutable_elements<T>().begin(),
                           [](int64_t n) { return static_cast<T>(n); });
  });
  return vector;
}

// Numbers distinct elements in the order in which it meets them. As for ==, the
// two zeros are one element, and each NaN is a new one.
class Numbering {
 public:
  int64_t count() const { return count_; }

  // `x` must outlive this.
  int64_t Of(const Tensor& x, int64_t i) {
    int64_t number = count_;
    if (x.dtype() == DType::kString) {
      number =
          texts_.emplace(x.elements<std::string>()[i], count_).first->second;
    } else if (!IsFloat(x.dtype())) {
      number = bits_.emplace(IntAt(x, i), count_).first->second;
    } else if (const double value = DoubleAt(x, i); !std::isnan(value)) {
      const int64_t bits = value == 0 ? 0 : std::bit_cast<int64_t>(value);
      number = bits_.emplace(bits, count_).first->second;
    }
    if (number == count_) ++count_;
    return number;
  }

 private:
  absl::flat_hash_map<int64_t, int64_t> bits_;
  absl::flat_hash_map<std::string_view, int64_t> texts_;
  int64_t count_ = 0;
};

absl::Status CheckVector(const Tensor& x) {
  if (x.rank() == 1) return absl::OkStatus();
  return InvalidArgument("expected a vector, but got the shape ",
                         ShapeText(x.shape()));
}

absl::Status InferUnique(InferContext& c) {
  for (ValueInfo& output : c.outputs()) output.shape = PartialShape::OfRank(1);
  TFN_ASSIGN_OR_RETURN(c.output(1).shape, c.ShapeOfRank(0, 1));
  return absl::OkStatus();
}

absl::Status RunUnique(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const Tensor x, c.OnHost(0));
  TFN_RETURN_IF_ERROR(CheckVector(x));
  Numbering numbering;
  Numbers numbers(x.num_elements());
  Numbers firsts;
  for (int64_t i = 0; i < x.num_elements(); ++i) {
    numbers[i] = numbering.Of(x, i);
    if (numbers[i] == std::ssize(firsts)) firsts.push_back(i);
  }
  TFN_ASSIGN_OR_RETURN(c.outputs()[1],
                       VectorOf(c.attr<DType>("out_idx"), numbers));
  return c.Output(SlicesAt(x, firsts));
}

// The elements of `x` that are not in `y`, and their places.
absl::StatusOr<std::pair<Tensor, Tensor>> Difference(const Tensor& x,
                                                     const Tensor& y,
                                                     DType index_type) {
  TFN_RETURN_IF_ERROR(CheckVector(x));
  TFN_RETURN_IF_ERROR(CheckVector(y));
  Numbering numbering;
  for (int64_t i = 0; i < y.num_elements(); ++i) numbering.Of(y, i);
  const int64_t excluded = numbering.count();
  Numbers places;
  for (int64_t i = 0; i < x.num_elements(); ++i) {
    if (numbering.Of(x, i) >= excluded) places.push_back(i);
  }
  TFN_ASSIGN_OR_RETURN(Tensor kept, SlicesAt(x, places));
  TFN_ASSIGN_OR_RETURN(Tensor indices, VectorOf(index_type, places));
  return std::pair(std::move(kept), std::move(indices));
}

// Its inputs are mostly axes, and its results then constants.
absl::Status InferDifference(InferContext& c) {
  for (const int i : {0, 1}) {
    TFN_RETURN_IF_ERROR(c.ShapeOfRank(i, 1).status());
    c.output(i).shape = PartialShape::OfRank(1);
  }
  if (!c.input(0).constant || !c.input(1).constant) return absl::OkStatus();
  TFN_ASSIGN_OR_RETURN(
      std::tie(c.output(0).constant, c.output(1).constant),
      Difference(c.input(0).constant, c.input(1).constant, c.output(1).dtype));
  c.output(0).shape = c.output(1).shape = c.output(0).constant.shape();
  return absl::OkStatus();
}

absl::Status RunDifference(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const Tensor x, c.OnHost(0));
  TFN_ASSIGN_OR_RETURN(const Tensor y, c.OnHost(1));
  TFN_ASSIGN_OR_RETURN(std::tie(c.outputs()[0], c.outputs()[1]),
                       Difference(x, y, c.attr<DType>("out_idx")));
  return absl::OkStatus();
}

absl::Status ShapeDependsOnData() {
  return Unimplemented("its shape depends on the data");
}

// The shape of the slices of `data`, of which there is one for each index.
absl::StatusOr<PartialShape> SliceShape(const PartialShape& data,
                                        const PartialShape& indices) {
  if (!data.has_rank() || !indices.has_rank()) return PartialShape();
  const DimsView dims = data.dims();
  if (indices.rank() > data.rank() ||
      !indices.Intersect(dims.first(indices.rank()))) {
    return InvalidArgument("the shape of the data, ", data,
                           ", must start with that of the indices, ", indices);
  }
  return PartialShape(dims.subspan(indices.rank()));
}

absl::Status InferPartition(InferContext& c) {
  if (c.outputs().empty())
    return InvalidArgument("num_partitions must be 1 or more");
  TFN_ASSIGN_OR_RETURN(const PartialShape slice,
                       SliceShape(c.shape(0), c.shape(1)));
  for (ValueInfo& output : c.outputs())
    output.shape = StackedShape(kUnknown, slice);
  return absl::OkStatus();
}

absl::Status RunPartition(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const Tensor data, c.OnHost(0));
  TFN_ASSIGN_OR_RETURN(const Tensor partitions, c.OnHost(1));
  TFN_ASSIGN_OR_RETURN(const PartialShape slice,
                       SliceShape(data.shape(), partitions.shape()));
  std::vector<Numbers> places(c.outputs().size());
  int64_t next = 0;
  for (const int32_t part : partitions.elements<int32_t>()) {
    if (part < 0 || part >= std::ssize(places)) {
      return InvalidArgument("partition ", part, " is out of range [0, ",
                             places.size(), ")");
    }
    places[part].push_back(next++);
  }
  for (size_t i = 0; i < places.size(); ++i) {
    TFN_ASSIGN_OR_RETURN(c.outputs()[i],
                         SlicesAt(data, places[i], slice.dims()));
  }
  return absl::OkStatus();
}

Value PartitionGradient(GradientContext& c) {
  const Value& partitions = c.input(1);
  const Value places =
      Reshape(Range(0, Size(partitions), 1), Shape(partitions));
  TFN_ASSIGN_OR_RETURN(Values inputs,
                       ApplyN(c.op(), {places, partitions}, c.attrs()));
  for (int i = 0; i < c.num_outputs(); ++i) inputs.push_back(c.grad(i));
  return Reshape(Apply("DynamicStitch", inputs), c.InputShape(0));
}

// `shapes` are those of all inputs, and `indices` null where they are unknown.
absl::StatusOr<PartialShape> StitchedShape(
    absl::Span<const PartialShape> shapes, absl::Span<const Tensor> indices) {
  PartialShape slice;
  int64_t rows = 0;
  for (size_t i = 0; i < indices.size(); ++i) {
    TFN_ASSIGN_OR_RETURN(const PartialShape own,
                         SliceShape(shapes[indices.size() + i], shapes[i]));
    const std::optional<PartialShape> both = slice.Intersect(own);
    if (!both)
      return InvalidArgument("the slices differ in shape: ", slice, " and ",
                             own);
    slice = *both;
    if (!indices[i]) rows = kUnknown;
    if (rows == kUnknown) continue;
    for (const int64_t index : indices[i].elements<int32_t>()) {
      if (index < 0) return InvalidArgument("an index cannot be ", index);
      rows = std::max(rows, index + 1);
    }
  }
  return StackedShape(rows, slice);
}

// It does not ask for the indices, or each new set would be compiled anew.
absl::Status InferStitch(InferContext& c) {
  std::vector<PartialShape> shapes;
  std::vector<Tensor> indices;
  for (int i = 0; i < c.num_inputs(); ++i) {
    shapes.push_back(c.shape(i));
    if (2 * i < c.num_inputs()) indices.push_back(c.input(i).constant);
  }
  TFN_ASSIGN_OR_RETURN(c.output().shape, StitchedShape(shapes, indices));
  return absl::OkStatus();
}

absl::Status LowerStitch(LowerContext& c) {
  const Dims shape = c.output_shape();
  if (shape[0] == kUnknown) return ShapeDependsOnData();
  const int64_t width = NumElements(DimsView(shape).subspan(1));
  const int parts = c.num_inputs() / 2;
  Term result =
      prim::Zeros(c.builder(), c.output_dtype(), {1, 1, shape[0], width});
  for (int i = 0; i < parts; ++i) {
    const int64_t count = c.info(i).shape.num_elements();
    result =
        prim::Scatter(0, result, prim::Reshape(c.input(i), {1, count, 1}),
                      prim::Reshape(c.input(parts + i), {1, 1, count, width}));
  }
  return c.Output(prim::Reshape(result, shape));
}

absl::Status RunStitch(HostContext& c) {
  std::vector<PartialShape> shapes;
  std::vector<Tensor> inputs;
  for (int i = 0; i < c.num_inputs(); ++i) {
    TFN_ASSIGN_OR_RETURN(inputs.emplace_back(), c.OnHost(i));
    shapes.emplace_back(inputs.back().shape());
  }
  const size_t parts = inputs.size() / 2;
  TFN_ASSIGN_OR_RETURN(
      const PartialShape shape,
      StitchedShape(shapes, absl::MakeConstSpan(inputs).first(parts)));
  TFN_ASSIGN_OR_RETURN(Tensor result,
                       Tensor::Zeros(inputs.back().dtype(), shape.dims()));
  const int64_t width = NumElements(DimsView(shape.dims()).subspan(1));
  for (size_t i = 0; i < parts; ++i) {
    int64_t next = 0;
    for (const int32_t index : inputs[i].elements<int32_t>())
      CopySlice(inputs[parts + i], next++, result, index, width);
  }
  return c.Output(std::move(result));
}

void StitchGradient(GradientContext& c) {
  const int parts = c.num_inputs() / 2;
  Values indices, sizes;
  for (int i = 0; i < parts; ++i) {
    indices.push_back(Reshape(c.input(i), Dims{-1, 1}));
    sizes.push_back(Size(c.input(i)));
  }
  const absl::StatusOr<Values> grads = SplitSizes(
      GradientOfWrites(c.grad(), Concat(indices, 0)), Stack(sizes), 0, parts);
  if (!grads.ok()) return c.Fail(grads.status());
  for (int i = 0; i < parts; ++i) {
    c.Add(parts + i,
          [&] { return Reshape((*grads)[i], c.InputShape(parts + i)); });
  }
}

Value DynamicStitch(AuxSpan indices, ValueSpan data) {
  if (indices.size() != data.size()) {
    return ValueError("dynamic_stitch: there are ", indices.size(),
                      " tensors of indices, but ", data.size(), " of data");
  }
  Values inputs(indices.begin(), indices.end());
  inputs.insert(inputs.end(), data.begin(), data.end());
  return Apply("DynamicStitch", inputs);
}

absl::StatusOr<Values> UniqueWithCounts(const Value& x, DType out_idx) {
  TFN_ASSIGN_OR_RETURN(Values results,
                       ApplyN("Unique", {x}, {{"out_idx", out_idx}}));
  results.push_back(
      UnsortedSegmentSum(OnesLike(results[1]), results[1], Size(results[0])));
  TFN_RETURN_IF_ERROR(StatusOf(results));
  return results;
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "Unique",
      .signature = "x: T -> y: T, idx: out_idx",
      .types = {{"T", kReals | kStrings}, {"out_idx", kIndices}},
      .attrs = {{"out_idx", DType::kInt32}},
      .infer = InferUnique,
      .run_on_host = RunUnique,
      .batch = BatchRowByRow,
  });
  RegisterOp({
      .name = "ListDiff",
      .signature = "x: T, y: T -> out: T, idx: out_idx",
      .types = {{"T", kReals | kStrings}, {"out_idx", kIndices}},
      .attrs = {{"out_idx", DType::kInt32}},
      .infer = InferDifference,
      .lower = [](LowerContext&) { return ShapeDependsOnData(); },
      .run_on_host = RunDifference,
      .batch = BatchRowByRow,
  });
  RegisterOp({
      .name = "DynamicPartition",
      .signature = "data: T, partitions: int32 -> outputs: num_partitions*T",
      .attrs = {{"num_partitions", AttrKind::kInt}},
      .op_class = OpClass::kLinear,
      .infer = InferPartition,
      .run_on_host = RunPartition,
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] { return PartitionGradient(c); });
          },
      .batch = [](BatchContext& c) { BatchTrailingAxes(c, 0, 1); },
  });
  RegisterOp({
      .name = "DynamicStitch",
      .signature = "indices: N*int32, data: N*T -> merged: T",
      .op_class = OpClass::kLinear,
      .infer = InferStitch,
      .lower = LowerStitch,
      .run_on_host = RunStitch,
      .gradient = StitchGradient,
      .batch =
          [](BatchContext& c) {
            const int parts = c.num_inputs() / 2;
            BatchTrailingAxes(c, parts, parts);
          },
  });
  RegisterApi({.names = "tf.unique",
               .parameters = "x, out_idx=tf.int32, name=None",
               .doc = "The distinct elements `y` of a vector in the order met, "
                      "and the `idx` in `y` of each.",
               .example = "tf.unique([5, 3, 5]) -> [[5, 3], [0, 1, 0]]",
               .results = "Unique: y, idx"},
              [](const Value& x, DType out_idx) {
                return ApplyN("Unique", {x}, {{"out_idx", out_idx}});
              });
  RegisterExpansion({.name = "UniqueWithCounts",
                     .signature = "x: T -> y: T, idx: out_idx, count: out_idx",
                     .attrs = {{"out_idx", DType::kInt32}}},
                    [](const ExpandContext& c) -> Expansion {
                      return UniqueWithCounts(c[0], c.attr<DType>("out_idx"));
                    });
  RegisterApi(
      {.names = "tf.unique_with_counts",
       .parameters = "x, out_idx=tf.int32, name=None",
       .doc = "As `unique`, with the `count` of each distinct element.",
       .example =
           "tf.unique_with_counts([5, 3, 5]) -> [[5, 3], [0, 1, 0], [2, 1]]",
       .results = "UniqueWithCounts: y, idx, count"},
      UniqueWithCounts);
  RegisterApi(
      {.names = "tf.dynamic_partition",
       .parameters = "data, partitions, num_partitions, name=None",
       .doc = "For each number below `num_partitions`, the slices of `data` "
              "that `partitions` gives it.",
       .example =
           "tf.dynamic_partition([7, 8, 9], [0, 1, 0], 2) -> [[7, 9], [8]]"},
      [](const Value& data, const Aux& partitions, int64_t count) {
        return ApplyN("DynamicPartition", {data, partitions},
                      {{"num_partitions", count}});
      });
  RegisterApi(
      {.names = "tf.dynamic_stitch",
       .parameters = "indices, data, name=None",
       .doc = "Puts the slices of each of `data` at its `indices`. Later ones "
              "win, and gaps are zeros.",
       .example =
           "tf.dynamic_stitch([[0, 2], [1]], [[7, 9], [8]]) -> [7, 8, 9]"},
      DynamicStitch);
});

}  // namespace
}  // namespace tfn
