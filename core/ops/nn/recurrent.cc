// The fused recurrent cells of TensorFlow 1, each in terms of other ops.

#include <array>
#include <deque>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/list/tensor_array.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

using C = const ExpandContext&;

Value Tanh(const Value& x) { return Apply("Tanh", {x}); }
Value SigmoidSlope(const Value& y) { return y * (1 - y); }
Value TanhSlope(const Value& y) { return 1 - y * y; }

// x[:count] and x[count:] along axis 0 or 1 of a matrix.
std::array<Value, 2> SplitAt(const Value& x, int axis, const Value& count) {
  std::array<Subscript, 2> head, tail;
  head[axis].stop = tail[axis].start = count;
  return {GetItem(x, head), GetItem(x, tail)};
}

// The inputs from `x` on, which all LSTM ops have in the same order.
class Lstm {
 public:
  // What a step gives, in the order of the ops' outputs.
  enum Part : uint8_t { kI, kCs, kF, kO, kCi, kCo, kH, kParts };

  Lstm(C c, size_t first)
      : x(c[first]),
        cs_prev(c[first + 1]),
        h_prev(c[first + 2]),
        w(c[first + 3]),
        b(c[first + 7]),
        c_(c),
        peepholes_(c.inputs().subspan(first + 4, 3)),
        has_peepholes_(c.attr<bool>("use_peephole")),
        // The second version orders the gates as cuDNN does.
        forgets_second_(c.op().name.ends_with("V2")) {}

  // `sums` is the product of the input and the last `h` with `w`, plus `b`.
  absl::StatusOr<Values> Step(const Value& sums, const Value& state) const {
    TFN_ASSIGN_OR_RETURN(Values gates, Split(sums, 4, 1));
    if (forgets_second_) {
      std::swap(gates[1], gates[2]);
    } else {
      gates[2] = gates[2] + c_.attr<double>("forget_bias");
    }
    const Value i = Sigmoid(Peep(gates[0], 0, state));
    const Value f = Sigmoid(Peep(gates[2], 1, state));
    const Value ci = Tanh(gates[1]);
    Value cs = ci * i + state * f;
    if (const double clip = c_.attr<double>("cell_clip"); clip > 0) {
      cs = ClipByValue(cs, Like(cs, -clip), Like(cs, clip));
    }
    const Value o = Sigmoid(Peep(gates[3], 2, cs));
    const Value co = Tanh(cs);
    return Values{i, cs, f, o, ci, co, co * o};
  }

  // The gradients of the `state` before a step and of its `sums`.
  Values StepBack(ValueSpan step, const Value& state, const Value& cs_grad,
                  const Value& h_grad) const {
    const Value o = SigmoidSlope(step[kO]) * h_grad * step[kCo];
    const Value cs =
        Peep(TanhSlope(step[kCo]) * h_grad * step[kO] + cs_grad, 2, o);
    const Value ci = TanhSlope(step[kCi]) * cs * step[kI];
    const Value f = SigmoidSlope(step[kF]) * cs * state;
    const Value i = SigmoidSlope(step[kI]) * cs * step[kCi];
    return {
        Peep(Peep(cs * step[kF], 0, i), 1, f),
        Concat(forgets_second_ ? Values{i, f, ci, o} : Values{i, ci, f, o}, 1)};
  }

  // From the gradient of `sums` and the states around it, all as matrices.
  absl::StatusOr<Values> PeepholeGradients(const Value& sums,
                                           const Value& before,
                                           const Value& after) const {
    if (!has_peepholes_) return Values(3, ZerosLike(peepholes_[0]));
    TFN_ASSIGN_OR_RETURN(const Values gates, Split(sums, 4, 1));
    return Values{ReduceSum(gates[0] * before, 0),
                  ReduceSum(gates[forgets_second_ ? 1 : 2] * before, 0),
                  ReduceSum(gates[3] * after, 0)};
  }

  const Value x, cs_prev, h_prev, w, b;

 private:
  Value Peep(const Value& sum, int peephole, const Value& factor) const {
    return has_peepholes_ ? sum + factor * peepholes_[peephole] : sum;
  }

