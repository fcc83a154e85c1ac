// Compositions that backends tend to fuse, and composites.

#include <cmath>

#include "tests/conformance/case.h"
#include "tests/conformance/control.h"
#include "tests/conformance/window.h"

namespace tfn::conformance {
namespace {

using prim::Reduce;
using prim::Unary;

constexpr DType kFloat = DType::kFloat32;

Term Clamp(Term x, double low, double high) {
  return prim::Min(prim::Max(x, prim::Like(x, low)), prim::Like(x, high));
}

Term Softmax(Term x, int64_t axis) {
  const Term e = prim::Exp(x - Reduce(TFN_OP_MAX, x, {axis}));
  return e / Reduce(TFN_OP_ADD, e, {axis});
}

Term Mean(Term x, int64_t axis) {
  return Reduce(TFN_OP_ADD, x, {axis}) / static_cast<double>(x.dim(axis));
}

void NormCases(const Dims& shape, int64_t axis, Data data, const Check& check) {
  const std::string label =
      absl::StrCat(ShapeText(shape), " ", axis, " ", static_cast<int>(data));
  {
    CaseBuilder c("softmax", label);
    check(c.Finish({Softmax(c.Input(kFloat, shape, data) * 4, axis)},
                   {32 + static_cast<double>(shape[axis]) / 4}));
  }
  CaseBuilder c("layer norm", label);
  const Term x = c.Input(kFloat, shape, data);
  const Term mean = Mean(x, axis);
  const Term centred = x - mean;
  const Term scaled =
      centred * Unary(TFN_OP_RSQRT, Mean(centred * centred, axis) + 0.01);
  const Term gain = c.Floats({shape.back()});
  check(c.Finish({scaled * gain + c.Floats({shape.back()}), mean},
                 SumOf(64 + shape[axis])));
}

// A device that refuses one of these runs its definition.
void CompositeCases(const Check& check) {
  constexpr Tolerance kSoftmax = {64};
  for (const Dims& shape :
       {Dims{5}, {3, 1}, {0, 7}, {2, 3, 67}, {2, 8, 16411}}) {
    for (DType dtype : {kFloat, DType::kFloat64}) {
      for (Data data : {Data::kPlain, Data::kSprinkled}) {
        CaseBuilder c("composite softmax", dtype, ShapeText(shape),
                      static_cast<int>(data));
        check(c.Finish({SoftmaxComposite(c.Input(dtype, shape, data))},
                       kSoftmax));
      }
    }
  }
  for (const int64_t length : {33, 16411}) {
    CaseBuilder masked("composite softmax with a scale and a mask", length);
    const Term scores = masked.Floats({16, length}) * 4;
    const Term kept = prim::Select(masked.Input(DType::kBool, {length}), scores,
                                   prim::Like(scores, -INFINITY));
    check(masked.Finish({SoftmaxComposite(kept) * 2}, kSoftmax));

    CaseBuilder looped("composite softmax in a loop and a branch", length);
    const Body twice = [](const Terms& v) {
      return Terms{SoftmaxComposite(v[0]) * 2};
    };
    const Terms last =
        Counted({looped.Int(0), looped.Floats({16, length}), looped.Int(3)},
                [&](const Terms& v) {
                  return If(prim::Less(v[0], prim::Like(v[0], 2)), {v[1]},
                            twice, [](const Terms& same) { return same; });
                });
    check(looped.Finish({last[1]}, kSoftmax));
  }
  CaseBuilder c("composite of an unknown name, with two results");
  check(c.Finish(c.builder().EmitComposite(
      "conformance_test", {c.Floats({4, 9}), c.Floats({9})}, {7},
      [](absl::Span<const Term> v) {
        return Terms{v[0] + v[1], v[0] * v[1] - 7};
      })));
}

// What follows a product: `kind` picks one of the usual endings.
std::vector<Term> Epilogue(CaseBuilder& c, Term product, int kind) {
  const Term biased = product + c.Floats({product.dim(-1)});
  switch (kind) {
    case 0:
      return {biased};
    case 1:
      return {prim::Max(biased, prim::Like(biased, 0))};
    case 2:
      return {Clamp(biased, 0, 1.5)};
    case 3:
      return {Clamp(biased, -1, 1), biased, product};
    case 4:
      return {Clamp(biased + c.Floats(product.shape()), 0, 6)};
    case 5:
      return {Clamp(biased, 1, -1)};
    case 6:
      return {Unary(TFN_OP_TANH, biased * c.Floats({product.dim(-1)}))};
    default:  // A bias for each row must not pass for one for each column.
      return {product + c.Floats({product.dim(-2), 1})};
  }
}

void EpilogueCases(int kind, Data data, const Check& check) {
  for (const Dims& size :
       {Dims{1, 23, 35}, Dims{18, 9, 18}, Dims{18, 9, 10}, Dims{18, 9, 37}}) {
    CaseBuilder c("dense", ListText(size), kind, static_cast<int>(data));
    const Term x = c.Input(kFloat, {size[0], size[1]}, data);
    const Term product = prim::MatMul(x, c.Floats({size[1], size[2]}));
    check(c.Finish(Epilogue(c, product, kind), SumOf(32)));
  }
  for (int64_t groups : {1, 6}) {
    CaseBuilder c("conv block", groups, kind, static_cast<int>(data));
    const Window w = {{2, 7, 6, 6}, 6, {3, 3, 1, 1, 1, 1, 1, 1, 1, 1, groups}};
    const Term x = c.Input(kFloat, w.image, data);
    const Term product = c.builder().Emit(
        TFN_OP_CONV, {x, c.Floats(w.filter())}, w.params, {kFloat, w.result()});
    check(c.Finish(Epilogue(c, product, kind), SumOf(64)));
  }
}

void ChainCases(int64_t n, const Check& check) {
  {
    CaseBuilder c("chain with several outputs", n);
    const Term x = c.Input(kFloat, {n, n}, Data::kSprinkled);
    const Term y = c.Floats({n, n});
    const Term inner = Unary(TFN_OP_TANH, x * y + 0.5);
    check(c.Finish({-inner * y - x, inner, x + y}, SumOf(0)));
  }
  {
    CaseBuilder c("chain through views", n);
    const Term x = c.Floats({n, n});
    const Term flipped = prim::Slice(x, {n - 1, 0}, {n, n}, {-1, 1});
    const Term sum = prim::Transpose(x + flipped, {1, 0}) - x;
    const Term column = prim::SliceAxis(sum, 1, n / 2, 1);
    check(c.Finish({sum - prim::BroadcastTo(column, {n, n}),
                    -prim::Reshape(prim::Transpose(sum, {1, 0}), {n * n})}));
  }
  {
    CaseBuilder c("stencil", n);
    const Term x = c.Floats({n, n});
    const Term padded = prim::Pad(x, prim::Like(x, 0), {1, 1, 0, 1, 1, 0});
    const auto at = [&](int64_t i, int64_t j) {
      return prim::Slice(padded, {i, j}, {n, n});
    };
    check(c.Finish({(at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2)) * 0.25 - x},
                   SumOf(0)));
  }
  {
    CaseBuilder c("pairwise distances", n);
    const Term points = c.Floats({n, 1, 3});
    const Term gap = points - prim::Reshape(points, {n, 3});
    check(c.Finish({Reduce(TFN_OP_ADD, gap * gap, {2})}, SumOf(16)));
  }
  {
    CaseBuilder c("update by a gradient", n);
    const Term w = c.Floats({n, n});
    const Term velocity = c.Floats({n, n});
    const Term next = velocity * 0.5 + prim::MatMul(w, velocity, true);
    check(c.Finish({w - next * 0.125, next}, SumOf(n)));
  }
  {
    CaseBuilder c("attention", n);
    const Term q = prim::Transpose(c.Floats({n, 2, 8}), {1, 0, 2});
    const Term k = prim::Transpose(c.Floats({n, 2, 8}), {1, 2, 0});
    const Term weights = Softmax(prim::MatMul(q, k) * 0.25, 2);
    check(c.Finish({prim::MatMul(weights, c.Floats({2, n, 8}))}, SumOf(32)));
  }
  // Narrow types wrap or round after each primitive, fused or not.
  for (DType dtype : DTypesIn(kNumbers)) {
    if (SizeOf(dtype) > 2 || n > 100) continue;
    CaseBuilder c("narrow chain", dtype, n);
    const Term x = c.Input(dtype, {n, n});
    const Term y = c.Input(dtype, {n});
    const Term sum = (x + y) - prim::Max(-x, y);
    check(c.Finish({prim::Cast(sum, kFloat), prim::Less(sum, y)}, kEitherZero));
  }
}

// What a driver's optimiser is tempted to simplify.
void AlgebraCases(const Check& check) {
  using enum DType;
  for (DType from : {kFloat64, kInt32, kInt64}) {
    CaseBuilder c("algebra: casts round in turn", from);
    const Term x = c.Input(from, {99}, Data::kWide);
    check(c.Finish({prim::Cast(prim::Cast(x, kFloat), kFloat64)}));
  }
  for (DType dtype : {kFloat, kFloat64}) {
    CaseBuilder c("algebra: a zero that can be foreseen", dtype);
    const Term n = c.Input(kInt32, {99});
    const Term zero = prim::Cast(prim::Less(n, n), dtype);
    const Term y = c.Input(dtype, {99}, Data::kSpecial);
    check(c.Finish({zero / y, zero * y, zero + y, zero - y, y / zero}));
  }
}

}  // namespace

void FusionCases(const Check& check) {
  CompositeCases(check);
  AlgebraCases(check);
  for (Data data : {Data::kPlain, Data::kSprinkled}) {
    NormCases({5, 3}, 1, data, check);
    NormCases({2, 9, 37}, 2, data, check);
    NormCases({2, 9, 37}, 1, data, check);
    for (int kind = 0; kind < 8; ++kind) EpilogueCases(kind, data, check);
  }
  NormCases({129, 771}, 1, Data::kPlain, check);
  NormCases({1, 20001}, 1, Data::kPlain, check);
  for (int64_t n : {1, 6, 33, 259}) ChainCases(n, check);
}

}  // namespace tfn::conformance
