#include "backends/vulkan/runtime/cache_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <utility>

#include "backends/vulkan/runtime/instance.h"
#include "core/plugin/sdk.h"

namespace tfn::vulkan {
namespace {

constexpr size_t kDigestBytes = 16;
// A cache that has outgrown this starts again.
constexpr size_t kMostBytes = size_t{256} << 20;

struct Closer {
  void operator()(FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<FILE, Closer>;

std::string Folder() {
  std::string chosen = Setting("TRACEFN_VULKAN_CACHE");
  if (chosen == "0") return "";
  if (chosen.starts_with('/')) return chosen;
  if (!chosen.empty()) {
    throw tracefn::sdk::Error(
        TFN_INVALID_ARGUMENT,
        "TRACEFN_VULKAN_CACHE must be an absolute path or 0, not \"" + chosen +
            "\"");
  }
  for (const auto& [variable, rest] :
       {std::pair("XDG_CACHE_HOME", "/tracefn/vulkan"),
        std::pair("HOME", "/.cache/tracefn/vulkan")}) {
    if (Setting(variable).starts_with('/')) return Setting(variable) + rest;
  }
  return "";
}

}  // namespace

std::string Digest(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  char text[kDigestBytes + 1];
  std::snprintf(text, sizeof(text), "%016" PRIx64, hash);
  return text;
}

bool WriteWholeFile(const std::string& path, std::string_view contents) {
  for (size_t end = 0; (end = path.find('/', end + 1)) != std::string::npos;) {
    mkdir(path.substr(0, end).c_str(), 0700);
  }
  std::string temporary = path + ".XXXXXX";
  const int descriptor = mkostemp(temporary.data(), O_CLOEXEC);
  if (descriptor < 0) return false;
  bool done = write(descriptor, contents.data(), contents.size()) ==
              std::ssize(contents);
  done &= close(descriptor) == 0;
  done = done && std::rename(temporary.c_str(), path.c_str()) == 0;
  if (!done) unlink(temporary.c_str());
  return done;
}

CacheFile::CacheFile(const Adapter& adapter) : path_(Folder()) {
  const VkPhysicalDeviceProperties& device = adapter.properties;
  const std::string model =
      std::to_string(device.vendorID) + "-" + std::to_string(device.deviceID);
  identity_ = "tracefn pipelines " + model + " " +
              std::to_string(device.driverVersion) + " ";
  identity_.append(std::begin(device.pipelineCacheUUID),
                   std::end(device.pipelineCacheUUID));
  if (!path_.empty()) path_ += "/" + model + ".pipelines";
}

std::string CacheFile::Read() const {
  const size_t header = identity_.size() + kDigestBytes;
  struct stat facts{};
  if (stat(path_.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode) ||
      std::cmp_less(facts.st_size, header) ||
      std::cmp_greater(facts.st_size, kMostBytes)) {
    return "";
  }
  std::string bytes(facts.st_size, '\0');
  const File file(std::fopen(path_.c_str(), "rbe"));
  if (file == nullptr ||
      std::fread(bytes.data(), bytes.size(), 1, file.get()) != 1) {
    return "";
  }
  const std::string_view contents = std::string_view(bytes).substr(header);
  return bytes.starts_with(identity_ + Digest(contents)) ? std::string(contents)
                                                         : "";
}

void CacheFile::Write(std::string_view contents) const {
  if (path_.empty()) return;
  WriteWholeFile(path_, (identity_ + Digest(contents)).append(contents));
}

}  // namespace tfn::vulkan