  C c_;
  const ValueSpan peepholes_;
  const bool has_peepholes_;
  const bool forgets_second_;
};

Expansion LstmCell(C c) {
  const Lstm lstm(c, 0);
  return lstm.Step(Matmul(Concat({lstm.x, lstm.h_prev}, 1), lstm.w) + lstm.b,
                   lstm.cs_prev);
}

Expansion LstmCellGradient(C c) {
  const Lstm lstm(c, 0);
  const ValueSpan step = c.inputs().subspan(8);
  Values results = lstm.StepBack(step, lstm.cs_prev, c[14], c[15]);
  TFN_ASSIGN_OR_RETURN(
      const Values peepholes,
      lstm.PeepholeGradients(results[1], lstm.cs_prev, step[Lstm::kCs]));
  results.insert(results.end(), peepholes.begin(), peepholes.end());
  return results;
}

// `steps` with zeros from step `count` on.
Value UpTo(const Value& count, const Value& steps) {
  const Value times = Range(0, SizeAlong(steps, 0), 1, DType::kInt64);
  return Select(Reshape(Less(times, count), Dims{-1, 1, 1}), steps, 0);
}

Expansion LstmSequence(C c) {
  const Lstm lstm(c, 1);
  const auto [of_input, of_h] = SplitAt(lstm.w, 0, SizeAlong(lstm.x, 2));
  // The inputs' share of all steps is one large product.
  const Value inputs = Matmul(lstm.x, of_input) + lstm.b;
  Values initial(Lstm::kParts, lstm.cs_prev);
  initial[Lstm::kH] = lstm.h_prev;
  const auto step = [&](ValueSpan last, ValueSpan input) {
    return lstm.Step(input[0] + Matmul(last[Lstm::kH], of_h), last[Lstm::kCs]);
  };
  TFN_ASSIGN_OR_RETURN(Values steps, Scan(step, {inputs}, initial, false));
  for (Value& part : steps) part = UpTo(c[0], part);
  return steps;
}

Expansion LstmSequenceGradient(C c) {
  const Lstm lstm(c, 1);
  const auto [of_input, of_h] = SplitAt(lstm.w, 0, SizeAlong(lstm.x, 2));
  // What each step started from.
  const auto before = [](const Value& first, const Value& steps) {
    const Subscript all_but_last = {.stop = int64_t{-1}};
    return GetItem(Concat({ExpandDims(first, 0), steps}, 0), {all_but_last});
  };
  Values steps(c.inputs().begin() + 9, c.inputs().end());
  for (Value& part : steps) part = UpTo(c[0], part);
  const Value cs_before = before(lstm.cs_prev, steps[Lstm::kCs]);
  steps.push_back(cs_before);
  const auto back = [&](ValueSpan later, ValueSpan step) {
    const ValueSpan rest = step.subspan(Lstm::kParts);
    Values grads =
        lstm.StepBack(step, rest[2], later[0] + rest[0], later[2] + rest[1]);
    grads.push_back(Matmul(grads[1], of_h, false, true));
    return grads;
  };
  const Value none = ZerosLike(lstm.cs_prev);
  TFN_ASSIGN_OR_RETURN(
      const Values grads,
      Scan(back, steps, Values{none, Tile(none, Dims{1, 4}), none}, true));
  const auto rows = [](const Value& x) {
    return Reshape(x, Stack({IntConstant(-1), SizeAlong(x, 2)}));
  };
  const Value sums = rows(grads[1]);
  const Value inputs =
      Concat({lstm.x, before(lstm.h_prev, steps[Lstm::kH])}, 2);
  TFN_ASSIGN_OR_RETURN(
      const Values peepholes,
      lstm.PeepholeGradients(sums, rows(cs_before), rows(steps[Lstm::kCs])));
  return Values{Matmul(grads[1], of_input, false, true),
                GetItem(grads[0], IntConstant(0)),
                GetItem(grads[2], IntConstant(0)),
                Matmul(rows(inputs), sums, true),
                peepholes[0],
                peepholes[1],
                peepholes[2],
                ReduceSum(sums, 0)};
}

