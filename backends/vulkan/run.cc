#include "backends/vulkan/run.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <utility>
#include <variant>

#include "backends/common/failures.h"
#include "backends/vulkan/lists.h"
#include "backends/vulkan/profiler.h"
#include "backends/vulkan/scalars.h"

namespace tfn::vulkan {
namespace {

namespace sdk = tracefn::sdk;

// A loop submits when it has gathered this many steps or workgroups. A run
// stays only a few submits ahead of the device, so that it can soon be
// cancelled.
constexpr int64_t kStepsInSubmit = 256;
constexpr int64_t kGroupsInSubmit = 1 << 18;
constexpr int64_t kGroupsInSoftwareSubmit = 1 << 14;
constexpr size_t kSubmitsAhead = 3;
// A slice of a kernel has enough workgroups to fill the device.
constexpr int64_t kGroupsInSlice = 2048;
constexpr int64_t kGroupsInSoftwareSlice = 2;

class Run {
 public:
  Run(Gpu& gpu, const Plan& plan, const Frame& frame,
      std::span<const Location> locations, const sdk::Call& call)
      : gpu_(gpu),
        counters_(gpu.vk.counters()),
        plan_(plan),
        frame_(frame),
        locations_(locations),
        call_(call),
        lists_(gpu, plan, call),
        profiler_(gpu, plan, call),
        scalars_(plan.scalars) {
    for (const Scalar& input : plan.scalar_inputs) {
      const Location at = Locate(input.place);
      if (at.offset == 0 &&
          at.buffer->known_bytes >= sdk::DTypeSize(input.dtype)) {
        scalars_[input.slot] = ScalarOf(at.buffer->known, input.dtype);
      }
    }
    if (!plan.failures.empty())
      std::memset(status(), 0, size_t{4} * kStatusWords);
  }

  Ticket Finish() {
    Take(plan_.steps);
    if (may_have_failed_) Settle();
    return gpu_.queue.Flush();
  }

  void operator()(const step::Replay& step) {
    const Batch& batch = plan_.batches[step.batch];
    if (call_.profiling() && gpu_.vk.adapter().timestamp_bits > 0) {
      StopIfCancelled(batch);
      profiler_.Run(frame_, batch);
    } else if (batch.work > plan_.work_in_submit) {
      RunInSlices(batch);
    } else {
      MakeRoomFor(batch, batch.work);
      gpu_.queue.Replay(frame_.batch(step.batch));
    }
    counters_.dispatches += static_cast<int64_t>(batch.end - batch.begin);
    counters_.barriers += batch.barriers;
    ++steps_gathered_;
    groups_gathered_ += batch.groups;
  }

  void operator()(const step::Foresee& step) {
    scalars_[step.result] = Evaluate(step, scalars_);
  }

  void operator()(const step::MoveScalars& step) {
    moving_.clear();
    for (const Slot slot : step.from) moving_.push_back(scalars_[slot]);
    for (size_t i = 0; i < moving_.size(); ++i)
      scalars_[step.to[i]] = moving_[i];
  }

  void operator()(const step::Require& step) {
    const Foreseen& x = scalars_[step.slot];
    if (x && (*x >= step.least && *x <= step.greatest) == step.inside) return;
    may_have_failed_ = !plan_.failures.empty();
  }

  void operator()(const step::CopyUnlessShared& step) {
    gpu_.transfers.Copy(Locate(step.from), Locate(step.to), step.bytes);
  }

  void operator()(const step::List& step) {
    const int64_t bytes = step.element_bytes;
    ++steps_gathered_;
    if (step.op == TFN_OP_RESHAPE) {
      return lists_.Assign(step.from, step.to, lists_.Length(step.from), bytes);
    }
    if (step.op == TFN_OP_LIST_LENGTH) {
      const auto length = static_cast<int32_t>(lists_.Length(step.from));
      scalars_[step.number.slot] = length;
      return gpu_.transfers.WriteWords(&length, Locate(step.to),
                                       sizeof(length));
    }
    const int64_t number = Know(step.number);
    if (step.op == TFN_OP_LIST_NEW || step.op == TFN_OP_LIST_RESIZE) {
      if (number < 0) {
        Fail(fusion::ListLengthFailure(number), step.path);
      }
      return lists_.Assign(step.from, step.to, number, bytes);
    }
    const int64_t length = lists_.Length(step.from);
    if (number < 0 || number >= length) {
      Fail(fusion::ListIndexFailure(number, length), step.path);
    }
    if (step.op == TFN_OP_LIST_GET) {
      return gpu_.transfers.Copy(lists_.Element(step.from, number, bytes),
                                 Locate(step.to), bytes);
    }
    lists_.Assign(step.from, step.to, length, bytes);
    gpu_.transfers.Copy(Locate(step.element),
                        lists_.Element(step.to, number, bytes), bytes);
  }

  void operator()(const step::If& step) {
    Take(Know(step.condition) != 0 ? step.yes : step.no);
  }

  void operator()(const step::While& step) {
    while (Holds(step)) {
      if (call_.MustStop()) {
        throw sdk::Error(TFN_CANCELLED, fusion::kLoopCancelled, step.path);
      }
      Take(step.body);
      Pace();
    }
  }

 private:
  Location Locate(Place place) const {
    return locations_[place.buffer] + place.offset;
  }
  uint32_t* status() const {
    return reinterpret_cast<uint32_t*>(frame_.status()->mapped);
  }

  void Take(const Steps& steps) {
    for (const Step& step : steps) std::visit(*this, step.action);
  }

