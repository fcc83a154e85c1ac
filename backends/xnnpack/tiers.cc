#include "backends/xnnpack/tiers.h"

#include <atomic>
#include <cstdint>
#include <iterator>
#include <span>

#include "backends/xnnpack/code.h"
#include "backends/xnnpack/native/native_code.h"
#include "backends/xnnpack/runtime/step.h"

namespace tfn::cpu {
namespace {

// By now the interpreter has cost about as much as generating code does.
constexpr int64_t kHotJumps = 2000;

}  // namespace

Tiers::Tiers(const Code& code) : steps_(code.steps), chains_(code.chains) {
  for (int32_t i = 0; i < std::ssize(steps_); ++i) {
    if (steps_[i].on_false >= 0 && steps_[i].on_false <= i) has_loops_ = true;
  }
}

const Step* Tiers::RunLoops(const intptr_t* slots) const {
  const NativeCode* native = native_.get();
  if (native != nullptr) return native->Run(0, slots);
  const auto generate = [&] {
    return NativeCode::Generate(steps_, Code::kArena, chains_);
  };
  int64_t jumps = jumps_.load(std::memory_order_relaxed);
  const Step* stop = RunSteps(steps_, slots, [&] {
    return ++jumps < kHotJumps ||
           (native = native_.GetOrMake(generate)) == nullptr;
  });
  jumps_.store(jumps, std::memory_order_relaxed);
  return native == nullptr ? stop : native->Run(stop->on_false, slots);
}

}  // namespace tfn::cpu
