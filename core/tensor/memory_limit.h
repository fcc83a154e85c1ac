// The limit on the host memory that tensors hold together. Linux grants memory
// that it does not have, and kills the process that touches it.

#ifndef CORE_TENSOR_MEMORY_LIMIT_H_
#define CORE_TENSOR_MEMORY_LIMIT_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

namespace tfn {

// Replaces TRACEFN_MEMORY_LIMIT. With 0, the limit is what the machine or the
// cgroup has. Tensors of up to 4 KiB are not counted.
void SetMemoryLimit(size_t bytes);
size_t ChosenMemoryLimit();  // Or 0.

// Fails if TRACEFN_MEMORY_LIMIT is malformed, which otherwise counts as 0.
absl::Status CheckMemorySetting();

// Whether `bytes` more would fit. For a buffer that is no tensor, and so is not
// counted, but whose size depends on the data.
bool HasRoomFor(size_t bytes);

// Counts `bytes` against the limit. Returns false, counting none, if they do
// not fit.
bool ChargeMemory(size_t bytes);
void RefundMemory(size_t bytes);

// A RESOURCE_EXHAUSTED error that names the limit.
absl::Status OutOfMemory(std::string_view what = "");

// Fails unless there is room for a list whose elements are separate tensors.
// One takes at least kLeastTensorBytes.
absl::Status CheckRoomForList(int64_t length, size_t bytes_each);
inline constexpr size_t kLeastTensorBytes = 256;

}  // namespace tfn

#endif  // CORE_TENSOR_MEMORY_LIMIT_H_
