#include "backends/xnnpack/tiers.h"

#include <atomic>
#include <cstdint>
#include <iterator>
#include <span>

#include "backends/xnnpack/code.h"
#include "backends/xnnpack/native_code.h"
#include "backends/xnnpack/runtime/step.h"

namespace tfn::cpu {
namespace {

// By now the interpreter has cost about as much as generating code does.
constexpr int64_t kHotJumps = 2000;

}  // namespace

Tiers::Tiers(std::span<const Step> steps) : steps_(steps) {
  for (int32_t i = 0; i < std::ssize(steps); ++i) {
    if (steps[i].on_false >= 0 && steps[i].on_false <= i) has_loops_ = true;
  }
}

const NativeCode* Tiers::TryToGenerate() const {
  if (!tried_.load(std::memory_order_relaxed) && !tried_.exchange(true)) {
    owner_ = NativeCode::Generate(steps_, Code::kArena);
    native_.store(owner_.get(), std::memory_order_release);
  }
  return native_.load(std::memory_order_acquire);
}

const Step* Tiers::RunLoops(const intptr_t* slots) const {
  const NativeCode* native = native_.load(std::memory_order_acquire);
  if (native != nullptr) return native->Run(0, slots);
  int64_t jumps = jumps_.load(std::memory_order_relaxed);
  const Step* stop = RunSteps(steps_, slots, [&] {
    return ++jumps < kHotJumps || (native = TryToGenerate()) == nullptr;
  });
  jumps_.store(jumps, std::memory_order_relaxed);
  return native == nullptr ? stop : native->Run(stop->on_false, slots);
}

}  // namespace tfn::cpu
