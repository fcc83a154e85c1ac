#include "tracefn/effects.h"

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/ops/effects.h"
#include "frontends/cpp/bridge.h"

namespace tracefn {
namespace {

using internal::Bridge;
using internal::Call;

Operand As(const Operand& x, DType dtype) {
  if (Bridge::IsNone(x)) return x;
  return Bridge::Wrap(Bridge::ToValue(x, internal::ToCore(dtype)));
}

// Bare values among these take no dtype from the others.
Operands Separately(const Operands& values) {
  std::vector<Tensor> tensors;
  for (const Operand& value : Bridge::ListOf(values)) {
    tensors.push_back(Bridge::Wrap(Bridge::ToValue(value)));
  }
  return tensors;
}

}  // namespace

void print(const Operands& values, const PrintOptions& options) {
  // The text before, between and after the tensors.
  std::vector<std::string> texts(1);
  std::vector<Tensor> tensors;
  std::string_view sep;
  for (const Operand& value : Bridge::ListOf(values)) {
    texts.back() += std::exchange(sep, options.sep);
    const tfn::BuilderArg arg = Bridge::ToArg(value);
    if (const auto* const text = std::get_if<std::string>(&arg)) {
      texts.back() += *text;
    } else {
      tensors.push_back(Bridge::Wrap(Bridge::ToValue(Bridge::Widest(value))));
      texts.emplace_back();
    }
  }
  std::string placeholder = "{}";
  while (absl::StrContains(absl::StrJoin(texts, ""), placeholder)) {
    placeholder.insert(1, "_");
  }
  Call("print", {absl::StrJoin(texts, placeholder), placeholder,
                 Operands(tensors, Bridge::HereOf(values)),
                 options.output_stream, options.summarize, options.end});
}

void assert_that(const Operand& condition, const Operands& data,
                 int64_t summarize) {
  Call("assert", {condition, Separately(data), summarize});
}
Tensor check_numerics(const Operand& x, std::string_view message) {
  return Call("check_numerics", {x, message});
}
void set_random_seed(std::optional<int64_t> seed) { tfn::SetRandomSeed(seed); }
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
