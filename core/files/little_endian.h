// Numbers in the bytes of a file.

#ifndef CORE_FILES_LITTLE_ENDIAN_H_
#define CORE_FILES_LITTLE_ENDIAN_H_

#include <bit>
#include <cstring>
#include <string>

namespace tfn {

static_assert(std::endian::native == std::endian::little,
              "numbers are copied as they are");

template <typename T>
T LoadLittle(const char* bytes) {
  T number;
  std::memcpy(&number, bytes, sizeof(T));
  return number;
}

template <typename T>
void AppendLittle(T number, std::string& out) {
  out.append(reinterpret_cast<const char*>(&number), sizeof(T));
}

}  // namespace tfn

#endif  // CORE_FILES_LITTLE_ENDIAN_H_
