// Records the ops that a thread applies, as a graph.

#ifndef CORE_TRACE_TRACE_H_
#define CORE_TRACE_TRACE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/graph/graph.h"
#include "core/runtime/runner/device_scope.h"
#include "core/trace/value.h"

namespace tfn {

class Recorder;

// A graph whose last inputs stand for values from outside it.
struct Closure {
  GraphPtr graph;
  Values captures;
};

class Trace {
 public:
  // While one lives, this thread's ops go to `trace`, or run at once if that is
  // null. Device scopes and gradient tapes from outside do not apply inside.
  class Scope {
   public:
    explicit Scope(Trace* trace);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Trace* outer_;
    Recorder* outer_recorder_;
    DeviceScope device_;
  };

  // Null when ops run at once.
  static Trace* Current();

  // The current trace is the parent, and must outlive this one. Its symbolic
  // values, and those of its own parents, may be used here.
  explicit Trace(std::string name);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  Trace* parent() const { return parent_; }
  const std::shared_ptr<Graph>& graph() const { return graph_; }

  // Adds an argument. `first_value` is what the call that is being traced
  // passed for it, if there is such a call: see Evaluate.
  Value AddArgument(const TensorSpec& spec, std::string name = "",
                    Value first_value = {});

  // Adds an argument for which every call passes a value that `info` describes.
  Value AddKnownArgument(const ValueInfo& info);

  // The edge for `value` here. One from outside is captured, once.
  absl::StatusOr<Edge> Resolve(const Value& value);
  const Values& captures() const { return captures_; }

  absl::StatusOr<Values> AddNode(const OpDef& op, ValueSpan inputs,
                                 NamedAttrs attrs);

  // Computes a symbolic value now, from constants, the present values of
  // variables and the arguments' first values. Fails if it needs more, or an op
  // with an effect other than a random draw.
  absl::StatusOr<Tensor> Evaluate(const Value& value);

  // Ends the trace. The graph's inputs are the arguments, then the captures.
  absl::StatusOr<Closure> Finish(ValueSpan outputs);
  // Ends sibling traces so that all have the same captures, in the same order.
  // With `return_captures`, the last graph gives them after its outputs.
  static absl::StatusOr<std::vector<Closure>> FinishTogether(
      absl::Span<Trace* const> traces, absl::Span<const Values> outputs,
      bool return_captures = false);

  // What a function's trace knows about the variables that are made during it.
  struct VariablePolicy {
    std::string refusal;  // If not empty, why none may be made.
    int created = 0;
  };
  void set_variable_policy(VariablePolicy* policy) {
    variable_policy_ = policy;
  }
  VariablePolicy* variable_policy() const { return variable_policy_; }

 private:
  Edge Capture(const Value& value);

  Trace* const parent_;
  const std::shared_ptr<Graph> graph_;
  std::vector<Edge> arguments_;
  Values captures_;
  absl::flat_hash_map<Value::Identity, Edge> resolved_;
  Values held_;  // Keeps the identities in `resolved_` from being reused.
  // By Placeholder; and a null one for each set_seed that Evaluate has run.
  absl::flat_hash_map<int32_t, Value> outer_values_;
  VariablePolicy* variable_policy_;
};

// While one lives, this thread's ops run at once and no tape from outside sees
// them, but its device scope still holds.
class UnrecordedScope {
 public:
  UnrecordedScope() : UnrecordedScope(ScopedDevice()) {}

 private:
  explicit UnrecordedScope(const Device* device)
      : at_once_(nullptr), device_(device) {}

  Trace::Scope at_once_;
  DeviceScope device_;
};

// Nodes that this thread adds get this source line, and this name if there is
// one. Without a line from any scope, they get the one that the hook finds.
class OriginScope {
 public:
  static void SetSourceHook(SourceLine (*find)());  // Before any call is made.
  static SourceLine CurrentSource();

  explicit OriginScope(SourceLine source, std::string_view name = {});
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;
  ~OriginScope();

 private:
  friend class Trace;

  SourceLine source_;
  std::string_view name_;  // The caller keeps it alive.
  const OriginScope* outer_;
};

// Makes a variable, at once even while tracing, and returns its handle. Its
// shape is that of `initial` unless `shape` is given.
absl::StatusOr<Tensor> NewVariable(const Value& initial,
                                   std::string name = "Variable",
                                   bool trainable = true,
                                   const PartialShape* shape = nullptr);

}  // namespace tfn

#endif  // CORE_TRACE_TRACE_H_
