// Ops that join strings.

#include <algorithm>
#include <string>
#include <vector>

#include "core/ops/kit/axes.h"
#include "core/ops/ragged/ragged.h"
#include "core/ops/text/text.h"

namespace tfn::strings {
namespace {

absl::Status InferJoin(InferContext& c) {
  std::optional<PartialShape> shape;
  bool has_all_ranks = true;
  for (int i = 0; i < c.num_inputs(); ++i) {
    has_all_ranks &= c.shape(i).has_rank();
    if (c.shape(i).rank() < 1) continue;
    const auto both = c.shape(i).Intersect(shape.value_or(PartialShape()));
    if (!both) {
      return InvalidArgument("the inputs must be scalars or of one shape, but ",
                             "have ", *shape, " and ", c.shape(i));
    }
    shape = both;
  }
  return c.Output(
      shape.value_or(has_all_ranks ? PartialShape::Scalar() : PartialShape()));
}

absl::Status RunJoin(HostOp& c) {
  const auto& separator = c.attr<std::string>("separator");
  TFN_ASSIGN_OR_RETURN(const auto out,
                       c.Allocate<std::string>(0, c.inferred().shape.dims()));
  for (size_t at = 0; at < out.size(); ++at) {
    const auto piece = [&](int i) -> std::string_view {
      return c.strings(i)[c.input(i).rank() == 0 ? 0 : at];
    };
    TFN_RETURN_IF_ERROR(
        JoinPieces(c, c.num_inputs(), separator, piece, out[at]));
  }
  return absl::OkStatus();
}

void BatchJoin(BatchContext& c) {
  int widest = 0;
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.row_rank(i) > c.row_rank(widest)) widest = i;
  }
  Values inputs(c.inputs().begin(), c.inputs().end());
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.row_rank(i) > 0) {
      inputs[i] = c.Batched(i);
    } else if (c.is_batched(i)) {
      inputs[i] = BroadcastTo(c.Aligned(i, c.row_rank(widest)),
                              c.WithRows(c.RowShape(widest)));
    }
  }
  c.SetOutputs(c.Reapply(inputs));
}

// Counted from the front, in the order given.
absl::StatusOr<Dims> DistinctAxes(DimsView given, int64_t rank) {
  Dims axes;
  for (const int64_t each : given) {
    TFN_ASSIGN_OR_RETURN(const int64_t axis, NormalizeAxis(each, rank));
    if (std::ranges::count(axes, axis) > 0)
      return InvalidArgument("the axes ", ListText(given), " repeat ", axis);
    axes.push_back(axis);
  }
  return axes;
}

absl::Status InferReduceJoin(InferContext& c) {
  const PartialShape& shape = c.shape(0);
  const bool keeps = c.attr<bool>("keep_dims");
  const std::optional<Dims> given = c.Ints(1);
  if (!given || !shape.has_rank())
    return c.Output(PartialShape::OfRank(keeps ? shape.rank() : kUnknown));
  TFN_ASSIGN_OR_RETURN(const Dims axes, DistinctAxes(*given, shape.rank()));
  Dims sizes;
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    const bool is_joined = std::ranges::count(axes, axis) > 0;
    if (keeps || !is_joined) sizes.push_back(is_joined ? 1 : shape.dim(axis));
  }
  return c.Output(std::move(sizes));
}

// The offsets of all places along `axes`, of which the first changes fastest.
Dims OffsetsAlong(DimsView axes, DimsView shape) {
  const Dims strides = StridesOf(shape);
  Dims offsets = {0};
  for (const int64_t axis : axes) {
    const int64_t count = std::ssize(offsets);
    offsets.resize(count * shape[axis]);
    for (int64_t i = count; i < std::ssize(offsets); ++i)
      offsets[i] = offsets[i - count] + strides[axis];
  }
  return offsets;
}

