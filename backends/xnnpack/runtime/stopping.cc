#include "backends/xnnpack/runtime/stopping.h"

#include <utility>

#include "core/plugin/abi.h"
#include "core/plugin/sdk.h"

namespace tfn::cpu {
namespace {

constinit thread_local const tracefn::sdk::Call* current_call = nullptr;

}  // namespace

void StopIfCancelled(const tracefn::sdk::Call& call) {
  if (call.MustStop())
    throw tracefn::sdk::Error(TFN_CANCELLED, "the run was cancelled");
}

StoppableScope::StoppableScope(const tracefn::sdk::Call* call)
    : current_(current_call), outer_(std::exchange(current_, call)) {}

StoppableScope::~StoppableScope() { current_ = outer_; }

}  // namespace tfn::cpu
