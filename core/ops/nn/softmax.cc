// Softmax, and the losses that take logits.

#include <algorithm>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/nn/nn.h"
#include "core/ops/nn/sizes.h"

namespace tfn {
namespace {

// The pieces of a softmax over the last axis.
struct SoftmaxTerms {
  explicit SoftmaxTerms(Term logits) {
    logits = Widen(logits);
    const Dims last = {logits.rank() - 1};
    shifted = logits - prim::Reduce(TFN_OP_MAX, logits, last);
    exponentials = prim::Exp(shifted);
    total = prim::Reduce(TFN_OP_ADD, exponentials, last);
  }
  Term Probabilities() const { return exponentials * (1 / total); }
  Term Logarithms() const { return shifted - prim::Log(total); }

  Term shifted;
  Term exponentials;
  Term total;
};

absl::Status InferSoftmax(InferContext& c) {
  if (c.shape(0).rank() == 0)
    return InvalidArgument("logits need rank 1 or more");
  return InferSameShape(c);
}

// The outputs are the loss of each row, and its gradient. One row of dense
// labels may serve all rows of the logits, and the other way round.
absl::Status InferCrossEntropy(InferContext& c, bool sparse) {
  TFN_ASSIGN_OR_RETURN(const PartialShape logits, c.ShapeOfRank(0, 2));
  TFN_ASSIGN_OR_RETURN(const PartialShape labels,
                       c.ShapeOfRank(1, sparse ? 1 : 2));
  std::optional<PartialShape> both;
  if (sparse) {
    both = logits.Intersect(Dims{labels.dim(0), kUnknown});
  } else if (const auto wide = Broadcast(logits, labels); wide.ok()) {
    both = wide->Intersect(Dims{kUnknown, logits.dim(1)});
  }
  if (!both)
    return InvalidArgument("logits of shape ", logits,
                           " do not fit labels of shape ", labels);
  c.output(1).shape = *both;
  return c.Output(Dims{both->dim(0)});
}

absl::Status LowerCrossEntropy(LowerContext& c, bool sparse) {
  const SoftmaxTerms softmax(prim::BroadcastTo(c.input(0), c.output_shape(1)));
  const int64_t rows = softmax.shifted.dim(0);
  const int64_t classes = softmax.shifted.dim(1);
  Term labels = c.input(1);
  Term loss;
  if (sparse) {
    const Term chosen =
        prim::Gather(prim::Reshape(softmax.shifted, {rows, 1, classes, 1}),
                     prim::Reshape(labels, {rows, 1, 1}));
    loss = prim::Log(softmax.total) - prim::Reshape(chosen, {rows, 1});
    labels = prim::Cast(
        prim::Equal(prim::Reshape(labels, {rows, 1}),
                    prim::Iota(c.builder(), labels.dtype(), classes)),
        loss.dtype());
  } else {
    labels = Widen(labels);
    // A class with the label 0 may be masked with the logit -inf.
    const Term zero = prim::Like(labels, 0);
    const Term terms = labels * (prim::Log(softmax.total) - softmax.shifted);
    loss = prim::Reduce(
        TFN_OP_ADD, prim::Select(prim::Equal(labels, zero), zero, terms), {1});
  }
  c.SetOutput(1,
              prim::Cast(softmax.Probabilities() - labels, c.output_dtype()));
  return c.Output(prim::Cast(prim::Reshape(loss, {rows}), c.output_dtype()));
}

Value Times(const Value& g, const Value& slope) {
  return (Cotangent(g) * slope).value();
}

Value SoftmaxBackward(const Value& g, const Value& y) {
  return Times(g - ReduceSum(Times(g, y), -1, true), y);
}

// Dense labels need not sum to 1, which the op's second output assumes.
void DenseLossGradient(GradientContext& c, const Value& g) {
  const Value& labels = c.input(1);
  c.AddBroadcast(0, [&] {
    const Value all = labels.shape().dim(1) > 1
                          ? labels
                          : BroadcastTo(labels, Shape(c.output(1)));
    const Value probabilities = c.output(1) + labels;
    return Times(Times(g, ReduceSum(all, -1, true)), probabilities) -
           Times(g, labels);
  });
  c.AddBroadcast(1, [&] {
    // As for xlogy(0, 0), the label of a masked class has no slope.
    const Value logs = LogSoftmax(c.input(0));
    const Value has_slope =
        LogicalOr(IsFinite(logs), NotEqual(labels, Like(labels, 0)));
    return (Cotangent(-g).Where(has_slope) * logs).value();
  });
}

void CrossEntropyGradient(GradientContext& c) {
  if (c.has_grad(0)) {
    const Value g = ExpandDims(c.grad(0), -1);
    if (IsInteger(c.input(1).dtype())) {
      c.Add(0, [&] { return Times(g, c.output(1)); });
    } else {
      DenseLossGradient(c, g);
    }
  }
  if (c.has_grad(1)) {
    c.AddBroadcast(
        0, [&] { return SoftmaxBackward(c.grad(1), Softmax(c.input(0))); });
    c.AddBroadcast(1, [&] { return -c.grad(1); });
  }
}

// A row's logits and labels may broadcast, which merged rows would not.
void BatchDenseCrossEntropy(BatchContext& c) {
  const Value logits = c.Aligned(0, 2);
  const Value labels = c.Aligned(1, 2);
  // Only its shape is used, so it is never computed.
  const Value both = logits + labels;
  const auto merged = [&](const Value& x) {
    return RowsIntoAxis(BroadcastTo(x, Shape(both)), {0});
  };
  absl::StatusOr<Values> outputs = c.Reapply({merged(logits), merged(labels)});
  if (outputs.ok()) {
    for (Value& each : *outputs)
      each = RowsOutOfAxis(each, {0}, c.rows(), SizeAlong(both, 1));
  }
  c.SetOutputs(outputs);
}

// The permutation that moves `axis` to the end.
Value ToLast(const Value& x, int64_t axis) {
  if (!x.shape().has_rank()) {
    const Value rank = Rank(x);
    const Value all = Range(0, rank, 1);
    const Value from =
        axis < 0 ? rank + static_cast<double>(axis) : IntConstant(axis);
    const Value others = Select(Less(all, from), all, all + 1);
    return Select(Equal(all, rank - 1), from, others);
  }
  TFN_ASSIGN_OR_RETURN(const int64_t from, NormalizeAxis(axis, x.rank()));
  Dims all = AllAxes(x.rank());
  std::rotate(all.begin() + from, all.begin() + from + 1, all.end());
  return IntsConstant(all);
}

bool IsLast(const Value& x, int64_t axis) {
  return axis == -1 || (axis >= 0 && axis == x.rank() - 1);
}

// For an op that works along the last axis.
Value ApplyAlong(std::string_view op, const Value& x, int64_t axis) {
  if (IsLast(x, axis)) return Apply(op, {x});
  return SwapAxes(Apply(op, {SwapAxes(x, axis, -1)}), axis, -1);
}

Value AsRows(const Value& x) {
  if (x.rank() == 2) return x;
  return Reshape(x,
                 Stack({IntConstant(-1), GetItem(Shape(x), IntConstant(-1))}));
}

// `labels` are for the rows of `logits`, whose last axis is the classes.
Value Loss(std::string_view op, const Value& logits, const Value& labels) {
  Value loss = Apply(op, {AsRows(logits), labels});
  if (logits.rank() == 2) return loss;
  return Reshape(loss, Before(Shape(logits), -1));
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "Softmax",
      .signature = "logits: T -> softmax: T",
      .types = {{"T", kFloats}},
      .infer = InferSoftmax,
      .lower =
          [](LowerContext& c) {
            const std::vector<Term> y = c.builder().EmitComposite(
                "softmax", {Widen(c.input(0))}, {},
                [](absl::Span<const Term> x) {
                  return std::vector{SoftmaxTerms(x[0]).Probabilities()};
                });
            return c.Output(prim::Cast(y[0], c.output_dtype()));
          },
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] { return SoftmaxBackward(c.grad(), c.output()); });
          },
      .batch = BatchLeadingAxes(),
  });
  RegisterOp({
      .name = "LogSoftmax",
      .signature = "logits: T -> logsoftmax: T",
      .types = {{"T", kFloats}},
      .infer = InferSoftmax,
      .lower =
          [](LowerContext& c) {
            return c.Output(prim::Cast(SoftmaxTerms(c.input(0)).Logarithms(),
                                       c.output_dtype()));
          },
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] {
              return c.grad() -
                     Times(ReduceSum(c.grad(), -1, true), Exp(c.output()));
            });
          },
      .batch = BatchLeadingAxes(),
  });
  for (const bool sparse : {false, true}) {
    RegisterOp({
        .name = sparse ? "SparseSoftmaxCrossEntropyWithLogits"
                       : "SoftmaxCrossEntropyWithLogits",
        .signature =
            sparse ? "features: T, labels: Tlabels -> loss: T, backprop: T"
                   : "features: T, labels: T -> loss: T, backprop: T",
        .types = {{"T", kFloats}, {"Tlabels", kIndices}},
        .infer =
            [sparse](InferContext& c) { return InferCrossEntropy(c, sparse); },
        .lower =
            [sparse](LowerContext& c) { return LowerCrossEntropy(c, sparse); },
        .gradient = CrossEntropyGradient,
        .batch = sparse ? BatchFirstAxis(2) : BatchDenseCrossEntropy,
    });
  }
  RegisterApi({.names = "tf.nn.softmax tf.math.softmax",
               .parameters = "logits, axis=None or -1, name=None",
               .doc = "`exp(logits)`, scaled to sum to 1 along `axis`, by "
                      "default the last.",
               .example = "tf.nn.softmax([1.0, 1.0]) -> [0.5, 0.5]"},
              Softmax);
  RegisterApi({.names = "tf.nn.log_softmax tf.math.log_softmax",
               .parameters = "logits, axis=None or -1, name=None",
               .doc = "`log(softmax(logits))`, without its overflow.",
               .example = "tf.nn.log_softmax([0.0, 1000.0]) -> [-1000.0, 0.0]"},
              LogSoftmax);
  RegisterApi({.names = "tf.nn.softmax_cross_entropy_with_logits",
               .parameters = "labels, logits, axis=-1, name=None",
               .doc = "The loss of each row of `logits`, against a "
                      "distribution over its classes.",
               .example = "tf.nn.softmax_cross_entropy_with_logits([1, 0], "
                          "[0.0, 0.0]) -> 0.6931"},
              [](const Convertible& labels, const Value& logits, int64_t axis) {
                return SoftmaxCrossEntropyWithLogits(
                    labels.Preferably(logits.dtype()), logits, axis);
              });
  RegisterApi(
      {.names = "tf.nn.sparse_softmax_cross_entropy_with_logits",
       .parameters = "labels, logits, name=None",
       .doc =
           "The loss of each row of `logits`, against the index of its class.",
       .example = "tf.nn.sparse_softmax_cross_entropy_with_logits([0], [[0.0, "
                  "0.0]]) -> [0.6931]"},
      SparseSoftmaxCrossEntropyWithLogits);
  RegisterApi(
      {.names = "tf.nn.sigmoid_cross_entropy_with_logits",
       .parameters = "labels=None, logits=None, name=None",
       .doc = "The loss of each element of `logits`, against a probability.",
       .example =
           "tf.nn.sigmoid_cross_entropy_with_logits([1.0], [0.0]) -> [0.6931]"},
      SigmoidCrossEntropyWithLogits);
});

}  // namespace

