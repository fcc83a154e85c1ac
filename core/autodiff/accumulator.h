// Forward-mode derivatives.

#ifndef CORE_AUTODIFF_ACCUMULATOR_H_
#define CORE_AUTODIFF_ACCUMULATOR_H_

#include <memory>

#include "absl/status/status.h"
#include "core/trace/value.h"

namespace tfn {

class Tangents;
class Trace;

// Computes, along with each op, the derivative of its results in one direction:
// a Jacobian-vector product. It keeps nothing of the values that are gone.
//
// Accumulators and tapes nest. Only those that started before an accumulator
// see how it computes its tangents, and so can differentiate them. It is used
// by one thread at a time.
class ForwardAccumulator {
 public:
  ForwardAccumulator();
  ForwardAccumulator(const ForwardAccumulator&) = delete;
  ForwardAccumulator& operator=(const ForwardAccumulator&) = delete;
  ~ForwardAccumulator();  // Stops.

  // `primal` is a tensor or a variable's handle, and is ignored unless it is of
  // floats. `tangent` has its dtype, and its shape or none.
  absl::Status Watch(const Value& primal, const Value& tangent);

  // Between these two it sees this thread's ops, in the trace that it started
  // in. It may start again.
  absl::Status Start();
  absl::Status Stop();
  bool recording() const;

  // The tangent of a value; null if that depends on no primal, unless `zeros`.
  // An op that has no derivative is an error only here.
  Value Jvp(const Value& value, bool zeros = false) const;

 private:
  bool IsFromInnerTrace(const Value& value) const;

  std::unique_ptr<Tangents> tangents_;
  const Trace* trace_ = nullptr;  // That it last started in.
};

}  // namespace tfn

#endif  // CORE_AUTODIFF_ACCUMULATOR_H_
