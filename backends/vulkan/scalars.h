// The host's arithmetic on int32, int64 and bool scalars: see plan.h.

#ifndef BACKENDS_VULKAN_SCALARS_H_
#define BACKENDS_VULKAN_SCALARS_H_

#include <cstdint>
#include <span>

#include "backends/vulkan/plan.h"
#include "core/plugin/sdk_program.h"

namespace tfn::vulkan {

// Whether the host keeps track of such a value.
bool IsScalar(const tracefn::sdk::Value& value);
// Whether Evaluate can give the node's result.
bool IsScalarWork(const tracefn::sdk::Program& program,
                  const tracefn::sdk::Node& node);

// The number whose bytes are the low ones of `bits`.
int64_t ScalarOf(uint64_t bits, tfn_dtype dtype);

// Unknown if an operand is, or if the primitive would fail.
Foreseen Evaluate(const step::Foresee& step, std::span<const Foreseen> scalars);

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_SCALARS_H_
