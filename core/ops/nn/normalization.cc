// Ops with a number for each channel: biases and batch norm.

#include <algorithm>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/nn/nn.h"
#include "core/ops/nn/sizes.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

bool IsChannelsFirst(std::string_view format) {
  return format.starts_with("NC");
}

// All axes of a tensor of this rank but that of the channels.
Dims OtherAxes(int64_t rank, bool channels_first) {
  Dims axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (axis != (channels_first ? 1 : rank - 1)) axes.push_back(axis);
  }
  return axes;
}

template <typename Context>
bool HasChannelsFirst(const Context& c) {
  return IsChannelsFirst(c.template attr<std::string>("data_format"));
}

// The inputs after the first are vectors with a number for each of its
// channels.
absl::StatusOr<int64_t> InferChannels(InferContext& c, int vector_count) {
  const bool first = HasChannelsFirst(c);
  if (c.shape(0).has_rank() && c.shape(0).rank() < (first ? 2 : 1)) {
    return InvalidArgument("a value of shape ", c.shape(0), " has no channels");
  }
  int64_t channels = c.shape(0).dim(first ? 1 : -1);
  for (int i = 1; i <= vector_count; ++i) {
    TFN_ASSIGN_OR_RETURN(const PartialShape vector, c.ShapeOfRank(i, 1));
    TFN_ASSIGN_OR_RETURN(channels, MergeSizes(channels, vector.dim(0),
                                              "the counts of channels"));
  }
  c.output().shape = c.shape(0);
  if (c.shape(0).has_rank()) {
    Dims dims = c.shape(0).dims();
    (first ? dims[1] : dims.back()) = channels;
    c.output().shape = std::move(dims);
  }
  return channels;
}

// A vector of channels, shaped to broadcast against the first input.
Term PerChannel(const LowerContext& c, Term vector) {
  Dims shape = {vector.num_elements()};
  if (HasChannelsFirst(c)) shape.resize(c.info(0).shape.rank() - 1, 1);
  return prim::Reshape(vector, shape);
}

// In training, the given mean and variance are only averaged into the outputs.
bool ReadsMoments(const Node& node) {
  return !node.attr<bool>("is_training") ||
         node.attr<double>("exponential_avg_factor") != 1;
}

absl::StatusOr<int64_t> BatchNormRank(std::string_view format) {
  if (format == "NDHWC" || format == "NCDHW") return 5;
  TFN_RETURN_IF_ERROR(ChannelsFirst(format).status());
  return 4;
}

absl::Status InferBatchNorm(InferContext& c) {
  TFN_ASSIGN_OR_RETURN(const int64_t rank,
                       BatchNormRank(c.attr<std::string>("data_format")));
  TFN_ASSIGN_OR_RETURN(const PartialShape x, c.ShapeOfRank(0, rank));
  TFN_ASSIGN_OR_RETURN(const int64_t channels,
                       InferChannels(c, ReadsMoments(c.node()) ? 4 : 2));
  if (!c.output().shape.has_rank()) c.output().shape = x;
  for (int i = 1; i < std::ssize(c.outputs()); ++i)
    c.output(i).shape = i < 5 ? Dims{channels} : Dims();
  return absl::OkStatus();
}

