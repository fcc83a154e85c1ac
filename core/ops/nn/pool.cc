// Max and average pools.

#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/nn/sizes.h"
#include "core/ops/nn/window.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

// The ops for images, or for volumes.
struct Family {
  int64_t rank;
  std::string_view max, max_grad, max_grad_grad, average, average_grad;
};

constexpr std::array<Family, 2> kFamilies = {{
    {4, "MaxPool", "MaxPoolGrad", "MaxPoolGradGrad", "AvgPool", "AvgPoolGrad"},
    {5, "MaxPool3D", "MaxPool3DGrad", "MaxPool3DGradGrad", "AvgPool3D",
     "AvgPool3DGrad"},
}};

// The window over an image that is the first input.
absl::StatusOr<Window> InferWindow(InferContext& c, int64_t rank) {
  TFN_ASSIGN_OR_RETURN(const PartialShape image, c.ShapeOfRank(0, rank));
  return Window::For(c.node(), image);
}

absl::Status InferPool(InferContext& c, int64_t rank) {
  TFN_ASSIGN_OR_RETURN(const Window window, InferWindow(c, rank));
  return c.Output(window.InFormat(window.Pooled()));
}

// The inputs are the image, its maxima and a gradient of one of the two.
absl::Status InferMaxPoolGrad(InferContext& c, int64_t rank, bool gives_image) {
  TFN_ASSIGN_OR_RETURN(const Window window, InferWindow(c, rank));
  TFN_RETURN_IF_ERROR(window.CheckResult(c.shape(1), window.Pooled()));
  if (!c.shape(2).Intersect(c.shape(gives_image ? 1 : 0))) {
    return InvalidArgument("the gradient must have shape ",
                           c.shape(gives_image ? 1 : 0), ", but has ",
                           c.shape(2));
  }
  return c.Output(
      window.InFormat(gives_image ? window.image() : window.Pooled()));
}

absl::Status InferAvgPoolGrad(InferContext& c, int64_t rank) {
  TFN_ASSIGN_OR_RETURN(const PartialShape image, SizesOfRank(c, 0, rank));
  TFN_ASSIGN_OR_RETURN(const Window window, Window::For(c.node(), image));
  TFN_RETURN_IF_ERROR(window.CheckResult(c.shape(1), window.Pooled()));
  return c.Output(image);
}

Term Pool(tfn_op op, const Window& stage, Term x) {
  return x.builder().Emit(op, {prim::Reshape(x, stage.image())}, stage.Params(),
                          {x.dtype(), stage.Pooled()});
}

// `x` and the result have their channels last.
absl::StatusOr<Term> PoolInStages(tfn_op op, const Window& window, Term x) {
  for (const Window& stage : window.Stages()) {
    if (IsFloat(x.dtype())) {
      x = Pool(op, stage, x);
      continue;
    }
    const int bits = static_cast<int>(8 * SizeOf(x.dtype()));
    const double least =
        IsIn(x.dtype(), kSigned) ? -std::ldexp(1.0, bits - 1) : 0;
    TFN_ASSIGN_OR_RETURN(x,
                         stage.Patches(prim::Reshape(x, stage.image()), least));
    x = prim::Reduce(TFN_OP_MAX, x, {3});
  }
  return prim::Reshape(x, window.Pooled());
}

absl::Status LowerPool(LowerContext& c, tfn_op op) {
  TFN_ASSIGN_OR_RETURN(const Window window,
                       Window::For(c.node(), c.info(0).shape));
  TFN_ASSIGN_OR_RETURN(
      const Term y,
      PoolInStages(op, window, window.ToChannelsLast(c.input(0))));
  return c.Output(window.InFormat(y));
}

absl::Status LowerPoolGrad(LowerContext& c, tfn_op op) {
  TFN_ASSIGN_OR_RETURN(const Window window,
                       Window::For(c.node(), c.output_shape()));
  const std::vector<Window> stages = window.Stages();
  Term grad = window.ToChannelsLast(c.input(c.num_inputs() - 1));
  for (size_t i = stages.size(); i-- > 0;) {
    std::vector<Term> inputs;
    if (op == TFN_OP_MAX_POOL_GRAD) {
      Term x = prim::Cast(window.ToChannelsLast(c.input(0)), grad.dtype());
      for (size_t j = 0; j < i; ++j) x = Pool(TFN_OP_MAX_POOL, stages[j], x);
      inputs.push_back(prim::Reshape(x, stages[i].image()));
    }
    inputs.push_back(prim::Reshape(grad, stages[i].Pooled()));
    grad = c.builder().Emit(op, inputs, stages[i].Params(),
                            {grad.dtype(), stages[i].image()});
  }
  return c.Output(window.InFormat(prim::Reshape(grad, window.image())));
}

