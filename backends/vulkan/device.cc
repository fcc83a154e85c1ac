#include "backends/vulkan/device.h"

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "backends/vulkan/arguments.h"
#include "backends/vulkan/compiler.h"
#include "backends/vulkan/executable.h"
#include "backends/vulkan/refusals.h"
#include "backends/vulkan/runtime/gpu.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;

class Device final : public sdk::Device {
 public:
  explicit Device(Adapter adapter)
      : sdk::Device({"GPU", adapter.description, TFN_DEVICE_PAUSES}),
        adapter_(std::move(adapter)) {}

  const char* Refusal(const sdk::Program& program,
                      const sdk::Node& node) const override {
    if (!HasKernel(node)) return "there is no kernel for it";
    return RefusalOf(adapter_.capabilities, program, node);
  }

  std::unique_ptr<sdk::Executable> Compile(
      sdk::Program program, std::span<int32_t> sharing) override {
    return MakeExecutable(
        gpu(), vulkan::Compile(std::move(program), sharing,
                               adapter_.capabilities, gpu().pipelines));
  }

  std::vector<Figure> Figures() const override {
    const Capabilities& can = adapter_.capabilities;
    const std::pair<const char*, int64_t> limits[] = {
        {"memory_bytes", adapter_.memory_bytes},
        {"max_buffer_bytes", can.buffer_bytes},
        {"max_allocation_bytes", adapter_.allocation_bytes},
        {"shared_memory_bytes", can.shared_bytes},
        {"unified_memory", adapter_.unified},
        {"int64", can.int64},
        {"float64", can.float64},
        {"keeps_subnormals",
         can.float32_modes.subnormals &&
             (can.float64_modes.subnormals || !can.float64)},
        {"timestamps", adapter_.timestamp_bits > 0}};
    std::vector<Figure> figures;
    for (const auto& [name, value] : limits) {
      figures.push_back({TFN_FIGURE_LIMIT, name, value});
    }
#define TFN_REPORT(name) \
  figures.push_back({TFN_FIGURE_COUNTER, #name, counters_.name});
    TFN_COUNTERS(TFN_REPORT)
#undef TFN_REPORT
    return figures;
  }

  void Wait(uint64_t ticket) override {
    gpu().queue.Wait(ticket, counters_.waits);
  }

  void ForgetWeight(uint64_t weight_id) noexcept override {
    if (Gpu* const open = gpu_.load()) open->ForgetWeight(weight_id);
  }

  void* Allocate(size_t bytes) override {
    return gpu().memory.Take(static_cast<int64_t>(bytes)).release();
  }
  void Deallocate(void* handle) noexcept override {
    gpu_.load()->memory.Give(static_cast<Buffer*>(handle));
  }
  void Upload(const void* from, tfn_buffer to, size_t bytes) override {
    gpu().transfers.Upload(from, LocationOf(to), static_cast<int64_t>(bytes));
  }
  void Download(tfn_buffer from, void* to, size_t bytes) override {
    gpu().transfers.Download(LocationOf(from), to, static_cast<int64_t>(bytes));
  }
  void Copy(tfn_buffer from, tfn_buffer to, size_t bytes) override {
    gpu().transfers.CopyAtRest(LocationOf(from), LocationOf(to),
                               static_cast<int64_t>(bytes));
  }

 private:
  // Opens it if need be, and throws if it cannot be used.
  Gpu& gpu() {
    CheckNotForked();
    if (gpu_.load() == nullptr) {
      const std::scoped_lock lock(mutex_);
      if (gpu_.load() == nullptr) gpu_ = &Gpu::Open(adapter_, counters_);
    }
    gpu_.load()->vk.CheckUsable();
    return *gpu_.load();
  }

  const Adapter adapter_;
  Counters counters_;
  std::mutex mutex_;
  std::atomic<Gpu*> gpu_ = nullptr;
};

}  // namespace

sdk::Devices MakeDevices() {
  sdk::Devices devices;
  for (Adapter& adapter : FindAdapters()) {
    devices.push_back(std::make_unique<Device>(std::move(adapter)));
  }
  return devices;
}

}  // namespace tfn::vulkan
