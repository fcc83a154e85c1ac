// Random numbers. A graph draws new ones on every call.

#ifndef TRACEFN_RANDOM_OPS_H_
#define TRACEFN_RANDOM_OPS_H_

#include <cstdint>
#include <optional>

#include "tracefn/tensor.h"

namespace tracefn {

// After this, the same draws in the same order give the same numbers. With
// `none`, they start from entropy. In a function, it acts on each call.
void set_random_seed(std::optional<int64_t> seed);

// A draw with a `seed` takes from a sequence of that seed's own. Eager draws
// take turns. In a trace each op starts at the beginning, so that those with
// one seed draw alike.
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

}  // namespace tracefn

#endif  // TRACEFN_RANDOM_OPS_H_
