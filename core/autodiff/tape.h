// Reverse-mode gradients.

#ifndef CORE_AUTODIFF_TAPE_H_
#define CORE_AUTODIFF_TAPE_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/autodiff/jacobian.h"
#include "core/ops/array/indexed_slices.h"
#include "core/trace/value.h"

namespace tfn {

class Record;  // core/autodiff/record.h

// Records the ops that depend on watched values, whether they are eager or
// traced. Tapes nest to any order. A tape is used by one thread at a time.
//
// A variable is watched, and is a source, by its handle.
class GradientTape {
 public:
  struct Options {
    bool persistent = false;               // Else it gives gradients once.
    bool watch_accessed_variables = true;  // The trainable ones.
  };

  explicit GradientTape(Options options);
  GradientTape(const GradientTape&) = delete;
  GradientTape& operator=(const GradientTape&) = delete;
  ~GradientTape();  // Stops.

  // Between these two it records this thread's ops, in the trace that it
  // started in. Tapes may stop in any order, and may start again.
  absl::Status Start();
  absl::Status Stop();
  bool recording() const;
  void Reset();  // Forgets what it has recorded and watched.

  // Ignores values that are not floats.
  absl::Status Watch(const Value& value);
  Values watched_variables() const;  // Their handles, oldest variable first.
  Record& record();  // For adding ops that were applied before it started.

  // The gradient of the sum of `targets` for each source; null for a source
  // that they do not depend on, unless `zeros`. `seeds` is empty, or has for
  // each target the gradient to start from, or null for ones.
  //
  // A tape that is not persistent is then used up, and records no more.
  absl::StatusOr<Values> Gradient(ValueSpan targets, ValueSpan sources,
                                  ValueSpan seeds = {}, bool zeros = false);
  // The same. But a variable of known shape, from which the targets only gather
  // rows, gets slices, which cost what was gathered.
  absl::StatusOr<std::vector<IndexedSlices>> SparseGradient(
      ValueSpan targets, ValueSpan sources, ValueSpan seeds = {},
      bool zeros = false);
  // For each source, of the target's shape followed by the source's. One
  // backward pass serves `at_once` elements of the target.
  absl::StatusOr<Values> Jacobian(const Value& target, ValueSpan sources,
                                  bool zeros = false,
                                  int64_t at_once = kAllAtOnce);
  // For a target [b, y...] whose row i depends only on row i of a source
  // [b, x...]: [b, y..., x...], or null.
  Value BatchJacobian(const Value& target, const Value& source,
                      bool zeros = false, int64_t at_once = kAllAtOnce);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tfn

#endif  // CORE_AUTODIFF_TAPE_H_
