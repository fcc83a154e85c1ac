#include "core/threads/long_work.h"

namespace tfn {
namespace {

constinit LongWork::Hooks hooks;

}  // namespace

void LongWork::SetHooks(Hooks given) { hooks = given; }

void LongWork::Begin() {
  if (token_ == nullptr && hooks.begin != nullptr) token_ = hooks.begin();
}

void LongWork::End() { hooks.end(token_); }

}  // namespace tfn
