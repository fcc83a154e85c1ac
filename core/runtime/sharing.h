// Which outputs are written over which inputs.

#ifndef CORE_RUNTIME_SHARING_H_
#define CORE_RUNTIME_SHARING_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/program/program.h"
#include "core/runtime/device.h"

namespace tfn::runtime {

// For each output: -1, or the index of an input that it might overwrite.
using Sharing = absl::InlinedVector<int32_t, 4>;

// Keeps the `hints` (one for each output, or none) whose types match, and adds
// the outputs that are an input with updates made to it. Names no input twice.
Sharing ProposeSharing(const Program& program, absl::Span<const int32_t> hints);

// Compiles a kernel, and leaves in `sharing` what the device agreed to.
absl::StatusOr<std::unique_ptr<Kernel>> CompileKernel(const Device& device,
                                                      Program program,
                                                      Sharing& sharing);

// Whether a tensor that its holder needs no longer may now be overwritten. A
// list may, after a copy if something else holds it.
absl::StatusOr<bool> MakeWritable(Tensor& tensor);

// Where a tensor's elements, or a list's, are.
Memory* MemoryOf(const Tensor& value);
// `value`, or a copy of it in `memory`.
absl::StatusOr<Tensor> ValueIn(const Tensor& value, Memory* memory);

}  // namespace tfn::runtime

#endif  // CORE_RUNTIME_SHARING_H_