Expansion GruCell(C c) {
  const Value &x = c[0], &h = c[1];
  TFN_ASSIGN_OR_RETURN(
      const Values gates,
      Split(Sigmoid(Matmul(Concat({x, h}, 1), c[2]) + c[4]), 2, 1));
  const Value &r = gates[0], &u = gates[1];
  const Value fresh = Tanh(Matmul(Concat({x, h * r}, 1), c[3]) + c[5]);
  return Values{r, u, fresh, u * (h - fresh) + fresh};
}

Expansion GruCellGradient(C c) {
  const Value &h = c[1], &r = c[6], &u = c[7], &fresh = c[8], &grad = c[9];
  const auto through = [&](const Value& sums, const Value& weights) {
    return SplitAt(Matmul(sums, weights, false, true), 1, SizeAlong(c[0], 1));
  };
  const Value of_fresh = grad * (1 - u) * TanhSlope(fresh);
  const auto [x_by_fresh, of_reset] = through(of_fresh, c[3]);
  const Value of_gates = Concat(
      {of_reset * h * SigmoidSlope(r), grad * (h - fresh) * SigmoidSlope(u)},
      1);
  const auto [x_by_gates, h_by_gates] = through(of_gates, c[2]);
  return Values{x_by_gates + x_by_fresh, h_by_gates + of_reset * r + grad * u,
                of_fresh, of_gates};
}

// All ports but `seq_len_max` have one float dtype.
void Define(std::string_view name, Expansion (*expand)(C),
            std::initializer_list<std::string_view> ports,
            std::vector<AttrDef> attrs = {}) {
  static auto* const signatures = new std::deque<std::string>;
  std::string& signature = signatures->emplace_back();
  for (const std::string_view part : ports) signature += part;
  RegisterExpansion({.name = name,
                     .signature = signature,
                     .types = {{"T", kFloats}},
                     .attrs = std::move(attrs)},
                    expand);
}

const Registration kRegistration([] {
  constexpr std::string_view kCount = "seq_len_max: int64, ";
  constexpr std::string_view kLstm =
      "x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T";
  constexpr std::string_view kStep = "i: T, cs: T, f: T, o: T, ci: T, co: T";
  constexpr std::string_view kPeepholes =
      "wci_grad: T, wcf_grad: T, wco_grad: T";
  const AttrDef peephole = {"use_peephole", false};
  const std::vector<AttrDef> first = {
      {"forget_bias", 1.0}, {"cell_clip", 3.0}, peephole};
  Define("LSTMBlockCell", LstmCell, {kLstm, " -> ", kStep, ", h: T"}, first);
  Define("BlockLSTM", LstmSequence, {kCount, kLstm, " -> ", kStep, ", h: T"},
         first);
  Define("BlockLSTMV2", LstmSequence, {kCount, kLstm, " -> ", kStep, ", h: T"},
         {{"cell_clip", 0.0}, peephole});
  Define("LSTMBlockCellGrad", LstmCellGradient,
         {kLstm, ", ", kStep,
          ", cs_grad: T, h_grad: T -> cs_prev_grad: T, dicfo: T, ", kPeepholes},
         {peephole});
  for (const std::string_view name : {"BlockLSTMGrad", "BlockLSTMGradV2"}) {
    Define(name, LstmSequenceGradient,
           {kCount, kLstm, ", ", kStep, ", h: T, cs_grad: T, h_grad: T -> ",
            "x_grad: T, cs_prev_grad: T, h_prev_grad: T, w_grad: T, ",
            kPeepholes, ", b_grad: T"},
           {peephole});
  }
  constexpr std::string_view kGru =
      "x: T, h_prev: T, w_ru: T, w_c: T, b_ru: T, b_c: T";
  Define("GRUBlockCell", GruCell, {kGru, " -> r: T, u: T, c: T, h: T"});
  Define("GRUBlockCellGrad", GruCellGradient,
         {kGru, ", r: T, u: T, c: T, d_h: T -> ",
          "d_x: T, d_h_prev: T, d_c_bar: T, d_r_bar_u_bar: T"});
});

}  // namespace
}  // namespace tfn
