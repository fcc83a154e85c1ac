// The ops that a tape has seen, and how it gets to see them.

#ifndef CORE_AUTODIFF_RECORD_H_
#define CORE_AUTODIFF_RECORD_H_

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/trace/recorder.h"
#include "core/trace/value.h"

namespace tfn {

class Step;

// Floats, and the variables and lists that may hold them.
bool IsDifferentiable(const TensorSpec& spec);

// One op, as it was applied.
struct Entry {
  const OpDef* op = nullptr;
  std::vector<NamedAttr> attrs;
  Values inputs;
  Values outputs;
  // The lengths of the lists among those, taken at once: a later look at a list
  // would keep it from being written in place.
  std::vector<std::pair<Value::Identity, Value>> lengths;
  Values kept;  // What `rule` may read, though one pass need not.
  SourceLine source;
  const Device* device = nullptr;
  std::function<void(Step&)> rule;  // Stands in for the op's gradient.
  // It calls host code, which may read any variable.
  bool opaque = false;

  Value LengthOf(const Value& list) const;  // Null for any other value.
};

class Record {
 public:
  enum class Watching : uint8_t {
    kNothing,
    kTrainableVariables,
    kAllVariables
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
  bool Tracks(const Value& value) const {
    return tracked_.contains(value.identity());
  }
  // Whether it would track this variable if it saw it read.
  bool WouldTrack(const Value& handle) const;
  const Values& variables() const { return variables_; }  // Those it tracks.
  const std::vector<std::shared_ptr<const Entry>>& entries() const {
    return entries_;
  }

 private:
  class Stack;

  const Watching watching_;
  std::shared_ptr<Stack> stack_;
  absl::flat_hash_map<Value::Identity, Value> tracked_;
  Values variables_;
  std::vector<std::shared_ptr<const Entry>> entries_;
};

// While one lives, no tape sees this thread's ops.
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

// Tells a symbolic value of the current trace what is known of its shape.
void Refine(const Value& value, const TensorSpec& known);

}  // namespace tfn

#endif  // CORE_AUTODIFF_RECORD_H_
