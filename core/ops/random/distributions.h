// What the ops that draw from a distribution with parameters share.

#ifndef CORE_OPS_RANDOM_DISTRIBUTIONS_H_
#define CORE_OPS_RANDOM_DISTRIBUTIONS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "core/graph/infer.h"
#include "core/ops/kit/builder.h"

namespace tfn {

// The dtypes of counts of events, and of the parameters that they follow.
inline constexpr DTypeSet kCounts =
    kIndices | SetOf(DType::kFloat16, DType::kFloat32, DType::kFloat64);

// The output has the shape at input `i`, which must end with the broadcast
// shape of the inputs from `first_parameter` on.
absl::Status InferSamples(InferContext& c, int i, int first_parameter);

// The attributes of an op that draws from the process's stream for `seed`.
std::vector<NamedAttr> SeedAttrs(std::optional<int64_t> seed);

}  // namespace tfn

#endif  // CORE_OPS_RANDOM_DISTRIBUTIONS_H_