// Takes from `grad` at the first maximum of each window of the image.
absl::Status LowerMaxPoolGradGrad(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(const Window window,
                       Window::For(c.node(), c.info(0).shape));
  Term x = window.ToChannelsLast(c.input(0));
  Term grad = window.ToChannelsLast(c.input(2));
  for (const Window& stage : window.Stages()) {
    const Term image = prim::Reshape(x, stage.image());
    TFN_ASSIGN_OR_RETURN(
        const Term values,
        stage.Patches(image, std::numeric_limits<double>::quiet_NaN()));
    // A NaN is the maximum, unless it is padding.
    TFN_ASSIGN_OR_RETURN(const Term padded_by_zeros, stage.Patches(image, 0));
    const Term is_nan =
        prim::Binary(TFN_OP_NE, padded_by_zeros, padded_by_zeros);
    TFN_ASSIGN_OR_RETURN(const Term grads,
                         stage.Patches(prim::Reshape(grad, stage.image()), 0));
    const int64_t count = values.dim(3);
    Dims pooled = values.shape();
    pooled[3] = 1;
    x = prim::Reshape(Pool(TFN_OP_MAX_POOL, stage, x), pooled);
    const Term places = prim::Reshape(
        prim::Iota(c.builder(), DType::kInt32, count), {count, 1});
    const Term first = prim::Reduce(
        TFN_OP_MIN,
        prim::Select(prim::Binary(TFN_OP_OR, prim::Equal(values, x), is_nan),
                     places, prim::Like(places, static_cast<double>(count))),
        {3});
    grad = prim::Reduce(
        TFN_OP_ADD,
        prim::Select(prim::Equal(places, first), grads, prim::Like(grads, 0)),
        {3});
  }
  return c.Output(window.InFormat(prim::Reshape(grad, window.Pooled())));
}

// MaxPoolGradGrad has no explicit paddings in TensorFlow, so they are made
// first.
Value MaxPoolGradGradient(GradientContext& c, const Family& family) {
  Value image = c.input(0);
  Value grad = c.grad();
  std::vector<NamedAttr> attrs;
  for (const NamedAttr& attr : c.attrs()) {
    if (attr.name == "padding" && attr.value.as<std::string>() == "EXPLICIT") {
      const Value counts = Constant(TensorOfInts(
          DType::kInt32, {4, 2}, c.attr<Dims>("explicit_paddings")));
      image = Pad(image, counts,
                  Like(image, -std::numeric_limits<double>::infinity()));
      grad = Pad(grad, counts);
      attrs.push_back({attr.name, "VALID"});
    } else if (attr.name != "explicit_paddings") {
      attrs.push_back(attr);
    }
  }
  return Apply(family.max_grad_grad, {image, c.input(1), grad}, attrs);
}

void DefineMaxPool(const Family& family) {
  const int64_t rank = family.rank;
  RegisterOp({
      .name = family.max,
      .signature = "input: T -> output: T",
      .types = {{"T", rank == 4 ? kNumbers : kFloats}},
      .attrs = Window::PoolAttrs(rank, rank == 4),
      .infer = [rank](InferContext& c) { return InferPool(c, rank); },
      .lower = [](LowerContext& c) { return LowerPool(c, TFN_OP_MAX_POOL); },
      .gradient =
          [&family](GradientContext& c) {
            c.Add(0, [&] {
              return Apply(family.max_grad, {c.input(0), c.output(), c.grad()},
                           c.attrs());
            });
          },
      .batch = BatchFirstAxis(),
  });
  // These two are linear in `grad`, and each is the other's transpose.
  constexpr std::string_view kGradSignature =
      "orig_input: T, orig_output: T, grad: T -> output: T";
  RegisterOp({
      .name = family.max_grad,
      .signature =
          rank == 4
              ? kGradSignature
              : "orig_input: TInput, orig_output: TInput, grad: T -> output: T",
      .types = {{"T", kFloats}, {"TInput", kFloats}},
      .attrs = Window::PoolAttrs(rank, rank == 4),
      .infer =
          [rank](InferContext& c) { return InferMaxPoolGrad(c, rank, true); },
      .lower =
          [](LowerContext& c) {
            return LowerPoolGrad(c, TFN_OP_MAX_POOL_GRAD);
          },
      .gradient =
          [&family](GradientContext& c) {
            c.Add(2, [&] { return MaxPoolGradGradient(c, family); });
            AddZeros(c, 0);
          },
      .batch = BatchFirstAxis(3),
  });
  RegisterOp({
      .name = family.max_grad_grad,
      .signature = kGradSignature,
      .types = {{"T", kFloats}},
      .attrs = Window::PoolAttrs(rank, false),
      .infer =
          [rank](InferContext& c) { return InferMaxPoolGrad(c, rank, false); },
      .lower = LowerMaxPoolGradGrad,
      .gradient =
          [&family](GradientContext& c) {
            c.Add(2, [&] {
              return Apply(family.max_grad, {c.input(0), c.input(1), c.grad()},
                           c.attrs());
            });
            AddZeros(c, 0);
          },
      .batch = BatchFirstAxis(3),
  });
}

