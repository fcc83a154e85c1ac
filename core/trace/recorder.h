// How gradient tapes get to see the ops that a thread applies.

#ifndef CORE_TRACE_RECORDER_H_
#define CORE_TRACE_RECORDER_H_

#include "absl/status/statusor.h"
#include "core/trace/value.h"

namespace tfn {

class Recorder {
 public:
  // This thread's, or null. A Trace::Scope starts with none.
  static Recorder* Current();
  static Recorder* Exchange(Recorder* recorder);

  // Stands in for ApplyN, and calls ApplyUnrecorded.
  virtual absl::StatusOr<Values> Apply(const OpDef& op, ValueSpan inputs,
                                       NamedAttrs attrs) = 0;

  // Called when the Trace::Scope that it was installed in ends.
  virtual void Abandon() = 0;

 protected:
  ~Recorder() = default;
};

absl::StatusOr<Values> ApplyUnrecorded(const OpDef& op, ValueSpan inputs,
                                       NamedAttrs attrs);

}  // namespace tfn

#endif  // CORE_TRACE_RECORDER_H_
