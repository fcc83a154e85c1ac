// What one call of a graph holds: its values, and the locks of its variables.

#ifndef CORE_RUNTIME_RUNNER_CALL_STATE_H_
#define CORE_RUNTIME_RUNNER_CALL_STATE_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/types/span.h"
#include "core/compile/graph_layout.h"
#include "core/runtime/executable.h"
#include "core/runtime/runner/scratch.h"
#include "core/tensor/variable.h"
#include "core/threads/long_work.h"

namespace tfn {

// The values of one call, by their slots in the graph's layout.
//
// At first only the slots of the graph's inputs and outputs exist, and they are
// the caller's own arrays. That is all that a graph of one segment needs, so
// such a call copies nothing. Any other call must Expand first.
class Slots {
 public:
  Slots(const GraphLayout& layout, absl::Span<const Argument> inputs,
        absl::Span<Tensor> outputs)
      : layout_(layout),
        inputs_(inputs),
        values_(outputs.data()),
        first_value_(inputs.size()) {}

  // The call's own values are given; its inputs are as the caller passed them.
  Argument argument(size_t slot) const {
    return slot < first_value_ ? inputs_[slot] : Argument::Give((*this)[slot]);
  }
  const Tensor& tensor(size_t slot) const {
    return slot < first_value_ ? inputs_[slot].tensor() : (*this)[slot];
  }
  Variable& variable(size_t slot) const {
    return tensor(slot).object<Variable>();
  }
  // Null for another kind of handle, or an unchecked input that is none.
  Variable* variable_if(size_t slot) const {
    return tensor(slot).object_if<Variable>();
  }
  // For writing. Before Expand, the slot must be an output's.
  Tensor& operator[](size_t slot) const { return values_[slot - first_value_]; }

  // Makes all slots exist, and takes or copies the inputs into theirs.
  void Expand() {
    if (all_) return;
    values_ = all_.emplace(layout_.slot_count()).data();
    first_value_ = 0;
    for (int32_t i = 0; i < std::ssize(inputs_); ++i) {
      Tensor input = inputs_[i].Take();
      if (layout_.last_use(i) >= 0) values_[i] = std::move(input);
    }
  }

  // Leaves the outputs in the array that the constructor was given.
  void Finish(absl::Span<Tensor> outputs) {
    if (!all_) return;
    std::move(values_ + inputs_.size(),
              values_ + inputs_.size() + outputs.size(), outputs.begin());
  }

 private:
  const GraphLayout& layout_;
  const absl::Span<const Argument> inputs_;
  Tensor* values_;      // The slots from `first_value_` on.
  size_t first_value_;  // The slots before it are `inputs_`.
  std::optional<Scratch<Tensor>> all_;
};

// The locks of the variables whose handles are in some slots. They are taken in
// order of id, so that two calls cannot deadlock.
class VariableLocks {
 public:
  // Locks nothing yet. It is fastest if the variables' ids rise.
  [[gnu::always_inline]] VariableLocks(const Slots& slots,
                                       absl::Span<const int32_t> handles)
      : variables_(handles.size()) {
    if (!handles.empty()) Collect(slots, handles);
  }
  VariableLocks(const VariableLocks&) = delete;
  VariableLocks& operator=(const VariableLocks&) = delete;
  [[gnu::always_inline]] ~VariableLocks() { Unlock(); }

  bool has_repeats() const { return has_repeats_; }  // Of one variable.

  // Call it first, and once. Returns false if the thread's cancel flag is set
  // while it waits.
  bool LockUnlessCancelled() {
    for (Variable* const variable : absl::MakeSpan(variables_.data(), count_)) {
      if (!variable->mutex().LockUnlessCancelled(work_)) return false;
      ++locked_;
    }
    return true;
  }
  void Lock() {
    for (; locked_ < count_; ++locked_) variables_[locked_]->mutex().lock();
  }
  void Unlock() {
    for (Variable* const variable :
         absl::MakeSpan(variables_.data(), std::exchange(locked_, 0))) {
      variable->mutex().unlock();
    }
  }

  // It ends with this object, and so after the locks are released.
  void BeginLongWork() { work_.Begin(); }

 private:
  [[gnu::noinline]] void Collect(const Slots& slots,
                                 absl::Span<const int32_t> handles) {
    Variable** const begin = variables_.data();
    Variable** end = begin;
    bool ids_rise = true;
    for (uint64_t id = 0; const int32_t slot : handles) {
      Variable* const variable = slots.variable_if(slot);
      if (variable == nullptr) continue;
      ids_rise &= std::exchange(id, variable->id()) < variable->id();
      *end++ = variable;
    }
    if (!ids_rise) {
      std::ranges::sort(begin, end, {}, &Variable::id);
      has_repeats_ = std::adjacent_find(begin, end) != end;
      end = std::unique(begin, end);
    }
    count_ = end - begin;
  }

  LongWork work_;
  Scratch<Variable*> variables_;
  size_t count_ = 0;
  size_t locked_ = 0;
  bool has_repeats_ = false;
};

}  // namespace tfn

#endif  // CORE_RUNTIME_RUNNER_CALL_STATE_H_
