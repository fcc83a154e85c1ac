// Sums of products in Einstein's notation, lowered to matrix products.

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

// One character for each axis: a letter, or kEllipsis for any number of axes.
// Once ranks are known, the n-th of those from the right is kBroadcast + n.
using Labels = std::string;
constexpr char kEllipsis = '.';
constexpr int kBroadcast = 128;

bool Has(std::string_view labels, char label) {
  return labels.find(label) != std::string_view::npos;
}

// Each label once, of those that are, or are not, among `others`.
Labels Filtered(std::string_view labels, std::string_view others, bool among) {
  Labels kept;
  for (const char label : labels) {
    if (Has(others, label) == among && !Has(kept, label)) kept += label;
  }
  return kept;
}
Labels Common(std::string_view a, std::string_view b) {
  return Filtered(a, b, true);
}
Labels Without(std::string_view a, std::string_view b) {
  return Filtered(a, b, false);
}

struct Equation {
  static absl::StatusOr<Equation> Parse(std::string_view text, size_t operands);

  std::string ToString() const {
    return absl::StrReplaceAll(
        absl::StrCat(absl::StrJoin(inputs, ","), "->", output), {{".", "..."}});
  }

  std::vector<Labels> inputs;
  Labels output;
};

absl::StatusOr<Equation> Equation::Parse(std::string_view text,
                                         size_t operands) {
  const auto wrong = [&](const auto&... parts) {
    return ValueError("the equation \"", text, "\" ", parts...);
  };
  std::string packed =
      absl::StrReplaceAll(text, {{" ", ""}, {"...", "."}, {".", "?"}});
  const std::vector<std::string> sides = absl::StrSplit(packed, "->");
  Equation equation = {absl::StrSplit(sides[0], ',')};
  Labels all = absl::StrJoin(equation.inputs, "");
  if (sides.size() > 1) {
    equation.output = sides[1];
  } else {
    std::ranges::sort(all);
    for (const char label : Without(all, "")) {
      if (label == kEllipsis || std::ranges::count(all, label) == 1)
        equation.output += label;
    }
  }
  const auto is_valid = [](const Labels& labels) {
    return labels.size() <= kMaxRank &&
           std::ranges::count(labels, kEllipsis) <= 1 &&
           std::ranges::all_of(labels, [](char label) {
             return label == kEllipsis || absl::ascii_isalpha(label);
           });
  };
  if (sides.size() > 2 || !is_valid(equation.output) ||
      !std::ranges::all_of(equation.inputs, is_valid)) {
    return wrong("must be like \"...ij,jk->...ik\"");
  }
  if (equation.inputs.size() != operands)
    return wrong("has ", equation.inputs.size(), " operands, but got ",
                 operands);
  if (const Labels more = Without(equation.output, all + kEllipsis);
      !more.empty())
    return wrong("has `", more, "` only in its output");
  return equation;
}

// An equation on given shapes, with its ellipses written out.
struct Sized : Equation {
  static absl::StatusOr<Sized> Of(const Node& node,
                                  absl::Span<const PartialShape> shapes);

  int64_t& size(char label) { return sizes[static_cast<uint8_t>(label)]; }
  Dims ShapeOf(std::string_view labels) const {
    Dims shape;
    for (const char label : labels)
      shape.push_back(sizes[static_cast<uint8_t>(label)]);
    return shape;
  }

  std::array<int64_t, kBroadcast + kMaxRank> sizes;
  bool has_rank = true;  // Of the output.
};

Labels WrittenOut(Labels labels, int64_t broadcast_rank) {
  Labels axes;
  for (int64_t n = broadcast_rank; n-- > 0;)
    axes += static_cast<char>(kBroadcast + n);
  const size_t at = labels.find(kEllipsis);
  return at == Labels::npos ? labels : labels.replace(at, 1, axes);
}

