#include "backends/vulkan/runtime/pipelines.h"

#include <utility>
#include <vector>

#include "core/plugin/sdk.h"

namespace tfn::vulkan {
namespace {

// Pipelines that no program uses are dropped each time this many are new.
constexpr size_t kSweepInterval = 1024;
// A process that is killed loses the pipelines of at most its last such burst.
constexpr std::chrono::seconds kSaveInterval(10);

}  // namespace

Pipelines::Pipelines(const Context& vk)
    : vk_(vk),
      file_(vk.adapter()),
      dump_folder_(Setting("TRACEFN_VULKAN_DUMP")),
      sweep_at_(kSweepInterval) {
  const auto make = [&](const std::string& contents) {
    cache_ = vk.Make(vk.CreatePipelineCache, vk.DestroyPipelineCache,
                     {VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO, nullptr, 0,
                      contents.size(), contents.data()},
                     "make a pipeline cache");
    vk.counters().pipeline_cache_bytes_loaded = std::ssize(contents);
  };
  try {
    make(file_.Read());
  } catch (const tracefn::sdk::Error&) {
    make("");
  }
}

const Pipelines::Layout& Pipelines::LayoutOf(size_t bindings) {
  Layout& layout = layouts_[bindings];
  if (layout.pipeline != nullptr) return layout;
  const auto count = static_cast<uint32_t>(bindings);
  std::vector<VkDescriptorSetLayoutBinding> buffers;
  for (uint32_t i = 0; i < count; ++i) {
    buffers.push_back(
        {i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  const std::vector<VkDescriptorBindingFlags> flags(
      count, VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT);
  const VkDescriptorSetLayoutBindingFlagsCreateInfo rebinding = {
      VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO,
      nullptr, count, flags.data()};
  VkDescriptorSetLayoutCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = count,
      .pBindings = buffers.data()};
  if (vk_.adapter().rebinds) {
    info.pNext = &rebinding;
    info.flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT;
  }
  layout.set = vk_.Make(vk_.CreateDescriptorSetLayout,
                        vk_.DestroyDescriptorSetLayout, info, "make a layout");

  VkDescriptorSetLayout set = layout.set.get();
  const VkPushConstantRange range = {
      VK_SHADER_STAGE_COMPUTE_BIT, 0,
      4 * static_cast<uint32_t>(vk_.adapter().capabilities.parameters)};
  layout.pipeline =
      vk_.Make(vk_.CreatePipelineLayout, vk_.DestroyPipelineLayout,
               {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1,
                &set, 1, &range},
               "make a layout");
  return layout;
}

Pipeline Pipelines::Create(const Launch& launch, const Layout& layout) const {
  const Owned<VkShaderModule> module =
      vk_.Make(vk_.CreateShaderModule, vk_.DestroyShaderModule,
               {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                4 * launch.code.size(), launch.code.data()},
               "load a shader");
  vk_.CheckUsable();  // A driver may crash on a shader that is not valid.
  const VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT,
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0,
                VK_SHADER_STAGE_COMPUTE_BIT, module.get(), "main"},
      .layout = layout.pipeline.get()};
  VkPipeline handle = VK_NULL_HANDLE;
  vk_.Check(vk_.CreateComputePipelines(vk_.device(), cache_.get(), 1, &info,
                                       nullptr, &handle),
            ("compile the shader of " + launch.name).c_str());
  ++vk_.counters().pipelines;
  return {{handle, {vk_.device(), vk_.DestroyPipeline}},
          layout.set.get(),
          layout.pipeline.get()};
}

std::shared_ptr<const Pipeline> Pipelines::Find(const Launch& launch) {
  std::string code(reinterpret_cast<const char*>(launch.code.data()),
                   4 * launch.code.size());
  const std::scoped_lock lock(mutex_);
  if (const auto found = by_code_.find(code); found != by_code_.end()) {
    return found->second;
  }
  if (!dump_folder_.empty() &&
      !WriteWholeFile(dump_folder_ + "/" + Digest(code) + ".spv", code)) {
    throw tracefn::sdk::Error(TFN_FAILED_PRECONDITION,
                              "cannot write to the folder " + dump_folder_ +
                                  " of TRACEFN_VULKAN_DUMP");
  }
  if (by_code_.size() >= sweep_at_) {
    std::erase_if(by_code_, [](const auto& entry) {
      return entry.second.use_count() == 1;
    });
    sweep_at_ = by_code_.size() + kSweepInterval;
  }
  auto pipeline = std::make_shared<const Pipeline>(
      Create(launch, LayoutOf(launch.bindings.size())));
  by_code_.emplace(std::move(code), pipeline);
  unsaved_ = true;
  if (Clock::now() - saved_at_ > kSaveInterval) SaveLocked();
  return pipeline;
}

void Pipelines::SaveLocked() {
  if (!std::exchange(unsaved_, false)) return;
  size_t size = 0;
  std::string contents;
  if (vk_.GetPipelineCacheData(vk_.device(), cache_.get(), &size, nullptr) ==
      VK_SUCCESS) {
    contents.resize(size);
    if (vk_.GetPipelineCacheData(vk_.device(), cache_.get(), &size,
                                 contents.data()) == VK_SUCCESS) {
      file_.Write(std::string_view(contents).substr(0, size));
    }
  }
  saved_at_ = Clock::now();
}

void Pipelines::Save() noexcept {
  if (IsForkedChild()) return;
  try {
    const std::scoped_lock lock(mutex_);
    SaveLocked();
  } catch (...) {  // NOLINT(bugprone-empty-catch): it would only save time.
  }
}

}  // namespace tfn::vulkan
