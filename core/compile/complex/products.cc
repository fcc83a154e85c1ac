#include "core/compile/complex/products.h"

#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/program/scan_terms.h"

namespace tfn::complex {
namespace {

using Element = prim::Monoid::Element;

Element Times(const Element& z, const Element& w) {
  const Parts product = Multiply({z[0], z[1]}, {w[0], w[1]});
  return {product.real, product.imag};
}

}  // namespace

// Each element c + di of `b` becomes the block [[c, d], [-d, c]], so one real
// product reads and writes pairs as they lie.
Term MatMul(Term a, const Parts& b, bool transpose_b) {
  Dims shape = b.real.shape();
  const int64_t rows = NumElements(DimsView(shape).first(shape.size() - 1));
  const auto row = [&](Term first, Term second) {
    return prim::Reshape(prim::Interleave({first, second}),
                         {rows, 2 * b.real.dim(-1)});
  };
  const Term above = transpose_b ? -b.imag : b.imag;
  const Term below = transpose_b ? b.imag : -b.imag;
  const Term blocks = prim::Concat({row(b.real, above), row(below, b.real)}, 1);
  shape.rbegin()[0] *= 2;
  shape.rbegin()[1] *= 2;
  return prim::MatMul(a, prim::Reshape(blocks, shape), false, transpose_b);
}

Parts ReduceProduct(const Parts& z, DimsView axes) {
  Element total = {z.real, z.imag};
  for (const int64_t axis : axes)
    total = prim::Reduce({Times, {1, 0}}, total, axis);
  return {total[0], total[1]};
}

Parts ScanProduct(const Parts& z, int64_t axis, bool exclusive, bool reverse) {
  const Element totals =
      prim::Scan({Times, {1, 0}}, {z.real, z.imag}, axis, exclusive, reverse);
  return {totals[0], totals[1]};
}

// Indices may repeat, so a loop takes them one at a time.
Parts ScatterProduct(const Parts& z, Term indices, const Parts& updates,
                     const Origin* origin) {
  const int64_t count = indices.dim(1);
  if (count == 0) return z;
  ProgramBuilder& outer = indices.builder();
  const std::vector<Term> inputs = {outer.Scalar(DType::kInt64, 0),
                                    z.real,
                                    z.imag,
                                    indices,
                                    updates.real,
                                    updates.imag};
  using Region = absl::FunctionRef<std::vector<Term>(absl::Span<const Term>)>;
  const auto region = [&](Region define) {
    ProgramBuilder builder;
    builder.set_origin(origin);
    std::vector<Term> arguments;
    for (Term input : inputs) arguments.push_back(builder.Input(input.type()));
    return builder.Finish(define(arguments));
  };
  std::vector<Program> regions;
  regions.push_back(region([&](absl::Span<const Term> in) -> std::vector<Term> {
    return {prim::Less(in[0], prim::Like(in[0], static_cast<double>(count)))};
  }));
  regions.push_back(region([&](absl::Span<const Term> in) -> std::vector<Term> {
    // The slice at the loop's counter of the last axis but one.
    const auto current = [&](Term x) {
      Dims shape = x.shape();
      const int64_t rows = NumElements(DimsView(shape).first(x.rank() - 2));
      shape[x.rank() - 2] = 1;
      return prim::Reshape(
          prim::Gather(prim::Reshape(x, {1, rows, count, x.dim(-1)}),
                       prim::Reshape(in[0], {1, 1, 1})),
          shape);
    };
    const Term index = current(in[3]);
    const Parts product =
        Multiply({prim::Gather(in[1], index), prim::Gather(in[2], index)},
                 {current(in[4]), current(in[5])});
    return {in[0] + 1, prim::Scatter(0, in[1], index, product.real),
            prim::Scatter(0, in[2], index, product.imag)};
  }));
  const std::vector<Term> state =
      outer.EmitWithRegions(TFN_OP_WHILE, inputs, std::move(regions),
                            {inputs[0].type(), z.real.type(), z.imag.type()});
  return {state[1], state[2]};
}

}  // namespace tfn::complex
