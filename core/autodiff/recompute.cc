// Recomputation of eager code, which is run a second time.

#include "core/autodiff/recompute.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "core/autodiff/backprop.h"
#include "core/autodiff/recompute_shared.h"
#include "core/autodiff/recorder_stack.h"
#include "core/ops/kit/cotangent.h"
#include "core/ops/math/complex.h"
#include "core/ops/math/math.h"
#include "core/tensor/draw_log.h"
#include "core/tensor/variable.h"
#include "core/trace/shadow_variables.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

// The values that some variables had.
class Snapshots {
 public:
  void Add(const Tensor& handle) {
    const auto* const variable = handle.object_if<Variable>();
    if (variable != nullptr && seen_.insert(variable->id()).second)
      values_.emplace_back(handle, ValueOf(handle));
  }

  bool HasNewerThan(uint64_t id) const {
    return std::ranges::any_of(seen_, [&](uint64_t each) { return each > id; });
  }
  bool AreCurrent() const {
    return std::ranges::all_of(values_, [](const auto& each) {
      return ValueOf(each.first).identity() == each.second.identity();
    });
  }
  void AddTo(ShadowVariables& shadows) const {
    for (const auto& [handle, value] : values_) shadows.Add(handle, value);
  }

 private:
  // Null if it has none yet.
  static Tensor ValueOf(const Tensor& handle) {
    return ShadowVariables::Resolve(handle).object<Variable>().Read().value_or(
        Tensor());
  }

  absl::flat_hash_set<uint64_t> seen_;
  std::vector<std::pair<Tensor, Tensor>> values_;
};

// What the first run leaves for the second.
struct FirstRun {
  Computation compute;
  Values targets;  // What it read that is being differentiated.
  Values results;
  Snapshots variables;
  DrawLog draws;
  SourceLine source;
};

absl::Status NotRepeated(const FirstRun& first) {
  return Prefixed(
      first.source.ToString(),
      ValueError("a function that is recomputed for its gradient did not do "
                 "the same the second time. Pass what changes, such as a "
                 "loop's variable, as an argument."));
}

// Whether a result of the second run is not the first's, beyond rounding.
bool Differs(const Value& first, const Value& second) {
  if (!second.is_eager() || !IsInexact(first.dtype())) return false;
  if (first.dtype() != second.dtype() || first.shape() != second.shape())
    return true;
  if (first.shape().num_elements() == 0) return false;
  const UnrecordedScope unrecorded;
  const auto size = [](const Value& x) { return ReduceMax(Modulus(x)); };
  const double tolerance = std::ldexp(1.0, -DigitsOf(first.dtype()) / 2);
  const Tensor differs =
      Greater(size(first - second), size(first) * tolerance).static_value();
  return differs && differs.elements<bool>()[0];
}

absl::StatusOr<Values> Backward(const FirstRun& first, ValueSpan gradients) {
  absl::flat_hash_set<Value::Identity> unread;
  for (const Value& target : first.targets) unread.insert(target.identity());
  const auto again = [&]() -> absl::StatusOr<Values> {
    const DrawScope draws = DrawScope::Repeating(first.draws);
    ShadowVariables shadows;
    first.variables.AddTo(shadows);
    const InputWatcher watcher([&](const Value& input) {
      unread.erase(input.identity());
      return false;
    });
    TFN_ASSIGN_OR_RETURN(Values results, first.compute());
    for (const Value& result : results) unread.erase(result.identity());
    if (!unread.empty() ||
        !std::ranges::equal(first.results, results, std::not_fn(Differs)))
      return NotRepeated(first);
    return results;
  };
  if (Trace::Current() != nullptr &&
      !(first.variables.AreCurrent() && first.draws.runs.empty())) {
    return Prefixed(
        first.source.ToString(),
        Unimplemented("a trace cannot repeat the draws and the old values of "
                      "variables that this eager call had. Take its gradient "
                      "eagerly, or trace the call too."));
  }
  return GradientsThrough(again, first.targets, gradients);
}

// Runs it out of sight of `outer`.
absl::StatusOr<Values> RunFirst(const RecorderStack& outer, FirstRun& first) {
  absl::flat_hash_set<Value::Identity> followed;
  const auto note = [&](const Value& input) {
    if (!input.is_eager()) return false;
    if (input.dtype() == DType::kResource) first.variables.Add(input.tensor());
    if (!outer.Show(input)) return false;
    if (followed.insert(input.identity()).second)
      first.targets.push_back(input);
    return true;
  };
  Values results;
  {
    const Unrecorded unrecorded;
    const DrawScope draws = DrawScope::Keeping(first.draws);
    const InputWatcher watcher(note);
    TFN_ASSIGN_OR_RETURN(results, first.compute());
    // It would see nothing once this scope has ended.
    if (!RecorderStack::Current()->tapes().empty()) {
      return Prefixed(first.source.ToString(),
                      ValueError("a tape from outside cannot pause or start "
                                 "inside a function that is recomputed for its "
                                 "gradient. Use stop_gradient."));
    }
  }
  std::ranges::for_each(results, note);
  return results;
}

absl::StatusOr<Values> RecomputeAtOnce(const Computation& compute) {
  const RecorderStack* const outer = RecorderStack::Current();
  if (outer == nullptr || outer->tapes().empty()) return compute();

  const uint64_t newest =
      Variable::New(DType::kBool, {}, {}).object<Variable>().id();
  auto first = std::make_shared<FirstRun>(
      FirstRun{.compute = compute, .source = OriginScope::CurrentSource()});
  TFN_ASSIGN_OR_RETURN(Values results, RunFirst(*outer, *first));
  // No later run will take the draws that gave new variables their values.
  if (!first->draws.runs.empty() && first->variables.HasNewerThan(newest)) {
    ShadowVariables shadows;
    first->variables.AddTo(shadows);
    first->draws = {};
    first->targets.clear();
    TFN_ASSIGN_OR_RETURN(results, RunFirst(*outer, *first));
  }
  first->results = results;
  return WithGradient(results, first->targets,
                      [first](ValueSpan gradients, ValueSpan) {
                        return Backward(*first, gradients);
                      });
}

}  // namespace

absl::StatusOr<Values> WithGradient(ValueSpan results, ValueSpan targets,
                                    const CustomResult::Backward& backward) {
  return CustomGradient(
      [&] { return CustomResult{{results.begin(), results.end()}, backward}; },
      targets);
}

absl::StatusOr<Values> GradientsThrough(
    absl::FunctionRef<absl::StatusOr<Values>()> compute, ValueSpan sources,
    ValueSpan gradients) {
  Record record(Record::Watching::kNothing);
  Backprop::Options options;
  for (const Value& source : sources) {
    if (IsDifferentiable(source.spec()))
      record.Watch(options.sources.emplace_back(source));
  }
  record.Start();
  TFN_ASSIGN_OR_RETURN(const Values results, compute());
  record.Stop();
  Backprop pass(record, std::move(options));
  for (size_t i = 0; i < results.size(); ++i)
    pass.Add(results[i], gradients[i]);
  TFN_RETURN_IF_ERROR(pass.Run());
  Values totals;
  for (const Value& source : sources) totals.push_back(pass.Total(source));
  return totals;
}

absl::StatusOr<Values> RecomputeGradient(const Computation& compute) {
  return Trace::Current() == nullptr ? RecomputeAtOnce(compute)
                                     : RecomputeInTrace(compute);
}

}  // namespace tfn