Value Softmax(const Value& logits, int64_t axis) {
  return ApplyAlong("Softmax", logits, axis);
}
Value LogSoftmax(const Value& logits, int64_t axis) {
  return ApplyAlong("LogSoftmax", logits, axis);
}

Value SoftmaxCrossEntropyWithLogits(const Aux& labels, const Value& logits,
                                    int64_t axis) {
  if (IsFloat(logits.dtype()) && SizeOf(logits.dtype()) == 2) {
    return Cast(SoftmaxCrossEntropyWithLogits(
                    labels, Cast(logits, DType::kFloat32), axis),
                logits.dtype());
  }
  Value targets = Cast(labels, logits.dtype());
  if (!targets.shape().is_known() || targets.shape() != logits.shape()) {
    targets = BroadcastTo(targets, Shape(logits));
  }
  if (IsLast(logits, axis))
    return Loss("SoftmaxCrossEntropyWithLogits", logits, AsRows(targets));
  const Value moved = ToLast(logits, axis);
  return SoftmaxCrossEntropyWithLogits(Transpose(targets, moved),
                                       Transpose(logits, moved), -1);
}

Value SparseSoftmaxCrossEntropyWithLogits(const Aux& labels,
                                          const Value& logits) {
  const PartialShape shape = logits.shape();
  if (shape.has_rank() &&
      (shape.rank() == 0 ||
       !labels.shape().Intersect(
           DimsView(shape.dims()).first(shape.rank() - 1)))) {
    return ValueError(
        "labels must have the shape of the logits without the last axis, but "
        "have ",
        labels.shape(), " for ", shape);
  }
  constexpr std::string_view kOp = "SparseSoftmaxCrossEntropyWithLogits";
  if (shape.rank() == 2) return Apply(kOp, {logits, labels});
  const Value loss =
      Loss(kOp, logits, FlattenChecked(labels, Before(Shape(logits), -1)));
  return loss.shape().Covers(labels.shape()) && loss.shape() != labels.shape()
             ? Reshape(loss, Shape(labels))
             : loss;
}

Value SigmoidCrossEntropyWithLogits(const Value& labels, const Value& logits) {
  if (!labels.shape().Intersect(logits.shape())) {
    return ValueError("logits and labels must have the same shape, but have ",
                      logits.shape(), " and ", labels.shape());
  }
  // Selects, unlike relu and abs, give the right gradient at 0.
  const Value positive = GreaterEqual(logits, Like(logits, 0));
  // An infinite logit that agrees with its label has no loss.
  return Apply("MulNoNan", {logits, Cast(positive, logits.dtype()) - labels}) +
         Softplus(logits * Select(positive, Like(logits, -1), 1));
}

}  // namespace tfn
