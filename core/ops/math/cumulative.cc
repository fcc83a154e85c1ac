// Running sums and products along an axis.

#include <limits>

#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/program/scan_terms.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The lines along which a scan runs.
class Lines {
 public:
  explicit Lines(GradientContext& c)
      : axis_(c.input(1)), reverse_(c.attr<bool>("reverse")) {
    const PartialShape shape = c.input(0).shape();
    const Tensor axis = axis_.static_value();
    if (axis && shape.has_rank()) {
      rank_ = shape.rank();
      along_ = NormalizeAxis(IntAt(axis, 0), rank_).value_or(0);
      length_ = shape.dim(along_);
    }
  }

  int64_t length() const { return length_; }  // May be unknown.

  // Each element is replaced by the one `steps` later in the scan, or by 0.
  Value Ahead(const Value& x, int64_t steps) const {
    if (length_ == kUnknown || steps > length_)
      return Ahead(x, IntConstant(steps));
    Dims begin(rank_, 0);
    Dims sizes(rank_, -1);
    Dims padding(2 * rank_, 0);
    begin[along_] = reverse_ ? 0 : steps;
    sizes[along_] = length_ - steps;
    padding[2 * along_ + (reverse_ ? 0 : 1)] = steps;
    return Pad(Slice(x, begin, sizes),
               Constant(TensorOfInts(DType::kInt64, {rank_, 2}, padding)));
  }

  // Likewise, with shapes that do not depend on `steps`.
  Value Ahead(const Value& x, const Value& steps) const {
    const Value length = LengthOf(x);
    const Value places = Range(0, length, 1);
    const Value zeros = ZerosLike(x);
    return reverse_ ? Gather(Concat({zeros, x}, axis_),
                             places + (length - steps), axis_)
                    : Gather(Concat({x, zeros}, axis_), places + steps, axis_);
  }

  Value LengthOf(const Value& x) const { return GetItem(Shape(x), axis_); }

 private:
  Value axis_;
  bool reverse_;
  int64_t rank_ = kUnknown;
  int64_t along_ = 0;
  int64_t length_ = kUnknown;
};

// A zero factor wins over a partial product that has overflowed.
Value Product(const Value& x, const Value& y) {
  return Cotangent(x).TimesOrZero(Conj(y)).value();
}

// Solves r[i] = terms[i] + factors[i] * r[i + 1]. Each round doubles the count
// of terms that an element has gathered.
Value SolveRecurrence(const Lines& lines, const Value& terms,
                      const Value& factors) {
  const auto round = [&](ValueSpan now, const auto& steps) {
    return Values{now[0] + Product(lines.Ahead(now[0], steps), now[1]),
                  Product(lines.Ahead(now[1], steps), now[1])};
  };
  Values state = {terms, factors};
  if (lines.length() != kUnknown) {
    for (int64_t steps = 1; steps < lines.length(); steps *= 2)
      state = round(state, steps);
    return state[0];
  }
  state.push_back(IntConstant(1));
  const auto condition = [&](ValueSpan now) {
    return Less(now[2], lines.LengthOf(now[0]));
  };
  const auto body = [&](ValueSpan now) {
    Values next = round(now, now[2]);
    next.push_back(now[2] * 2);
    return next;
  };
  TFN_ASSIGN_OR_RETURN(state, While(condition, body, state));
  return state[0];
}

// The product of the elements before one, times what those after it make of the
// gradient. With no division, it is right to any order at zeros too.
Value CumprodGradient(GradientContext& c) {
  const Lines lines(c);
  const Value x = Conj(Widen(c.input(0)));
  Value g = Widen(c.grad());
  if (c.attr<bool>("exclusive")) g = lines.Ahead(g, 1);
  const Value before = Cumprod(x, c.input(1), true, c.attr<bool>("reverse"));
  const Value after = SolveRecurrence(lines, g, lines.Ahead(x, 1));
  return Cast(Product(after, before), c.input(0).dtype());
}

Value CumsumGradient(GradientContext& c) {
  return Cumsum(c.grad(), c.input(1), c.attr<bool>("exclusive"),
                !c.attr<bool>("reverse"));
}

Value CumulativeLogsumexp(const Value& x, const Aux& axis, bool exclusive,
                          bool reverse) {
  return Apply("CumulativeLogsumexp", {x, axis},
               {{"exclusive", exclusive}, {"reverse", reverse}});
}

// The share that one sum of exponentials has in a larger one, from their
// logarithms.
Value Share(const Value& part, const Value& whole) {
  const Value is_none = Equal(part, Like(part, -kInfinity));
  return Exp(Select(is_none, Like(part, -kInfinity), part - whole));
}

