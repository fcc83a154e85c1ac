// The float functions on vectors. docs/cpu_backend.md gives their error bounds.

#include <cstddef>

#include "backends/xnnpack/simd/element_fn.h"
#include "backends/xnnpack/simd/scalar_ops.h"
#include "backends/xnnpack/simd/vector_fns.h"
#include "core/plugin/abi.h"

// clang-format off
#include "backends/xnnpack/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/xnnpack/simd/vector_math.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "backends/xnnpack/simd/exp_log-inl.h"
#include "backends/xnnpack/simd/map-inl.h"
#include "hwy/contrib/math/math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tfn::cpu::HWY_NAMESPACE {
namespace {

template <typename V>
HWY_INLINE V Tanh(V x) {
  const V limit = Splat<V>(ExpOf<V>::kTanhIsOne);
  const V size = Clamp(Abs(x), Splat<V>(0), limit);
  const V e = NormalExpm1(Mul(size, Splat<V>(-2)));
  return CopySign(Div(e, Add(e, Splat<V>(2))), x);
}

template <typename V>
HWY_INLINE V Sigmoid(V x) {
  const V e = Exp(Neg(Abs(x)));
  const V one = Splat<V>(1);
  return Div(IfLess(x, Splat<V>(0), e, one), Add(e, one));
}

template <typename V>
HWY_INLINE V Erfc(V x) {
  // Fits of erfc(x) * exp(x^2) / t in t - 1/2, where t = 2 / (2 + x).
  static constexpr float kFloatScaled[] = {
      0.0119814547f, -0.0677308962f, 0.0464867055f, 0.0973732769f,
      -0.102963366f, -0.172022507f,  0.145743608f,  0.558943033f,
      0.687160909f,  0.510791361f};
  static constexpr double kDoubleScaled[] = {
      0.032033480993949086, -0.0751726029572751,   0.02892360889397364,
      0.08034342615536376,  -0.10215219378496229,  0.009080831215407823,
      0.07998039122249982,  -0.07656378653403512,  0.0009434805303687408,
      0.06575419325590838,  -0.05984508233766052,  -0.009227976553590426,
      0.06604407507087368,  -0.044433793392871554, -0.034969210491724884,
      0.0739690343141114,   -0.008799060039274645, -0.08487340927499026,
      0.05358694736362664,  0.09889958590782051,   -0.10366696107559219,
      -0.1720852951160414,  0.14576892602746613,   0.5589441851121102,
      0.6871606844138107,   0.5107913526210115};
  constexpr bool kFloat = sizeof(typename V::Lane) == 4;
  const V two = Splat<V>(2);
  const V size = Clamp(Abs(x), Splat<V>(0), Splat<V>(kFloat ? 10.3 : 27.3));
  const V t = Div(two, Add(size, two));
  const V u = Sub(t, Splat<V>(0.5));
  const V scaled = Mul(
      t, kFloat ? Polynomial(u, kFloatScaled) : Polynomial(u, kDoubleScaled));
  // The exponential would magnify the rounding of the square, so that is
  // undone.
  const V square = Mul(size, size);
  const V splitter = Splat<V>(kFloat ? 0x1p15 : 0x1p32);
  const V high = Sub(Add(size, splitter), splitter);
  const V lost =
      MulAdd(Sub(size, high), Add(size, high), MulSub(high, high, square));
  const V tail = Mul(NegMulAdd(scaled, lost, scaled), Exp(Neg(square)));
  return IfLess(x, Splat<V>(0), Sub(two, tail), tail);
}

template <typename V>
HWY_INLINE V Erf(V x) {
  // Fits of erf(x) / x - 1 in x^2 up to 0.9, and of log(erfc(x)) / x beyond.
  static constexpr float kFloatNear[] = {-0.000609030831f, 0.00501195295f,
                                         -0.0267789029f,   0.112821408f,
                                         -0.376125246f,    0.128379151f};
  static constexpr float kFloatFar[] = {0.00021451441f, -0.00321939006f,
                                        0.0229043756f,  -0.105284572f,
                                        -0.635700881f,  -1.12851954f};
  static constexpr double kDoubleNear[] = {
      -8.493998797080943e-10, 1.4051482766989913e-08, -1.6276526722586205e-07,
      1.6455328747938096e-06, -1.492530753550859e-05, 0.00012055321382481122,
      -0.0008548326764466543, 0.0052239776217703725,  -0.02686617064482373,
      0.11283791670953794,    -0.3761263890318373,    0.1283791670955126};
  constexpr bool kFloat = sizeof(typename V::Lane) == 4;
  const V size = Clamp(Abs(x), Splat<V>(0), Splat<V>(kFloat ? 4 : 6));
  const V square = Mul(size, size);
  V near, far;
  if constexpr (kFloat) {
    near = Polynomial(square, kFloatNear);
    far = NormalExpm1(Mul(size, Polynomial(size, kFloatFar)));
  } else {
    near = Polynomial(square, kDoubleNear);
    far = Sub(Splat<V>(1), Erfc(size));
  }
  return CopySign(IfLess(size, Splat<V>(0.9), MulAdd(size, near, size), far),
                  x);
}

// Highway's own, which lose accuracy on large angles and the sign of a zero.
template <tfn_op Op, typename V>
HWY_INLINE V Circular(V x) {
  const V result = Each(
      [](auto v) HWY_ATTR {
        const Tag<typename V::Lane> d;
        if constexpr (Op == TFN_OP_COS) return hn::Cos(d, v);
        const auto sine =
            hn::IfThenElse(hn::Eq(v, hn::Zero(d)), v, hn::Sin(d, v));
        return Op == TFN_OP_SIN ? sine : hn::Div(sine, hn::Cos(d, v));
      },
      x);
  return Repaired<Op>(result, x, x, Abs(x), 3000);
}

template <typename V>
HWY_INLINE V Expm1(V x) {
  const V limit = Splat<V>(ExpOf<V>::kNormal);
  const V result = CopySign(NormalExpm1(Clamp(x, Neg(limit), limit)), x);
  return HWY_LIKELY(AllAtMost(x, ExpOf<V>::kNormal))
             ? result
             : IfLess(limit, x, AnyExp(x), result);
}

template <tfn_op Op, typename V>
HWY_INLINE V Evaluate(V x) {
  if constexpr (Op == TFN_OP_EXP)
    return Exp(x);
  else if constexpr (Op == TFN_OP_EXPM1)
    return Expm1(x);
  else if constexpr (Op == TFN_OP_LOG)
    return LogPlus(x, Splat<V>(0));
  else if constexpr (Op == TFN_OP_LOG1P)
    return Log1p(x);
  else if constexpr (Op == TFN_OP_TANH)
    return Tanh(x);
  else if constexpr (Op == TFN_OP_SIGMOID)
    return Sigmoid(x);
  else if constexpr (Op == TFN_OP_ERF)
    return Erf(x);
  else if constexpr (Op == TFN_OP_ERFC)
    return Erfc(x);
  else if constexpr (Op == TFN_OP_SQRT)
    return Sqrt(x);
  else if constexpr (Op == TFN_OP_RSQRT)
    return Div(Splat<V>(1), Sqrt(x));
  // Emulated rounding can lose the sign of a zero.
  else if constexpr (Op == TFN_OP_FLOOR)
    return CopySign(Floor(x), x);
  else if constexpr (Op == TFN_OP_CEIL)
    return CopySign(Ceil(x), x);
  else if constexpr (Op == TFN_OP_ROUND)
    return CopySign(Round(x), x);
  else
    return Circular<Op>(x);
}

template <tfn_op Op>
struct Function {
  template <typename V>
  static HWY_INLINE V Of(V x, V) {
    return Evaluate<Op>(x);
  }
};

constexpr size_t WidthOf(tfn_op op) {
  if (op == TFN_OP_EXP || op == TFN_OP_TANH || op == TFN_OP_SIGMOID ||
      op == TFN_OP_ERF || op == TFN_OP_ERFC) {
    return 4;
  }
  return op == TFN_OP_LOG || op == TFN_OP_LOG1P || op == TFN_OP_SIN ||
                 op == TFN_OP_COS
             ? 2
             : 1;
}

template <typename T>
ElementFn FindOf(tfn_op op) {
  return VisitOp<ElementFn, TFN_OP_EXP, TFN_OP_EXPM1, TFN_OP_LOG, TFN_OP_LOG1P,
                 TFN_OP_SQRT, TFN_OP_RSQRT, TFN_OP_SIN, TFN_OP_COS, TFN_OP_TAN,
                 TFN_OP_TANH, TFN_OP_SIGMOID, TFN_OP_ERF, TFN_OP_ERFC,
                 TFN_OP_FLOOR, TFN_OP_CEIL, TFN_OP_ROUND>(
      op, [](auto kOp) -> ElementFn {
        return &Map<Function<kOp>, kOp, T, WidthOf(kOp)>;
      });
}

ElementFn FindMath(const ElementOp& op) {
  if (op.operand == TFN_FLOAT32) return FindOf<float>(op.op);
  return op.operand == TFN_FLOAT64 ? FindOf<double>(op.op) : nullptr;
}

}  // namespace
}  // namespace tfn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tfn::cpu {

HWY_EXPORT(FindMath);

ElementFn FindVectorMathFn(const ElementOp& op) {
  return HWY_DYNAMIC_DISPATCH(FindMath)(op);
}

}  // namespace tfn::cpu
#endif  // HWY_ONCE
