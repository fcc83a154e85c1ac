// How a gradient reaches what host code reads without being passed it.

#ifndef CORE_AUTODIFF_HOST_GRADIENT_H_
#define CORE_AUTODIFF_HOST_GRADIENT_H_

#include "core/trace/value.h"

namespace tfn {

// While one lives, it collects the variables and the tensors of floats that
// this thread's differentiated host functions read, other than their inputs.
class HostReads {
 public:
  HostReads();
  HostReads(const HostReads&) = delete;
  HostReads& operator=(const HostReads&) = delete;
  ~HostReads();

  static void Add(ValueSpan values);  // To the innermost one, if there is any.
  const Values& values() const { return values_; }

 private:
  HostReads* const outer_;
  Values values_;
};

// A variable to ask a host function for the gradient of an eager tensor with. A
// graph passes a handle on as it is, whereas it may copy a tensor, which would
// then no longer be the one that the function read.
Value StandInFor(const Value& tensor);
// The tensor that a variable stands in for, or else that variable.
Value ResolveStandIn(const Tensor& handle);

// The error for a derivative of the gradient of a host function in a graph.
absl::Status DifferentiatedTwice(const HostFunction& function);

}  // namespace tfn

#endif  // CORE_AUTODIFF_HOST_GRADIENT_H_
