// The checksums in TensorFlow's checkpoints and records.

#ifndef CORE_FILES_CHECKSUM_H_
#define CORE_FILES_CHECKSUM_H_

#include <bit>
#include <cstdint>

#include "absl/crc/crc32c.h"

namespace tfn {

// The form in which a checksum is stored.
inline uint32_t Masked(absl::crc32c_t crc) {
  return std::rotr(static_cast<uint32_t>(crc), 15) + 0xa282ead8;
}

}  // namespace tfn

#endif  // CORE_FILES_CHECKSUM_H_
