// Ops on the diagonals of matrices. Diagonal d has the elements (i, i + d).

#include <algorithm>
#include <string>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/linalg/linalg.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

// The diagonals from `low` to `high`. Packed, they are the rows of a matrix
// with the highest first, or else one vector.
struct Band {
  static absl::StatusOr<Band> Of(const Node& node, DimsView k) {
    const auto& align = node.attr<std::string>("align");
    if (align != "RIGHT_LEFT" && align != "LEFT_RIGHT" &&
        align != "LEFT_LEFT" && align != "RIGHT_RIGHT") {
      return InvalidArgument("align must be like RIGHT_LEFT, but is ", align);
    }
    if (k.empty() || k.size() > 2 || k.front() > k.back()) {
      return InvalidArgument("k must be one diagonal, or the lowest and the ",
                             "highest, but is ", ListText(k));
    }
    return Band{k.front(), k.back(), align.starts_with("RIGHT"),
                align.ends_with("RIGHT")};
  }

  int64_t count() const { return high - low + 1; }
  // Of the longest diagonal.
  int64_t Length(int64_t rows, int64_t columns) const {
    return std::min(rows + std::min<int64_t>(high, 0),
                    columns - std::max<int64_t>(low, 0));
  }

  absl::StatusOr<PartialShape> PackedShape(const PartialShape& matrices) const {
    if (!matrices.has_rank()) return PartialShape();
    const int64_t rows = matrices.dim(-2);
    const int64_t columns = matrices.dim(-1);
    if ((rows != kUnknown && low < 0 && low <= -rows) ||
        (columns != kUnknown && high > 0 && high >= columns)) {
      return InvalidArgument("matrices of shape ", matrices,
                             " lack some diagonal from ", low, " to ", high);
    }
    Dims dims(matrices.dims().begin(), matrices.dims().end() - 2);
    if (count() > 1) dims.push_back(count());
    dims.push_back(std::min(rows, columns) < 0 ? kUnknown
                                               : Length(rows, columns));
    return PartialShape(std::move(dims));
  }

  int64_t low;
  int64_t high;
  // Whether short diagonals end, rather than start, with their packed rows.
  bool upper_to_right;
  bool lower_to_right;
};

absl::Status CheckMatrices(const PartialShape& shape) {
  if (!shape.has_rank() || shape.rank() >= 2) return absl::OkStatus();
  return InvalidArgument("the input needs rank 2 or more, but is ", shape);
}

// Nothing while k is not known.
absl::StatusOr<std::optional<Band>> BandAt(InferContext& c, int input) {
  if (c.shape(input).rank() > 1) return c.ShapeOfRank(input, 1).status();
  const std::optional<Dims> k = c.Ints(input);
  if (!k) return std::nullopt;
  return Band::Of(c.node(), *k);
}

absl::StatusOr<Band> BandAt(LowerContext& c, int input) {
  TFN_ASSIGN_OR_RETURN(const Dims k, c.Ints(input));
  return Band::Of(c.node(), k);
}

// 0, 1, 2... down a column, or along a row.
Term Count(ProgramBuilder& builder, int64_t size, bool down) {
  const Term numbers = prim::Iota(builder, DType::kInt64, size);
  return prim::Reshape(numbers, down ? Dims{size, 1} : Dims{1, size});
}

Term Between(Term x, int64_t low, int64_t high) {
  return prim::And(
      prim::LessEqual(prim::Like(x, static_cast<double>(low)), x),
      prim::LessEqual(x, prim::Like(x, static_cast<double>(high))));
}

// The places in a packed row at which each of the diagonals `d` starts.
Term StartsOf(const Band& band, Term d, int64_t rows, int64_t columns) {
  const Term zero = prim::Like(d, 0);
  const Term length =
      prim::Min(prim::Min(d, zero) + static_cast<double>(rows),
                static_cast<double>(columns) - prim::Max(d, zero));
  const Term slack = static_cast<double>(band.Length(rows, columns)) - length;
  return prim::Select(prim::Less(d, zero), band.lower_to_right ? slack : zero,
                      band.upper_to_right ? slack : zero);
}