absl::StatusOr<Sized> Sized::Of(const Node& node,
                                absl::Span<const PartialShape> shapes) {
  const auto& text = node.attr<std::string>("equation");
  if (shapes.size() > 2)
    return InvalidArgument("the op takes two operands at most");
  TFN_ASSIGN_OR_RETURN(Equation equation, Parse(text, shapes.size()));
  const auto misfit = [&] {
    return InvalidArgument("the equation \"", text, "\" does not fit ",
                           absl::StrJoin(shapes, " and "));
  };
  Sized sized = {std::move(equation)};
  sized.sizes.fill(kUnknown);
  PartialShape broadcast = Dims();
  for (size_t i = 0; i < shapes.size(); ++i) {
    Labels& labels = sized.inputs[i];
    const size_t at = labels.find(kEllipsis);
    if (!shapes[i].has_rank()) {
      if (at != Labels::npos) broadcast = PartialShape();
      continue;
    }
    const int64_t more =
        shapes[i].rank() - std::ssize(labels) + (at != Labels::npos);
    if (more < 0 || (more > 0 && at == Labels::npos)) return misfit();
    labels = WrittenOut(labels, more);
    if (more > 0) {
      const auto both =
          Broadcast(broadcast, DimsView(shapes[i].dims()).subspan(at, more));
      if (!both.ok()) return misfit();
      broadcast = *both;
    }
    for (int64_t axis = 0; axis < std::ssize(labels); ++axis) {
      if (!absl::ascii_isalpha(labels[axis])) continue;
      int64_t& size = sized.size(labels[axis]);
      const auto merged = MergeSizes(size, shapes[i].dim(axis), "");
      if (!merged.ok()) return misfit();
      size = *merged;
    }
  }
  const bool keeps_broadcast = Has(sized.output, kEllipsis);
  if (broadcast.rank() > 0 && !keeps_broadcast) return misfit();
  sized.has_rank = broadcast.has_rank() || !keeps_broadcast;
  for (int64_t n = 0; n < broadcast.rank(); ++n)
    sized.sizes[kBroadcast + n] = broadcast.dim(-1 - n);
  sized.output = WrittenOut(sized.output, broadcast.rank());
  return sized;
}

absl::Status InferEinsum(InferContext& c) {
  std::vector<PartialShape> shapes(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) shapes[i] = c.shape(i);
  TFN_ASSIGN_OR_RETURN(const Sized sized, Sized::Of(c.node(), shapes));
  return sized.has_rank ? c.Output(sized.ShapeOf(sized.output))
                        : absl::OkStatus();
}

// A term with a label for each axis.
struct Labelled {
  // A view with the axes `to`: a label that is here twice gives a diagonal, and
  // one that is not here, or is repeated in `to`, an axis of size 1.
  Term View(std::string_view to) const {
    const Dims dense = StridesOf(term.shape());
    Dims shape(to.size(), 1);
    Dims strides(to.size(), 0);
    for (int64_t axis = 0; axis < term.rank(); ++axis) {
      const size_t at = to.find(labels[axis]);
      if (at == std::string_view::npos) continue;  // It has size 1.
      shape[at] = term.dim(axis);
      strides[at] += dense[axis];
    }
    return prim::Strided(term, shape, 0, strides);
  }

  // With each label once, summed over those that are not `needed`.
  Labelled Summed(std::string_view needed) const {
    const Labels distinct = Without(labels, "");
    Dims axes;
    for (int64_t axis = 0; axis < std::ssize(distinct); ++axis) {
      if (!Has(needed, distinct[axis])) axes.push_back(axis);
    }
    const Labelled sum = {prim::Reduce(TFN_OP_ADD, View(distinct), axes),
                          distinct};
    const Labels kept = Common(distinct, needed);
    return {sum.View(kept), kept};
  }

  Term term;
  Labels labels;
};

Labelled Contract(const Sized& sized, Labelled a, Labelled b) {
  const Labels shared = Common(a.labels, b.labels);
  const Labels batch = Common(sized.output, shared);
  const Labels inner = Without(shared, batch);
  if (inner.empty()) {
    const Labels all = Without(sized.output, "");
    return {a.View(all) * b.View(all), all};
  }
  Labels rows = Without(a.labels, shared);
  Labels columns = Without(b.labels, shared);
  // The operand whose axes come first in the output goes on the left.
  const Labels free = Common(sized.output, rows + columns);
  if (!free.empty() && Has(columns, free.front())) {
    std::swap(a, b);
    std::swap(rows, columns);
  }
  const auto count = [&](const Labels& labels) {
    return NumElements(sized.ShapeOf(labels));
  };
  const auto matrices = [&](const Labelled& x, const Labels& first,
                            const Labels& second) {
    // Batch axes stay apart, since merging them could take a copy.
    Dims shape = sized.ShapeOf(batch);
    shape.insert(shape.end(), {count(first), count(second)});
    return prim::Reshape(x.View(batch + first + second), shape);
  };
  // An operand that lies transposed is read where it lies.
  const bool turn_a = a.labels == batch + inner + rows;
  const bool turn_b = b.labels == batch + columns + inner;
  const Term product = prim::MatMul(
      turn_a ? matrices(a, inner, rows) : matrices(a, rows, inner),
      turn_b ? matrices(b, columns, inner) : matrices(b, inner, columns),
      turn_a, turn_b);
  const Labels labels = batch + rows + columns;
  return {prim::Reshape(product, sized.ShapeOf(labels)), labels};
}

