#include "core/program/complex_terms.h"

#include <utility>
#include <vector>

namespace tfn {

Type StoredType(Type type) {
  if (!IsComplex(type.dtype)) return type;
  type.dtype = RealDTypeOf(type.dtype);
  if (type.shape.empty()) type.shape.push_back(1);
  type.shape.back() *= 2;
  return type;
}

namespace prim {
namespace {

Term ReadAs(Term x, Type type) {
  return x.builder().Emit(TFN_OP_RESHAPE, {x}, {}, std::move(type));
}

}  // namespace

Parts PartsOf(Term z) {
  if (!IsComplex(z.dtype()))
    return {z, Zeros(z.builder(), z.dtype(), z.shape())};
  const std::vector<Term> parts = z.builder().EmitComposite(
      kPartsOf, {z}, {}, [](absl::Span<const Term> in) -> std::vector<Term> {
        const Parts both = Deinterleave(ReadAs(in[0], StoredType(in[0].type())),
                                        in[0].shape());
        return {both.real, both.imag};
      });
  return {parts[0], parts[1]};
}

Term FromParts(Term real, Term imag) {
  const Dims shape = Broadcast(real.shape(), imag.shape()).value().dims();
  return real.builder().EmitComposite(
      kFromParts, {BroadcastTo(real, shape), BroadcastTo(imag, shape)}, {},
      [&](absl::Span<const Term> in) -> std::vector<Term> {
        return {ReadAs(Interleave({in[0], in[1]}),
                       {ComplexDTypeOf(in[0].dtype()), shape})};
      })[0];
}

Term Conj(Term z) {
  if (!IsComplex(z.dtype())) return z;
  const Parts parts = PartsOf(z);
  return FromParts(parts.real, -parts.imag);
}

Term AsPairs(Term z) {
  Dims shape = z.shape();
  shape.push_back(2);
  return ReadAs(z, {RealDTypeOf(z.dtype()), std::move(shape)});
}

Term FromPairs(Term pairs) {
  Dims shape = pairs.shape();
  shape.pop_back();
  return ReadAs(pairs, {ComplexDTypeOf(pairs.dtype()), std::move(shape)});
}

Term Interleave(const Parts& parts) {
  const Dims column = {parts.real.num_elements(), 1};
  return Concat({Reshape(parts.real, column), Reshape(parts.imag, column)}, 1);
}

Parts Deinterleave(Term pairs, DimsView shape) {
  Dims strides = StridesOf(shape);
  for (int64_t& stride : strides) stride *= 2;
  return {Strided(pairs, shape, 0, strides), Strided(pairs, shape, 1, strides)};
}

}  // namespace prim
}  // namespace tfn
