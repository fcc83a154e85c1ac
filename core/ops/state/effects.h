// Ops with effects, which happen on every call and in program order. One with
// no result gives null, or an error.

#ifndef CORE_OPS_STATE_EFFECTS_H_
#define CORE_OPS_STATE_EFFECTS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/ops/kit/builder.h"

namespace tfn {

struct Subscript;  // core/ops/array/array.h

// `handle` is from NewVariable. The value must have the variable's dtype.
Value ReadVariable(const Aux& handle);
Value AssignVariable(const Aux& handle, const Value& value);
Value AssignAddVariable(const Aux& handle, const Value& value);
Value AssignSubVariable(const Aux& handle, const Value& value);
Value ScatterNdUpdateVariable(const Aux& handle, const Aux& indices,
                              const Value& updates);
Value ScatterNdAddVariable(const Aux& handle, const Aux& indices,
                           const Value& updates);
// Python's variable[...].assign(value), as one write that costs what it
// touches. The value is broadcast.
Value AssignItem(const Value& handle, absl::Span<const Subscript> subscripts,
                 const Value& value);

// Writes `format`, with the next of `values` at each `placeholder`, and then
// `end`. The stream is "stderr", "stdout" or "file://" and a path to append to.
// `summarize` is as in FormatElements.
Value Print(std::string_view format, std::string_view placeholder,
            ValueSpan values, std::string_view output_stream, int64_t summarize,
            std::string_view end);
// Fails, showing `data`, unless the bool scalar `condition` holds.
Value Assert(const Aux& condition, ValueSpan data, int64_t summarize = 3);
Value CheckNumerics(const Value& x, std::string_view message);

// Starts the process's random numbers again, from `seed` or else from entropy.
// After it, the same draws in the same order give the same numbers. In a trace
// it is a host function, which runs on each call.
Value SetRandomSeed(std::optional<int64_t> seed);
// `unit`, which is in [0, 1), scaled to lie from `minval` up to but without
// `maxval`.
Value ScaleUniform(const Value& unit, const Value& minval, const Value& maxval);
// A draw with a `seed` takes from a sequence of that seed's own: see StreamId.
Value RandomUniform(const Aux& shape, const Value& minval, const Value& maxval,
                    std::optional<int64_t> seed);

}  // namespace tfn

#endif  // CORE_OPS_STATE_EFFECTS_H_
