// Gathers kernels and steps into a plan, and works out its barriers and its
// arena.

#ifndef BACKENDS_VULKAN_ASSEMBLER_H_
#define BACKENDS_VULKAN_ASSEMBLER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "backends/vulkan/kernels/target.h"
#include "backends/vulkan/plan.h"

namespace tfn::vulkan {

class Assembler final : public Target {
 public:
  Assembler(const Capabilities& capabilities, Pipelines& pipelines,
            const tracefn::sdk::Program& program);

  const Capabilities& capabilities() const override { return capabilities_; }
  Place Scratch(int64_t bytes) override;
  Place status() const override { return status_; }
  uint32_t AddCheck(Check check) override;
  void Add(Launch launch) override;

  Plan& plan() { return plan_; }
  // The node that later kernels and checks belong to.
  void set_path(tracefn::sdk::NodePath path) { path_ = std::move(path); }
  // Its work, as in Batch. Each of its kernels is taken to do all of it.
  void set_work(double work) { work_ = work; }

  Place NewConstant(const tracefn::sdk::Value& value);
  Place NewList();
  Slot NewSlot(Foreseen value = std::nullopt);
  // Says that a run may give the two arguments one buffer.
  void Alias(Place output, Place input);
  bool MayAlias(Place a, Place b) const;

  // A step of the host's alone, which may be taken before earlier kernels run.
  void AddHostStep(Step step) { steps_->push_back(std::move(step)); }
  // A step that comes after all kernels so far, and uses these places.
  void AddStep(Step step, const std::vector<Place>& used);
  // Gives the steps that `emit` adds.
  Steps Nested(const std::function<void()>& emit);
  // Keeps what is made before `emit` and used in it, for as long as it repeats.
  void Looping(const std::function<void()>& emit);
  void KeepUntilNow(Place place) { Touch(place.buffer, time_++); }

  Plan Finish() &&;

 private:
  // In ticks. Each step takes one, and each stretch between barriers.
  struct Life {
    int first = -1, last = -1;
  };
  // The last stretches of the open batch that read and wrote a buffer.
  struct Access {
    int read = -1, written = -1;
  };

  Place NewBuffer(BufferSpec spec);
  void Touch(int32_t buffer, int time);
  void CloseBatch();

  const Capabilities& capabilities_;
  Pipelines& pipelines_;
  Plan plan_;
  Place status_;
  tracefn::sdk::NodePath path_;
  double work_ = 0;
  Steps* steps_ = &plan_.steps;
  int loop_depth_ = 0;
  int time_ = 0;
  // For each buffer:
  std::vector<Life> lives_;
  std::vector<int32_t> memories_;  // Equal for those that may be one.
  // The open batch:
  std::vector<std::pair<int, Dispatch>> open_;  // With the stretch of each.
  std::map<int32_t, Access> accesses_;          // By memory.
  double open_work_ = 0;
};

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_ASSEMBLER_H_
