#include "core/ops/signal/fft_terms.h"

#include <algorithm>
#include <complex>
#include <utility>
#include <vector>

#include "core/ops/kit/axes.h"
#include "core/ops/signal/dft/dft.h"
#include "core/tensor/elements.h"

namespace tfn::prim {
namespace {

// The reference kernel of all four. Each line becomes a whole complex one, in
// float64.
template <typename T>
void Transform(const Tensor& input, const Tensor* window, Tensor& output,
               int64_t length, bool inverse) {
  const bool from_pairs = input.rank() >= output.rank();
  const bool to_pairs = output.rank() >= input.rank();
  const int64_t given = input.shape().end()[from_pairs ? -2 : -1];
  const int64_t kept = output.shape().end()[to_pairs ? -2 : -1];
  const Dft dft = PlanDft(length, inverse);
  std::vector<Complex128> line(length);
  const absl::Span<const T> all = input.elements<T>();
  T* to = output.mutable_elements<T>().data();
  for (const T* from = all.begin(); from != all.end();) {
    std::ranges::fill(line, 0);
    for (int64_t i = 0; i < given; ++i) {
      line[i].real(*from++ *
                   (window != nullptr ? window->elements<T>()[i] : 1));
      if (from_pairs) line[i].imag(*from++);
    }
    if (!to_pairs) {
      line[0].imag(0);
      if (length % 2 == 0) line[length / 2].imag(0);
      for (int64_t i = given; i < length; ++i)
        line[i] = std::conj(line[length - i]);
    }
    dft(line.data());
    if (!from_pairs) {
      line[0].imag(0);
      if (length % 2 == 0) line[length / 2].imag(0);
    }
    for (int64_t i = 0; i < kept; ++i) {
      *to++ = static_cast<T>(line[i].real());
      if (to_pairs) *to++ = static_cast<T>(line[i].imag());
    }
  }
}

template <bool kInverse>
absl::Status Kernel(DimsView params, absl::Span<const Tensor* const> inputs,
                    absl::Span<Tensor* const> outputs) {
  (inputs[0]->dtype() == DType::kFloat32
       ? Transform<float>
       : Transform<double>)(*inputs[0], inputs.size() > 1 ? inputs[1] : nullptr,
                            *outputs[0], params[0], kInverse);
  return absl::OkStatus();
}

Term Emit(const char* name, Composite::Kernel kernel, Term x, int64_t length,
          Dims shape) {
  return x.builder().EmitComposite(name, {x}, {length}, kernel,
                                   {Type{x.dtype(), std::move(shape)}})[0];
}

// Swaps `axis` with the one before the pairs.
Term SwapWithLines(Term pairs, int64_t axis) {
  const int64_t last = pairs.rank() - 2;
  if (axis == last) return pairs;
  Dims order = AllAxes(pairs.rank());
  std::swap(order[axis], order[last]);
  if (pairs.dtype() != DType::kFloat32) return Transpose(pairs, order);
  // Backends transpose single elements in blocks, so a pair moves as one.
  const auto as = [](Term x, DType dtype, int64_t count) {
    Dims shape = x.shape();
    shape.back() = count;
    return x.builder().Emit(TFN_OP_RESHAPE, {x}, {}, {dtype, std::move(shape)});
  };
  return as(Transpose(as(pairs, DType::kInt64, 1), order), DType::kFloat32, 2);
}

}  // namespace

Term Fft(Term pairs, int64_t axis, bool inverse) {
  const Term lines = SwapWithLines(pairs, axis);
  return SwapWithLines(
      Emit(inverse ? "ifft" : "fft", inverse ? Kernel<true> : Kernel<false>,
           lines, lines.dim(-2), lines.shape()),
      axis);
}

Term Rfft(Term x) {
  Dims shape = x.shape();
  shape.back() = shape.back() / 2 + 1;
  shape.push_back(2);
  return Emit("rfft", Kernel<false>, x, x.dim(-1), std::move(shape));
}

Term Irfft(Term pairs, int64_t length) {
  Dims shape = pairs.shape();
  shape.pop_back();
  shape.back() = length;
  return Emit("irfft", Kernel<true>, pairs, length, std::move(shape));
}

}  // namespace tfn::prim
