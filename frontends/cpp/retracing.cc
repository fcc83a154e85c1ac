#include "frontends/cpp/retracing.h"

#include <cstdio>
#include <string>
#include <utility>

#include "absl/strings/str_join.h"
#include "frontends/cpp/bridge.h"

namespace tracefn::internal {
namespace {

constexpr size_t kTraces = 5;
constexpr int64_t kCalls = 10;

std::string Cause(const std::vector<ArgumentNote>& before,
                  const std::vector<ArgumentNote>& now) {
  for (size_t i = 0; i < before.size() && i < now.size(); ++i) {
    const ArgumentNote& a = before[i];
    const ArgumentNote& b = now[i];
    if (a.key != b.key && !b.value.empty()) {
      return absl::StrCat("argument ", i, " is no tensor, and changed from ",
                          a.value, " to ", b.value, ". Pass a tensor instead.");
    }
    if (a.key != b.key) {
      return absl::StrCat(
          "argument ", i,
          " changed in a variable, a plain value or its structure. "
          "Let only its tensors change.");
    }
    if (a.specs != b.specs) {
      return absl::StrCat("argument ", i, " changed from ", a.specs, " to ",
                          b.specs,
                          ". Keep its dtype, and set reduce_retracing or an "
                          "input_signature for sizes that vary.");
    }
  }
  return "";
}

}  // namespace

ArgumentNote NoteOf(const Flat& argument, std::string value) {
  const auto describe = [](std::string* out, const tfn::Value* tensor) {
    *out += tensor->spec().ToString();
  };
  return {std::string(argument.key()),
          absl::StrJoin(argument.values(), ", ", describe), std::move(value)};
}

std::string NumberText(double number) { return absl::StrCat(number); }

void RetracingMonitor::NoteTrace(std::string_view function,
                                 std::vector<ArgumentNote> arguments) {
  const std::scoped_lock lock(mutex_);
  const std::vector<ArgumentNote> before =
      std::exchange(last_, std::move(arguments));
  tracing_calls_.push_back(calls_);
  if (tracing_calls_.size() > kTraces) tracing_calls_.pop_front();
  const int64_t span = tracing_calls_.back() - tracing_calls_.front() + 1;
  if (has_warned_ || tracing_calls_.size() < kTraces || span > kCalls) return;
  const std::string cause = Cause(before, last_);
  if (cause.empty()) return;
  has_warned_ = true;
  const std::string warning =
      absl::StrCat("tracefn: `", function, "` was traced ", kTraces,
                   " times in ", span, " calls: ", cause, "\n");
  std::fputs(warning.c_str(), stderr);
}

}  // namespace tracefn::internal
