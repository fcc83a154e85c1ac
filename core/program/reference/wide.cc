#include "core/program/reference/wide.h"

#include <algorithm>

#include "core/tensor/convert.h"

namespace tfn::reference {
namespace {

template <typename W>
constexpr DTypeSet kWidenedTo = std::is_floating_point_v<W> ? kFloats
                                : std::is_signed_v<W> ? kSigned
                                                      : kUnsigned | kBools;

}  // namespace

template <typename W>
void Load(const Tensor& from, Run source, W* to, int64_t count) {
  VisitDType<kWidenedTo<W>>(from.dtype(), [&]<typename T>() {
    const T* const in = static_cast<const T*>(from.raw());
    for (int64_t i = 0; i < count; ++i) {
      to[i] = Convert<W>(in[source.start + i * source.step]);
    }
  });
}

template <typename W>
void Store(const W* from, Tensor& to, Run target, int64_t count) {
  VisitDType<kReals>(to.dtype(), [&]<typename T>() {
    T* const out = static_cast<T*>(to.mutable_raw());
    for (int64_t i = 0; i < count; ++i) {
      out[target.start + i * target.step] = Convert<T>(from[i]);
    }
  });
}

template <typename W>
absl::StatusOr<Scratch<W>> Scratch<W>::Filled(int64_t count, W value) {
  Scratch scratch;
  TFN_ASSIGN_OR_RETURN(scratch.tensor_, Tensor::Allocate(kDTypeOf<W>, {count}));
  std::fill_n(scratch.data(), count, value);
  return scratch;
}

template <typename W>
absl::StatusOr<Scratch<W>> Scratch<W>::Widened(const Tensor& tensor) {
  Scratch scratch;
  TFN_ASSIGN_OR_RETURN(scratch.tensor_,
                       Tensor::Allocate(kDTypeOf<W>, {tensor.num_elements()}));
  Load(tensor, {}, scratch.data(), tensor.num_elements());
  return scratch;
}

template void Load(const Tensor&, Run, double*, int64_t);
template void Load(const Tensor&, Run, int64_t*, int64_t);
template void Load(const Tensor&, Run, uint64_t*, int64_t);
template void Store(const double*, Tensor&, Run, int64_t);
template void Store(const int64_t*, Tensor&, Run, int64_t);
template void Store(const uint64_t*, Tensor&, Run, int64_t);
template class Scratch<double>;
template class Scratch<int64_t>;
template class Scratch<uint64_t>;

}  // namespace tfn::reference