absl::Status RunReduceJoin(HostOp& c) {
  const Tensor& x = c.input(0);
  const auto& separator = c.attr<std::string>("separator");
  TFN_ASSIGN_OR_RETURN(const auto out,
                       c.Allocate<std::string>(0, c.inferred().shape.dims()));
  if (x.num_elements() == 0) return absl::OkStatus();
  TFN_ASSIGN_OR_RETURN(const Dims joined, DistinctAxes(c.Ints(1), x.rank()));
  Dims kept;
  for (int64_t axis = x.rank(); axis-- > 0;) {
    if (std::ranges::count(joined, axis) == 0) kept.push_back(axis);
  }
  const Dims within = OffsetsAlong(joined, x.shape());
  std::string* next = out.data();
  for (const int64_t start : OffsetsAlong(kept, x.shape())) {
    const auto piece = [&](int64_t i) -> std::string_view {
      return c.strings(0)[start + within[i]];
    };
    TFN_RETURN_IF_ERROR(
        JoinPieces(c, std::ssize(within), separator, piece, *next++));
  }
  return absl::OkStatus();
}

Value AxesFromLast(const Value& x) {
  if (x.rank() == kUnknown) return Range(Rank(x) - 1, -1, -1);
  Dims axes = AllAxes(x.rank());
  std::ranges::reverse(axes);
  return IntsConstant(axes);
}

absl::Status InferSegmentJoin(InferContext& c) {
  TFN_RETURN_IF_ERROR(c.CheckScalar(2));
  const std::optional<int64_t> count = c.Int(2);
  if (count && *count < 0)
    return InvalidArgument("`num_segments` cannot be ", *count);
  const PartialShape& texts = c.shape(0);
  const PartialShape& ids = c.shape(1);
  if (!texts.has_rank() || !ids.has_rank()) return absl::OkStatus();
  const DimsView sizes = texts.dims();
  if (!ids.Intersect(sizes.subspan(0, ids.rank()))) {
    return InvalidArgument("the shape of `inputs`, ", texts,
                           ", must start with that of `segment_ids`, ", ids);
  }
  return c.Output(
      Joined({{count.value_or(kUnknown)}, sizes.subspan(ids.rank())}));
}

// As in TensorFlow, no separator follows the empty strings at a segment's
// start.
absl::Status RunSegmentJoin(HostOp& c) {
  const auto& separator = c.attr<std::string>("separator");
  const DimsView shape = c.inferred().shape.dims();
  TFN_ASSIGN_OR_RETURN(const auto out, c.Allocate<std::string>(0, shape));
  const int64_t width = NumElements(shape.subspan(1));
  const std::string* text = c.strings(0).data();
  for (const int64_t id : c.Ints(1)) {
    if (id < 0 || id >= shape[0])
      return InvalidArgument("segment ", id, " is not in [0, ", shape[0], ")");
    for (std::string& joined : out.subspan(id * width, width)) {
      TFN_RETURN_IF_ERROR(c.Reserve(std::ssize(*text) + std::ssize(separator)));
      if (!joined.empty()) joined += separator;
      joined += *text++;
    }
  }
  return absl::OkStatus();
}

constexpr int64_t kMostNGramWidth = 1 << 20;

absl::Status InferNGrams(InferContext& c) {
  const int64_t padding = c.attr<int64_t>("pad_width");
  if (padding > kMostNGramWidth) {
    return InvalidArgument("the padding may be up to ", kMostNGramWidth,
                           " wide, but is ", padding);
  }
  for (const int64_t width : c.attr<Dims>("ngram_widths")) {
    if (width < 1 || width > kMostNGramWidth) {
      return ValueError("the width of an n-gram must be in [1, ",
                        kMostNGramWidth, "], but is ", width);
    }
  }
  TFN_ASSIGN_OR_RETURN(c.output(1).shape, c.ShapeOfRank(1, 1));
  TFN_RETURN_IF_ERROR(c.ShapeOfRank(0, 1).status());
  return c.Output(PartialShape::OfRank(1));
}

