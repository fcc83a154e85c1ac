// Shows each op to the tapes and the forward accumulators that are recording.

#ifndef CORE_AUTODIFF_RECORDER_STACK_H_
#define CORE_AUTODIFF_RECORDER_STACK_H_

#include <functional>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/autodiff/record.h"
#include "core/autodiff/tangents.h"

namespace tfn {

// While one lives, it is shown the inputs of this thread's ops, also of those
// in callbacks. In a trace, it has each call replaced by the nodes of its
// graph.
class InputWatcher {
 public:
  // `see` returns whether the input is being differentiated.
  explicit InputWatcher(std::function<bool(const Value&)> see);
  InputWatcher(const InputWatcher&) = delete;
  InputWatcher& operator=(const InputWatcher&) = delete;
  ~InputWatcher();

 private:
  friend class RecorderStack;

  const std::function<bool(const Value&)> see_;
  const std::shared_ptr<RecorderStack> stack_;
};

// Those of one Trace::Scope, outermost first. All see the user's ops. The ops
// that compute an accumulator's tangents are seen only by those outside it.
//
// It keeps itself alive for as long as it is that scope's recorder.
class RecorderStack final : public Recorder {
 public:
  using Member = std::variant<Record*, Tangents*, InputWatcher*>;

  static RecorderStack* Current();  // Null if nothing is recording.
  static std::shared_ptr<RecorderStack> Join(Member member);
  void Leave(Member member);

  // The members of a kind that see ops now.
  absl::InlinedVector<Record*, 2> tapes() const { return Visible<Record>(); }
  absl::InlinedVector<Tangents*, 2> accumulators() const {
    return Visible<Tangents>();
  }

  // Tells the members of a value that an op out of their sight reads. Returns
  // whether any is differentiating it.
  bool Show(const Value& input) const;

  absl::StatusOr<Values> Apply(const OpDef& op, ValueSpan inputs,
                               NamedAttrs attrs) override;
  void Abandon() override;

 private:
  class Hidden;
  struct Layer {
    Member member;
    const Hidden* hidden_by = nullptr;
  };

  template <typename T>
  absl::InlinedVector<T*, 2> Visible() const {
    absl::InlinedVector<T*, 2> found;
    for (const Layer& layer : layers_) {
      T* const* const member = std::get_if<T*>(&layer.member);
      if (member != nullptr && layer.hidden_by == nullptr)
        found.push_back(*member);
    }
    return found;
  }
  // Nullopt if it has left, as the user's code in an op or a rule may make it.
  std::optional<size_t> PlaceOf(Member member) const;
  void RetireIfIdle();

  absl::StatusOr<Values> ApplyForTapes(const OpDef& op, ValueSpan inputs,
                                       NamedAttrs attrs);
  absl::StatusOr<Values> ApplyForAccumulators(const OpDef& op, ValueSpan inputs,
                                              NamedAttrs attrs);
  absl::Status AddTangents(const OpDef& op, ValueSpan inputs, NamedAttrs attrs,
                           ValueSpan outputs);
  absl::StatusOr<Values> CallHostRecorded(const OpDef& op, ValueSpan inputs,
                                          NamedAttrs attrs);
  void FindClosure(const Values* reads, Entry& entry) const;

  std::shared_ptr<RecorderStack> self_;
  std::vector<Layer> layers_;
  // The tapes have made an entry for an op that holds code, and are applying
  // another in its place, which only the accumulators have yet to see.
  bool is_in_entry_ = false;
};

}  // namespace tfn

#endif  // CORE_AUTODIFF_RECORDER_STACK_H_