// For each matrix in `x`, read as flat, its elements at `places` where `holds`.
Term Pick(Term x, Term places, Term holds) {
  const Dims shape = x.shape();
  const DimsView batch = DimsView(shape).first(x.rank() - 2);
  const Term flat = prim::Reshape(x, Joined({batch, {x.dim(-2) * x.dim(-1)}}));
  return prim::Reshape(
      LinesAt(flat, x.rank() - 2,
              prim::Select(holds, places, prim::Like(places, 0))),
      Joined({batch, places.shape()}));
}

// Matrices of `shape` with the band from `packed`, and `rest` elsewhere.
Term Unpack(const Band& band, Term packed, Term rest, const Dims& shape) {
  if (packed.num_elements() == 0) return prim::BroadcastTo(rest, shape);
  const int64_t rows = shape[shape.size() - 2];
  const int64_t columns = shape.back();
  const Term i = Count(packed.builder(), rows, true);
  const Term j = Count(packed.builder(), columns, false);
  if (band.count() == 1) {
    Dims padding(3 * packed.rank(), 0);
    const int64_t first = std::max<int64_t>(band.low, 0);
    padding[padding.size() - 3] = first;
    padding[padding.size() - 2] = columns - first - packed.dim(-1);
    Dims row = shape;
    row[row.size() - 2] = 1;
    const Term fill = prim::Zeros(packed.builder(), packed.dtype(), {});
    return prim::Select(prim::Equal(i + static_cast<double>(band.low), j),
                        prim::Reshape(prim::Pad(packed, fill, padding), row),
                        rest);
  }
  const Term d = j - i;
  const Term inside = Between(d, band.low, band.high);
  const Term places = (static_cast<double>(band.high) - d) *
                          static_cast<double>(packed.dim(-1)) +
                      prim::Min(i, j) + StartsOf(band, d, rows, columns);
  return prim::Select(inside, Pick(packed, places, inside), rest);
}

absl::Status InferDiag(InferContext& c) {
  for (int i = 2; i < 5; ++i) TFN_RETURN_IF_ERROR(c.CheckScalar(i));
  TFN_ASSIGN_OR_RETURN(const std::optional<Band> band, BandAt(c, 1));
  const std::optional<int64_t> given_rows = c.Int(2);
  const std::optional<int64_t> given_columns = c.Int(3);
  const PartialShape& packed = c.shape(0);
  if (!band || !packed.has_rank()) return absl::OkStatus();
  const int64_t own_axes = band->count() > 1 ? 2 : 1;
  if (packed.rank() < own_axes ||
      (own_axes == 2 && !MergeSizes(packed.dim(-2), band->count(), "").ok())) {
    return InvalidArgument("a tensor of shape ", packed, " does not hold ",
                           band->count(), " diagonals");
  }
  const DimsView batch =
      DimsView(packed.dims()).first(packed.rank() - own_axes);
  int64_t rows = std::max(given_rows.value_or(kUnknown), kUnknown);
  int64_t columns = std::max(given_columns.value_or(kUnknown), kUnknown);
  if (given_rows && given_columns && packed.dim(-1) != kUnknown) {
    const int64_t least_rows =
        packed.dim(-1) - std::min<int64_t>(band->high, 0);
    const int64_t least_columns =
        packed.dim(-1) + std::max<int64_t>(band->low, 0);
    rows = *given_rows == -1 ? least_rows : *given_rows;
    columns = *given_columns == -1 ? least_columns : *given_columns;
    if (*given_rows == -1 && *given_columns == -1)
      rows = columns = std::max(rows, columns);
    if (rows < 0 || columns < 0 ||
        band->Length(rows, columns) != packed.dim(-1)) {
      return InvalidArgument("diagonals of shape ", packed, " from ", band->low,
                             " to ", band->high, " do not fill those of a ",
                             rows, " by ", columns, " matrix");
    }
  }
  return c.Output(Joined({batch, {rows, columns}}));
}