Value LogsumexpGradient(GradientContext& c) {
  const Lines lines(c);
  const Value x = Widen(c.input(0));
  Value g = Widen(c.grad());
  if (c.attr<bool>("exclusive")) g = lines.Ahead(g, 1);
  const Value totals =
      CumulativeLogsumexp(x, c.input(1), false, c.attr<bool>("reverse"));
  const Value after =
      SolveRecurrence(lines, g, Share(totals, lines.Ahead(totals, 1)));
  return Cast(Product(after, Share(x, totals)), c.input(0).dtype());
}

template <tfn_op kCombiner>
Term Primitive(Term x, int64_t axis, bool exclusive, bool reverse) {
  return x.builder().Emit(TFN_OP_SCAN, {x},
                          {kCombiner, axis, exclusive ? 1 : 0, reverse ? 1 : 0},
                          x.type());
}

Term RunningLogsumexp(Term x, int64_t axis, bool exclusive, bool reverse) {
  using Element = prim::Monoid::Element;
  const auto add = [](const Element& a, const Element& b) -> Element {
    const Term high = prim::Max(a[0], b[0]);
    // Equal infinities have no difference.
    const Term gap = prim::Select(prim::Equal(a[0], b[0]), prim::Like(high, 0),
                                  prim::Min(a[0], b[0]) - high);
    return {high + prim::Unary(TFN_OP_LOG1P, prim::Exp(gap))};
  };
  return prim::Cast(
      prim::Scan({add, {-kInfinity}}, {Widen(x)}, axis, exclusive, reverse)[0],
      x.dtype());
}

void DefineScan(std::string_view name, DTypeSet dtypes, OpClass op_class,
                Term (*scan)(Term, int64_t axis, bool exclusive, bool reverse),
                Value (*gradient)(GradientContext&)) {
  RegisterOp({
      .name = name,
      .signature = "x: T, axis: Tidx -> out: T",
      .types = {{"T", dtypes}, {"Tidx", kIndices}},
      .attrs = {{"exclusive", false}, {"reverse", false}},
      .op_class = op_class,
      .infer = InferSameShape,
      .lower = [scan](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(1));
        return c.Output(scan(c.input(0), axis, c.attr<bool>("exclusive"),
                             c.attr<bool>("reverse")));
      },
      .gradient =
          [gradient](GradientContext& c) {
            c.Add(0, [&] { return gradient(c); });
          },
      .batch = BatchAlongAxis(),
  });
}

const Registration kRegistration([] {
  DefineScan("Cumsum", kArithmetic, OpClass::kLinear, Primitive<TFN_OP_ADD>,
             CumsumGradient);
  DefineScan("Cumprod", kArithmetic, OpClass::kOther, Primitive<TFN_OP_MUL>,
             CumprodGradient);
  DefineScan("CumulativeLogsumexp", kFloats, OpClass::kOther, RunningLogsumexp,
             LogsumexpGradient);
  RegisterApi(
      {.names = "tf.math.cumulative_logsumexp",
       .parameters = "x, axis=0, exclusive=False, reverse=False, name=None",
       .doc = "`log(cumsum(exp(x)))`, with no overflow.",
       .example = "tf.math.cumulative_logsumexp([1000.0, 1000.0]) -> [1000.0, "
                  "1000.6931]"},
      CumulativeLogsumexp);
  RegisterApi(
      {.names = "tf.cumsum tf.math.cumsum",
       .parameters = "x, axis=0, exclusive=False, reverse=False, name=None",
       .doc = "The running sum. With `exclusive`, each leaves out its own "
              "element.",
       .example = "tf.cumsum([1, 2, 3]) -> [1, 3, 6]"},
      Cumsum);
  RegisterApi(
      {.names = "tf.math.cumprod",
       .parameters = "x, axis=0, exclusive=False, reverse=False, name=None",
       .doc = "The running product. With `exclusive`, each leaves out its own "
              "element.",
       .example = "tf.math.cumprod([2, 3, 4], exclusive=True) -> [1, 2, 6]"},
      Cumprod);
});

}  // namespace

Value Cumsum(const Value& x, const Aux& axis, bool exclusive, bool reverse) {
  return Apply("Cumsum", {x, axis},
               {{"exclusive", exclusive}, {"reverse", reverse}});
}

Value Cumprod(const Value& x, const Aux& axis, bool exclusive, bool reverse) {
  return Apply("Cumprod", {x, axis},
               {{"exclusive", exclusive}, {"reverse", reverse}});
}

}  // namespace tfn
