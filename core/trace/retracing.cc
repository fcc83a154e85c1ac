#include "core/trace/retracing.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tfn {
namespace {

using Kind = ArgumentFact::Kind;

constexpr size_t kTraces = 5;
constexpr int64_t kCalls = 10;

// What changed, and how to avoid that. `change` is "from ... to ...".
std::string Explain(Kind kind, const ArgumentFact& fact,
                    const std::string& change) {
  const std::string argument = absl::StrCat("argument ", fact.name);
  switch (kind) {
    case Kind::kParameters:
      return "its arguments changed " + change + ". Keep them the same.";
    case Kind::kStructure:
      return argument + " changed " + change +
             ". Keep its structure the same, or pass one tensor.";
    case Kind::kFixedPart:
      return "a fixed part of " + argument + " changed " + change +
             ". Keep it the same, or make it a tensor.";
    case Kind::kDType:
      return argument + " changed its dtype " + change +
             ". Cast it before the call.";
    case Kind::kShape:
      return argument + " changed its shape " + change +
             ". Set reduce_retracing, or an input_signature in which the sizes "
             "that vary are unknown.";
    case Kind::kValue:
      return argument + " is a " + fact.type + " and changed " + change +
             ". Pass a tensor instead.";
    case Kind::kObject:
      return argument + " is a different " + fact.type +
             " object. Pass the same object each time, or the tensors that it "
             "holds.";
    case Kind::kAttribute:
      return "the attribute " + fact.name +
             " of an argument changed. Keep it in a Variable, or pass it as a "
             "tensor.";
    case Kind::kGenerator:
      return "it draws from a " + fact.text +
             " among its arguments. Draw outside and pass the tensors, or use "
             "random ops.";
    case Kind::kOpaque:
      break;
  }
  return argument +
         " changed in a variable, a plain value or its structure. Let only its "
         "tensors change.";
}

// Explains the first fact that is new, or returns "".
std::string FindCause(const RetracingMonitor::Change& change) {
  std::set<std::tuple<Kind, std::string_view, std::string_view>> known;
  for (const ArgumentFact& fact : change.before)
    known.emplace(fact.kind, fact.name, fact.key);
  const auto now = std::ranges::find_if(change.now, [&](const auto& fact) {
    return fact.kind == Kind::kGenerator ||
           !known.contains({fact.kind, fact.name, fact.key});
  });
  if (now == change.now.end()) return "";
  // The earlier fact of the same kind, or else what stood in that place.
  const ArgumentFact* old = nullptr;
  for (const ArgumentFact& fact : change.before) {
    if (fact.name == now->name && (old == nullptr || fact.kind == now->kind))
      old = &fact;
  }
  const bool became_tensor =
      now->kind == Kind::kDType && old != nullptr && old->kind != Kind::kDType;
  return Explain(became_tensor ? Kind::kStructure : now->kind, *now,
                 absl::StrCat("from ", old != nullptr ? old->text : "nothing",
                              " to ", now->text));
}

}  // namespace

std::string RetracingMonitor::NoteTrace(std::string_view function, int64_t call,
                                        absl::FunctionRef<Change()> describe) {
  if (tracing_calls_.size() == kTraces)
    tracing_calls_.erase(tracing_calls_.begin());
  tracing_calls_.push_back(call);
  const int64_t span = call - tracing_calls_.front() + 1;
  if (has_warned_ || tracing_calls_.size() < kTraces || span > kCalls)
    return "";
  const std::string cause = FindCause(describe());
  // `describe` runs the frontend's code, which may have come here again.
  if (cause.empty() || std::exchange(has_warned_, true)) return "";
  return absl::StrCat("`", function, "` was traced ", kTraces, " times in ",
                      span, " calls: ", cause);
}

}  // namespace tfn
