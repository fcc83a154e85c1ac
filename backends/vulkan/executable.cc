#include "backends/vulkan/executable.h"

#include <algorithm>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "backends/vulkan/arguments.h"
#include "backends/vulkan/frame.h"
#include "backends/vulkan/run.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;
using Kind = BufferSpec::Kind;

// One thread gets no further than this many calls ahead of the device.
constexpr size_t kMostSpareFrames = 4;

void DescribeSteps(const Plan& plan, const Steps& steps,
                   const std::string& indent, std::string& text) {
  const auto nest = [&](const char* heading, const Steps& inner) {
    text += indent + heading + ":\n";
    DescribeSteps(plan, inner, indent + "  ", text);
  };
  for (const Step& step : steps) {
    if (const auto* replay = std::get_if<step::Replay>(&step.action)) {
      const Batch& batch = plan.batches[replay->batch];
      for (size_t d = batch.begin; d < batch.end; ++d) {
        const Dispatch& dispatch = plan.dispatches[d];
        const bool overlaps = d > batch.begin && !dispatch.after_barrier;
        text += indent + (overlaps ? "and " : "") + dispatch.launch.name + "\n";
      }
    } else if (const auto* list = std::get_if<step::List>(&step.action)) {
      const bool copies = list->op == TFN_OP_RESHAPE;
      text += indent +
              std::string(copies ? "list copy" : sdk::OpName(list->op)) + "\n";
    } else if (const auto* branch = std::get_if<step::If>(&step.action)) {
      nest("if", branch->yes);
      nest("else", branch->no);
    } else if (const auto* loop = std::get_if<step::While>(&step.action)) {
      nest("while", loop->test);
      nest("loop", loop->body);
    }
  }
}

class Executable final : public sdk::Executable {
 public:
  Executable(Gpu& gpu, Plan plan) : gpu_(gpu), plan_(std::move(plan)) {
    for (const sdk::Value& value : plan_.constants) {
      constants_.push_back(value.constant != nullptr ? gpu.Constant(value)
                                                     : nullptr);
    }
  }

  // All that a run needs is taken before it queues anything, so that one that
  // lacks memory leaves its variables whole.
  uint64_t Run(const sdk::Call& call) const override {
    gpu_.vk.CheckUsable();
    Gpu::FinishAtThreadExit();
    // The arena goes back to the pool at once, for the next run of any program.
    const Memory::Lease arena =
        plan_.arena_bytes > 0 ? gpu_.memory.Take(plan_.arena_bytes) : nullptr;
    const std::vector<Location> locations = Locate(call, arena.get());
    std::unique_ptr<Frame> frame = TakeFrame(locations);
    frame->Bind(locations);
    try {
      const Ticket ticket = RunPlan(gpu_, plan_, *frame, locations, call);
      Retire(std::move(frame), locations, ticket);
      return ticket;
    } catch (...) {
      const Ticket ticket = gpu_.queue.Latest();
      gpu_.queue.WaitQuietly(ticket);
      if (frame != nullptr) Retire(std::move(frame), locations, ticket);
      throw;
    }
  }

  std::string Describe() const override {
    std::string text;
    DescribeSteps(plan_, plan_.steps, "", text);
    return text + "arena: " + std::to_string(plan_.arena_bytes) + " bytes\n";
  }

 private:
  std::vector<Location> Locate(const sdk::Call& call, Buffer* arena) const {
    const auto alignment = static_cast<int64_t>(
        gpu_.vk.adapter().properties.limits.minStorageBufferOffsetAlignment);
    std::vector<Location> locations;
    locations.reserve(plan_.buffers.size());
    for (const BufferSpec& spec : plan_.buffers) {
      Location& location = locations.emplace_back();
      if (spec.kind == Kind::kTemporary) location = {arena, spec.offset};
      if (spec.kind == Kind::kConstant)
        location = {constants_[spec.index].get()};
      if (spec.kind != Kind::kArgument) continue;
      const tfn_argument& argument = ArgumentOf(plan_, call, spec.index);
      if (argument.list == nullptr) location = LocationOf(argument.buffer);
      if (location.offset % alignment != 0) {
        throw sdk::Error(TFN_UNIMPLEMENTED,
                         "a tensor's offset in its buffer is no multiple of " +
                             std::to_string(alignment));
      }
    }
    return locations;
  }

  // Prefers a frame that is bound to these buffers already. A device that
  // cannot rebind gets a frame for each of the few sets of buffers that calls
  // go round.
  std::unique_ptr<Frame> TakeFrame(std::span<const Location> locations) const {
    std::unique_lock lock(mutex_);
    auto chosen = std::ranges::find_if(spare_, [&](const auto& frame) {
      return gpu_.queue.IsDone(frame->last_use()) &&
             frame->IsBoundTo(locations);
    });
    if (chosen == spare_.end()) {
      const bool reuses = !spare_.empty() && gpu_.vk.adapter().rebinds &&
                          gpu_.queue.IsDone(spare_.front()->last_use());
      if (!reuses && spare_.size() < kMostSpareFrames) {
        lock.unlock();
        return std::make_unique<Frame>(gpu_, plan_);
      }
      chosen = spare_.begin();
    }
    std::unique_ptr<Frame> frame = std::move(*chosen);
    spare_.erase(chosen);
    lock.unlock();
    if (!gpu_.queue.IsDone(frame->last_use())) {
      gpu_.queue.Wait(frame->last_use(), gpu_.vk.counters().throttles);
    }
    return frame;
  }

  void Retire(std::unique_ptr<Frame> frame, std::span<const Location> locations,
              Ticket ticket) const {
    for (size_t i = 0; i < locations.size(); ++i) {
      Buffer* const buffer = locations[i].buffer;
      if (buffer == nullptr) continue;
      buffer->UseUntil(ticket);
      if (i >= plan_.input_count &&
          i < plan_.input_count + plan_.output_count) {
        buffer->known_bytes = 0;
      }
    }
    frame->UseUntil(ticket);
    const std::scoped_lock lock(mutex_);
    spare_.push_back(std::move(frame));
  }

  Gpu& gpu_;
  const Plan plan_;
  std::vector<std::shared_ptr<Buffer>> constants_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Frame>> spare_;  // The oldest first.
};

}  // namespace

std::unique_ptr<sdk::Executable> MakeExecutable(Gpu& gpu, Plan plan) {
  return std::make_unique<Executable>(gpu, std::move(plan));
}

}  // namespace tfn::vulkan
