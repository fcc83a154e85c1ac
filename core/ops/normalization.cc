// Ops with a number for each channel: biases and batch norm.

#include <algorithm>

#include "core/ops/nn.h"
#include "core/ops/op_kit.h"

namespace tfn {
namespace {

template <typename Context>
bool IsChannelsFirst(const Context& c) {
  return c.template attr<std::string>("data_format") == "NCHW";
}

// The inputs after the first are vectors with a number for each of its
// channels.
absl::StatusOr<int64_t> InferChannels(InferContext& c, int vector_count) {
  TFN_ASSIGN_OR_RETURN(const bool first,
                       ChannelsFirst(c.attr<std::string>("data_format")));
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
  return channels;
}

// A vector of channels, shaped to broadcast against the first input.
Term PerChannel(const LowerContext& c, Term vector) {
  Dims shape = {vector.num_elements()};
  if (IsChannelsFirst(c)) shape.resize(c.info(0).shape.rank() - 1, 1);
  return prim::Reshape(vector, shape);
}

// All axes of `x` but that of the channels.
Value OtherAxes(const Value& x, bool channels_first) {
  if (!x.shape().has_rank()) {
    return channels_first ? Concat({IntsConstant({0}), Range(2, Rank(x), 1)}, 0)
                          : Range(0, Rank(x) - 1, 1);
  }
  Dims axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axis != (channels_first ? 1 : x.rank() - 1)) axes.push_back(axis);
  }
  return IntsConstant(axes);
}

// In training, the given mean and variance are only averaged into the outputs.
bool ReadsMoments(const Node& node) {
  return !node.attr<bool>("is_training") ||
         node.attr<double>("exponential_avg_factor") != 1;
}

absl::Status InferBatchNorm(InferContext& c) {
  TFN_RETURN_IF_ERROR(c.ShapeOfRank(0, 4).status());
  TFN_ASSIGN_OR_RETURN(const int64_t channels,
                       InferChannels(c, ReadsMoments(c.node()) ? 4 : 2));
  for (int i = 1; i < std::ssize(c.outputs()); ++i)
    c.output(i).shape = Dims{channels};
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
    const Dims axes = IsChannelsFirst(c) ? Dims{0, 2, 3} : Dims{0, 1, 2};
    const auto count =
        static_cast<double>(x.dim(axes[0]) * x.dim(axes[1]) * x.dim(axes[2]));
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
  for (int i = 3; i < c.num_outputs(); ++i)
    c.SetOutput(i, i == 3 ? mean : variance);
  const Term scale =
      c.input(1) *
      prim::Unary(TFN_OP_RSQRT, variance + c.attr<double>("epsilon"));
  return c.Output(prim::Cast((x - PerChannel(c, mean)) * PerChannel(c, scale) +
                                 PerChannel(c, c.input(2)),
                             c.output_dtype()));
}

// As in TensorFlow, it flows from the first output alone.
void BatchNormGradient(GradientContext& c) {
  const bool first = IsChannelsFirst(c);
  const bool training = c.attr<bool>("is_training");
  const Aux axes = first ? Dims{0, 2, 3} : Dims{0, 1, 2};
  const auto spread = [&](const Value& vector) {
    return first ? Reshape(vector, Dims{-1, 1, 1}) : vector;
  };
  const Value x = Cast(c.input(0), c.input(1).dtype());
  const Value g = Cast(c.grad(), x.dtype());
  const Value deviation =
      x - spread(training ? ReduceMean(x, axes) : c.input(3));
  const Value variance =
      training ? ReduceMean(deviation * deviation, axes) : c.input(4);
  const Value inverse =
      spread(Apply("Rsqrt", {variance + c.attr<double>("epsilon")}));
  const Value normal = deviation * inverse;
  c.Add(0, [&] {
    const Value centred =
        training ? g - spread(ReduceMean(g, axes)) -
                       normal * spread(ReduceMean(g * normal, axes))
                 : g;
    return Cast(centred * (spread(c.input(1)) * inverse), c.input(0).dtype());
  });
  c.Add(1, [&] { return ReduceSum(g * normal, axes); });
  c.Add(2, [&] { return ReduceSum(g, axes); });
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
  });
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "BiasAdd",
      .signature = "value: T, bias: T -> output: T",
      .types = {{"T", kNumbers}},
      .attrs = {{"data_format", "NHWC"}},
      .infer = [](InferContext& c) { return InferChannels(c, 1).status(); },
      .lower =
          [](LowerContext& c) {
            return c.Output(c.input(0) + PerChannel(c, c.input(1)));
          },
      .gradient =
          [](GradientContext& c) {
            PassGradient(c);
            c.Add(1, [&] {
              return ReduceSum(c.grad(),
                               OtherAxes(c.grad(), IsChannelsFirst(c)));
            });
          },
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
  RegisterBuilder("bias_add", BiasAdd);
  RegisterBuilder("batch_normalization", BatchNormalization);
  RegisterBuilder("moments", Moments);
});

}  // namespace

Value BiasAdd(const Value& x, const Value& bias, std::string_view data_format) {
  // Any format such as NWC or NCDHW says where the channels are.
  if (data_format.starts_with("NC")) {
    data_format = "NCHW";
  } else if (data_format.starts_with("N") && data_format.ends_with("C")) {
    data_format = "NHWC";
  }
  return Apply("BiasAdd", {x, bias}, {{"data_format", data_format}});
}

Value BatchNormalization(const Value& x, const Value& mean,
                         const Value& variance,
                         const std::optional<Value>& offset,
                         const std::optional<Value>& scale,
                         const Value& variance_epsilon) {
  Value factor =
      Apply("Rsqrt", {variance + Cast(variance_epsilon, variance.dtype())});
  if (scale) factor = factor * *scale;
  const Value shift = offset ? *offset - mean * factor : -mean * factor;
  return x * Cast(factor, x.dtype()) + Cast(shift, x.dtype());
}

absl::StatusOr<Values> Moments(const Value& x, const Aux& axes, bool keepdims) {
  const Value wide =
      x.dtype() == DType::kFloat16 ? Cast(x, DType::kFloat32) : x;
  const Value mean = ReduceMean(wide, axes, true);
  const Value variance =
      ReduceMean(Apply("SquaredDifference", {wide, mean}), axes, keepdims);
  return Values{Cast(keepdims ? mean : ReduceSum(mean, axes), x.dtype()),
                Cast(variance, x.dtype())};
}

}  // namespace tfn