absl::Status LowerEinsum(LowerContext& c) {
  std::vector<PartialShape> shapes(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) shapes[i] = c.info(i).shape;
  TFN_ASSIGN_OR_RETURN(Sized sized, Sized::Of(c.node(), shapes));
  std::vector<Labelled> operands;
  for (int i = 0; i < c.num_inputs(); ++i) {
    // An axis of size 1 needs no label. If it is broadcast, it thus belongs to
    // the other operand alone, and if it is summed, the product is an outer
    // one.
    Labels own;
    Dims shape;
    for (int64_t axis = 0; axis < shapes[i].rank(); ++axis) {
      const char label = sized.inputs[i][axis];
      if (shapes[i].dim(axis) == 1) continue;
      own += label;
      shape.push_back(sized.size(label));
    }
    const Labels other = c.num_inputs() == 2 ? sized.inputs[1 - i] : "";
    operands.push_back(Labelled{prim::Reshape(c.input(i), shape), own}.Summed(
        sized.output + other));
  }
  const Labelled result = operands.size() == 1
                              ? operands[0]
                              : Contract(sized, operands[0], operands[1]);
  // A label that the output repeats puts the result on a diagonal.
  Term output = result.View(sized.output);
  const auto count_along = [&](size_t axis) {
    Dims shape(sized.output.size(), 1);
    shape[axis] = sized.size(sized.output[axis]);
    return prim::Reshape(prim::Iota(c.builder(), DType::kInt64, shape[axis]),
                         shape);
  };
  for (size_t axis = 0; axis < sized.output.size(); ++axis) {
    const size_t first = sized.output.find(sized.output[axis]);
    if (first == axis) continue;
    output = prim::Select(prim::Equal(count_along(first), count_along(axis)),
                          output, prim::Like(output, 0));
  }
  return c.Output(output);
}

Value ApplyEinsum(const Equation& equation, ValueSpan operands) {
  return Apply("Einsum", operands, {{"equation", equation.ToString()}});
}

Value EinsumGradient(GradientContext& c, int i) {
  TFN_ASSIGN_OR_RETURN(
      const Equation equation,
      Equation::Parse(c.attr<std::string>("equation"), c.num_inputs()));
  const Labels& own = equation.inputs[i];
  Equation back = {{equation.output}};
  Values operands = {c.grad()};
  if (c.num_inputs() == 2) {
    back.inputs.push_back(equation.inputs[1 - i]);
    operands.push_back(Conj(c.input(1 - i)));
  }
  const Labels others = absl::StrJoin(back.inputs, "");
  const Labels letters = Common(Without(own, "."), others);
  Labels labels = Common(".", own + others) + letters;
  back.output = labels;
  Value part = ApplyEinsum(back, operands);

  // Counted from the end after an ellipsis, so that no rank is needed.
  const size_t ellipsis = own.find(kEllipsis);
  const auto axis_at = [&](size_t at) {
    return static_cast<int64_t>(at) - (at > ellipsis ? std::ssize(own) : 0);
  };
  if (c.num_inputs() == 2 && Has(equation.inputs[1 - i], kEllipsis)) {
    Value shape = letters.empty() ? IntsConstant({})
                                  : From(Shape(part), -std::ssize(letters));
    if (ellipsis != Labels::npos) {
      Value outer = From(c.InputShape(i), axis_at(ellipsis));
      if (!own.ends_with(kEllipsis))
        outer = Before(outer, axis_at(ellipsis + 1));
      shape = Concat({outer, shape}, 0);
    }
    const Value axes = Apply("BroadcastGradientArgs", {shape, Shape(part)});
    part = Reshape(ReduceSum(part, axes), shape);
  }
  // All elements along an axis that was only summed have one gradient.
  for (const char label : Without(own, labels)) {
    const Value size =
        GetItem(c.InputShape(i), IntConstant(axis_at(own.find(label))));
    part = ApplyEinsum({{labels, {label}}, labels + label},
                       {part, Ones(Stack({size}), part.dtype())});
    labels += label;
  }
  if (ellipsis == Labels::npos) std::erase(labels, kEllipsis);
  return labels == own ? part : ApplyEinsum({{labels}, own}, {part});
}