absl::Status LowerBatchNorm(LowerContext& c) {
  const Term x = prim::Cast(c.input(0), c.output_dtype(1));
  const Dims vector = c.output_shape(1);
  Term mean = c.input(3);
  Term variance = c.input(4);
  c.SetOutput(1, ReadsMoments(c.node()) ? mean : c.input(1));
  c.SetOutput(2, ReadsMoments(c.node()) ? variance : c.input(1));
  if (c.attr<bool>("is_training")) {
    const Dims axes = OtherAxes(x.rank(), HasChannelsFirst(c));
    double count = 1;
    for (const int64_t axis : axes) count *= static_cast<double>(x.dim(axis));
    const auto average = [&](Term values) {
      return prim::Reshape(prim::Reduce(TFN_OP_ADD, values, axes), vector) /
             count;
    };
    mean = average(x);
    const Term deviation = x - PerChannel(c, mean);
    variance = average(deviation * deviation);
    const double factor = c.attr<double>("exponential_avg_factor");
    const auto running = [&](int i, Term fresh) {
      return factor == 1 ? fresh : c.input(i) * (1 - factor) + fresh * factor;
    };
    c.SetOutput(1, running(3, mean));
    c.SetOutput(2, running(4, variance * (count / std::max(count - 1, 1.0))));
  }
  c.SetOutput(3, mean);
  c.SetOutput(4, variance);
  if (c.num_outputs() > 5) c.SetOutput(5, prim::Like(mean, 0));
  const Term scale =
      c.input(1) *
      prim::Unary(TFN_OP_RSQRT, variance + c.attr<double>("epsilon"));
  return c.Output(prim::Cast((x - PerChannel(c, mean)) * PerChannel(c, scale) +
                                 PerChannel(c, c.input(2)),
                             c.output_dtype()));
}

// The gradient of a bias that was added to `x`.
Value SumPerChannel(const Value& x, std::string_view data_format) {
  const bool first = IsChannelsFirst(data_format);
  if (x.shape().has_rank()) return ReduceSum(x, OtherAxes(x.rank(), first));
  return ReduceSum(x, first
                          ? Concat({IntsConstant({0}), Range(2, Rank(x), 1)}, 0)
                          : Range(0, Rank(x) - 1, 1));
}

// The gradients of FusedBatchNorm's inputs, from `grad` of its first output.
class BatchNormGradients {
 public:
  struct Options {
    double epsilon;
    std::string_view data_format;
    bool is_training;  // If so, the moments are those of `x`.
  };

  BatchNormGradients(const Value& grad, const Value& x, const Value& scale,
                     const Value& mean, const Value& variance, Options options);

  Value OfInput() const;
  Value OfScale() const;
  Value OfOffset() const;

 private:
  // A vector of channels, shaped to broadcast against the input.
  Value Spread(const Value& vector) const;

  Options options_;
  DType dtype_;
  Value scale_;
  Value grad_;
  Dims axes_;      // All but that of the channels.
  Value inverse_;  // Of the deviation.
  Value normal_;
};

BatchNormGradients::BatchNormGradients(const Value& grad, const Value& x,
                                       const Value& scale, const Value& mean,
                                       const Value& variance, Options options)
    : options_(options),
      dtype_(x.dtype()),
      scale_(scale),
      grad_(Cast(grad, scale.dtype())) {
  const absl::StatusOr<int64_t> rank = BatchNormRank(options.data_format);
  if (!rank.ok()) grad_ = rank.status();
  axes_ = OtherAxes(rank.value_or(4), IsChannelsFirst(options.data_format));
  const Value wide = Cast(x, scale.dtype());
  const Value deviation =
      wide - Spread(options.is_training ? ReduceMean(wide, axes_) : mean);
  const Value spread =
      options.is_training ? ReduceMean(deviation * deviation, axes_) : variance;
  inverse_ = Spread(Rsqrt(spread + options.epsilon));
  normal_ = deviation * inverse_;
}

Value BatchNormGradients::Spread(const Value& vector) const {
  if (!IsChannelsFirst(options_.data_format)) return vector;
  Dims shape(axes_.size(), 1);
  shape[0] = -1;
  return Reshape(vector, shape);
}

Value BatchNormGradients::OfInput() const {
  const Value centred =
      options_.is_training
          ? grad_ - Spread(ReduceMean(grad_, axes_)) -
                normal_ * Spread(ReduceMean(grad_ * normal_, axes_))
          : grad_;
  return Cast(centred * (Spread(scale_) * inverse_), dtype_);
}

Value BatchNormGradients::OfScale() const {
  return ReduceSum(grad_ * normal_, axes_);
}

Value BatchNormGradients::OfOffset() const { return ReduceSum(grad_, axes_); }

