// Keeps the state that a call needs for itself, for the next call to reuse.

#ifndef BACKENDS_XNNPACK_RUNTIME_INSTANCE_POOL_H_
#define BACKENDS_XNNPACK_RUNTIME_INSTANCE_POOL_H_

#include <array>
#include <atomic>
#include <memory>

namespace tfn::cpu {

// It has no lock, so a forked child cannot inherit one that is held.
template <typename T>
class InstancePool {
 public:
  struct GiveBack {
    void operator()(T* instance) const {
      for (std::atomic<T*>& slot : pool->idle_) {
        T* empty = nullptr;
        if (slot.compare_exchange_strong(empty, instance,
                                         std::memory_order_release,
                                         std::memory_order_relaxed)) {
          return;
        }
      }
      delete instance;
    }

    InstancePool* pool;
  };
  using Lease = std::unique_ptr<T, GiveBack>;

  InstancePool() = default;
  ~InstancePool() { Clear(); }

  // Frees the idle instances.
  void Clear() {
    for (std::atomic<T*>& slot : idle_) {
      if (slot.load() != nullptr) delete slot.exchange(nullptr);
    }
  }

  // An idle instance, or a new T().
  Lease Take() {
    for (std::atomic<T*>& slot : idle_) {
      if (slot.load(std::memory_order_relaxed) == nullptr) continue;
      if (T* instance = slot.exchange(nullptr, std::memory_order_acquire)) {
        return {instance, {this}};
      }
    }
    return {new T(), {this}};
  }

 private:
  std::array<std::atomic<T*>, 32> idle_{};
};

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_RUNTIME_INSTANCE_POOL_H_
