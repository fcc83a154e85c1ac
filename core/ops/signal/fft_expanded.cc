// Fourier transforms over any axes, which only files hold, as one transform
// along each.

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/signal/signal.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

Value AlongEachAxis(const ExpandContext& c, bool is_real, bool is_inverse) {
  const Tensor given = c[2].static_value();
  if (!given || given.num_elements() == 0 || given.num_elements() > kMaxRank)
    return InvalidArgument("axes must be a constant that lists some axes");
  const Dims axes = IntsOf(given);
  const int64_t count = std::ssize(axes);
  const Value lengths = EnsureShape(c[1], Dims{count});
  const Tensor known = c[1].static_value();
  TFN_RETURN_IF_ERROR(lengths.status());
  Value x = c[0];
  for (int64_t step = 0; step < count; ++step) {
    // The last of the axes is the halved one, and is next to the real signal.
    const int64_t i = is_inverse ? step : count - 1 - step;
    TFN_ASSIGN_OR_RETURN(
        const Count length,
        Count::Checked(known ? IntConstant(IntAt(known, i))
                             : GetItem(lengths, IntConstant(i)),
                       "fft_length", 0));
    x = SwapAxes(x, axes[i], -1);
    if (is_real && i == count - 1) {
      x = is_inverse ? Irfft(x, {length}) : Rfft(x, {length});
    } else {
      x = Apply(is_inverse ? "IFFT" : "FFT", {Resized(x, -1, length)});
    }
    x = SwapAxes(x, axes[i], -1);
  }
  return x;
}

void Define(std::string_view name, bool is_real, bool is_inverse) {
  OpDef op = {
      .name = name,
      .signature =
          "input: Tcomplex, fft_length: int32, axes: int32 -> output: Tcomplex",
      .types = {{"Treal", SetOf(DType::kFloat32, DType::kFloat64)},
                {"Tcomplex", kComplexes}},
  };
  if (is_real && is_inverse) {
    op.signature =
        "input: Tcomplex, fft_length: int32, axes: int32 -> output: Treal";
    op.attrs = {{"Treal", DType::kFloat32}};
  } else if (is_real) {
    op.signature =
        "input: Treal, fft_length: int32, axes: int32 -> output: Tcomplex";
    op.attrs = {{"Tcomplex", DType::kComplex64}};
  }
  RegisterExpansion(std::move(op), [=](const ExpandContext& c) {
    return AlongEachAxis(c, is_real, is_inverse);
  });
}

const Registration kRegistration([] {
  Define("FFTND", false, false);
  Define("IFFTND", false, true);
  Define("RFFTND", true, false);
  Define("IRFFTND", true, true);
});

}  // namespace
}  // namespace tfn
