// Draws from a key and a counter, which come from a seed or from a generator.

#ifndef CORE_OPS_RANDOM_STATELESS_H_
#define CORE_OPS_RANDOM_STATELESS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "core/graph/infer.h"
#include "core/ops/kit/builder.h"
#include "core/program/program_builder.h"

namespace tfn {

// The values of the ops' input `alg`.
inline constexpr int64_t kPhilox = 1;
inline constexpr int64_t kAutomatic = 3;

// The key with which a seed is turned into a key and a counter.
inline constexpr uint64_t kSeedMixer = 0x02461e293ec8f720;

// A place in Philox's sequence, as the uint64 vectors of 1 and 2 that ops take.
struct KeyCounter {
  static KeyCounter OfSeed(const Value& seed);

  Value key;
  Value counter;
};

// Applies an op whose inputs are the shape, the key, the counter, the algorithm
// and `parameters`. Only an op with none of those is told the dtype.
Value DrawAt(const KeyCounter& place, std::string_view op, const Value& shape,
             DType dtype, ValueSpan parameters = {});

// What `stateless_uniform` gives. Errors name `function`, and come before
// `place` is called.
Value UniformAt(absl::FunctionRef<KeyCounter()> place,
                std::string_view function, const Value& shape,
                const std::optional<Convertible>& minval,
                const std::optional<Convertible>& maxval, DType dtype);

// Fails if the scalar input `i` is known to name another algorithm than Philox.
absl::Status CheckAlgorithm(const InferContext& c, int i);
// Checks the first four inputs of an op that DrawAt applies, and sets its
// shape.
absl::Status InferDrawAt(InferContext& c);

// The same bytes, as a vector of `count` elements.
Term Reinterpret(Term x, DType dtype, int64_t count);

// A place in Philox's sequence, as the operands of TFN_OP_RANDOM_BITS.
struct StreamTerms {
  static StreamTerms Of(Term key, Term counter);  // From those of KeyCounter.
  static StreamTerms OfSeed(Term seed);

  Term key;
  Term counter;
};

// The bits of a random word that make a uniform number narrower than float64.
inline int FractionBitsOf(DType dtype) {
  if (SizeOf(dtype) == 2) return dtype == DType::kFloat16 ? 10 : 7;
  return 23;
}

// Box and Muller's transform takes the logarithm of no less than this.
inline constexpr double kLeastUniform = 1e-7;

}  // namespace tfn

#endif  // CORE_OPS_RANDOM_STATELESS_H_
