// Builds the byte strings that key caches.

#ifndef CORE_TENSOR_KEY_BYTES_H_
#define CORE_TENSOR_KEY_BYTES_H_

#include <cstddef>
#include <string>

namespace tfn {

template <typename T>
void AppendRaw(const T& value, std::string& key) {
  key.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

// With the count first, so that neighbouring arrays cannot run together.
template <typename T>
void AppendRaw(const T* data, size_t count, std::string& key) {
  AppendRaw(count, key);
  if (count == 0) return;
  key.append(reinterpret_cast<const char*>(data), count * sizeof(T));
}

}  // namespace tfn

#endif  // CORE_TENSOR_KEY_BYTES_H_
