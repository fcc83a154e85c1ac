#include "backends/vulkan/profiler.h"

#include <cmath>
#include <vector>

namespace tfn::vulkan {

void Profiler::Run(const Frame& frame, const Batch& batch) {
  const Context& vk = gpu_.vk;
  const auto count = static_cast<uint32_t>(2 * (batch.end - batch.begin));
  const Owned<VkQueryPool> pool =
      vk.Make(vk.CreateQueryPool, vk.DestroyQueryPool,
              {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0,
               VK_QUERY_TYPE_TIMESTAMP, count},
              "make timestamps");
  const Ticket ticket = gpu_.queue.RunOnce([&](VkCommandBuffer commands) {
    constexpr auto kDone = VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT;
    vk.CmdResetQueryPool(commands, pool.get(), 0, count);
    for (uint32_t query = 0; query < count; query += 2) {
      vk.CmdWriteTimestamp(commands, kDone, pool.get(), query);
      frame.RecordDispatch(commands, batch.begin + query / 2);
      vk.CmdWriteTimestamp(commands, kDone, pool.get(), query + 1);
      frame.RecordBarrier(commands);
    }
  });
  gpu_.queue.Wait(ticket, vk.counters().waits);
  std::vector<uint64_t> ticks(count);
  vk.Check(vk.GetQueryPoolResults(
               vk.device(), pool.get(), 0, count, sizeof(uint64_t) * count,
               ticks.data(), sizeof(uint64_t),
               VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
           "read timestamps");

  const auto nanoseconds = [&](uint64_t from, uint64_t to) {
    const uint64_t mask = ~uint64_t{0} >> (64 - vk.adapter().timestamp_bits);
    return std::llround(static_cast<double>((to - from) & mask) *
                        vk.adapter().properties.limits.timestampPeriod);
  };
  if (!origin_) origin_ = ticks[0];
  for (uint32_t query = 0; query < count; query += 2) {
    const Dispatch& dispatch = plan_.dispatches[batch.begin + query / 2];
    call_.AddTiming(dispatch.launch.name, dispatch.path,
                    nanoseconds(*origin_, ticks[query]),
                    nanoseconds(ticks[query], ticks[query + 1]));
  }
}

}  // namespace tfn::vulkan
