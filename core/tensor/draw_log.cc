#include "core/tensor/draw_log.h"

#include <utility>

namespace tfn {
namespace {

constinit thread_local DrawScope* innermost = nullptr;

}  // namespace

DrawScope::DrawScope(DrawLog* kept, const DrawLog* repeated)
    : kept_(kept),
      repeated_(repeated),
      outer_(std::exchange(innermost, this)) {}

DrawScope::~DrawScope() { innermost = outer_; }

bool DrawScope::IsRepeating() {
  for (DrawScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    if (scope->repeated_ != nullptr) return true;
  }
  return false;
}

bool DrawScope::Next(StreamId stream, DrawLog::Run& next) {
  DrawScope* scope = innermost;
  while (scope != nullptr && scope->repeated_ == nullptr) scope = scope->outer_;
  if (scope == nullptr) return false;
  const auto found = scope->repeated_->runs.find(stream);
  if (found == scope->repeated_->runs.end()) return false;
  uint64_t skipped = scope->taken_[stream];
  for (const DrawLog::Run& run : found->second) {
    if (skipped < run.count) {
      next = {run.key, run.position + skipped, 1};
      return true;
    }
    skipped -= run.count;
  }
  return false;
}

void DrawScope::Took(StreamId stream, const DrawLog::Run& run) {
  for (DrawScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    if (scope->repeated_ != nullptr) {
      scope->taken_[stream] += run.count;
      return;
    }
    if (run.count == 0) continue;
    std::vector<DrawLog::Run>& runs = scope->kept_->runs[stream];
    if (!runs.empty() && runs.back().key == run.key &&
        runs.back().position + runs.back().count == run.position) {
      runs.back().count += run.count;
    } else {
      runs.push_back(run);
    }
  }
}

bool DrawScope::ReturnedOne(StreamId stream) {
  for (DrawScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    if (scope->repeated_ != nullptr) {
      --scope->taken_[stream];
      return true;
    }
    std::vector<DrawLog::Run>& runs = scope->kept_->runs[stream];
    if (!runs.empty() && --runs.back().count == 0) runs.pop_back();
  }
  return false;
}

}  // namespace tfn