absl::Status RunNGrams(HostOp& c) {
  const Dims splits = c.Ints(1);
  TFN_RETURN_IF_ERROR(CheckRowSplits(splits, c.input(0).num_elements()));
  const auto& separator = c.attr<std::string>("separator");
  const auto& left = c.attr<std::string>("left_pad");
  const auto& right = c.attr<std::string>("right_pad");
  const auto& widths = c.attr<Dims>("ngram_widths");
  const int64_t most_padding = c.attr<int64_t>("pad_width");
  const bool keeps_short = c.attr<bool>("preserve_short_sequences");

  std::vector<std::string> ngrams;
  Dims ends = {0};
  const auto add = [&](absl::Span<const std::string> row, int64_t width,
                       int64_t padding) -> absl::Status {
    TFN_RETURN_IF_ERROR(c.Step());
    for (int64_t first = -padding; first + width <= std::ssize(row) + padding;
         ++first) {
      const auto piece = [&](int64_t i) -> std::string_view {
        const int64_t at = first + i;
        return at < 0 ? left : at < std::ssize(row) ? row[at] : right;
      };
      TFN_RETURN_IF_ERROR(c.Reserve(3, sizeof(std::string)));
      TFN_RETURN_IF_ERROR(
          JoinPieces(c, width, separator, piece, ngrams.emplace_back()));
    }
    return absl::OkStatus();
  };
  for (size_t i = 1; i < splits.size(); ++i) {
    const auto row =
        c.strings(0).subspan(splits[i - 1], splits[i] - splits[i - 1]);
    for (const int64_t width : widths) {
      // No n-gram is all padding from one side.
      const bool is_full = most_padding < 0 || most_padding >= width;
      TFN_RETURN_IF_ERROR(add(row, width, is_full ? width - 1 : most_padding));
    }
    if (keeps_short && !row.empty() && std::ssize(ngrams) == ends.back()) {
      const int64_t padding = std::max<int64_t>(most_padding, 0);
      TFN_RETURN_IF_ERROR(add(row, std::ssize(row) + 2 * padding, padding));
    }
    ends.push_back(std::ssize(ngrams));
  }
  TFN_RETURN_IF_ERROR(c.OutputInts(1, ends));
  return c.OutputVector(0, std::move(ngrams));
}

