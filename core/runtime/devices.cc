#include "core/runtime/devices.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/runtime/plugin_search.h"
#include "core/runtime/plugins/host.h"
#include "core/runtime/plugins/loader.h"
#include "core/runtime/plugins/plugin_device.h"
#include "core/runtime/thread_count.h"
#include "core/tensor/memory_limit.h"
#include "core/tensor/status.h"
#include "core/threads/mutex.h"

namespace tfn {
namespace {

using Devices = std::vector<const Device*>;

class Reference final : public Device {
 public:
  const std::string& name() const override { return name_; }
  const std::string& description() const override { return description_; }
  Memory* memory() const override { return nullptr; }
  std::vector<const char*> Claim(const Program& program) const override {
    std::vector<const char*> refusals(program.instructions.size(),
                                      "the device is REFERENCE");
    return refusals;
  }
  absl::StatusOr<std::unique_ptr<Kernel>> Compile(
      Program /*program*/, absl::Span<int32_t> /*sharing*/) const override {
    return Unimplemented(name_, " claims nothing, and so compiles nothing");
  }

 private:
  const std::string name_ = "/device:REFERENCE:0";
  const std::string description_ = "the core's plain kernels, for checking";
};

struct DeviceName {
  std::string type;
  int index = 0;

  std::string ToString() const {
    return absl::StrCat("/device:", type, ":", index);
  }
};

absl::StatusOr<DeviceName> ParseDeviceName(std::string_view text) {
  absl::Status malformed = InvalidArgument(
      "\"", text,
      "\" does not name a device of this process. Write it as /CPU:0 or "
      "/device:NAME:0.");
  DeviceName name;
  for (std::string_view part : absl::StrSplit(text, '/', absl::SkipEmpty())) {
    if (part == "job:localhost" || part == "replica:0" || part == "task:0") {
      continue;
    }
    if (!name.type.empty()) return malformed;
    if (absl::StartsWithIgnoreCase(part, "device:")) part.remove_prefix(7);
    const std::pair<std::string_view, std::string_view> halves =
        absl::StrSplit(part, absl::MaxSplits(':', 1));
    const auto& [type, index] = halves;
    name.type = absl::AsciiStrToUpper(type);
    if (type.empty() ||
        (!index.empty() && index != "*" &&
         (!absl::SimpleAtoi(index, &name.index) || name.index < 0))) {
      return malformed;
    }
  }
  if (name.type.empty()) return malformed;
  return name;
}

// The fallback of every plugin's device: /CPU:0, unless that is missing or has
// been replaced by a device that could not stand in for another.
const Device* FindFallback() {
  const Device* const cpu = FindDevice("/CPU:0").value_or(nullptr);
  return cpu != nullptr && cpu->memory() == nullptr && cpu->pauses() ? cpu
                                                                     : nullptr;
}

class Registry {
 public:
  static Registry& Get() {
    static auto* const registry = new Registry;
    return *registry;
  }

  absl::StatusOr<const Device*> Find(const DeviceName& name) {
    const std::string wanted = name.ToString();
    const std::scoped_lock lock(mutex_);
    if (const Device* device = Named(wanted)) return device;

    runtime::PluginSearch search = runtime::SearchForPlugins();
    std::ranges::stable_partition(search.files, [&](const std::string& file) {
      return runtime::LikelyDeviceType(file) == name.type;
    });
    for (const std::string& file : search.files) {
      const absl::Status status = LoadLocked(file).status();
      if (const Device* device = Named(wanted)) return device;
      if (!status.ok()) search.problems.push_back(status);
    }
    return NotFound(wanted, search);
  }

  absl::StatusOr<Devices> Load(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    return LoadLocked(path);
  }

  Devices All(std::vector<absl::Status>& problems) {
    const runtime::PluginSearch search = runtime::SearchForPlugins();
    problems.insert(problems.end(), search.problems.begin(),
                    search.problems.end());
    const std::scoped_lock lock(mutex_);
    for (const std::string& file : search.files) {
      const absl::Status status = LoadLocked(file).status();
      if (!status.ok()) problems.push_back(status);
    }
    return devices_;
  }

 private:
  const Device* Named(const std::string& name) const {
    const auto found = std::ranges::find(devices_, name, &Device::name);
    return found != devices_.end() ? *found : nullptr;
  }

