// Ops that add elements at the edges of a tensor.

#include <string>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

// `sign` is -1 for an op that takes the padding off.
absl::Status InferPadded(InferContext& c, int64_t sign = 1) {
  if (c.num_inputs() == 3) TFN_RETURN_IF_ERROR(c.CheckScalar(2));
  const auto layout =
      c.shape(1).Intersect(PartialShape::Of({c.shape(0).rank(), 2}));
  if (!layout) {
    return InvalidArgument("paddings of shape ", c.shape(1),
                           " do not fit an input of shape ", c.shape(0),
                           ": each axis needs two");
  }
  if (layout->dim(0) > kMaxRank)
    return InvalidArgument("there are too many paddings");
  const std::optional<Dims> paddings = c.PartialInts(1);
  if (!paddings) return c.Output(PartialShape::OfRank(layout->dim(0)));
  Dims dims(paddings->size() / 2, kUnknown);
  for (int64_t i = 0; i < std::ssize(dims); ++i) {
    const Dims edges = {(*paddings)[2 * i], (*paddings)[2 * i + 1]};
    if (edges[0] == kNoValue || edges[1] == kNoValue) continue;
    const int64_t size = c.shape(0).dim(i);
    if (!CheckShape({edges[0]}).ok() || !CheckShape({edges[1]}).ok() ||
        (size != kUnknown && size + sign * (edges[0] + edges[1]) < 0)) {
      return InvalidArgument("cannot pad by ", ListText(edges));
    }
    dims[i] = size == kUnknown ? size : size + sign * (edges[0] + edges[1]);
  }
  return c.Output(std::move(dims));
}

absl::Status LowerPad(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(const Dims paddings, c.Ints(1));
  Dims params;
  for (size_t i = 0; i < paddings.size(); i += 2) {
    params.insert(params.end(), {paddings[i], paddings[i + 1], 0});
  }
  const Term fill = c.num_inputs() == 3
                        ? c.input(2)
                        : prim::Zeros(c.builder(), c.output_dtype(), {});
  return c.Output(prim::Pad(c.input(0), fill, params));
}

void PadGradient(GradientContext& c) {
  c.Add(0, [&] {
    const Value before = Gather(Cast(c.input(1), DType::kInt32), 0, 1);
    return Slice(c.grad(), before, c.InputShape(0));
  });
  if (c.num_inputs() < 3) return;
  c.Add(2, [&] {
    const Value inside = Pad(OnesLike(c.input(0), DType::kBool), c.input(1));
    return ReduceSum(Select(inside, Like(c.grad(), 0), c.grad()));
  });
}

// How many elements at an edge the mirror leaves out.
int64_t SkippedBy(const Node& node) {
  return node.attr<std::string>("mode") == "REFLECT" ? 1 : 0;
}

absl::Status InferMirror(InferContext& c, bool is_gradient) {
  const auto& mode = c.attr<std::string>("mode");
  if (mode != "REFLECT" && mode != "SYMMETRIC")
    return ValueError("mode must be REFLECT or SYMMETRIC, but is ", mode);
  TFN_RETURN_IF_ERROR(InferPadded(c, is_gradient ? -1 : 1));
  const PartialShape& inner = is_gradient ? c.output().shape : c.shape(0);
  const Dims paddings = c.Ints(1).value_or(Dims());
  for (int64_t i = 0; i < std::ssize(paddings); ++i) {
    const int64_t size = inner.dim(i / 2);
    if (size != kUnknown && paddings[i] > 0 &&
        paddings[i] > size - SkippedBy(c.node())) {
      return InvalidArgument("the mode ", mode, " cannot pad axis ", i / 2,
                             " of ", inner, " by as much as ", paddings[i]);
    }
  }
  return absl::OkStatus();
}

absl::Status LowerMirror(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(const Dims paddings, c.Ints(1));
  const int64_t skipped = SkippedBy(c.node());
  Term x = c.input(0);
  for (int64_t axis = x.rank() - 1; axis >= 0; --axis) {
    std::vector<Term> parts;
    if (const int64_t before = paddings[2 * axis])
      parts.push_back(ReversedLines(x, axis, skipped, before));
    parts.push_back(x);
    if (const int64_t after = paddings[2 * axis + 1]) {
      parts.push_back(
          ReversedLines(x, axis, x.dim(axis) - skipped - after, after));
    }
    x = prim::Concat(parts, axis);
  }
  return c.Output(x);
}