absl::Status InferSetDiag(InferContext& c) {
  TFN_RETURN_IF_ERROR(CheckMatrices(c.shape(0)));
  TFN_ASSIGN_OR_RETURN(const std::optional<Band> band, BandAt(c, 2));
  if (!band) return InferSameShape(c);
  TFN_ASSIGN_OR_RETURN(const PartialShape packed,
                       band->PackedShape(c.shape(0)));
  if (packed.Intersect(c.shape(1))) return InferSameShape(c);
  return InvalidArgument("the diagonals need the shape ", packed, ", but have ",
                         c.shape(1));
}

absl::Status InferDiagPart(InferContext& c) {
  TFN_RETURN_IF_ERROR(CheckMatrices(c.shape(0)));
  TFN_RETURN_IF_ERROR(c.CheckScalar(2));
  TFN_ASSIGN_OR_RETURN(const std::optional<Band> band, BandAt(c, 1));
  if (!band) return absl::OkStatus();
  TFN_ASSIGN_OR_RETURN(c.output().shape, band->PackedShape(c.shape(0)));
  return absl::OkStatus();
}

absl::Status LowerDiagPart(LowerContext& c) {
  TFN_ASSIGN_OR_RETURN(const Band band, BandAt(c, 1));
  const Term x = c.input(0);
  const int64_t rows = x.dim(-2);
  const int64_t columns = x.dim(-1);
  if (band.count() == 1) {
    Dims strides = StridesOf(x.shape());
    strides.pop_back();
    strides.back() = columns + 1;
    return c.Output(prim::Strided(x, c.output_shape(),
                                  band.low < 0 ? -band.low * columns : band.low,
                                  strides));
  }
  if (x.num_elements() == 0)
    return c.Output(prim::BroadcastTo(c.input(2), c.output_shape()));
  const Term d =
      static_cast<double>(band.high) - Count(c.builder(), band.count(), true);
  const Term step = Count(c.builder(), c.output_shape().back(), false) -
                    StartsOf(band, d, rows, columns);
  const Term i = step - prim::Min(d, prim::Like(d, 0));
  const Term inside =
      prim::And(Between(i, 0, rows - 1), Between(i + d, 0, columns - 1));
  return c.Output(prim::Select(
      inside, Pick(x, i * static_cast<double>(columns + 1) + d, inside),
      c.input(2)));
}

Value PartOfGradient(GradientContext& c, const Value& k) {
  return Apply("MatrixDiagPartV3", {c.grad(), k, Like(c.grad(), 0)}, c.attrs());
}

Value ZerosFor(GradientContext& c, int input) {
  return Zeros(c.InputShape(input), c.grad().dtype());
}

absl::Status InferBandPart(InferContext& c) {
  TFN_RETURN_IF_ERROR(CheckMatrices(c.shape(0)));
  for (const int i : {1, 2}) TFN_RETURN_IF_ERROR(c.CheckScalar(i));
  return InferSameShape(c);
}

absl::Status LowerBandPart(LowerContext& c) {
  const Term x = c.input(0);
  if (x.num_elements() == 0) return c.Output(x);
  const DType index = c.info(1).dtype;
  const Term i =
      prim::Reshape(prim::Iota(c.builder(), index, x.dim(-2)), {x.dim(-2), 1});
  const Term j = prim::Iota(c.builder(), index, x.dim(-1));
  // A negative count keeps the whole triangle.
  const auto within = [](Term distance, Term count) {
    return prim::Binary(TFN_OP_OR, prim::Less(count, prim::Like(count, 0)),
                        prim::LessEqual(distance, count));
  };
  return c.Output(prim::Select(
      prim::And(within(i - j, c.input(1)), within(j - i, c.input(2))), x,
      prim::Zeros(c.builder(), x.dtype(), {})));
}

Value BandPart(const Value& x, const Aux& lower, const Aux& upper) {
  for (const int axis : {-2, -1}) {
    const Tensor count = (axis == -2 ? lower : upper).static_value();
    const int64_t size = x.rank() < 2 ? kUnknown : x.shape().dim(axis);
    if (count && count.rank() == 0 && IsInteger(count.dtype()) &&
        size != kUnknown && IntAt(count, 0) > size) {
      return ValueError("band_part: matrices of shape ", x.shape(),
                        " do not have ", IntAt(count, 0),
                        axis == -2 ? " lower" : " upper", " diagonals");
    }
  }
  if (lower.dtype() == upper.dtype() || !IsInteger(lower.dtype()) ||
      !IsInteger(upper.dtype())) {
    return Apply("MatrixBandPart", {x, lower, upper});
  }
  return BandPart(x, Cast(lower, DType::kInt64), Cast(upper, DType::kInt64));
}

