// The cache of a function's traces.

#ifndef CORE_TRACE_FUNCTION_H_
#define CORE_TRACE_FUNCTION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/trace/concrete_function.h"

namespace tfn {

// A call is a flat list of tensors and a `structure`: bytes in which the
// frontend encodes all else about it, such as nesting and non-tensor values. A
// trace serves calls that have its structure and whose tensors its specs cover.
//
// Thread-safe. Threads that need the same trace wait for one of them to make
// it.
class Function {
 public:
  struct Options {
    std::string name;
    // Every trace has these specs, and a call that does not fit is an error.
    std::optional<std::vector<TensorSpec>> input_signature;
    // A call that differs from a trace only in shapes makes one for both.
    bool reduce_retracing = false;
    // A host callback in a trace is an error.
    bool jit_compile = false;
    std::string implements;            // See Graph::set_implements.
    bool may_create_variables = true;  // In its first trace.
  };

  struct Parameter {
    TensorSpec spec;
    std::string name;
    Value value;  // What the call passed; null if only a spec was given.
  };

  struct Traced {
    Values results;
    std::shared_ptr<void> annex;  // See ConcreteFunction.
    // Takes the place of the call's, if the body found that the trace depends
    // on more than that said.
    std::optional<std::string> structure = std::nullopt;
  };
  // Runs the user's code on symbolic arguments.
  using Body = absl::FunctionRef<absl::StatusOr<Traced>(ValueSpan arguments)>;

  explicit Function(Options options);
  ~Function();

  const Options& options() const;

  // The most specific trace that serves the call, or null. This is the hot
  // path: it compares with the last call before it hashes anything.
  ConcreteFunctionPtr Find(std::string_view structure,
                           ValueRefs arguments) const;

  // As Find, but makes a trace if there is none. With `exact`, a more general
  // trace will not do, unless the options ask for general ones.
  //
  // Only the first trace may create variables. If it does, the body is traced
  // once more, and must then use them and create no others. A trace that
  // captures a symbolic value is not kept.
  absl::StatusOr<ConcreteFunctionPtr> FindOrTrace(
      std::string_view structure, absl::Span<const Parameter> parameters,
      Body body, bool exact = false);

  std::vector<ConcreteFunctionPtr> traces() const;  // Oldest first.
  bool Keeps(
      const ConcreteFunction& trace) const;  // Whether it is one of them.
  int64_t tracing_count() const;             // Times that a body has run.
  void Forget(std::string_view structure);   // Drops its traces.
  void Clear();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tfn

#endif  // CORE_TRACE_FUNCTION_H_