// As in TensorFlow, it flows from the first output alone.
void BatchNormGradient(GradientContext& c) {
  if (!c.has_grad(0)) return;
  const BatchNormGradients gradients(
      c.grad(), c.input(0), c.input(1), c.input(3), c.input(4),
      {c.attr<double>("epsilon"), c.attr<std::string>("data_format"),
       c.attr<bool>("is_training")});
  c.Add(0, [&] { return gradients.OfInput(); });
  c.Add(1, [&] { return gradients.OfScale(); });
  c.Add(2, [&] { return gradients.OfOffset(); });
}

// Rows with their own statistics or parameters become more channels, and
// others more images.
void BatchBatchNorm(BatchContext& c) {
  const bool as_images = !c.attr<bool>("is_training") && !c.is_batched_from(1);
  const int64_t channels = HasChannelsFirst(c) ? 1 : c.row_rank(0) - 1;
  const RowPlace place = {as_images ? 0 : channels};
  const Value x = c.Batched(0);
  Values inputs = {RowsIntoAxis(x, place)};
  for (int i = 1; i < c.num_inputs(); ++i) {
    const bool is_unread = i > 2 && !ReadsMoments(c.node());
    if (is_unread) {
      inputs.push_back(Zeros(Dims{0}, c.input(i).dtype()));
    } else {
      inputs.push_back(as_images ? c.input(i)
                                 : RowsIntoAxis(c.Batched(i), {0}));
    }
  }
  const absl::StatusOr<Values> outputs = c.Reapply(inputs);
  if (!outputs.ok()) return c.SetOutputs(outputs);
  const Value size = SizeAlong(x, place.axis + 1);
  c.SetOutput(RowsOutOfAxis(outputs->front(), place, c.rows(), size));
  for (int i = 1; i < std::ssize(*outputs); ++i) {
    const Value& each = (*outputs)[i];
    const bool is_batched = !as_images && i < 5;
    c.SetOutput(i, is_batched ? RowsOutOfAxis(each, {0}, c.rows(), size) : each,
                is_batched);
  }
}

void BatchBiasAdd(BatchContext& c) {
  const bool first = HasChannelsFirst(c);
  if (!c.is_batched(1))
    return (first ? BatchFirstAxis() : BatchLeadingAxes())(c);
  const int64_t rank = c.row_rank(0);
  const Value bias = c.Aligned(1, rank);
  c.SetOutput(c.input(0) + (first ? SwapAxes(bias, 2, rank) : bias));
}

void DefineBatchNorm(std::string_view name, std::string_view signature) {
  RegisterOp({
      .name = name,
      .signature = signature,
      .types = {{"T", kFloats}, {"U", kFloats}},
      .attrs = {{"epsilon", 0.0001},
                {"exponential_avg_factor", 1.0},
                {"data_format", "NHWC"},
                {"is_training", true}},
      .infer = InferBatchNorm,
      .lower = LowerBatchNorm,
      .gradient = BatchNormGradient,
      .batch = BatchBatchNorm,
  });
}

Expansion ExpandBatchNormGradient(const ExpandContext& c) {
  const BatchNormGradients gradients(
      c[0], c[1], c[2], c[3], c[4],
      {c.attr<double>("epsilon"), c.attr<std::string>("data_format"),
       c.attr<bool>("is_training")});
  const Value unused = Zeros(Dims{0}, c[3].dtype());
  return Values{gradients.OfInput(), gradients.OfScale(), gradients.OfOffset(),
                unused, unused};
}

void DefineBatchNormGradientOp(std::string_view name,
                               std::string_view signature) {
  RegisterExpansion({.name = name,
                     .signature = signature,
                     .types = {{"T", kFloats}, {"U", kFloats}},
                     .attrs = {{"epsilon", 0.0001},
                               {"data_format", "NHWC"},
                               {"is_training", true}}},
                    ExpandBatchNormGradient);
}

