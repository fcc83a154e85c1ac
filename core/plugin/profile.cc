#include "core/plugin/profile.h"

namespace tfn {
namespace {

// Innermost last. Those of scopes that have ended are dropped when they show.
std::vector<std::weak_ptr<ProfileScope::Log>>& OpenLogs() {
  thread_local std::vector<std::weak_ptr<ProfileScope::Log>> logs;
  while (!logs.empty() && logs.back().expired()) logs.pop_back();
  return logs;
}

}  // namespace

constinit std::atomic<int> ProfileScope::alive_ = 0;

ProfileScope::ProfileScope() {
  OpenLogs().emplace_back(log_);
  ++alive_;
}

ProfileScope::~ProfileScope() { --alive_; }

std::shared_ptr<ProfileScope::Log> ProfileScope::CurrentLog() {
  const auto& logs = OpenLogs();
  return logs.empty() ? nullptr : logs.back().lock();
}

}  // namespace tfn
