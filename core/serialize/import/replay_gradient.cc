#include <algorithm>
#include <functional>

#include "absl/cleanup/cleanup.h"
#include "core/autodiff/custom_gradient.h"
#include "core/serialize/import/replay.h"
#include "core/serialize/wire/attr_proto.h"

namespace tfn {

absl::StatusOr<Values> Replayer::RunWithGradient(
    const wire::NodeDef& node, const absl::StatusOr<FileGradient>& gradient,
    ValueSpan inputs) {
  const size_t added =
      gradient.ok() ? std::ranges::count_if(gradient->bound, std::logical_not())
                    : 0;
  const ValueSpan own = inputs.first(inputs.size() - added);
  const auto run = [&](ValueSpan seeds) -> absl::StatusOr<Values> {
    TFN_RETURN_IF_ERROR(gradient.status());
    // Or a gradient could hold itself.
    if (in_gradient_) return Unimplemented("it is inside another one");
    in_gradient_ = true;
    const absl::Cleanup leave = [this] { in_gradient_ = false; };
    TFN_ASSIGN_OR_RETURN(const int64_t weight,
                         state_.library.Admit(gradient->function));
    weight_ += weight;
    Values arguments(seeds.begin(), seeds.end());
    for (size_t next = own.size(); const Tensor& bound : gradient->bound) {
      arguments.push_back(bound ? Value(bound) : inputs[next++]);
    }
    TFN_ASSIGN_OR_RETURN(
        const Values some,
        Inline(*state_.library.Find(gradient->function), arguments));
    if (std::ranges::count(gradient->gives, true) != std::ssize(some)) {
      return InvalidArgument(
          "it gives another number of tensors than it declares");
    }
    Values all;
    for (size_t next = 0; const bool is_given : gradient->gives) {
      all.push_back(is_given ? some[next++] : Value());
    }
    return all;
  };
  // In a trace this is called at once, and its error waits for a tape to ask.
  const auto backward = [&](ValueSpan seeds, ValueSpan) {
    absl::StatusOr<Values> all = run(seeds);
    if (all.ok()) return all;
    return absl::StatusOr<Values>(Prefixed(
        "cannot use the custom gradient of node " + Quoted(node.name()),
        all.status()));
  };
  if (Trace::Current() == nullptr) {
    return FailedPrecondition("a custom gradient can only be read in a trace");
  }
  return CustomGradient(
      [&]() -> absl::StatusOr<CustomResult> {
        return CustomResult{{own.begin(), own.end()}, backward};
      },
      own);
}

}  // namespace tfn
