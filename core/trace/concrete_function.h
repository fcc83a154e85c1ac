// One trace of a function, ready to call.

#ifndef CORE_TRACE_CONCRETE_FUNCTION_H_
#define CORE_TRACE_CONCRETE_FUNCTION_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/trace/trace.h"
#include "core/trace/value.h"

namespace tfn {

// Values that the caller keeps alive, so that a call need not copy them.
using ValueRefs = absl::Span<const Value* const>;

// Immutable and thread-safe.
class ConcreteFunction {
 public:
  // `annex` is the frontend's own, such as the structure of the results.
  explicit ConcreteFunction(Closure closure,
                            std::shared_ptr<void> annex = nullptr);

  const std::string& name() const { return graph().name(); }
  const Graph& graph() const { return *closure_.graph; }
  const Closure& closure() const { return closure_; }
  const std::shared_ptr<void>& annex() const { return annex_; }

  // The arguments are the graph's first inputs, and its captures the rest.
  size_t num_arguments() const { return specs_.size(); }
  const std::vector<TensorSpec>& argument_specs() const { return specs_; }
  const std::string& argument_name(size_t i) const;
  size_t num_results() const { return graph().outputs().size(); }
  // The handles of the variables that it captures.
  std::vector<Tensor> variables() const;

  // Checks the arguments against their specs, then runs the graph on the
  // current device, or adds a call of it to the current trace. `results` has
  // num_results() elements.
  absl::Status Call(ValueRefs arguments, absl::Span<Value> results) const;
  absl::StatusOr<Values> Call(ValueSpan arguments) const;

  // The steps of a call, what was fused, where each runs and why, and the arena
  // sizes. It runs nothing: it tells of the shapes that calls have had, or else
  // of the specs' own, as far as they and the graph decide all shapes.
  absl::StatusOr<std::string> Explain() const;

 private:
  absl::Status CheckArguments(ValueRefs arguments) const;

  Closure closure_;
  std::shared_ptr<void> annex_;
  std::vector<TensorSpec> specs_;
};

using ConcreteFunctionPtr = std::shared_ptr<const ConcreteFunction>;

}  // namespace tfn

#endif  // CORE_TRACE_CONCRETE_FUNCTION_H_
