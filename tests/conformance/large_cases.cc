// Work on over ten million elements, and on lines that are longer than one
// thread of a device may walk. The data keeps each sum exact in any order.

#include "core/tensor/elements.h"
#include "tests/conformance/case.h"
#include "tests/conformance/suite.h"

namespace tfn::conformance {
namespace {

constexpr DType kFloat = DType::kFloat32;
constexpr DType kInt = DType::kInt32;
constexpr int64_t kLength = 10'000'019;

void LargeReductions(const Check& check) {
  {
    CaseBuilder c("large reductions of one line");
    const Term x = c.Input(kFloat, {kLength}, Data::kSmall);
    // The greatest is near the end.
    const Term y =
        x + prim::Cast(prim::Iota(c.builder(), kInt, kLength), kFloat);
    check(c.Finish(
        {prim::Reduce(TFN_OP_ADD, x, {0}), prim::Reduce(TFN_OP_MAX, y, {0}),
         c.builder().Emit(TFN_OP_ARG_REDUCE, {y}, {TFN_OP_MAX, 0},
                          {DType::kInt64, {1}}),
         prim::MatMul(
             prim::Reshape(x, {1, kLength}),
             prim::Reshape(prim::Slice(x, {kLength - 1}, {kLength}, {-1}),
                           {kLength, 1}))},
        kEitherZero));
  }
  CaseBuilder c("large reductions of rows and columns");
  const Term x = c.Input(kInt, {3 * 3'400'000});
  std::vector<Term> totals;
  for (const auto& [shape, axis] :
       {std::pair(Dims{3, 3'400'000}, 1), std::pair(Dims{3'400'000, 3}, 0),
        std::pair(Dims{3000, 3400}, 0), std::pair(Dims{3000, 3400}, 1)}) {
    totals.push_back(prim::Reduce(TFN_OP_ADD, prim::Reshape(x, shape), {axis}));
  }
  check(c.Finish(totals));
}

void LongLines(const Check& check) {
  constexpr int64_t kLong = 150'001;
  {
    CaseBuilder c("large depth of a matmul");
    check(c.Finish({prim::MatMul(c.Input(kFloat, {9, kLong}, Data::kSmall),
                                 c.Input(kFloat, {kLong, 10}, Data::kSmall))},
                   kEitherZero));
  }
  {
    CaseBuilder c("large sort");
    check(c.Finish({c.builder().Emit(TFN_OP_ARG_SORT,
                                     {c.Input(kFloat, {kLong}, Data::kWide)},
                                     {0}, {kInt, {kLong}})}));
  }
  for (const bool fails : {false, true}) {
    CaseBuilder c("large scatter to one row", fails);
    Dims rows(kLong, 1);
    rows[kLong - 9] = fails ? 3 : 2;
    const Term result =
        prim::Scatter(TFN_OP_ADD, c.Floats({1, 1, 3, 1}),
                      c.Input(TensorOfInts(kInt, {1, kLong, 1}, rows)),
                      c.Floats({1, 1, kLong, 1}));
    check(fails ? c.FinishFailing({result}) : c.Finish({result}, SumOf(kLong)));
  }
}

}  // namespace

void LargeCases(const Check& check) {
  LargeReductions(check);
  LongLines(check);
}

}  // namespace tfn::conformance