// For an op whose last input is its padding, and whose inputs between decide
// the shape.
void BatchPadded(BatchContext& c) {
  const int last = c.num_inputs() - 1;
  for (int i = 1; i < last; ++i) {
    if (c.is_batched(i)) return c.RowByRow();
  }
  const auto apply = [&](const Value& x, const Value& padding) {
    Values inputs(c.inputs().begin(), c.inputs().end());
    inputs.front() = x;
    inputs.back() = padding;
    return Apply(c.op(), inputs, c.attrs());
  };
  if (!c.is_batched(last)) return c.SetOutput(apply(c.input(0), c.input(last)));
  const Value is_data =
      apply(Ones(c.RowShape(0), DType::kBool), Zeros(Dims(), DType::kBool));
  const Value data = apply(c.input(0), Zeros(Dims(), c.input(0).dtype()));
  if (!is_data.shape().has_rank()) return c.RowByRow();
  c.SetOutput(
      Select(is_data, data, StopGradient(c.Aligned(last, is_data.rank()))));
}

void BatchBandPart(BatchContext& c) {
  if (!c.is_batched_from(1)) return BatchLeadingAxes()(c);
  const Value& x = c.input(0);
  const Value below = Cast(ExpandDims(Range(0, SizeAlong(x, -2), 1), 1) -
                               Range(0, SizeAlong(x, -1), 1),
                           c.input(1).dtype());
  const auto within = [&](const Value& distance, int input) {
    const Value count = c.Aligned(input, c.row_rank(0));
    return LogicalOr(Less(count, Like(count, 0)), LessEqual(distance, count));
  };
  c.SetOutput(Select(LogicalAnd(within(below, 1), within(-below, 2)), x,
                     Zeros(Dims(), x.dtype())));
}

Value PaddingFor(const Value& x, const std::optional<Value>& given) {
  return given ? *given : Zeros(Dims(), x.dtype());
}

Value Diag(const Value& diagonal, const Aux& k, const Aux& rows,
           const Aux& columns, const std::optional<Value>& padding,
           std::string_view align) {
  return Apply("MatrixDiagV3",
               {diagonal, k, rows, columns, PaddingFor(diagonal, padding)},
               {{"align", align}});
}

Value DiagPart(const Value& x, const Aux& k,
               const std::optional<Value>& padding, std::string_view align) {
  return Apply("MatrixDiagPartV3", {x, k, PaddingFor(x, padding)},
               {{"align", align}});
}

// Of a tensor whose shape is another shape twice.
Expansion ExpandDiagPart(const ExpandContext& c) {
  const PartialShape shape = c[0].shape();
  const size_t half = shape.dims().size() / 2;
  const DimsView dims = shape.dims();
  if (shape.has_rank() &&
      (half == 0 ||
       !PartialShape(dims.first(half)).Intersect(dims.subspan(half)))) {
    return InvalidArgument("the shape ", shape, " is not one shape twice");
  }
  const Value sizes =
      shape.has_rank()
          ? Before(Shape(c[0]), shape.rank() / 2)
          : GetItem(Reshape(Shape(c[0]), Dims{2, -1}), IntConstant(0));
  const Value count = ReduceProd(sizes);
  return Reshape(MatrixDiagPart(Reshape(c[0], Stack({count, count}))), sizes);
}

// The second versions of the ops on diagonals align all of them to the left.
void DefineLeftAligned(std::string_view name, std::string_view signature) {
  RegisterExpansion(
      {.name = name, .signature = signature}, [name](const ExpandContext& c) {
        return Apply(absl::StrCat(name.substr(0, name.size() - 1), 3),
                     c.inputs(), {{"align", "LEFT_LEFT"}});
      });
}

