// A plugin's device, as the core sees it.

#ifndef CORE_RUNTIME_PLUGINS_PLUGIN_DEVICE_H_
#define CORE_RUNTIME_PLUGINS_PLUGIN_DEVICE_H_

#include <atomic>
#include <mutex>
#include <string>

#include "core/plugin/abi.h"
#include "core/runtime/device.h"
#include "core/threads/mutex.h"

namespace tfn::plugin {

class PluginDevice final : public Device, private Memory {
 public:
  using DeviceFinder = const Device* (*)();

  // `table` has this host's size, and all the functions that `info` calls for.
  // The device is never destroyed.
  static const Device* New(const tfn_plugin& table, const tfn_device_info& info,
                           std::string name, DeviceFinder find_fallback);

  const std::string& name() const override { return name_; }
  const std::string& description() const override { return description_; }
  Memory* memory() const override { return memory_; }
  std::vector<Figure> Figures() const override;
  bool pauses() const override { return pauses_; }
  const Device* fallback() const override;
  std::vector<const char*> Claim(const Program& program) const override;
  absl::StatusOr<std::unique_ptr<Kernel>> Compile(
      Program program, absl::Span<int32_t> sharing) const override;

  const tfn_plugin& table() const { return table_; }

  // Notes a run that is not done yet. On host memory, waits for it.
  absl::Status Enqueued(uint64_t ticket) const;
  // Waits for all runs so far. Their errors are kept for the next download.
  void Drain() const;
  // The error of a function that failed, with the device's name.
  absl::Status Failure(tfn_status code, const tfn_error& error) const;

 private:
  PluginDevice(const tfn_plugin& table, const tfn_device_info& info,
               std::string name, DeviceFinder find_fallback);

  static void ForgetWeight(uint64_t id);
  absl::Status Wait(uint64_t ticket) const;

  std::string_view device_name() const override { return name_; }
  absl::StatusOr<void*> Allocate(size_t bytes) override;
  void Free(void* handle) override;
  absl::Status Upload(const void* from, Address to, size_t bytes) override;
  absl::Status Download(Address from, void* to, size_t bytes) override;
  absl::Status Copy(Address from, Address to, size_t bytes) override;

  const tfn_plugin table_;
  tfn_device* const device_;
  const std::string name_;
  const std::string description_;
  Memory* const memory_;
  const bool pauses_;
  const DeviceFinder find_fallback_;
  const PluginDevice* next_ = nullptr;  // In the list of all devices.

  mutable std::atomic<uint64_t> last_ticket_ = 0;
  mutable Mutex mutex_;
  mutable absl::Status late_error_;
};

}  // namespace tfn::plugin

#endif  // CORE_RUNTIME_PLUGINS_PLUGIN_DEVICE_H_