// The rows get a label of their own.
void BatchEinsum(BatchContext& c) {
  absl::StatusOr<Equation> equation =
      Equation::Parse(c.attr<std::string>("equation"), c.num_inputs());
  if (!equation.ok()) return c.SetOutput(equation.status());
  const Labels unused =
      Without("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
              absl::StrJoin(equation->inputs, ""));
  if (unused.empty()) return c.RowByRow();
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.is_batched(i)) equation->inputs[i].insert(0, 1, unused.front());
  }
  equation->output.insert(0, 1, unused.front());
  c.SetOutput(ApplyEinsum(*equation, c.inputs()));
}

// The labels that the product of two operands must keep for the rest.
Labels KeptBy(const Equation& equation, size_t first, size_t second) {
  Labels needed = equation.output + kEllipsis;
  for (size_t i = 0; i < equation.inputs.size(); ++i) {
    if (i != first && i != second) needed += equation.inputs[i];
  }
  return Common(equation.inputs[first] + equation.inputs[second], needed);
}

// Of many operands, it first multiplies the two with the smallest product.
Value Einsum(std::string_view text, ValueSpan given) {
  TFN_ASSIGN_OR_RETURN(Equation equation, Equation::Parse(text, given.size()));
  if (Without(equation.output, "") != equation.output)
    return ValueError("the equation \"", text,
                      "\" repeats a label in its output");
  if (given.size() <= 2) return ApplyEinsum(equation, given);
  constexpr double kUsualSize = 128;
  std::array<double, kBroadcast> sizes;
  sizes.fill(kUsualSize);
  for (size_t i = 0; i < given.size(); ++i) {
    const Labels& labels = equation.inputs[i];
    const PartialShape shape = given[i].shape();
    for (int64_t at = 0; at < std::ssize(labels); ++at) {
      if (labels[at] == kEllipsis || shape.rank() + 1 < std::ssize(labels))
        continue;
      const bool from_end = Has(labels.substr(0, at), kEllipsis);
      const int64_t axis =
          from_end ? shape.rank() - std::ssize(labels) + at : at;
      if (axis >= 0 && axis < shape.rank() && shape.dim(axis) != kUnknown)
        sizes[labels[at]] = static_cast<double>(shape.dim(axis));
    }
  }
  Values operands(given.begin(), given.end());
  while (operands.size() > 2) {
    std::pair<int64_t, int64_t> best = {0, 1};
    double least = std::numeric_limits<double>::infinity();
    for (int64_t second = 1; second < std::ssize(operands); ++second) {
      for (int64_t first = 0; first < second; ++first) {
        double size = 1;
        for (const char label : KeptBy(equation, first, second))
          size *= sizes[label];
        if (size < least)
          std::tie(least, best) = std::pair(size, std::pair(first, second));
      }
    }
    const auto [first, second] = best;
    const Labels kept = KeptBy(equation, first, second);
    operands[first] =
        ApplyEinsum({{equation.inputs[first], equation.inputs[second]}, kept},
                    {operands[first], operands[second]});
    equation.inputs[first] = kept;
    operands.erase(operands.begin() + second);
    equation.inputs.erase(equation.inputs.begin() + second);
  }
  return ApplyEinsum(equation, operands);
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "Einsum",
      .signature = "inputs: N*T -> output: T",
      .types = {{"T", kArithmetic}},
      .attrs = {{"equation", AttrKind::kString}},
      .op_class = OpClass::kBilinear,
      .infer = InferEinsum,
      .lower = LowerEinsum,
      .gradient =
          [](GradientContext& c) {
            for (int i = 0; i < c.num_inputs(); ++i)
              c.Add(i, [&] { return EinsumGradient(c, i); });
          },
      .batch = BatchEinsum,
  });
  RegisterApi(
      {.names = "tf.einsum tf.linalg.einsum",
       .parameters =
           "equation, *inputs, optimize: ignored = 'greedy', name=None",
       .doc = "A sum of products in Einstein's notation, such as "
              "\"bij,bjk->bik\" or \"...ii->...i\".\n\nOf three or more "
              "inputs, the two with the smallest product are multiplied first. "
              "`optimize` names one of TensorFlow's ways to choose that order, "
              "which changes only the rounding.",
       .example =
           "tf.einsum('i,i', tf.constant([1, 2]), tf.constant([3, 4])) -> 11"},
      Einsum);
});

}  // namespace
}  // namespace tfn