absl::StatusOr<Values> NGrams(const Convertible& data,
                              const std::optional<Aux>& splits, DimsView widths,
                              std::string_view separator, std::string_view left,
                              std::string_view right, int64_t padding,
                              bool keeps_short) {
  const Value x = Strings(data);
  TFN_ASSIGN_OR_RETURN(
      Values ngrams,
      ApplyN("StringNGrams", AsRows(x, splits),
             {{"separator", separator},
              {"ngram_widths", Dims(widths.begin(), widths.end())},
              {"left_pad", left},
              {"right_pad", right},
              {"pad_width", padding},
              {"preserve_short_sequences", keeps_short}}));
  if (splits || x.rank() == 1) return ngrams;
  const Value outer = Before(Shape(x), -1);
  const Value each =
      FloorDiv(Size(ngrams[0]), Maximum(ReduceProd(outer), IntConstant(1)));
  ngrams[0] = Reshape(ngrams[0], Concat({outer, Stack({each})}, 0));
  TFN_RETURN_IF_ERROR(ngrams[0].status());
  return ngrams;
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "StringJoin",
      .signature = "inputs: N*string -> output: string",
      .attrs = {{"separator", ""}},
      .infer = InferJoin,
      .run_on_host = HostKernel(RunJoin),
      .gradient = NoGradient,
      .batch = BatchJoin,
  });
  RegisterOp({
      .name = "ReduceJoin",
      .signature = "inputs: string, reduction_indices: int32 -> output: string",
      .attrs = {{"keep_dims", false}, {"separator", ""}},
      .infer = InferReduceJoin,
      .run_on_host = HostKernel(RunReduceJoin),
      .gradient = NoGradient,
      .batch = BatchAlongAxis(),
  });
  RegisterOp({
      .name = "UnsortedSegmentJoin",
      .signature = "inputs: string, segment_ids: Tindices, num_segments: "
                   "Tnumsegments -> output: string",
      .types = {{"Tindices", kIndices}, {"Tnumsegments", kIndices}},
      .attrs = {{"separator", ""}},
      .infer = InferSegmentJoin,
      .run_on_host = HostKernel(RunSegmentJoin),
      .gradient = NoGradient,
      .batch = BatchRowByRow,
  });
  RegisterOp({
      .name = "StringNGrams",
      .signature = "data: string, data_splits: Tsplits -> ngrams: string, "
                   "ngrams_splits: Tsplits",
      .types = {{"Tsplits", kIndices}},
      .attrs = {{"separator", AttrKind::kString},
                {"ngram_widths", AttrKind::kInts},
                {"left_pad", AttrKind::kString},
                {"right_pad", AttrKind::kString},
                {"pad_width", AttrKind::kInt},
                {"preserve_short_sequences", AttrKind::kBool}},
      .infer = InferNGrams,
      .run_on_host = HostKernel(RunNGrams),
      .gradient = NoGradient,
      .batch = BatchRowByRow,
  });

  RegisterApi(
      {.names = "tf::string_join tf.strings.join",
       .parameters = "inputs, separator='', name=None",
       .doc = "The elements at each place of a list of tensors, joined. Each "
              "tensor is a scalar or has the shape of the result.",
       .example =
           "tf.strings.join([['a', 'b'], 'c'], '-') -> [b'a-c', b'b-c']"},
      [](AuxSpan inputs, std::string_view separator) {
        if (inputs.empty()) return Constant(Tensor::Scalar(std::string()));
        return Apply("StringJoin", inputs, {{"separator", separator}});
      });
  RegisterApi(
      {.names = "tf.strings.reduce_join",
       .parameters =
           "inputs, axis=None, keepdims=False, separator='', name=None",
       .doc =
           "The strings along `axis`, joined. Several axes are joined in the "
           "order given, and by default all are, from the last.",
       .example = "tf.strings.reduce_join([['a', 'b'], ['c', 'd']], 0) -> "
                  "[b'ac', b'bd']"},
      [](const Convertible& inputs, const std::optional<Convertible>& axis,
         bool keepdims, std::string_view separator) {
        const Value x = Strings(inputs);
        const Value axes =
            axis ? axis->TensorOr(DType::kInt32) : AxesFromLast(x);
        return Apply("ReduceJoin", {x, axes},
                     {{"keep_dims", keepdims}, {"separator", separator}});
      });
  RegisterApi(
      {.names = "tf.strings.unsorted_segment_join",
       .parameters =
           "inputs, segment_ids, num_segments, separator='', name=None",
       .doc = "For each segment, the strings that `segment_ids` puts in it, "
              "joined. Empty strings at its start are left out.",
       .example = "tf.strings.unsorted_segment_join(['a', 'b', 'c'], [1, 0, "
                  "1], 2) -> [b'b', b'ac']"},
      [](const Convertible& x, const Aux& ids, const Aux& count,
         std::string_view separator) {
        return Apply("UnsortedSegmentJoin", {Strings(x), ids, count},
                     {{"separator", separator}});
      });
  RegisterApi(
      {.names = "tf::string_ngrams",
       .parameters =
           "data, row_splits, widths, separator=' ', left_pad='', "
           "right_pad='', pad_width=0, preserve_short_sequences=False",
       .doc = "In each row, all runs of each of `widths` strings, joined.\n\n"
              "With no `row_splits`, the rows lie along the last axis, in the "
              "result too. A `pad_width` of -1 pads by one less than each "
              "width.",
       .results = "values, row_splits"},
      NGrams);
});

}  // namespace
}  // namespace tfn::strings
