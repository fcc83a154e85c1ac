// The hashes that models depend on. Each is TensorFlow's, bit for bit.

#ifndef CORE_OPS_TEXT_HASHES_H_
#define CORE_OPS_TEXT_HASHES_H_

#include <cstdint>
#include <string_view>

#include "core/tensor/shape.h"

namespace tfn::strings {

uint64_t FarmHash(std::string_view bytes);
uint64_t MurmurHash(std::string_view bytes);
uint64_t SipHash(DimsView key,
                 std::string_view bytes);  // A key of two numbers.
uint64_t CombineHashes(uint64_t first, uint64_t second);

}  // namespace tfn::strings

#endif  // CORE_OPS_TEXT_HASHES_H_
