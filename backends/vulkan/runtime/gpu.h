// All that an open device has.

#ifndef BACKENDS_VULKAN_RUNTIME_GPU_H_
#define BACKENDS_VULKAN_RUNTIME_GPU_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "backends/vulkan/runtime/context.h"
#include "backends/vulkan/runtime/memory.h"
#include "backends/vulkan/runtime/pipelines.h"
#include "backends/vulkan/runtime/queue.h"
#include "backends/vulkan/runtime/transfers.h"
#include "core/plugin/sdk_program.h"

namespace tfn::vulkan {

// Thread-safe.
class Gpu {
 public:
  // It is never destroyed. When the process exits, it finishes its work and
  // saves its pipelines.
  static Gpu& Open(const Adapter& adapter, Counters& counters);

  // The device's copy of a constant, which all programs share.
  std::shared_ptr<Buffer> Constant(const tracefn::sdk::Value& value);
  void ForgetWeight(uint64_t id) noexcept;

  // If this is the main thread, makes its exit start by finishing all work.
  static void FinishAtThreadExit();

  const Context vk;
  Queue queue{vk};
  Memory memory{vk, queue};
  Transfers transfers{vk, queue, memory};
  Pipelines pipelines{vk};

 private:
  Gpu(const Adapter& adapter, Counters& counters) : vk(adapter, counters) {}

  static void FinishAll();

  struct Copy {
    uint64_t version = 0;
    int64_t bytes = 0;
    std::weak_ptr<Buffer> buffer;
  };

  Gpu* next_ = nullptr;  // In the list of those that are open.
  std::mutex mutex_;
  std::map<uint64_t, Copy> constants_;  // By weight id.
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_RUNTIME_GPU_H_
