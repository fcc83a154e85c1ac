#include "core/runtime/plugins/plugin_device.h"

#include <utility>

#include "core/runtime/inspect/profiler.h"
#include "core/runtime/plugins/abi_program.h"
#include "core/runtime/plugins/host.h"
#include "core/runtime/plugins/plugin_kernel.h"
#include "core/tensor/status.h"

namespace tfn::plugin {
namespace {

// It has no lock, as any thread may free a weight at any time.
std::atomic<const PluginDevice*> all_devices = nullptr;

tfn_buffer ToBuffer(Address address) {
  return {address.handle, address.offset};
}

}  // namespace

PluginDevice::PluginDevice(const tfn_plugin& table, const tfn_device_info& info,
                           std::string name, DeviceFinder find_fallback)
    : table_(table),
      device_(info.device),
      name_(std::move(name)),
      description_(info.description != nullptr ? info.description : ""),
      memory_((info.flags & TFN_DEVICE_HOST_MEMORY) != 0
                  ? nullptr
                  : static_cast<Memory*>(this)),
      pauses_((info.flags & TFN_DEVICE_PAUSES) != 0),
      find_fallback_(find_fallback) {}

const Device* PluginDevice::New(const tfn_plugin& table,
                                const tfn_device_info& info, std::string name,
                                DeviceFinder find_fallback) {
  auto* const device =
      new PluginDevice(table, info, std::move(name), find_fallback);
  device->next_ = all_devices.load();
  while (!all_devices.compare_exchange_weak(device->next_, device)) {
  }
  SetWeightListener(ForgetWeight);
  return device;
}

void PluginDevice::ForgetWeight(uint64_t id) {
  for (const PluginDevice* each = all_devices.load(); each != nullptr;
       each = each->next_) {
    if (each->table_.forget_weight != nullptr) {
      each->table_.forget_weight(each->device_, id);
    }
  }
}

std::vector<Figure> PluginDevice::Figures() const {
  tfn_figures figures;
  if (table_.report != nullptr) table_.report(device_, &figures);
  return std::move(figures.figures);
}

const Device* PluginDevice::fallback() const {
  const Device* const found = find_fallback_();
  return found == this ? nullptr : found;
}

std::vector<const char*> PluginDevice::Claim(const Program& program) const {
  const AbiProgram abi(program, table_.abi_minor);
  std::vector<const char*> refusals(program.instructions.size(), nullptr);
  size_t nodes = abi.get()->node_count;
  if (nodes > 0) table_.claim(device_, abi.get(), refusals.data());
  // Spreads the answers out, around the instructions that were hidden.
  for (size_t i = refusals.size(); i > nodes; --i) {
    const char* const hidden =
        WhyHidden(program, program.instructions[i - 1], table_.abi_minor);
    refusals[i - 1] = hidden != nullptr ? hidden : refusals[--nodes];
  }
  return refusals;
}

absl::StatusOr<std::unique_ptr<Kernel>> PluginDevice::Compile(
    Program program, absl::Span<int32_t> sharing) const {
  auto kernel = std::make_unique<PluginKernel>(*this, std::move(program));
  TFN_RETURN_IF_ERROR(kernel->Compile(device_, sharing));
  return kernel;
}

absl::Status PluginDevice::Failure(tfn_status code,
                                   const tfn_error& error) const {
  return Prefixed(name_, ToStatus(code, error));
}

absl::Status PluginDevice::Enqueued(uint64_t ticket) const {
  if (table_.wait == nullptr) {
    return absl::InternalError(absl::StrCat(
        name_, ": the plugin gave a ticket, but has no `wait` function"));
  }
  if (memory_ == nullptr) return Wait(ticket);
  uint64_t last = last_ticket_.load();
  while (last < ticket && !last_ticket_.compare_exchange_weak(last, ticket)) {
  }
  return absl::OkStatus();
}

absl::Status PluginDevice::Wait(uint64_t ticket) const {
  tfn_error error;
  const tfn_status code = table_.wait(device_, ticket, &error);
  return code == TFN_OK ? absl::OkStatus() : Failure(code, error);
}

void PluginDevice::Drain() const {
  uint64_t ticket = last_ticket_.load();
  if (ticket == 0) return;
  const absl::Status status = Wait(ticket);
  const std::scoped_lock lock(mutex_);
  late_error_.Update(status);
  last_ticket_.compare_exchange_strong(ticket, 0);
}

absl::StatusOr<void*> PluginDevice::Allocate(size_t bytes) {
  tfn_error error;
  void* handle = nullptr;
  const tfn_status code = table_.allocate(device_, bytes, &handle, &error);
  if (code != TFN_OK) return Failure(code, error);
  return handle;
}

void PluginDevice::Free(void* handle) { table_.deallocate(device_, handle); }

absl::Status PluginDevice::Upload(const void* from, Address to, size_t bytes) {
  const ProfileSpan span(
      [&] { return Activity{Work::kCopy, "upload", name_}; });
  tfn_error error;
  const tfn_status code =
      table_.upload(device_, from, ToBuffer(to), bytes, &error);
  return code == TFN_OK ? absl::OkStatus() : Failure(code, error);
}

absl::Status PluginDevice::Download(Address from, void* to, size_t bytes) {
  const ProfileSpan span(
      [&] { return Activity{Work::kCopy, "download", name_}; });
  Drain();
  {
    const std::scoped_lock lock(mutex_);
    TFN_RETURN_IF_ERROR(std::exchange(late_error_, absl::OkStatus()));
  }
  tfn_error error;
  const tfn_status code =
      table_.download(device_, ToBuffer(from), to, bytes, &error);
  return code == TFN_OK ? absl::OkStatus() : Failure(code, error);
}

absl::Status PluginDevice::Copy(Address from, Address to, size_t bytes) {
  tfn_error error;
  const tfn_status code =
      table_.copy(device_, ToBuffer(from), ToBuffer(to), bytes, &error);
  return code == TFN_OK ? absl::OkStatus() : Failure(code, error);
}

}  // namespace tfn::plugin