  absl::Status NotFound(const std::string& name,
                        const runtime::PluginSearch& search) const {
    const auto append_name = [](std::string* out, const Device* device) {
      out->append(device->name());
    };
    std::string text =
        absl::StrCat("there is no device ", name, ". The devices are ",
                     absl::StrJoin(devices_, ", ", append_name),
                     ". Plugins (libtracefn_*.so) were looked for in ",
                     absl::StrJoin(search.folders, ", "),
                     "; TRACEFN_PLUGIN_PATH adds folders.");
    for (const absl::Status& problem : search.problems) {
      absl::StrAppend(&text, "\n", problem.message());
    }
    return absl::NotFoundError(text);
  }

  absl::StatusOr<Devices> LoadLocked(const std::string& path) {
    absl::StatusOr<Devices> devices = Open(path);
    if (devices.ok()) return devices;
    return Prefixed("cannot load the plugin " + path, devices.status());
  }

  absl::StatusOr<Devices> Open(const std::string& path) {
    // The plugin has no way to report a bad setting.
    TFN_RETURN_IF_ERROR(ThreadCount().status());
    // The folder is resolved, so that dlopen searches nowhere, but not the
    // file: a link to a plugin may have the libraries it needs beside it.
    const size_t name_start = path.rfind('/') + 1;
    std::string folder(PATH_MAX, '\0');
    if (realpath(path.c_str(), folder.data()) == nullptr ||
        realpath((path.substr(0, name_start) + ".").c_str(), folder.data()) ==
            nullptr) {
      return absl::ErrnoToStatus(errno, "it cannot be opened");
    }
    TFN_ASSIGN_OR_RETURN(void* const library,
                         plugin::OpenLibrary(absl::StrCat(
                             folder.c_str(), "/", path.substr(name_start))));
    const auto [entry, is_new] = plugins_.try_emplace(library);
    if (is_new) entry->second = Register(library);
    return entry->second;
  }

  absl::StatusOr<Devices> Register(void* library) {
    TFN_ASSIGN_OR_RETURN(const plugin::Offer offer,
                         plugin::InitPlugin(library, host_));
    Mutex::HandleForksFirst();
    Devices added;
    for (const tfn_device_info& info : offer.devices) {
      DeviceName name{info.type};
      while (Named(name.ToString()) != nullptr) ++name.index;
      added.push_back(plugin::PluginDevice::New(offer.table, info,
                                                name.ToString(), FindFallback));
      devices_.push_back(added.back());
    }
    return added;
  }

  const tfn_host host_ = plugin::MakeHost(runtime::FixThreadCount);
  Mutex mutex_;
  Devices devices_ = {&ReferenceDevice()};
  std::map<void*, absl::StatusOr<Devices>> plugins_;  // By their libraries.
};

constinit std::atomic<bool> has_lost_default = false;

// The driver of a device with its own memory does not survive a fork, so the
// child goes on with the CPU.
[[maybe_unused]] const int kHandlesForks = pthread_atfork(nullptr, nullptr, [] {
  const Device* const device = known_default_device;
  if (device == nullptr || device->memory() == nullptr) return;
  has_lost_default = true;
  known_default_device = nullptr;
});

}  // namespace

const Device& ReferenceDevice() {
  static const auto* const device = new Reference;
  return *device;
}

absl::StatusOr<const Device*> FindDevice(std::string_view name) {
  TFN_RETURN_IF_ERROR(CheckMemorySetting());
  TFN_ASSIGN_OR_RETURN(const DeviceName parsed, ParseDeviceName(name));
  return Registry::Get().Find(parsed);
}

absl::StatusOr<std::vector<const Device*>> LoadPlugin(std::string_view path) {
  return Registry::Get().Load(std::string(path));
}

std::vector<const Device*> ListDevices(std::vector<absl::Status>* problems) {
  std::vector<absl::Status> unwanted;
  return Registry::Get().All(problems != nullptr ? *problems : unwanted);
}

absl::StatusOr<const Device*> DefaultDevice() {
  if (const Device* device =
          known_default_device.load(std::memory_order_acquire)) {
    return device;
  }
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the library never sets a variable.
  const char* const name = std::getenv("TRACEFN_DEVICE");
  const bool named = name != nullptr && *name != '\0' && !has_lost_default;
  const absl::StatusOr<const Device*> device =
      FindDevice(named ? name : "/CPU:0");
  if (!device.ok()) {
    return Prefixed(named ? "TRACEFN_DEVICE" : "", device.status());
  }
  known_default_device.store(*device, std::memory_order_release);
  return *device;
}

}  // namespace tfn
