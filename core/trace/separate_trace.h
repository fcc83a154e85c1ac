// Builds a function that is no part of any trace that is under way.

#ifndef CORE_TRACE_SEPARATE_TRACE_H_
#define CORE_TRACE_SEPARATE_TRACE_H_

#include <memory>
#include <string>
#include <utility>

#include "core/trace/concrete_function.h"
#include "core/trace/trace.h"

namespace tfn {

// While one lives, this thread's ops go to it.
class SeparateTrace {
 public:
  explicit SeparateTrace(std::string name) : trace_(std::move(name)) {}

  Trace* operator->() { return &trace_; }

  absl::StatusOr<ConcreteFunctionPtr> Finish(ValueSpan results) {
    TFN_ASSIGN_OR_RETURN(Closure closure, trace_.Finish(results));
    return std::make_shared<const ConcreteFunction>(std::move(closure));
  }

 private:
  const Trace::Scope outside_{nullptr};
  Trace trace_;
  const Trace::Scope inside_{&trace_};
};

}  // namespace tfn

#endif  // CORE_TRACE_SEPARATE_TRACE_H_
