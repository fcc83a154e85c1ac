#include "backends/vulkan/runtime/gpu.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>

namespace tfn::vulkan {
namespace {

std::atomic<Gpu*> open_gpus = nullptr;

}  // namespace

Gpu& Gpu::Open(const Adapter& adapter, Counters& counters) {
  auto* const gpu = new Gpu(adapter, counters);
  gpu->next_ = open_gpus.load();
  while (!open_gpus.compare_exchange_weak(gpu->next_, gpu)) {
  }
  std::atexit(FinishAll);
  return *gpu;
}

void Gpu::FinishAll() {
  if (IsForkedChild()) return;
  for (Gpu* gpu = open_gpus.load(); gpu != nullptr; gpu = gpu->next_) {
    gpu->queue.WaitQuietly(gpu->queue.Latest());
    gpu->pipelines.Save();
  }
}

// A driver may compile on a thread of its own, with statics that are younger
// than the handler above and so are destroyed before it runs. The main thread's
// own objects are destroyed before any of them.
void Gpu::FinishAtThreadExit() {
  struct Finisher {
    ~Finisher() {
      if (gettid() == getpid()) FinishAll();
    }
  };
  thread_local const Finisher finisher;
}

std::shared_ptr<Buffer> Gpu::Constant(const tracefn::sdk::Value& value) {
  const std::scoped_lock lock(mutex_);
  Copy unnamed;
  Copy& copy = value.weight_id != 0 ? constants_[value.weight_id] : unnamed;
  std::shared_ptr<Buffer> buffer = copy.buffer.lock();
  if (buffer == nullptr || copy.version != value.weight_version ||
      copy.bytes < value.bytes()) {
    buffer = memory.Take(value.bytes());
    transfers.Upload(value.constant, {buffer.get()}, value.bytes());
    copy = {value.weight_version, value.bytes(), buffer};
  }
  return buffer;
}

void Gpu::ForgetWeight(uint64_t id) noexcept {
  if (IsForkedChild()) return;
  const std::scoped_lock lock(mutex_);
  constants_.erase(id);
}

}  // namespace tfn::vulkan
