#include "tracefn/random_ops.h"

#include "frontends/cpp/bridge.h"

namespace tracefn {
namespace {

using internal::Bridge;
using internal::Call;

Operand As(const Operand& x, DType dtype) {
  if (Bridge::IsNone(x)) return x;
  return Bridge::Wrap(Bridge::ToValue(x, internal::ToCore(dtype)));
}

}  // namespace

void set_random_seed(std::optional<int64_t> seed) {
  Call("set_random_seed", {seed});
}
Tensor random_uniform(const Operand& shape, const Operand& minval,
                      const Operand& maxval, DType dtype,
                      std::optional<int64_t> seed) {
  return Call("random_uniform",
              {shape, As(minval, dtype), As(maxval, dtype), seed});
}
Tensor random_normal(const Operand& shape, const Operand& mean,
                     const Operand& stddev, DType dtype,
                     std::optional<int64_t> seed) {
  return Call("random_normal",
              {shape, As(mean, dtype), As(stddev, dtype), seed});
}
Tensor random_truncated_normal(const Operand& shape, const Operand& mean,
                               const Operand& stddev, DType dtype,
                               std::optional<int64_t> seed) {
  return Call("random_truncated_normal",
              {shape, As(mean, dtype), As(stddev, dtype), seed});
}
Tensor random_categorical(const Operand& logits, const Operand& num_samples,
                          DType dtype, std::optional<int64_t> seed) {
  return Call("random_categorical", {logits, num_samples, dtype, seed});
}
Tensor random_shuffle(const Operand& x, std::optional<int64_t> seed) {
  return Call("random_shuffle", {x, seed});
}
Tensor stateless_uniform(const Operand& shape, const Operand& seed,
                         const Operand& minval, const Operand& maxval,
                         DType dtype) {
  return Call("stateless_uniform",
              {shape, seed, As(minval, dtype), As(maxval, dtype), dtype});
}
Tensor stateless_normal(const Operand& shape, const Operand& seed,
                        const Operand& mean, const Operand& stddev,
                        DType dtype) {
  return Call("stateless_normal",
              {shape, seed, As(mean, dtype), As(stddev, dtype)});
}

}  // namespace tracefn
