// Ops with effects, which happen on every call of a graph, in program order.

#ifndef TRACEFN_EFFECTS_H_
#define TRACEFN_EFFECTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tracefn/tensor.h"

namespace tracefn {

// Fails the call, showing `data`, unless `condition` holds. It is tf.Assert.
void assert_that(const Operand& condition, const Operands& data = {},
                 int64_t summarize = 3);
// `x`, or an error if it has a NaN or an infinity.
Tensor check_numerics(const Operand& x, std::string_view message);

// After this, the same draws in the same order give the same numbers, traced
// or not. With `none`, they start from entropy.
void set_random_seed(std::optional<int64_t> seed);
Tensor random_uniform(const Operand& shape, const Operand& minval = 0,
                      const Operand& maxval = 1, DType dtype = float32,
                      std::optional<int64_t> seed = none);
Tensor random_normal(const Operand& shape, const Operand& mean = 0,
                     const Operand& stddev = 1, DType dtype = float32,
                     std::optional<int64_t> seed = none);
Tensor random_truncated_normal(const Operand& shape, const Operand& mean = 0,
                               const Operand& stddev = 1, DType dtype = float32,
                               std::optional<int64_t> seed = none);

Tensor random_categorical(const Operand& logits, const Operand& num_samples,
                          DType dtype = int64,
                          std::optional<int64_t> seed = none);
Tensor random_shuffle(const Operand& x, std::optional<int64_t> seed = none);

// These have no effect: they give TensorFlow's numbers for a `seed` of two
// integers. Integers with both bounds `none` take any value.
Tensor stateless_uniform(const Operand& shape, const Operand& seed,
                         const Operand& minval = 0,
                         const Operand& maxval = none, DType dtype = float32);
Tensor stateless_normal(const Operand& shape, const Operand& seed,
                        const Operand& mean = 0, const Operand& stddev = 1,
                        DType dtype = float32);

struct PrintOptions {
  // Or "stdout", or "file://" and a path to append to.
  std::string output_stream = "stderr";
  int64_t summarize = 3;  // Elements shown at each end of an axis; -1 for all.
  std::string sep = " ";
  std::string end = "\n";
};

void print(const Operands& values, const PrintOptions& options = {});

// print("step", step, "loss", loss).
template <std::convertible_to<Operand>... Args>
void print(const Args&... values) {
  print(Operands{Operand(values, internal::Here())...});
}

}  // namespace tracefn

#endif  // TRACEFN_EFFECTS_H_