  bool Holds(const step::While& loop) {
    if (loop.test_is_scalar) {
      for (const Step& step : loop.test) {
        if (!std::holds_alternative<step::Replay>(step.action)) {
          std::visit(*this, step.action);
        }
      }
      const Foreseen& holds = scalars_[loop.condition.slot];
      if (holds) return *holds != 0;
    }
    Take(loop.test);
    return Know(loop.condition, loop.scalars) != 0;
  }

  // Reads the scalar back, and `others` with it, unless it is foreseen.
  int64_t Know(const Scalar& scalar, std::span<const Scalar> others = {}) {
    if (const Foreseen& known = scalars_[scalar.slot]) return *known;
    std::vector<Scalar> wanted = {scalar};
    for (const Scalar& other : others) {
      if (!scalars_[other.slot]) wanted.push_back(other);
    }
    const auto cell = [&](size_t i) {
      return Location{frame_.status(),
                      Frame::kReadBackOffset + 8 * static_cast<int64_t>(i)};
    };
    for (size_t i = 0; i < wanted.size(); ++i) {
      gpu_.transfers.Copy(Locate(wanted[i].place), cell(i),
                          sdk::DTypeSize(wanted[i].dtype));
    }
    Settle();
    int64_t value = 0;
    for (size_t i = wanted.size(); i-- > 0;) {
      uint64_t bits = 0;
      std::memcpy(&bits, frame_.status()->mapped + cell(i).offset,
                  sizeof(bits));
      scalars_[wanted[i].slot] = value = ScalarOf(bits, wanted[i].dtype);
    }
    return value;
  }

  bool is_software() const { return gpu_.vk.adapter().capabilities.software; }

  void StopIfCancelled(const Batch& next) const {
    if (!call_.MustStop()) return;
    throw sdk::Error(TFN_CANCELLED, "the run was cancelled",
                     plan_.dispatches[next.begin].path);
  }

  // For `work` of the batch's that is about to be queued.
  void MakeRoomFor(const Batch& batch, double work) {
    if (work_gathered_ > 0 && work_gathered_ + work > plan_.work_in_submit) {
      Submit();
      StopIfCancelled(batch);
    }
    work_gathered_ += work;
  }

  void RunInSlices(const Batch& batch) {
    const double each = batch.work / static_cast<double>(batch.groups);
    const int64_t most =
        std::max(static_cast<int64_t>(plan_.work_in_submit / each),
                 is_software() ? kGroupsInSoftwareSlice : kGroupsInSlice);
    for (int64_t first = 0, count = 0; first < batch.groups; first += count) {
      count = std::min(
          {most, batch.groups - first, kGroupsInRow - first % kGroupsInRow});
      MakeRoomFor(batch, each * static_cast<double>(count));
      gpu_.queue.RunOnce([&](VkCommandBuffer commands) {
        frame_.RecordSlice(commands, batch.begin, first, count);
      });
    }
  }

  void Pace() {
    if (steps_gathered_ >= kStepsInSubmit ||
        groups_gathered_ >=
            (is_software() ? kGroupsInSoftwareSubmit : kGroupsInSubmit)) {
      Submit();
    }
  }

  void Submit() {
    steps_gathered_ = groups_gathered_ = 0;
    work_gathered_ = 0;
    Ticket& oldest = ahead_[submits_++ % ahead_.size()];
    gpu_.queue.Wait(std::exchange(oldest, gpu_.queue.Flush()),
                    counters_.throttles);
    if (!plan_.failures.empty() &&
        __atomic_load_n(&status()[kStatusOwner], __ATOMIC_RELAXED) != 0) {
      Settle();
    }
  }

  // Waits for all so far, and throws its first failure.
  void Settle() {
    gpu_.queue.Wait(gpu_.queue.Latest(), counters_.waits);
    steps_gathered_ = groups_gathered_ = 0;
    work_gathered_ = 0;
    const uint32_t* const words = plan_.failures.empty() ? nullptr : status();
    if (words == nullptr || words[kStatusOwner] == 0) return;
    const auto& [check, path] = plan_.failures.at(~words[kStatusCheck] - 1);
    const auto index = static_cast<int64_t>(
        uint64_t{words[kStatusIndexHigh]} << 32 | words[kStatusIndexLow]);
    throw sdk::Error(
        TFN_INVALID_ARGUMENT,
        check.bounds.empty()
            ? check.message
            : fusion::IndexFailure(
                  index,
                  check.bounds[words[kStatusPosition] % check.bounds.size()]),
        path);
  }

  // A failure on the device came earlier, and so wins.
  [[noreturn]] void Fail(const std::string& message,
                         const sdk::NodePath& path) {
    Settle();
    throw sdk::Error(TFN_INVALID_ARGUMENT, message, path);
  }

  Gpu& gpu_;
  Counters& counters_;
  const Plan& plan_;
  const Frame& frame_;
  const std::span<const Location> locations_;
  const sdk::Call& call_;
  Lists lists_;
  Profiler profiler_;
  std::vector<Foreseen> scalars_, moving_;
  bool may_have_failed_ = false;
  int64_t steps_gathered_ = 0, groups_gathered_ = 0;
  double work_gathered_ = 0;
  std::array<Ticket, kSubmitsAhead> ahead_{};
  size_t submits_ = 0;
};

}  // namespace

Ticket RunPlan(Gpu& gpu, const Plan& plan, const Frame& frame,
               std::span<const Location> locations, const sdk::Call& call) {
  return Run(gpu, plan, frame, locations, call).Finish();
}

}  // namespace tfn::vulkan
