// The ops that join, part and conjugate complex numbers.

#include "core/ops/math/complex.h"

#include <numbers>

#include "core/ops/kit/cotangent.h"
#include "core/ops/kit/forward_rules.h"
#include "core/ops/kit/op_kit.h"
#include "core/program/complex_terms.h"

namespace tfn {
namespace {

using V = const Value&;

constexpr DTypeSet kParts = SetOf(DType::kFloat32, DType::kFloat64);

absl::Status CheckWidths(DType real, DType complex) {
  if (RealDTypeOf(complex) == real) return absl::OkStatus();
  return InvalidArgument("the parts of ", complex, " are not ", real);
}

Value ToReal(std::string_view op, V z) {
  return Apply(op, {z}, {{"Tout", RealDTypeOf(z.dtype())}});
}

Value TimesI(V x) { return Complex(Like(x, 0), x); }

// An op from a complex number to a real one.
struct Measure {
  std::string_view name;
  std::string_view signature;
  Term (*lower)(Term z);
  Value (*gradient)(V g, V z);
  Value (*tangent)(V t, V z);
};

Term Argument(Term z) {
  const auto [real, imag] = prim::PartsOf(z);
  return prim::Binary(TFN_OP_ATAN2, imag, real);
}

constexpr std::string_view kOfInput = "input: T -> output: Tout";

// clang-format off
constexpr Measure kMeasures[] = {
    {"Real", kOfInput, [](Term z) { return prim::PartsOf(z).real; },
     [](V g, V z) { return Cast(g, z.dtype()); },
     [](V t, V) { return Real(t); }},
    {"Imag", kOfInput, [](Term z) { return prim::PartsOf(z).imag; },
     [](V g, V) { return TimesI(g); },
     [](V t, V) { return Imag(t); }},
    {"ComplexAbs", "x: T -> y: Tout", [](Term z) { return prim::PartsOf(prim::Unary(TFN_OP_ABS, z)).real; },
     [](V g, V z) { return (Cotangent(Cast(g, z.dtype())) * Conj(Sign(z))).value(); },
     [](V t, V z) { return Real((Cotangent(t) * Sign(z)).value()); }},
    {"Angle", kOfInput, Argument,
     [](V g, V z) { return (Cotangent(TimesI(g)) / z).value(); },
     [](V t, V z) { return Imag((Cotangent(t) / Conj(z)).value()); }},
};
// clang-format on

void DefineMeasure(const Measure& op) {
  RegisterOp({
      .name = op.name,
      .signature = op.signature,
      .types = {{"T", kComplexes}, {"Tout", kParts}},
      .attrs = {{"Tout", DType::kFloat32}},
      .op_class = OpClass::kElementwise,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(CheckWidths(c.output().dtype, c.input(0).dtype));
        return InferSameShape(c);
      },
      .lower =
          [&op](LowerContext& c) { return c.Output(op.lower(c.input(0))); },
      .gradient =
          [&op](GradientContext& c) {
            c.Add(0, [&] { return op.gradient(c.grad(), c.input(0)); });
          },
      .forward =
          [&op](ForwardContext& c) {
            c.SetTangent(0, op.tangent(c.tangent(0), c.input(0)));
          },
  });
}

Value Angle(V x) {
  if (IsComplex(x.dtype())) return ToReal("Angle", x);
  if (!IsFloat(x.dtype()))
    return TypeError("angle: expected floats or complex numbers, but got ",
                     x.dtype());
  return Select(Less(x, Like(x, 0)), Like(x, std::numbers::pi), 0);
}

Value IfNumbers(std::string_view name, V x, Value (*function)(V)) {
  if (IsIn(x.dtype(), kArithmetic)) return function(x);
  return TypeError(name, ": expected numbers, but got ", x.dtype());
}

const Registration kRegistration([] {
  for (const Measure& op : kMeasures) DefineMeasure(op);
  RegisterOp({
      .name = "Complex",
      .signature = "real: T, imag: T -> out: Tout",
      .types = {{"T", kParts}, {"Tout", kComplexes}},
      .attrs = {{"Tout", DType::kComplex64}},
      .op_class = OpClass::kElementwise,
      .infer = [](InferContext& c) -> absl::Status {
        TFN_RETURN_IF_ERROR(CheckWidths(c.input(0).dtype, c.output().dtype));
        return InferBroadcast(c);
      },
      .lower =
          [](LowerContext& c) {
            return c.Output(prim::FromParts(c.input(0), c.input(1)));
          },
      .gradient =
          [](GradientContext& c) {
            c.AddBroadcast(0, [&] { return Real(c.grad()); });
            c.AddBroadcast(1, [&] { return Imag(c.grad()); });
          },
      .forward = ForwardLinear,
  });
  RegisterOp({
      .name = "Conj",
      .signature = "input: T -> output: T",
      .types = {{"T", kComplexes}},
      .op_class = OpClass::kElementwise,
      .infer = InferSameShape,
      .lower = [](LowerContext& c) { return c.Output(prim::Conj(c.input(0))); },
      .gradient =
          [](GradientContext& c) { c.Add(0, [&] { return Conj(c.grad()); }); },
      .forward = ForwardLinear,
  });
  RegisterApi(
      {.names = "tf.complex tf.dtypes.complex",
       .parameters = "real, imag, name=None",
       .doc = "Complex numbers with these parts, which are both float32 or "
              "both float64.",
       .example = "tf.complex([1.0, 2.0], 3.0) -> [1 + 3j, 2 + 3j]"},
      [](V real, V imag) -> Value {
        if (IsIn(real.dtype(), kParts) && real.dtype() == imag.dtype())
          return Complex(real, imag);
        return TypeError(
            "complex: the parts must both be float32 or both float64, but are ",
            real.dtype(), " and ", imag.dtype());
      });
  RegisterApi({.names = "tf.math.real",
               .parameters = "input, name=None",
               .doc = "The real part.",
               .example = "tf.math.real(1 + 2j) -> 1.0"},
              [](V x) { return IfNumbers("real", x, Real); });
  RegisterApi({.names = "tf.math.imag",
               .parameters = "input, name=None",
               .doc = "The imaginary part, which is 0 for a real number.",
               .example = "tf.math.imag(1 + 2j) -> 2.0"},
              Imag);
  RegisterApi({.names = "tf.math.conj",
               .parameters = "x, name=None",
               .doc = "The complex conjugate. A real number stays as it is.",
               .example = "tf.math.conj(1 + 2j) -> 1 - 2j"},
              [](V x) { return IfNumbers("conj", x, Conj); });
  RegisterApi({.names = "tf.math.angle",
               .parameters = "input, name=None",
               .doc = "The angle from the positive real axis, from -pi to pi.",
               .example = "tf.math.angle(1j) -> 1.5708"},
              Angle);
});

}  // namespace

Value Modulus(const Value& x) {
  return IsComplex(x.dtype()) ? ToReal("ComplexAbs", x) : Abs(x);
}

Value HasNan(const Value& x) {
  return IsComplex(x.dtype()) ? NotEqual(x, x) : IsNan(x);
}

Value HasFiniteParts(const Value& x) {
  if (!IsComplex(x.dtype())) return IsFinite(x);
  return LogicalAnd(IsFinite(Real(x)), IsFinite(Imag(x)));
}

Value Conj(const Value& x) {
  return IsComplex(x.dtype()) ? Apply("Conj", {x}) : x;
}

Value Real(const Value& x) {
  return IsComplex(x.dtype()) ? ToReal("Real", x) : x;
}

Value Imag(const Value& x) {
  return IsComplex(x.dtype()) ? ToReal("Imag", x) : ZerosLike(x);
}

Value Complex(const Value& real, const Value& imag) {
  return Apply("Complex", {real, imag},
               {{"Tout", ComplexDTypeOf(real.dtype())}});
}

}  // namespace tfn
