// Where a run pauses for an interrupt, or stops: between kernels, and between
// the tasks of one.

#ifndef BACKENDS_XNNPACK_RUNTIME_STOPPING_H_
#define BACKENDS_XNNPACK_RUNTIME_STOPPING_H_

#include "core/plugin/sdk.h"

namespace tfn::cpu {

// Throws if the run must stop. Other runs may use this thread meanwhile, so it
// must have nothing in its scratch memory.
void StopIfCancelled(const tracefn::sdk::Call& call);

// While one lives, this thread's parallel work can be stopped by way of `call`,
// or not at all if that is null.
class StoppableScope {
 public:
  explicit StoppableScope(const tracefn::sdk::Call* call);
  StoppableScope(const StoppableScope&) = delete;
  StoppableScope& operator=(const StoppableScope&) = delete;
  ~StoppableScope();

  // That of the scope around this one.
  const tracefn::sdk::Call* outer() const { return outer_; }

 private:
  const tracefn::sdk::Call*& current_;
  const tracefn::sdk::Call* const outer_;
};

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_RUNTIME_STOPPING_H_
