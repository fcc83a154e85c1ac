// Lets one thread's eager ops work on private copies of some variables.

#ifndef CORE_TRACE_SHADOW_VARIABLES_H_
#define CORE_TRACE_SHADOW_VARIABLES_H_

#include "absl/container/flat_hash_map.h"
#include "core/tensor/tensor.h"

namespace tfn {

// While one lives, an op that runs at once on a variable that it has a shadow
// for reads and writes that instead. Tapes still see the variable's own handle.
// Only ops that a Recorder sees are sure to heed it.
class ShadowVariables {
 public:
  ShadowVariables() : outer_(innermost_) { innermost_ = this; }
  ShadowVariables(const ShadowVariables&) = delete;
  ShadowVariables& operator=(const ShadowVariables&) = delete;
  ~ShadowVariables() { innermost_ = outer_; }

  // The shadow starts with `value`. The caller keeps `handle` alive.
  void Add(const Tensor& handle, Tensor value);

  // The handle of its shadow; or `tensor` itself, if it has none.
  static const Tensor& Resolve(const Tensor& tensor) {
    return innermost_ == nullptr ? tensor : innermost_->Find(tensor);
  }

 private:
  const Tensor& Find(const Tensor& tensor) const;

  static constinit inline thread_local const ShadowVariables* innermost_ =
      nullptr;

  const ShadowVariables* const outer_;
  absl::flat_hash_map<const void*, Tensor> shadows_;  // By identity.
};

}  // namespace tfn

#endif  // CORE_TRACE_SHADOW_VARIABLES_H_
