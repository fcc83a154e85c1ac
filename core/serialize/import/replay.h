// Builds a graph from a file by tracing its nodes. A loaded function is thus
// like any other: its shapes are inferred, and what its loops leave unchanged
// is captured.
//
// Two kinds of value have another dtype here than in the file. A reference to a
// TensorFlow 1 variable is the variable's handle, and is read where a tensor is
// wanted. The flow of a TensorArray is the list of its elements. See also
// float8.h.

#ifndef CORE_SERIALIZE_IMPORT_REPLAY_H_
#define CORE_SERIALIZE_IMPORT_REPLAY_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/serialize/import/import_state.h"
#include "core/serialize/import/loaded_source.h"
#include "core/trace/control_flow.h"
#include "core/trace/trace.h"

namespace tfn {

// Adds a validated plan or function to the current trace.
class Replayer {
 public:
  // `weight` is what Library::Validate gave. Errors of the nodes say that they
  // are in `function`.
  Replayer(ImportState& state, int64_t weight, std::string_view function)
      : state_(state), source_(SourceOfLoaded(function)), weight_(weight) {}

  absl::StatusOr<Values> Run(const Plan& plan, ValueSpan arguments);
  absl::StatusOr<Values> Inline(const Library::Function& function,
                                ValueSpan arguments);
  // Leaves out the nodes that tracefn cannot run, and all that depend on them
  // or on an argument that is an error. Results that do are errors too. It
  // fails if such a node might write a variable or a table.
  absl::StatusOr<Values> InlinePartly(const Library::Function& function,
                                      ValueSpan arguments);

 private:
  class Walk;  // Over the blocks of one plan.

  absl::Status ChargeWork(int64_t work);
  absl::Status CheckRanks(ValueSpan values) const;
  absl::StatusOr<Values> RunNode(const Plan::Step& step, Values inputs);
  // Gives a single error for the outputs of a node that it leaves out.
  absl::StatusOr<Values> RunOrSkip(const Plan::Step& step,
                                   const Values& inputs);
  // These pass on the errors among the results.
  absl::StatusOr<Values> RunBlocks(const Plan& plan, ValueSpan arguments);
  absl::StatusOr<Values> RunFunction(const Library::Function& function,
                                     ValueSpan arguments);
  // Whether a call means no more than the nodes of its function.
  bool IsWrittenOut(const wire::NodeDef& node,
                    const Library::Function& function) const;
  absl::StatusOr<Value> SelectOutput(const Plan::Step& step, ValueSpan outputs,
                                     const Source& source) const;
  absl::StatusOr<Values> Dispatch(const wire::NodeDef& node, const OpDef& op,
                                  ValueSpan inputs);
  absl::StatusOr<std::vector<NamedAttr>> DecodeAttrs(const wire::NodeDef& node,
                                                     const OpDef& op);
  absl::StatusOr<const Library::Function*> Callee(const wire::NodeDef& node,
                                                  std::string_view attr) const;
  absl::StatusOr<Values> Call(const wire::NodeDef& node,
                              const Library::Function& function,
                              ValueSpan arguments);
  absl::StatusOr<Values> Call(const Library::Function& function,
                              ValueSpan arguments);
  absl::StatusOr<Values> RunIf(const wire::NodeDef& node, ValueSpan inputs);
  absl::StatusOr<Values> RunCase(const wire::NodeDef& node, ValueSpan inputs);
  absl::StatusOr<Values> RunWhile(const wire::NodeDef& node, ValueSpan inputs);
  // For a node whose gradient is not that of its ops.
  absl::StatusOr<Values> WithoutGradient(const wire::NodeDef& node,
                                         Values outputs);
  absl::StatusOr<Values> RunWithGradient(
      const wire::NodeDef& node, const absl::StatusOr<FileGradient>& gradient,
      ValueSpan inputs);
  // A gradient or null for each target of the node with these `inputs`.
  absl::StatusOr<Values> InlineGradient(const FileGradient& gradient,
                                        ValueSpan seeds, ValueSpan inputs);
  // Null unless devices are kept, and this process has the node's.
  const Device* DeviceOf(const wire::NodeDef& node);

  ImportState& state_;
  const SourceLine source_;
  int64_t weight_;
  int64_t work_ = 0;
  int gradient_order_ = 0;
  bool is_partial_ = false;
  absl::flat_hash_map<std::string_view, const Device*> devices_;
};

// For the parts of a ragged tensor that come out of a string, where a tape
// would lose sight of them. Makes their gradient an error, for each input and
// variable that the trace has used so far.
absl::StatusOr<Values> WithoutUnboxedGradient(Values parts);

// One error that lists the unsupported features of all the errors in `values`.
absl::Status UnsupportedIn(ValueSpan values);

// While, for a body that may not fit the shapes that its state starts with: a
// branch that waits for a later iteration may index state that is empty at
// first.
absl::StatusOr<Values> WhileOfFile(LoopCondition condition, LoopBody body,
                                   ValueSpan initial);

// Eager if its value is known, so that only the arm which it takes is traced.
Value EagerIfKnown(const Value& predicate);
// Reads the variable if `value` is a handle and the file declares a tensor.
// Otherwise returns `value`.
Value AsDeclared(const Value& value, std::optional<int> declared);

}  // namespace tfn

#endif  // CORE_SERIALIZE_IMPORT_REPLAY_H_
