// Matrix products, convolutions and pools.

#include "tests/conformance/case.h"
#include "tests/conformance/window.h"

namespace tfn::conformance {
namespace {

struct Product {
  int64_t m;
  int64_t k;
  int64_t n;
  Dims a_batch;
  Dims b_batch;
  Data data = Data::kPlain;
};

void MatMulCases(DType dtype, const Check& check) {
  std::vector<Product> products = {{1, 1, 1},
                                   {7, 13, 19},
                                   {5, 0, 3},
                                   {0, 4, 3},
                                   {3, 4, 0},
                                   {3, 5, 4, {2, 1}, {1, 3}},
                                   {9, 6, 17, {}, {}, Data::kSprinkled}};
  if (dtype == DType::kFloat32 || dtype == DType::kFloat64) {
    products.insert(products.end(),
                    {{1, 129, 67},
                     {67, 129, 1},
                     {1, 1031, 1},
                     {33, 1, 35},
                     {16, 16, 16},
                     {4, 9, 5, {3}, {3}},
                     {4, 9, 21, {3}, {1}},
                     {4, 9, 21, {1}, {3}},
                     {2, 3, 2, {0}, {1}},
                     {2, 2, 3, {2, 1, 2, 1, 2}, {1, 2, 2, 1, 1}},
                     {5, 2051, 9},
                     {131, 267, 149}});
  }
  for (const Product& p : products) {
    for (int flips = 0; flips < 4; ++flips) {
      CaseBuilder c("matmul", dtype, ListText({p.m, p.k, p.n}),
                    ShapeText(p.a_batch), ShapeText(p.b_batch), flips);
      const auto operand = [&](Dims shape, int64_t rows, int64_t columns,
                               bool flip) {
        shape.insert(shape.end(),
                     {flip ? columns : rows, flip ? rows : columns});
        return c.Input(dtype, shape, p.data);
      };
      const bool flip_a = flips % 2 == 1;
      const bool flip_b = flips / 2 == 1;
      const Term a = operand(p.a_batch, p.m, p.k, flip_a);
      const Term b = operand(p.b_batch, p.k, p.n, flip_b);
      check(c.Finish({prim::MatMul(a, b, flip_a, flip_b)}, SumOf(p.k)));
    }
  }
}

void ConvolutionCases(DType dtype, const Check& check) {
  std::vector<Window> windows = {
      {{2, 7, 6, 3}, 5, {3, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1}},
      {{1, 9, 11, 2}, 3, {2, 3, 2, 3, 1, 1, 0, 1, 2, 0, 1}},
      {{1, 9, 8, 4}, 6, {3, 2, 1, 2, 2, 3, 2, 2, 0, 1, 2}},
      {{2, 6, 5, 19}, 19, {3, 3, 1, 1, 1, 1, 1, 1, 1, 1, 19}},
      {{0, 4, 4, 2}, 3, {3, 3, 1, 1, 1, 1, 0, 0, 0, 0, 1}},
      {{1, 4, 4, 0}, 3, {3, 3, 1, 1, 1, 1, 0, 0, 0, 0, 1}},
      {{1, 2, 4, 2}, 3, {3, 3, 1, 1, 1, 1, 0, 0, 0, 0, 1}}};
  if (dtype == DType::kFloat32) {
    windows.insert(windows.end(),
                   {{{2, 5, 7, 17}, 33, {1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 1}},
                    {{1, 0, 4, 2}, 32, {3, 3, 1, 1, 1, 1, 2, 2, 2, 2, 1}},
                    {{1, 4, 4, 0}, 32, {3, 3, 1, 1, 1, 1, 0, 0, 0, 0, 1}},
                    {{1, 7, 7, 8}, 35, {3, 2, 2, 1, 1, 2, 1, 0, 1, 1, 1}},
                    {{1, 7, 7, 8}, 9, {1, 1, 2, 2, 1, 1, 0, 0, 0, 0, 1}},
                    {{1, 3, 3, 2}, 2, {1, 1, 1, 1, 1, 1, 2, 1, 0, 3, 1}},
                    {{1, 9, 9, 3}, 6, {3, 3, 2, 2, 1, 1, 0, 1, 0, 1, 3}},
                    {{1, 9, 9, 8}, 8, {5, 5, 2, 2, 1, 1, 2, 2, 2, 2, 8}},
                    {{1, 12, 9, 4}, 4, {7, 5, 1, 1, 1, 1, 3, 3, 2, 2, 4}},
                    {{1, 25, 10, 1}, 7, {10, 4, 2, 1, 1, 1, 4, 5, 1, 2, 1}},
                    {{3, 4, 5, 6}, 7, {4, 5, 1, 1, 1, 1, 0, 0, 0, 0, 1}},
                    {{1, 1, 1, 5}, 4, {3, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1}},
                    {{1, 33, 33, 3}, 16, {3, 3, 2, 2, 1, 1, 0, 1, 0, 1, 1}},
                    {{2, 19, 21, 32}, 40, {3, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1}},
                    {{1, 45, 47, 48}, 48, {3, 3, 1, 1, 1, 1, 1, 1, 1, 1, 48}}});
  }
  for (const Window& w : windows) {
    for (tfn_op op : PrimitivesIn(sdk::kConvolution)) {
      for (Data data : {Data::kPlain, Data::kSprinkled}) {
        if (data == Data::kSprinkled && NumElements(w.image) > 1000) continue;
        CaseBuilder c(sdk::OpName(op), dtype, ShapeText(w.image),
                      ListText(w.params), static_cast<int>(data));
        const bool to_image = op == TFN_OP_CONV_INPUT_GRAD;
        const bool to_filter = op == TFN_OP_CONV_FILTER_GRAD;
        const Term first =
            c.Input(dtype, to_image ? w.result() : w.image, data);
        const Term second = c.Input(dtype, to_filter ? w.result() : w.filter());
        const Dims shape = to_image    ? w.image
                           : to_filter ? w.filter()
                                       : w.result();
        const int64_t taps =
            w.params[TFN_WINDOW_HEIGHT] * w.params[TFN_WINDOW_WIDTH];
        const int64_t terms = to_filter
                                  ? NumElements(DimsView(w.result()).first(3))
                                  : taps * (w.image[3] + w.channels_out);
        check(c.Finish(
            {c.builder().Emit(op, {first, second}, w.params, {dtype, shape})},
            SumOf(terms)));
      }
    }
  }
}

void PoolCases(DType dtype, const Check& check) {
  for (const Window& w : std::vector<Window>{
           {{2, 6, 8, 3}, 3, {2, 2, 2, 2, 1, 1, 0, 0, 0, 0, 1}},
           {{1, 7, 9, 19}, 19, {3, 3, 2, 2, 1, 1, 1, 1, 1, 1, 1}},
           {{1, 5, 6, 1}, 1, {2, 3, 1, 1, 1, 1, 0, 1, 2, 0, 1}},
           {{1, 8, 8, 4}, 4, {1, 1, 3, 2, 1, 1, 0, 0, 0, 0, 1}},
           {{2, 7, 7, 33}, 33, {7, 7, 1, 1, 1, 1, 0, 0, 0, 0, 1}},
           {{1, 2, 2, 2}, 2, {5, 5, 1, 1, 1, 1, 2, 2, 2, 2, 1}},
           {{0, 4, 4, 2}, 2, {2, 2, 2, 2, 1, 1, 0, 0, 0, 0, 1}},
           {{1, 1, 4, 2}, 2, {2, 2, 2, 2, 1, 1, 0, 0, 0, 0, 1}},
           {{2, 41, 43, 24}, 24, {3, 3, 2, 2, 1, 1, 0, 1, 0, 1, 1}}}) {
    const bool large = NumElements(w.image) > 10000;
    for (tfn_op op : PrimitivesIn(sdk::kPool)) {
      for (Data data : {Data::kPlain, Data::kSmall, Data::kSprinkled}) {
        if (large && (dtype != DType::kFloat32 || data != Data::kPlain))
          continue;
        CaseBuilder c(sdk::OpName(op), dtype, ShapeText(w.image),
                      ListText(w.params), static_cast<int>(data));
        std::vector<Term> inputs = {c.Input(
            dtype, op == TFN_OP_AVG_POOL_GRAD ? w.result() : w.image, data)};
        if (op == TFN_OP_MAX_POOL_GRAD)
          inputs.push_back(c.Input(dtype, w.result()));
        const bool forward = op == TFN_OP_MAX_POOL || op == TFN_OP_AVG_POOL;
        check(c.Finish(
            {c.builder().Emit(op, inputs, w.params,
                              {dtype, forward ? w.result() : w.image})},
            op == TFN_OP_MAX_POOL ? kEitherZero : SumOf(49)));
      }
    }
  }
}

}  // namespace

void ContractionCases(const Check& check) {
  for (DType dtype : DTypesIn(kNumbers)) MatMulCases(dtype, check);
  for (DType dtype : DTypesIn(kFloats)) {
    ConvolutionCases(dtype, check);
    PoolCases(dtype, check);
  }
}

}  // namespace tfn::conformance
