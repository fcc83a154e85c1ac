// One pipeline for each distinct shader, kept in memory and on disk.

#ifndef BACKENDS_VULKAN_RUNTIME_PIPELINES_H_
#define BACKENDS_VULKAN_RUNTIME_PIPELINES_H_

#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "backends/vulkan/kernels/target.h"
#include "backends/vulkan/runtime/cache_file.h"
#include "backends/vulkan/runtime/context.h"

namespace tfn::vulkan {

struct Pipeline {
  Owned<VkPipeline> handle;
  VkDescriptorSetLayout set_layout = VK_NULL_HANDLE;
  VkPipelineLayout layout = VK_NULL_HANDLE;
};

// Thread-safe.
class Pipelines {
 public:
  explicit Pipelines(const Context& vk);

  std::shared_ptr<const Pipeline> Find(const Launch& launch);
  // Writes the file, if there are new pipelines.
  void Save() noexcept;

 private:
  struct Layout {
    Owned<VkDescriptorSetLayout> set;
    Owned<VkPipelineLayout> pipeline;
  };
  using Clock = std::chrono::steady_clock;

  const Layout& LayoutOf(size_t bindings);
  Pipeline Create(const Launch& launch, const Layout& layout) const;
  void SaveLocked();

  const Context& vk_;
  const CacheFile file_;
  const std::string dump_folder_;
  Owned<VkPipelineCache> cache_;

  std::mutex mutex_;
  std::map<size_t, Layout> layouts_;
  std::unordered_map<std::string, std::shared_ptr<const Pipeline>> by_code_;
  size_t sweep_at_;
  bool unsaved_ = false;
  Clock::time_point saved_at_ = Clock::now();
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_RUNTIME_PIPELINES_H_
