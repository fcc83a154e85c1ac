// Ops that only files hold, and that compute: old spellings, and the ops that
// TensorFlow's gradients are made of.

#include "core/ops/kit/cotangent.h"
#include "core/serialize/file_ops/file_op_kit.h"

namespace tfn {
namespace {

using C = const FileCall&;
using G = const Cotangent&;
using V = const Value&;
using Results = absl::StatusOr<Values>;

constexpr double kSeluScale = 1.0507009873554804934;
constexpr double kSeluScaleAlpha = 1.7580993408473768599;

Value Below(V x, double bound) { return Apply("Less", {x, Like(x, bound)}); }

// The gradient of an element-wise op, from two tensors.
struct Slope {
  std::string_view name;
  std::string_view signature;
  Cotangent (*apply)(G g, V other);
};

constexpr std::string_view kOfResult = "y: T, dy: T -> z: T";
constexpr std::string_view kOfFeatures =
    "gradients: T, features: T -> backprops: T";
constexpr std::string_view kOfOutputs =
    "gradients: T, outputs: T -> backprops: T";

// clang-format off
constexpr Slope kSlopes[] = {
    {"InvGrad", kOfResult, [](G g, V y) { return -g * y * y; }},
    {"ReciprocalGrad", kOfResult, [](G g, V y) { return -g * y * y; }},
    {"RsqrtGrad", kOfResult, [](G g, V y) { return g * -0.5 * y * y * y; }},
    {"SigmoidGrad", kOfResult, [](G g, V y) { return g * y * (1 - y); }},
    {"SqrtGrad", kOfResult, [](G g, V y) { return g * 0.5 / y; }},
    {"TanhGrad", kOfResult, [](G g, V y) { return g * (1 - y * y); }},
    {"SoftplusGrad", kOfFeatures, [](G g, V x) { return g * Apply("Sigmoid", {x}); }},
    {"SoftsignGrad", kOfFeatures, [](G g, V x) { return g / Apply("Square", {Apply("Abs", {x}) + 1}); }},
    {"EluGrad", kOfOutputs, [](G g, V y) { return g * Select(Below(y, 0), y + 1, Like(y, 1)); }},
    {"SeluGrad", kOfOutputs,
     [](G g, V y) { return g * Select(Below(y, 0), y + kSeluScaleAlpha, Like(y, kSeluScale)); }},
};
// clang-format on

Results MultiplyAs(C c, DType dtype, std::string_view turn_a,
                   std::string_view turn_b) {
  return One(Matmul(Cast(c[0], dtype), Cast(c[1], dtype), c.attr<bool>(turn_a),
                    c.attr<bool>(turn_b)));
}

Results Bincount(C c) {
  return One(Apply("DenseBincount",
                   {Reshape(c[0], Dims{-1}), c[1], Reshape(c[2], Dims{-1})}));
}

// Values beyond the range count in the bins at its ends.
Results Histogram(C c) {
  const auto wide = [](V x) { return Cast(x, DType::kFloat64); };
  const Value low = wide(GetItem(c[1], IntConstant(0)));
  const Value width = (wide(GetItem(c[1], IntConstant(1))) - low) / wide(c[2]);
  const Value bins =
      ClipByValue((wide(c[0]) - low) / width, Like(low, 0), wide(c[2] - 1));
  return One(UnsortedSegmentSum(OnesLike(bins, c.attr<DType>("dtype")),
                                Cast(bins, DType::kInt32), c[2]));
}

Results KeyCounterAndAlgorithm(C c) {
  TFN_ASSIGN_OR_RETURN(Values results,
                       ApplyN("StatelessRandomGetKeyCounter", c.inputs()));
  results.push_back(IntConstant(1));  // Philox.
  return results;
}

// An op that takes its seed, where the present one takes a key and a counter.
FileOp OldDraw(std::string_view name, DType fallback) {
  const std::string_view kind = name.substr(std::size("StatelessRandom") - 1);
  return {{.name = name,
           .signature = "shape: T, seed: Tseed -> output: dtype",
           .attrs = {{"dtype", fallback}}},
          [kind](C c) {
            return One(StatelessDraw(kind, c[0], c[1], c.attr<DType>("dtype")));
          }};
}

}  // namespace

std::vector<FileOp> MathFileOps() {
  std::vector<FileOp> ops = {
      {{.name = "AccumulateNV2",
        .signature = "inputs: N*T -> sum: T",
        .attrs = {{"shape", PartialShape()}}},
       [](C c) { return One(AddN(c.inputs())); }},
      {{.name = "ApproximateEqual",
        .signature = "x: T, y: T -> z: bool",
        .types = {{"T", kFloats}},
        .attrs = {{"tolerance", 1e-5}}},
       [](C c) {
         return One(
             Below(Apply("Abs", {c[0] - c[1]}), c.attr<double>("tolerance")));
       }},
      {{.name = "BatchMatMulV3",
        .signature = "x: Ta, y: Tb -> output: Tout",
        .attrs = {{"Tout", AttrKind::kDType},
                  {"adj_x", false},
                  {"adj_y", false}}},
       [](C c) {
         return MultiplyAs(c, c.attr<DType>("Tout"), "adj_x", "adj_y");
       }},
      {{.name = "Bincount",
        .signature = "arr: int32, size: int32, weights: T -> bins: T"},
       Bincount},
      {{.name = "CheckNumericsV2",
        .signature = "tensor: T -> output: T",
        .attrs = {{"message", AttrKind::kString}}},
       [](C c) {
         return One(Apply("CheckNumerics", c.inputs(),
                          {{"message", c.attr<std::string>("message")}}));
       }},
      {{.name = "ClipByValue",
        .signature = "t: T, clip_value_min: T, clip_value_max: T -> output: T"},
       [](C c) { return One(ClipByValue(c[0], c[1], c[2])); }},
      {{.name = "EuclideanNorm",
        .signature = "input: T, reduction_indices: Tidx -> output: T",
        .types = {{"T", kFloats}},
        .attrs = {{"keep_dims", false}}},
       [](C c) {
         return One(Apply("Sqrt", {ReduceSum(c[0] * c[0], c[1],
                                             c.attr<bool>("keep_dims"))}));
       }},
      {{.name = "HistogramFixedWidth",
        .signature = "values: T, value_range: T, nbins: int32 -> out: dtype",
        .attrs = {{"dtype", DType::kInt32}}},
       Histogram},
      {{.name = "Inv", .signature = "x: T -> y: T", .types = {{"T", kFloats}}},
       [](C c) { return One(Apply("Reciprocal", c.inputs())); }},
      {{.name = "SparseMatMul",
        .signature = "a: Ta, b: Tb -> product: float32",
        // The hints about sparsity change no result.
        .attrs = {{"transpose_a", false},
                  {"transpose_b", false},
                  {"a_is_sparse", false},
                  {"b_is_sparse", false}}},
       [](C c) {
         return MultiplyAs(c, DType::kFloat32, "transpose_a", "transpose_b");
       }},
      {{.name = "StatelessRandomGetAlg", .signature = "-> alg: int32"},
       [](C) { return One(IntConstant(1)); }},
      {{.name = "StatelessRandomGetKeyCounterAlg",
        .signature = "seed: Tseed -> key: uint64, counter: uint64, alg: int32"},
       KeyCounterAndAlgorithm},
      OldDraw("StatelessRandomNormal", DType::kFloat32),
      OldDraw("StatelessRandomUniform", DType::kFloat32),
      OldDraw("StatelessRandomUniformFullInt", DType::kUInt64),
      {{.name = "StatelessRandomUniformInt",
        .signature = "shape: T, seed: Tseed, minval: dtype, maxval: dtype -> "
                     "output: dtype"},
       [](C c) {
         return One(StatelessDraw("UniformInt", c[0], c[1], c[2].dtype(),
                                  {c[2], c[3]}));
       }},
      {{.name = "TopK",
        .signature = "input: T -> values: T, indices: int32",
        .attrs = {{"k", AttrKind::kInt}, {"sorted", true}}},
       [](C c) {
         return ApplyN("TopKV2", {c[0], IntConstant(c.attr<int64_t>("k"))});
       }},
  };
  for (const Slope& slope : kSlopes) {
    ops.push_back({{.name = slope.name,
                    .signature = slope.signature,
                    .types = {{"T", kFloats}}},
                   [&slope](C c) {
                     const int g = slope.signature == kOfResult ? 1 : 0;
                     return One(slope.apply(Cotangent(c[g]), c[1 - g]).value());
                   }});
  }
  for (const std::string_view name : {"SegmentMax", "SegmentMean", "SegmentMin",
                                      "SegmentProd", "SegmentSum"}) {
    const std::string_view reduction = name.substr(std::size("Segment") - 1);
    ops.push_back({{.name = name,
                    .signature = "data: T, segment_ids: Tindices -> output: T"},
                   [=](C c) {
                     return One(ReduceSortedSegments(reduction, c[0], c[1]));
                   }});
  }
  return ops;
}

}  // namespace tfn
