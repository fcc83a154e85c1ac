// Branches, loops and lists.

#include <functional>
#include <utility>

#include "core/tensor/tensor_list.h"
#include "tests/conformance/case.h"
#include "tests/conformance/control.h"

namespace tfn::conformance {
namespace {

constexpr DType kInt = DType::kInt32;

void BranchCases(bool holds, const Check& check) {
  {
    CaseBuilder c("if computes", holds);
    const Terms in = {c.Floats({3, 19}), c.Floats({3, 19})};
    check(c.Finish(If(
        c.Input(Tensor::Scalar(holds)), in,
        [](const Terms& v) { return Terms{v[0] + v[1], v[0] * v[1]}; },
        [](const Terms& v) { return Terms{-v[1], v[0] - v[1]}; })));
  }
  {
    CaseBuilder c("if returns inputs, constants and duplicates", holds);
    const Terms in = {c.Floats({7}), c.Floats({7}), c.Floats({})};
    const Terms out = If(
        c.Input(Tensor::Scalar(holds)), in,
        [](const Terms& v) { return Terms{v[1], v[0], prim::Like(v[2], 5)}; },
        [](const Terms& v) {
          const Term sum = v[0] + v[1];
          return Terms{sum, sum, v[2]};
        });
    check(c.Finish({out[0], out[1], out[2], out[0] - in[0]}));
  }
  CaseBuilder c("if fails only in the branch taken", holds);
  const Terms in = {c.Input(kInt, {5}), c.Int(0)};
  const Terms out = If(
      c.Input(Tensor::Scalar(holds)), in,
      [](const Terms& v) { return Terms{v[0] / v[1]}; },
      [](const Terms& v) { return Terms{v[0] + v[1]}; });
  check(holds ? c.FinishFailing(out) : c.Finish(out));
}

void LoopCases(int32_t trips, const Check& check) {
  for (DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt64}) {
    CaseBuilder c("while rotates its state", dtype, trips);
    check(c.Finish(Counted(
        {c.Int(0), c.Input(dtype, {21}), c.Input(dtype, {21}),
         c.Input(dtype, {21}), c.Input(dtype, {21}), c.Int(trips)},
        [](const Terms& v) { return Terms{v[2], v[3], v[1] + v[4]}; })));
  }
  {
    CaseBuilder c("while keeps, repeats and resets state", trips);
    const Term x = c.Floats({5, 5});
    const Terms out = Counted(
        {c.Int(0), x, x, x, c.Floats({}), c.Int(trips)}, [](const Terms& v) {
          const Term next = prim::Transpose(v[2], {1, 0}) - v[1];
          return Terms{v[1], next, next, prim::Like(v[4], 2)};
        });
    check(c.Finish({out[1], out[2], out[3], out[4], x - out[2]}));
  }
  {
    CaseBuilder c("while runs a recurrent cell", trips);
    const Terms in = {
        c.Int(0),
        c.Floats({3, 17}),
        c.Input(TensorList::OfRows(c.Fill(DType::kFloat32, {0, 3, 17}))),
        c.Floats({17, 17}),
        c.Floats({17}),
        c.Int(trips)};
    const Terms out = Counted(in, [](const Terms& v) {
      const Term h =
          prim::Unary(TFN_OP_TANH, prim::MatMul(v[1], v[3]) * 0.125 + v[4]);
      return Terms{h, Set(Resize(v[2], v[0] + 1), v[0], h)};
    });
    check(c.Finish(out, SumOf(64)));
  }
  {
    CaseBuilder c("while updates rows of its state", trips);
    const Terms out = Counted(
        {c.Int(0), c.Floats({1, 1, 10, 6}), c.Int(trips)}, [](const Terms& v) {
          const Term at = prim::Reshape(v[0], {1, 1, 1});
          const Term row = prim::Gather(v[1], at);
          return Terms{prim::Scatter(TFN_OP_ADD, v[1], at + 1, row)};
        });
    check(trips < 10 ? c.Finish(out) : c.FinishFailing(out));
  }
  CaseBuilder c("while nests a loop with a branch", trips);
  const Body collatz = [](const Terms& v) {
    const Term odd =
        prim::Equal(prim::And(v[0], prim::Like(v[0], 1)), prim::Like(v[0], 1));
    const Terms next = If(
        odd, {v[0]}, [](const Terms& n) { return Terms{n[0] * 3 + 1}; },
        [](const Terms& n) { return Terms{n[0] / 2}; });
    return Terms{next[0], v[1] + 1};
  };
  const Body above_one = [](const Terms& v) {
    return Terms{prim::Less(prim::Like(v[0], 1), v[0])};
  };
  check(c.Finish(
      Counted({c.Int(0), c.Floats({4}), c.Int(trips)}, [&](const Terms& v) {
        return Terms{While({v[0] + 1, v[1]}, above_one, collatz)[1]};
      })));
}

void ListCases(DType dtype, const Dims& shape, const Check& check) {
  const auto list_of = [&](CaseBuilder& c, int64_t length) {
    Dims rows = shape;
    rows.insert(rows.begin(), length);
    return c.Input(TensorList::OfRows(c.Fill(dtype, rows)));
  };
  for (int32_t n : {-1, 0, 3, 4, 50}) {
    for (tfn_op op : {TFN_OP_LIST_NEW, TFN_OP_LIST_RESIZE, TFN_OP_LIST_GET,
                      TFN_OP_LIST_SET}) {
      CaseBuilder c(sdk::OpName(op), dtype, ShapeText(shape), n);
      const Term list = list_of(c, 4);
      const Term number = c.Int(n);
      const Term result = op == TFN_OP_LIST_NEW      ? New(number, dtype, shape)
                          : op == TFN_OP_LIST_RESIZE ? Resize(list, number)
                          : op == TFN_OP_LIST_GET
                              ? Get(list, number)
                              : Set(list, number, c.Input(dtype, shape));
      const bool fails =
          n < 0 || ((op == TFN_OP_LIST_GET || op == TFN_OP_LIST_SET) && n >= 4);
      check(fails ? c.FinishFailing({result}) : c.Finish({result}));
    }
  }
  {
    CaseBuilder c("list shrinks and grows with zeros", dtype, ShapeText(shape));
    const Term shorter = Resize(list_of(c, 4), c.Int(1));
    const Term longer = Resize(shorter, c.Int(3));
    check(c.Finish({longer, Length(shorter), Length(longer)}));
  }
  CaseBuilder c("list is a value", dtype, ShapeText(shape));
  const Term old = list_of(c, 3);
  const Term index = c.Int(1);
  const Term first = Set(old, index, c.Input(dtype, shape));
  const Term second = Set(first, index - 1, Get(old, index));
  check(c.Finish({second, first, Get(old, index)}));
}

// Of two failures, the earlier one is reported.
void OrderCases(const Check& check) {
  for (bool divide_first : {false, true}) {
    CaseBuilder c("first failure wins", divide_first);
    const Term x = c.Input(kInt, {1, 1, 3, 2});
    const Term zero = c.Int(0);
    const auto fail = [&](bool divide) {
      return divide ? x / zero
                    : prim::Gather(x, prim::Reshape(zero + 3, {1, 1, 1}));
    };
    const Term first = fail(divide_first);
    check(c.FinishFailing({fail(!divide_first), first}));
  }
}

}  // namespace

void ControlCases(const Check& check) {
  for (bool holds : {false, true}) BranchCases(holds, check);
  for (int32_t trips : {0, 1, 2, 7, 30}) LoopCases(trips, check);
  for (DType dtype : DTypesIn(kReals)) {
    for (const Dims& shape : {Dims{}, Dims{3, 7}, Dims{0}}) {
      ListCases(dtype, shape, check);
    }
  }
  OrderCases(check);
}

}  // namespace tfn::conformance