const Registration kRegistration([] {
  const std::vector<AttrDef> align = {{"align", "RIGHT_LEFT"}};
  RegisterOp({
      .name = "MatrixDiagV3",
      .signature = "diagonal: T, k: int32, num_rows: int32, num_cols: int32, "
                   "padding_value: T -> output: T",
      .attrs = align,
      .op_class = OpClass::kLinear,
      .infer = InferDiag,
      .lower = [](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const Band band, BandAt(c, 1));
        for (const int i : {2, 3}) TFN_RETURN_IF_ERROR(c.Int(i).status());
        return c.Output(Unpack(band, c.input(0), c.input(4), c.output_shape()));
      },
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] { return PartOfGradient(c, c.input(1)); });
          },
      .batch = BatchPadded,
  });
  RegisterOp({
      .name = "MatrixSetDiagV3",
      .signature = "input: T, diagonal: T, k: int32 -> output: T",
      .attrs = align,
      .op_class = OpClass::kLinear,
      .infer = InferSetDiag,
      .lower = [](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const Band band, BandAt(c, 2));
        return c.Output(Unpack(band, c.input(1), c.input(0), c.output_shape()));
      },
      .gradient =
          [](GradientContext& c) {
            c.Add(1, [&] { return PartOfGradient(c, c.input(2)); });
            c.Add(0, [&] {
              return Apply(c.op(), {c.grad(), ZerosFor(c, 1), c.input(2)},
                           c.attrs());
            });
          },
      .batch = BatchLeadingAxes(2),
  });
  RegisterOp({
      .name = "MatrixDiagPartV3",
      .signature = "input: T, k: int32, padding_value: T -> diagonal: T",
      .attrs = align,
      .op_class = OpClass::kLinear,
      .infer = InferDiagPart,
      .lower = LowerDiagPart,
      .gradient =
          [](GradientContext& c) {
            c.Add(0, [&] {
              return Apply("MatrixSetDiagV3",
                           {ZerosFor(c, 0), c.grad(), c.input(1)}, c.attrs());
            });
          },
      .batch = BatchPadded,
  });
  RegisterOp({
      .name = "MatrixBandPart",
      .signature = "input: T, num_lower: Tindex, num_upper: Tindex -> band: T",
      .types = {{"Tindex", kIndices}},
      .op_class = OpClass::kLinear,
      .infer = InferBandPart,
      .lower = LowerBandPart,
      .gradient =
          [](GradientContext& c) {
            c.Add(0,
                  [&] { return BandPart(c.grad(), c.input(1), c.input(2)); });
          },
      .batch = BatchBandPart,
  });
  RegisterExpansion({.name = "Diag", .signature = "diagonal: T -> output: T"},
                    [](const ExpandContext& c) -> Expansion {
                      if (c[0].rank() == 0)
                        return InvalidArgument("the diagonal needs an axis");
                      return Reshape(MatrixDiag(Reshape(c[0], Dims{-1})),
                                     Concat({Shape(c[0]), Shape(c[0])}, 0));
                    });
  RegisterExpansion(
      {.name = "DiagPart", .signature = "input: T -> diagonal: T"},
      ExpandDiagPart);
  RegisterExpansion(
      {.name = "MatrixDiag", .signature = "diagonal: T -> output: T"},
      [](const ExpandContext& c) { return MatrixDiag(c[0]); });
  RegisterExpansion(
      {.name = "MatrixDiagPart", .signature = "input: T -> diagonal: T"},
      [](const ExpandContext& c) { return MatrixDiagPart(c[0]); });
  RegisterExpansion({.name = "MatrixSetDiag",
                     .signature = "input: T, diagonal: T -> output: T"},
                    [](const ExpandContext& c) {
                      return Apply("MatrixSetDiagV3",
                                   {c[0], c[1], IntConstant(0)});
                    });
  DefineLeftAligned("MatrixDiagV2",
                    "diagonal: T, k: int32, num_rows: int32, num_cols: int32, "
                    "padding_value: T -> output: T");
  DefineLeftAligned("MatrixDiagPartV2",
                    "input: T, k: int32, padding_value: T -> diagonal: T");
  DefineLeftAligned("MatrixSetDiagV2",
                    "input: T, diagonal: T, k: int32 -> output: T");
  RegisterApi(
      {.names = "tf.linalg.band_part",
       .parameters = "input, num_lower, num_upper, name=None",
       .doc = "Zeros all but the main diagonal and as many below and above it; "
              "all, for a negative count.",
       .example =
           "tf.linalg.band_part([[1, 2], [3, 4]], -1, 0) -> [[1, 0], [3, 4]]"},
      BandPart);
  RegisterApi({.names = "tf.linalg.diag",
               .parameters =
                   "diagonal, name='diag', k=0, num_rows=-1, num_cols=-1, "
                   "padding_value: unless_zero = 0 or None, align='RIGHT_LEFT'",
               .doc = "Matrices with `diagonal` as their diagonal `k`, and "
                      "`padding_value` elsewhere.\n\nIt is the inverse of "
                      "`diag_part`. A size of -1 is the least that fits, and "
                      "if both are, the matrices are square.",
               .example = "tf.linalg.diag([1, 2]) -> [[1, 0], [0, 2]]"},
              Diag);
  RegisterApi(
      {.names = "tf.linalg.diag_part",
       .parameters = "input, name='diag_part', k=0, padding_value: unless_zero "
                     "= 0 or None, align='RIGHT_LEFT'",
       .doc = "The diagonal `k` of each matrix: 0 is the main one, and 1 the "
              "next above.\n\nA pair gives those from `k[1]` down to `k[0]` as "
              "rows. Short ones are padded, and `align` says to which side go "
              "the upper and then the lower ones.",
       .example = "tf.linalg.diag_part([[1, 2], [3, 4]]) -> [1, 4]"},
      DiagPart);
  RegisterApi(
      {.names = "tf.linalg.set_diag",
       .parameters =
           "input, diagonal, name='set_diag', k=0, align='RIGHT_LEFT'",
       .doc =
           "The matrices with `diagonal` in place of what `diag_part` gives.",
       .example =
           "tf.linalg.set_diag([[1, 2], [3, 4]], [0, 9]) -> [[0, 2], [3, 9]]"},
      [](const Value& x, const Value& diagonal, const Aux& k,
         std::string_view align) {
        return Apply("MatrixSetDiagV3", {x, diagonal, k}, {{"align", align}});
      });
  RegisterApi({.names = "tf.linalg.tensor_diag",
               .parameters = "diagonal, name=None",
               .doc = "A tensor with the shape of `diagonal` twice, which is 0 "
                      "where the two halves of an index differ.",
               .example = "tf.linalg.tensor_diag([1, 2]) -> [[1, 0], [0, 2]]"},
              [](const Value& x) { return Apply("Diag", {x}); });
  RegisterApi(
      {.names = "tf.linalg.tensor_diag_part",
       .parameters = "input, name=None",
       .doc = "The inverse of `tensor_diag`.",
       .example = "tf.linalg.tensor_diag_part([[1, 2], [3, 4]]) -> [1, 4]"},
      [](const Value& x) { return Apply("DiagPart", {x}); });
  RegisterApi({.names = "tf.linalg.trace",
               .parameters = "x, name=None",
               .doc = "The sum of the main diagonal of each matrix.",
               .example = "tf.linalg.trace([[1, 2], [3, 4]]) -> 5"},
              [](const Value& x) {
                return ReduceSum(DiagPart(x, 0, {}, "RIGHT_LEFT"), -1);
              });
});

}  // namespace

Value LowerTriangle(const Value& x) { return BandPart(x, -1, 0); }
Value UpperTriangle(const Value& x) { return BandPart(x, 0, -1); }
Value MainDiagonal(const Value& x) { return BandPart(x, 0, 0); }

Value MatrixDiag(const Value& x) {
  const Value any = IntConstant(-1);
  return Apply("MatrixDiagV3",
               {x, IntConstant(0), any, any, PaddingFor(x, {})});
}

Value MatrixDiagPart(const Value& x) {
  return Apply("MatrixDiagPartV3", {x, IntConstant(0), PaddingFor(x, {})});
}

}  // namespace tfn