void BatchAvgPoolGrad(BatchContext& c) {
  if (c.is_batched(0)) return c.RowByRow();
  const Value grad = RowsIntoAxis(c.input(1), {0});
  const Value sizes = Concat({Before(Shape(grad), 1), From(c.input(0), 1)}, 0);
  c.SetOutput(RowsOutOfAxis(Apply(c.op(), {sizes, grad}, c.attrs()), {0},
                            c.rows(), SizeAlong(c.input(1), 1)));
}

void DefineAvgPool(const Family& family) {
  const int64_t rank = family.rank;
  RegisterOp({
      .name = family.average,
      .signature =
          rank == 4 ? "value: T -> output: T" : "input: T -> output: T",
      .types = {{"T", kFloats}},
      .attrs = Window::PoolAttrs(rank, false),
      .op_class = OpClass::kLinear,
      .infer = [rank](InferContext& c) { return InferPool(c, rank); },
      .lower = [](LowerContext& c) { return LowerPool(c, TFN_OP_AVG_POOL); },
      .gradient =
          [&family](GradientContext& c) {
            c.Add(0, [&] {
              return Apply(family.average_grad, {c.InputShape(0), c.grad()},
                           c.attrs());
            });
          },
      .batch = BatchFirstAxis(),
  });
  RegisterOp({
      .name = family.average_grad,
      .signature = "orig_input_shape: int32, grad: T -> output: T",
      .types = {{"T", kFloats}},
      .attrs = Window::PoolAttrs(rank, false),
      .op_class = OpClass::kLinear,
      .infer = [rank](InferContext& c) { return InferAvgPoolGrad(c, rank); },
      .lower =
          [](LowerContext& c) {
            return LowerPoolGrad(c, TFN_OP_AVG_POOL_GRAD);
          },
      .gradient =
          [&family](GradientContext& c) {
            c.Add(1,
                  [&] { return Apply(family.average, {c.grad()}, c.attrs()); });
          },
      .batch = BatchAvgPoolGrad,
  });
}

absl::Status InferMaxPoolWithArgmax(InferContext& c) {
  TFN_RETURN_IF_ERROR(InferPool(c, 4));
  c.output(1).shape = c.output(0).shape;
  const PartialShape& image = c.shape(0);
  if (c.output(1).dtype != DType::kInt32 || !image.is_known())
    return absl::OkStatus();
  const bool has_batch = c.attr<bool>("include_batch_in_index");
  if (std::in_range<int32_t>(
          NumElements(DimsView(image.dims()).subspan(has_batch ? 0 : 1)))) {
    return absl::OkStatus();
  }
  return InvalidArgument("int32 cannot hold the indices of the shape ", image);
}

absl::Status LowerMaxPoolWithArgmax(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(const Window window,
                       Window::For(c.node(), c.info(0).shape));
  const Term x = c.input(0);
  TFN_ASSIGN_OR_RETURN(const Term y, PoolInStages(TFN_OP_MAX_POOL, window, x));
  const int64_t count = x.dim(1) * x.dim(2);
  const auto pixels = static_cast<double>(count);
  const auto iota = [&](DType dtype, DimsView shape) {
    return prim::Reshape(prim::Iota(c.builder(), dtype, NumElements(shape)),
                         shape);
  };
  // The padding has a number beyond the last pixel's, and so is never first.
  TFN_ASSIGN_OR_RETURN(
      const Term places,
      window.Patches(
          iota(std::in_range<int32_t>(count) ? DType::kInt32 : DType::kInt64,
               {1, x.dim(1), x.dim(2), 1}),
          pixels));
  TFN_ASSIGN_OR_RETURN(const Term values, window.Patches(x, 0));
  const Term maxima =
      prim::Reshape(y, {y.dim(0), y.dim(1), y.dim(2), 1, y.dim(3)});
  const Term is_maximum = prim::Binary(TFN_OP_OR, prim::Equal(values, maxima),
                                       prim::Binary(TFN_OP_NE, values, values));
  const DType dtype = c.output_dtype(1);
  Term first = prim::Cast(
      prim::Reduce(TFN_OP_MIN,
                   prim::Select(is_maximum, places, prim::Like(places, pixels)),
                   {3}),
      dtype);
  if (c.attr<bool>("include_batch_in_index"))
    first = first + iota(dtype, {x.dim(0), 1, 1, 1, 1}) * pixels;
  c.SetOutput(1, prim::Reshape(first * static_cast<double>(x.dim(3)) +
                                   iota(dtype, {x.dim(3)}),
                               y.shape()));
  return c.Output(y);
}

