// The ops that a tape has recorded.

#ifndef CORE_AUTODIFF_RECORD_H_
#define CORE_AUTODIFF_RECORD_H_

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/trace/recorder.h"
#include "core/trace/value.h"

namespace tfn {

class RecorderStack;
class Step;

using Mask = std::vector<bool>;
bool Any(const Mask& mask);
void Merge(const Mask& more, Mask& mask);  // Sets what `more` has set.

// Whether the op hides from a tape where its result came from.
inline bool StopsGradient(const OpDef& op) { return op.name == "StopGradient"; }

// True of a py_function. A numpy_function has a rule, which gives no gradient.
inline bool IsDifferentiableHostCode(const OpDef& op) {
  return op.kind == OpKind::kHostCode && op.gradient == nullptr;
}

// Inexact numbers, and the variables and lists that may hold them.
bool IsDifferentiable(const TensorSpec& spec);

// One op, as it was applied.
struct Entry {
  const OpDef* op = nullptr;
  std::vector<NamedAttr> attrs;
  Values inputs;
  Values outputs;
  // The lengths of the lists among those, taken now: reading a list later would
  // keep it from being written in place.
  std::vector<std::pair<Value::Identity, Value>> lengths;
  Values kept;  // What `rule` may read, though one pass need not.
  SourceLine source;
  const Device* device = nullptr;
  std::function<void(Step&)> rule;  // Stands in for the op's gradient.
  // It calls host code, which may read any variable.
  bool opaque = false;
  Values closure;  // The tracked eager tensors that this code may have read.

  // The rest is for an op that holds graphs, and is empty for others.
  Mask varies;  // Which outputs depend on a tracked value.
  // The other outputs that were computed from this one.
  std::function<Mask(int output)> made_from;
  // The gradient of an output, with what comes back from those; or null.
  std::function<Value(Step&, int output)> inner_gradient;

  Value LengthOf(const Value& list) const;  // Null for any other value.
};

// Adds to the entry's `lengths` those of the lists among `values`.
void MeasureLists(ValueSpan values, Entry& entry);

class Record {
 public:
  enum class Watching : uint8_t {
    kNothing,
    kTrainableVariables,
    kEverything  // All variables, and all tensors of floats.
  };

  explicit Record(Watching watching) : watching_(watching) {}
  Record(const Record&) = delete;
  Record& operator=(const Record&) = delete;
  ~Record() { Stop(); }

  void Start();
  void Stop();
  bool recording() const { return stack_ != nullptr; }
  void Clear();

  void Watch(const Value& value);
  // Adds an op that has been applied, and tracks its outputs.
  void Keep(const std::shared_ptr<const Entry>& entry);
  bool Tracks(const Value& value) const {
    return tracked_.contains(value.identity());
  }
  // Whether it would track this value if it saw it read.
  bool WouldTrack(const Value& value) const;
  // The tracked values that are no outputs of its entries.
  const Values& variables() const { return variables_; }
  const Values& tensors() const { return tensors_; }
  const std::vector<std::shared_ptr<const Entry>>& entries() const {
    return entries_;
  }

 private:
  const Watching watching_;
  std::shared_ptr<RecorderStack> stack_;
  absl::flat_hash_map<Value::Identity, Value> tracked_;
  Values variables_;
  Values tensors_;
  std::vector<std::shared_ptr<const Entry>> entries_;
};

// While one lives, no tape or accumulator sees this thread's ops.
class Unrecorded {
 public:
  Unrecorded() : outer_(Recorder::Exchange(nullptr)) {}
  Unrecorded(const Unrecorded&) = delete;
  Unrecorded& operator=(const Unrecorded&) = delete;
  ~Unrecorded() { Recorder::Exchange(outer_); }

 private:
  Recorder* outer_;
};

// Applies each node of a graph anew, to other inputs.
absl::StatusOr<Values> Replay(const Graph& graph, ValueSpan inputs);
absl::StatusOr<Values> Replay(
    const Graph& graph, ValueSpan inputs,
    absl::FunctionRef<absl::StatusOr<Values>(const Node&, ValueSpan)> apply);

// Narrows the spec of a symbolic value of the current trace to `known`.
void Refine(const Value& value, const TensorSpec& known);

}  // namespace tfn

#endif  // CORE_AUTODIFF_RECORD_H_
