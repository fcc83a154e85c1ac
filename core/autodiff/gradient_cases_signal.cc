// Rows for the Fourier transforms.

#include "core/autodiff/gradient_cases.h"

namespace tfn::gradient_cases {
namespace {

Value BothParts(const Value& z) { return Stack({Real(z), Imag(z)}); }

GradientCase OfComplex(std::string_view op, const Dims& shape) {
  return {std::string(op), {shape, shape}, [=](X x) {
            return BothParts(Apply(op, {Complex(x[0], x[1])}));
          }};
}

GradientCase OfReal(std::string_view op, const Dims& shape,
                    const Dims& lengths) {
  return {
      std::string(op), {shape}, [=](X x) {
        return BothParts(Apply(op, {x[0], IntsConstant(lengths)},
                               {{"Tcomplex", ComplexDTypeOf(x[0].dtype())}}));
      }};
}

GradientCase ToReal(std::string_view op, const Dims& shape,
                    const Dims& lengths) {
  return {std::string(op), {shape, shape}, [=](X x) {
            return Apply(op, {Complex(x[0], x[1]), IntsConstant(lengths)},
                         {{"Treal", x[0].dtype()}});
          }};
}

// The lengths are odd and even, and some leave part of the input out.
void AddSignal(Cases& cases) {
  const Cases more = {
      OfComplex("FFT", {2, 3}),
      OfComplex("IFFT", {4}),
      OfComplex("FFT2D", {3, 2}),
      OfComplex("IFFT2D", {2, 3}),
      OfComplex("FFT3D", {3, 1, 2}),
      OfComplex("IFFT3D", {1, 3, 2}),
      OfReal("RFFT", {2, 5}, {4}),
      OfReal("RFFT2D", {3, 3}, {3, 3}),
      OfReal("RFFT3D", {3, 2, 2}, {3, 1, 2}),
      ToReal("IRFFT", {4}, {5}),
      ToReal("IRFFT2D", {3, 3}, {3, 4}),
      ToReal("IRFFT3D", {3, 1, 2}, {3, 1, 3}),
  };
  cases.insert(cases.end(), more.begin(), more.end());
}

const Table kTable(AddSignal);

}  // namespace
}  // namespace tfn::gradient_cases
