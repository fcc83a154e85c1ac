// A file that holds bytes for a later process. Drivers trust what they are
// given, so it is checked here; and it only saves time, so nothing fails.

#ifndef BACKENDS_VULKAN_RUNTIME_CACHE_FILE_H_
#define BACKENDS_VULKAN_RUNTIME_CACHE_FILE_H_

#include <string>
#include <string_view>

#include "backends/vulkan/runtime/adapter.h"

namespace tfn::vulkan {

class CacheFile {
 public:
  // The file of this device and this version of its driver.
  explicit CacheFile(const Adapter& adapter);

  // Empty if the file is missing, damaged or another driver's.
  std::string Read() const;
  // Other processes see the old contents or the new.
  void Write(std::string_view contents) const;

 private:
  std::string identity_;
  std::string path_;  // Empty if nothing is to be kept.
};

// 64-bit FNV-1a, in hexadecimal.
std::string Digest(std::string_view bytes);

// Makes the folder if need be. Gives whether it worked.
bool WriteWholeFile(const std::string& path, std::string_view contents);

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_RUNTIME_CACHE_FILE_H_
