#include "core/autodiff/accumulator.h"

#include "core/autodiff/backprop.h"
#include "core/autodiff/tangents.h"
#include "core/ops/array/array.h"
#include "core/trace/trace.h"

namespace tfn {

ForwardAccumulator::ForwardAccumulator()
    : tangents_(std::make_unique<Tangents>()) {}
ForwardAccumulator::~ForwardAccumulator() = default;

absl::Status ForwardAccumulator::Watch(const Value& primal,
                                       const Value& tangent) {
  TFN_RETURN_IF_ERROR(StatusOf({primal, tangent}));
  if (tangents_->HasAny({primal})) {
    return ValueError(
        "a tensor or a variable is given as a primal multiple times. Give it "
        "once, with the sum of its tangents.");
  }
  const TensorSpec spec = GradientSpec(primal.spec());
  if (!IsInexact(spec.dtype)) return absl::OkStatus();
  if (tangent.dtype() != spec.dtype ||
      (tangent.rank() != 0 && !spec.shape.Intersect(tangent.shape()))) {
    return ValueError("a tangent is ", tangent.spec().ToString(),
                      ", but its primal is ", spec.ToString());
  }
  const bool fits = spec.shape.is_known() && tangent.shape() == spec.shape;
  const Value whole = fits ? tangent : BroadcastTo(tangent, ShapeOf(primal));
  TFN_RETURN_IF_ERROR(whole.status());
  tangents_->Add({primal}, {whole});
  return absl::OkStatus();
}

absl::Status ForwardAccumulator::Start() {
  if (recording()) return ValueError("the accumulator is already recording");
  trace_ = Trace::Current();
  tangents_->Start();
  return absl::OkStatus();
}

absl::Status ForwardAccumulator::Stop() {
  if (!recording()) return ValueError("the accumulator is not recording");
  tangents_->Stop();
  return absl::OkStatus();
}

bool ForwardAccumulator::recording() const { return tangents_->recording(); }

bool ForwardAccumulator::IsFromInnerTrace(const Value& value) const {
  for (const Trace* trace = Trace::Current();
       trace != nullptr && trace != trace_; trace = trace->parent()) {
    if (trace->graph() == value.graph()) return true;
  }
  return false;
}

Value ForwardAccumulator::Jvp(const Value& value, bool zeros) const {
  TFN_RETURN_IF_ERROR(value.status());
  if (Value tangent = tangents_->Find(value); !tangent.is_null())
    return tangent;
  if (recording() && IsFromInnerTrace(value)) {
    return Prefixed(
        OriginScope::CurrentSource().ToString(),
        ValueError("this tensor was made in a branch, a loop or a function "
                   "that began after the accumulator did, which sees those "
                   "only once they have ended. Ask for the jvp of their "
                   "result, or use a new accumulator inside."));
  }
  return zeros ? ZeroTangent(value) : Value();
}

}  // namespace tfn
