// Rows for the ops on complex numbers, as functions of their parts, and for the
// rarer sums.

#include "core/autodiff/gradient_cases.h"
#include "core/ops/math/complex.h"

namespace tfn::gradient_cases {
namespace {

using V = const Value&;

// A function of two complex vectors.
GradientCase OnComplex(std::string name, std::function<Value(V, V)> function) {
  return {"complex " + std::move(name),
          {{2}, {2}},
          [function = std::move(function)](X x) {
            const Value y = function(Complex(x[0], x[1]),
                                     Complex(x[1] + 0.25, x[0] * -0.5));
            return Real(y) + Imag(y) * 0.5;
          },
          -1.5,
          1.5};
}

// One row for several element-wise ops of one or two inputs.
GradientCase SumOf(std::vector<const char*> ops) {
  const char* const first = ops[0];
  return OnComplex(first, [ops = std::move(ops)](V z, V w) {
    Value sum = z;
    for (const char* op : ops) {
      sum = sum + (FindOp(op)->inputs.size() == 1 ? Apply(op, {z})
                                                  : Apply(op, {z, w}));
    }
    return sum;
  });
}

void AddComplex(Cases& cases) {
  const Cases more = {
      SumOf({"Exp", "Expm1", "Log", "Log1p", "Sqrt", "Rsqrt", "Sigmoid"}),
      SumOf({"Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh"}),
      SumOf({"Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh"}),
      SumOf({"Conj", "Sign", "Square", "Reciprocal", "SquaredDifference"}),
      SumOf({"Mul", "MulNoNan", "RealDiv", "DivNoNan", "Pow"}),
      SumOf({"Xdivy", "Xlogy", "Xlog1py"}),
      OnComplex("polar",
                [](V z, V w) {
                  return Cast(Modulus(z) * Build("angle", {w}), z.dtype()) * z;
                }),
      OnComplex("reductions",
                [](V z, V w) {
                  return ReduceProd(z) * ReduceMean(w) +
                         Cumprod(Concat({z, w}, 0), 0, false, true) *
                             Apply("EuclideanNorm", {z, IntConstant(0)});
                }),
      {"EuclideanNorm",
       {{2, 3}},
       [](X x) { return Apply("EuclideanNorm", {x[0], IntConstant(1)}); }},
      {"CumulativeLogsumexp",
       {{2, 3}},
       [](X x) {
         return Build("cumulative_logsumexp", {x[0], 1, false, true}) +
                Exp(Build("cumulative_logsumexp", {x[0], 0, true, false}));
       }},
      Op("NextAfter", {{2, 1}, {3}}),
  };
  cases.insert(cases.end(), more.begin(), more.end());
}

const Table kTable(AddComplex);

}  // namespace
}  // namespace tfn::gradient_cases