absl::StatusOr<Values> WeightedMoments(const Value& x,
                                       const std::optional<Aux>& axes,
                                       const Convertible& frequency_weights,
                                       bool keepdims) {
  const Value wide = Widen(x);
  const Value weights =
      Cast(frequency_weights.Preferably(wide.dtype()), wide.dtype());
  const Value total = ReduceSum(weights + ZerosLike(wide), axes, true);
  const auto average = [&](const Value& values) {
    return Apply("DivNoNan", {ReduceSum(weights * values, axes, true), total});
  };
  const Value mean = average(wide);
  Values moments = {mean, average(Apply("SquaredDifference", {wide, mean}))};
  for (Value& each : moments)
    each = Cast(keepdims ? each : ReduceSum(each, axes), x.dtype());
  return moments;
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "BiasAdd",
      .signature = "value: T, bias: T -> output: T",
      .types = {{"T", kArithmetic}},
      .attrs = {{"data_format", "NHWC"}},
      .op_class = OpClass::kLinear,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(
            ChannelsFirst(c.attr<std::string>("data_format")).status());
        if (c.shape(0).rank() == 1)
          return InvalidArgument(
              "`value` must have rank 2 or more, but has shape ", c.shape(0));
        return InferChannels(c, 1).status();
      },
      .lower =
          [](LowerContext& c) {
            return c.Output(c.input(0) + PerChannel(c, c.input(1)));
          },
      .gradient =
          [](GradientContext& c) {
            PassGradient(c);
            c.Add(1, [&] {
              return SumPerChannel(c.grad(),
                                   c.attr<std::string>("data_format"));
            });
          },
      .batch = BatchBiasAdd,
  });
  DefineBatchNorm(
      "FusedBatchNorm",
      "x: T, scale: T, offset: T, mean: T, variance: T -> y: T, batch_mean: T, "
      "batch_variance: T, reserve_space_1: T, reserve_space_2: T");
  DefineBatchNorm(
      "FusedBatchNormV2",
      "x: T, scale: U, offset: U, mean: U, variance: U -> y: T, batch_mean: U, "
      "batch_variance: U, reserve_space_1: U, reserve_space_2: U");
  DefineBatchNorm(
      "FusedBatchNormV3",
      "x: T, scale: U, offset: U, mean: U, variance: U -> y: T, batch_mean: U, "
      "batch_variance: U, reserve_space_1: U, reserve_space_2: U, "
      "reserve_space_3: U");
  RegisterExpansion(
      {.name = "BiasAddV1", .signature = "value: T, bias: T -> output: T"},
      [](const ExpandContext& c) { return BiasAdd(c[0], c[1], "NHWC"); });
  RegisterExpansion({.name = "BiasAddGrad",
                     .signature = "out_backprop: T -> output: T",
                     .attrs = {{"data_format", "NHWC"}}},
                    [](const ExpandContext& c) {
                      return SumPerChannel(c[0],
                                           c.attr<std::string>("data_format"));
                    });
  RegisterExpansion(
      {.name = "BatchNormWithGlobalNormalization",
       .signature = "t: T, m: T, v: T, beta: T, gamma: T -> result: T",
       .types = {{"T", kFloats}},
       .attrs = {{"variance_epsilon", AttrKind::kFloat},
                 {"scale_after_normalization", AttrKind::kBool}}},
      [](const ExpandContext& c) {
        std::optional<Value> scale;
        if (c.attr<bool>("scale_after_normalization")) scale = c[4];
        return BatchNormalization(
            c[0], c[1], c[2], c[3], scale,
            Like(c[2], c.attr<double>("variance_epsilon")));
      });
  DefineBatchNormGradientOp(
      "FusedBatchNormGrad",
      "y_backprop: T, x: T, scale: T, reserve_space_1: T, reserve_space_2: "
      "T -> x_backprop: T, scale_backprop: T, offset_backprop: T, "
      "reserve_space_3: T, reserve_space_4: T");
  DefineBatchNormGradientOp(
      "FusedBatchNormGradV2",
      "y_backprop: T, x: T, scale: float32, reserve_space_1: U, "
      "reserve_space_2: U -> x_backprop: T, scale_backprop: U, "
      "offset_backprop: U, reserve_space_3: U, reserve_space_4: U");
  DefineBatchNormGradientOp(
      "FusedBatchNormGradV3",
      "y_backprop: T, x: T, scale: float32, reserve_space_1: U, "
      "reserve_space_2: U, reserve_space_3: U -> x_backprop: T, "
      "scale_backprop: U, offset_backprop: U, reserve_space_4: U, "
      "reserve_space_5: U");
  RegisterApi(
      {.names = "tf.nn.bias_add",
       .parameters = "value, bias, data_format=None or 'NHWC', name=None",
       .doc = "Adds a vector along the channels: the last axis, or for "
              "\"NC...\" the second.",
       .example = "tf.nn.bias_add([[1, 2]], [10, 20]) -> [[11, 22]]"},
      BiasAdd);
  RegisterApi(
      {.names = "tf.nn.batch_normalization",
       .parameters =
           "x, mean, variance, offset, scale, variance_epsilon, name=None",
       .doc = "`(x - mean) / sqrt(variance + variance_epsilon) * scale + "
              "offset`. `scale` and `offset` may be None.",
       .example = "tf.nn.batch_normalization(tf.constant([5.0]), 1.0, 4.0, "
                  "None, None, 0.0) -> [2.0]"},
      [](const Value& x, const Value& mean, const Value& variance,
         const std::optional<Value>& offset, const std::optional<Value>& scale,
         const Convertible& epsilon) {
        return BatchNormalization(x, mean, variance, offset, scale,
                                  epsilon.Preferably(variance.dtype()));
      });
  RegisterApi(
      {.names = "tf.nn.moments",
       .parameters =
           "x, axes, shift: ignored = None, keepdims=False, name=None",
       .doc = "The mean and the variance along `axes`.",
       .example = "tf.nn.moments(tf.constant([1.0, 5.0]), [0]) -> [3.0, 4.0]",
       .results = "mean, variance"},
      Moments);
  RegisterApi(
      {.names = "tf.nn.weighted_moments",
       .parameters = "x, axes, frequency_weights, keepdims=False, name=None",
       .doc = "As `moments`, with each element counted by its weight, which is "
              "broadcast. Both are 0 where the weights sum to 0.",
       .example = "tf.nn.weighted_moments(tf.constant([1.0, 5.0]), [0], [3.0, "
                  "1.0]) -> [2.0, 3.0]",
       .results = "mean, variance"},
      WeightedMoments);
});

}  // namespace

