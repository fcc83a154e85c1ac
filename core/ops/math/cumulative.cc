// Running sums and products along an axis.

#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/op_kit.h"
#include "core/trace/control_flow.h"

namespace tfn {
namespace {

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
  return Cotangent(x).TimesOrZero(y).value();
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
  const Value x = Widen(c.input(0));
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

void DefineScan(std::string_view name, tfn_op combiner,
                Value (*gradient)(GradientContext&)) {
  RegisterOp({
      .name = name,
      .signature = "x: T, axis: Tidx -> out: T",
      .types = {{"T", kNumbers}, {"Tidx", kIndices}},
      .attrs = {{"exclusive", false}, {"reverse", false}},
      .op_class = combiner == TFN_OP_ADD ? OpClass::kLinear : OpClass::kOther,
      .infer = InferSameShape,
      .lower = [combiner](LowerContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(1));
        const Term x = c.input(0);
        return c.Output(
            c.builder().Emit(TFN_OP_SCAN, {x},
                             {combiner, axis, c.attr<bool>("exclusive") ? 1 : 0,
                              c.attr<bool>("reverse") ? 1 : 0},
                             x.type()));
      },
      .gradient =
          [gradient](GradientContext& c) {
            c.Add(0, [&] { return gradient(c); });
          },
  });
}

const Registration kRegistration([] {
  DefineScan("Cumsum", TFN_OP_ADD, CumsumGradient);
  DefineScan("Cumprod", TFN_OP_MUL, CumprodGradient);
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
