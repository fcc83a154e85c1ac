// The ops that join, part and conjugate complex numbers.

#include "core/ops/kit/op_kit.h"

namespace tfn {

Value Conj(const Value& x) {
  return IsComplex(x.dtype()) ? Apply("Conj", {x}) : x;
}

Value Real(const Value& x) {
  if (!IsComplex(x.dtype())) return x;
  return Apply("Real", {x}, {{"Tout", RealDTypeOf(x.dtype())}});
}

Value Imag(const Value& x) {
  if (!IsComplex(x.dtype())) return ZerosLike(x);
  return Apply("Imag", {x}, {{"Tout", RealDTypeOf(x.dtype())}});
}

Value Complex(const Value& real, const Value& imag) {
  return Apply("Complex", {real, imag},
               {{"Tout", ComplexDTypeOf(real.dtype())}});
}

}  // namespace tfn