// Indices into each of `images` of the shape `sizes`, as indices into them all.
Value WithBatchInIndex(const Value& indices, const Value& sizes) {
  const Value wide = Cast(sizes, indices.dtype());
  const Value starts =
      Range(Like(wide, 0), GetItem(wide, IntConstant(0)), Like(wide, 1)) *
      ReduceProd(From(wide, 1));
  return indices + Reshape(starts, Dims{-1, 1, 1, 1});
}

void BatchMaxPoolWithArgmax(BatchContext& c) {
  absl::StatusOr<Values> outputs = c.Reapply(
      {RowsIntoAxis(c.input(0), {0})}, {{"include_batch_in_index", false}});
  if (!outputs.ok()) return c.SetOutputs(outputs);
  for (Value& each : *outputs)
    each = RowsOutOfAxis(each, {0}, c.rows(), SizeAlong(c.input(0), 1));
  if (c.attr<bool>("include_batch_in_index"))
    outputs->back() = WithBatchInIndex(outputs->back(), c.RowShape(0));
  c.SetOutputs(outputs);
}

// The inputs are an image, a gradient and the indices of the maxima.
Expansion ScatterToMaxima(const ExpandContext& c) {
  const Value indices = c.attr<bool>("include_batch_in_index")
                            ? c[2]
                            : WithBatchInIndex(c[2], Shape(c[0]));
  return Reshape(ScatterNd(ExpandDims(indices, -1), c[1],
                           Stack({Size(c[0], indices.dtype())})),
                 Shape(c[0]));
}

void DefineMaxPoolWithArgmax() {
  std::vector<AttrDef> attrs = {{"ksize", AttrKind::kInts},
                                {"strides", AttrKind::kInts},
                                {"padding", AttrKind::kString},
                                {"include_batch_in_index", false}};
  const std::vector<OpDef::TypeRule> types = {{"T", kNumbers},
                                              {"Targmax", kIndices}};
  RegisterExpansion(
      {.name = "MaxPoolGradWithArgmax",
       .signature = "input: T, grad: T, argmax: Targmax -> output: T",
       .types = types,
       .attrs = attrs},
      ScatterToMaxima);
  attrs.emplace_back("Targmax", DType::kInt64);
  RegisterOp({
      .name = "MaxPoolWithArgmax",
      .signature = "input: T -> output: T, argmax: Targmax",
      .types = types,
      .attrs = std::move(attrs),
      .infer = InferMaxPoolWithArgmax,
      .lower = LowerMaxPoolWithArgmax,
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] {
              return Apply("MaxPoolGrad", {c.input(0), c.output(), c.grad()},
                           {{"ksize", c.attr<Dims>("ksize")},
                            {"strides", c.attr<Dims>("strides")},
                            {"padding", c.attr<std::string>("padding")}});
            });
          },
      .batch = BatchMaxPoolWithArgmax,
  });
}

// These have the window's size and strides as their last two inputs.
Expansion PoolWithInputs(std::string_view op, const ExpandContext& c) {
  const size_t count = c.inputs().size() - 2;
  const Tensor size = c[count].static_value();
  const Tensor strides = c[count + 1].static_value();
  if (!size || !strides)
    return Unimplemented("a pool's ksize and strides must be constants");
  return ApplyN(op, c.inputs().first(count),
                {{"ksize", IntsOf(size)},
                 {"strides", IntsOf(strides)},
                 {"padding", c.attr<std::string>("padding")},
                 {"data_format", c.attr<std::string>("data_format")}});
}

void DefinePoolOp(std::string_view name, std::string_view signature,
                  Expansion (*apply)(const ExpandContext&)) {
  RegisterExpansion(
      {.name = name,
       .signature = signature,
       .types = {{"T", kNumbers}},
       .attrs = {{"padding", AttrKind::kString}, {"data_format", "NHWC"}}},
      apply);
}

const Registration kRegistration([] {
  for (const Family& family : kFamilies) {
    DefineMaxPool(family);
    DefineAvgPool(family);
  }
  DefineMaxPoolWithArgmax();
  constexpr std::string_view kPoolGradient =
      "orig_input: T, orig_output: T, grad: T, ksize: int32, strides: int32 -> "
      "output: T";
  DefinePoolOp(
      "MaxPoolV2", "input: T, ksize: int32, strides: int32 -> output: T",
      [](const ExpandContext& c) { return PoolWithInputs("MaxPool", c); });
  DefinePoolOp("MaxPoolGradV2", kPoolGradient, [](const ExpandContext& c) {
    return PoolWithInputs("MaxPoolGrad", c);
  });
  DefinePoolOp("MaxPoolGradGradV2", kPoolGradient, [](const ExpandContext& c) {
    return PoolWithInputs("MaxPoolGradGrad", c);
  });
});

}  // namespace

}  // namespace tfn