Value BiasAdd(const Value& x, const Value& bias, std::string_view data_format) {
  // Any format such as NWC or NCDHW says where the channels are.
  if (data_format.starts_with("NC")) {
    data_format = "NCHW";
  } else if (data_format.starts_with("N") && data_format.ends_with("C")) {
    data_format = "NHWC";
  } else {
    return ValueError(
        "bias_add: data_format must be like N...C or NC..., but is ",
        data_format);
  }
  return Apply("BiasAdd", {x, bias}, {{"data_format", data_format}});
}

Value BatchNormalization(const Value& x, const Value& mean,
                         const Value& variance,
                         const std::optional<Value>& offset,
                         const std::optional<Value>& scale,
                         const Value& variance_epsilon) {
  Value factor = Rsqrt(variance + Cast(variance_epsilon, variance.dtype()));
  if (scale) factor = factor * *scale;
  const Value shift = offset ? *offset - mean * factor : -mean * factor;
  return x * Cast(factor, x.dtype()) + Cast(shift, x.dtype());
}

absl::StatusOr<Values> Moments(const Value& x, const std::optional<Aux>& axes,
                               bool keepdims) {
  const Value wide = Widen(x);
  const Value mean = ReduceMean(wide, axes, true);
  const Value variance =
      ReduceMean(Apply("SquaredDifference", {wide, mean}), axes, keepdims);
  return Values{Cast(keepdims ? mean : ReduceSum(mean, axes), x.dtype()),
                Cast(variance, x.dtype())};
}

}  // namespace tfn