// Folds each edge back onto the elements that it mirrors.
absl::Status LowerMirrorGradient(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(const Dims paddings, c.Ints(1));
  const int64_t skipped = SkippedBy(c.node());
  Term x = c.input(0);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = c.output_shape()[axis];
    const int64_t before = paddings[2 * axis];
    const int64_t after = paddings[2 * axis + 1];
    Term total = prim::SliceAxis(x, axis, before, size);
    const auto fold = [&](int64_t from, int64_t count, int64_t to) {
      if (count == 0) return;
      Dims padding(3 * x.rank(), 0);
      padding[3 * axis] = to;
      padding[3 * axis + 1] = size - to - count;
      total = total + prim::Pad(ReversedLines(x, axis, from, count),
                                prim::Like(x, 0), padding);
    };
    fold(0, before, skipped);
    fold(before + size, after, size - skipped - after);
    x = total;
  }
  return c.Output(x);
}

void BatchPad(BatchContext& c) {
  if (c.is_batched(1)) return c.RowByRow();
  Values inputs(c.inputs().begin(), c.inputs().end());
  const Value none = Constant(TensorOfInts(inputs[1].dtype(), {1, 2}, {0, 0}));
  inputs[1] = Concat({none, inputs[1]}, 0);
  if (!c.is_batched_from(2)) return c.SetOutputs(c.Reapply(inputs));
  const int64_t rank = c.row_rank(0);
  const Value x = c.Aligned(0, rank);
  const Value inside = Pad(OnesLike(x, DType::kBool), inputs[1]);
  c.SetOutput(Select(inside, Pad(x, inputs[1]), c.Aligned(2, rank)));
}

Value MirrorPad(const Value& x, const Aux& paddings, std::string_view mode) {
  return Apply("MirrorPad", {x, paddings}, {{"mode", mode}});
}

constexpr std::string_view kPadding =
    "input: T, paddings: Tpaddings -> output: T";

const Registration kRegistration([] {
  for (const bool has_fill : {false, true}) {
    RegisterOp({
        .name = has_fill ? "PadV2" : "Pad",
        .signature = has_fill ? "input: T, paddings: Tpaddings, "
                                "constant_values: T -> output: T"
                              : kPadding,
        .types = {{"Tpaddings", kIndices}},
        .op_class = OpClass::kLinear,
        .infer = [](InferContext& c) { return InferPadded(c); },
        .lower = LowerPad,
        .gradient = PadGradient,
        .batch = BatchPad,
    });
  }
  for (const bool back : {false, true}) {
    RegisterOp({
        .name = back ? "MirrorPadGrad" : "MirrorPad",
        .signature = kPadding,
        .types = {{"T", back ? kArithmetic : kData}, {"Tpaddings", kIndices}},
        .attrs = {{"mode", AttrKind::kString}},
        .op_class = OpClass::kLinear,
        .infer = [back](InferContext& c) { return InferMirror(c, back); },
        .lower = back ? LowerMirrorGradient : LowerMirror,
        .gradient =
            [back](GradientContext& c) {
              c.Add(0, [&] {
                return Apply(back ? "MirrorPad" : "MirrorPadGrad",
                             {c.grad(), c.input(1)}, c.attrs());
              });
            },
        .batch = BatchPad,
    });
  }
  RegisterApi(
      {.names = "tf.pad",
       .parameters =
           "tensor, paddings, mode='CONSTANT', constant_values=0, name=None",
       .doc = "Adds `paddings[axis]`, a pair of counts, of elements before and "
              "after each axis.\n\nThey are `constant_values`, or else a "
              "mirror image: with the edge itself in the mode \"SYMMETRIC\", "
              "and without it in \"REFLECT\".",
       .example = "tf.pad([1, 2], [[1, 0]]) -> [0, 1, 2]",
       .cpp_parameters = "tensor, paddings, constant_values=None"},
      Pad);
  RegisterApi({.names = "tf::mirror_pad",
               .doc = "Pads with a mirror image, in the mode \"REFLECT\" or "
                      "\"SYMMETRIC\". In Python it is `tf.pad`.",
               .cpp_parameters = "tensor, paddings, mode"},
              MirrorPad);
});

}  // namespace

Value Pad(const Value& x, const Aux& paddings,
          const std::optional<Value>& constant_values) {
  return constant_values ? Apply("PadV2", {x, paddings, *constant_values})
                         : Apply("Pad", {x, paddings});
}

}  // namespace tfn
