// One backward pass over a record.

#ifndef CORE_AUTODIFF_BACKPROP_H_
#define CORE_AUTODIFF_BACKPROP_H_

#include <functional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/autodiff/gradient_sum.h"
#include "core/autodiff/record.h"
#include "core/autodiff/slice_batches.h"
#include "core/ops/array/indexed_slices.h"
#include "core/ops/kit/gradient_context.h"

namespace tfn {

// The spec of a value's gradient. That of a variable's handle is a tensor.
TensorSpec GradientSpec(const TensorSpec& spec);
// Likewise for a sum that is still being added to, which is at least float32.
TensorSpec RunningSpec(const TensorSpec& spec);

// The int32 shape of a tensor, or of a variable's value.
Value ShapeOf(const Value& value);

class Backprop {
 public:
  struct Options {
    Values sources;
    // Variables that host code may read. They are sources too.
    Values hidden;
    // For a pass that is traced apart from the ops that it differentiates:
    // gives the shape of a value without keeping the value.
    std::function<Value(const Value&)> shape_of;
    // Likewise: whether the pass can read a value.
    std::function<bool(const Value&)> is_at_hand;
    // Likewise: are called with the further values that a pass from fewer
    // outputs might read.
    std::function<void(const Value&)> may_read;
    std::function<void(const Value&)> may_read_shape;
    // Goes on past ops whose gradient fails.
    bool keep_going = false;
    // The sources whose gradient the caller takes as slices where it can. Loops
    // and branches give slices only if there are any.
    Values sparse;
  };

  Backprop(const Record& record, Options options);

  // Whether a value depends on a source.
  bool Wants(const Value& value) const {
    return wanted_.contains(value.identity());
  }

  // Adds to the gradient of a value.
  void Add(const Value& value, const Value& gradient);
  absl::Status Run();

  Value Total(const Value& value) const;         // Null if it has none.
  Value RunningTotal(const Value& value) const;  // See RunningSpec.
  // The gradient of a sparse source as slices, if its shape is known and only
  // gathers of rows have added to it. Otherwise all three parts are null.
  IndexedSlices Slices(const Value& value) const;
  // Whether the targets depend on it through an op whose slope is always 0.
  bool IsFlat(const Value& value) const {
    return flat_.contains(value.identity());
  }
  bool Reached(const Value& value) const {
    return reached_.contains(value.identity());
  }
  Value Zeros(const Value& value, const Value& length = {}) const;

 private:
  friend class Step;

  bool IsSource(const Value& value) const {
    return sources_.contains(value.identity());
  }
  bool WantsInputOf(const Entry& entry) const;
  Mask MadeFromSources(const Entry& entry) const;
  void Visit(const Entry& entry);
  void CountInnerUses(const Entry& entry, Step& step);
  Value Shape(const Value& value) const;
  // These two give what GradientSum does. Take leaves any slices.
  Value DenseSum(const Value& value) const;
  Value Take(const Value& value);
  bool IsSparse(const Value& value) const {
    return sparse_.contains(value.identity());
  }
  void PlanSlices();
  bool GivesSlices(const Entry& entry) const;
  void AddSlices(const Value& value, IndexedSlices part);
  void PassSlicesOn(const Entry& entry);
  void MayNeedZeros(const Entry& entry, const Value& value) const;
  void ReportPossibleReads(const Entry& entry) const;
  void Fail(absl::Status error) { status_.Update(std::move(error)); }

  const Options options_;
  // The entries that depend on a source.
  std::vector<std::shared_ptr<const Entry>> entries_;
  absl::flat_hash_set<Value::Identity> sources_;
  absl::flat_hash_set<Value::Identity> wanted_;
  absl::flat_hash_set<Value::Identity> reached_;
  // Zeros are only noted here, so that no op's gradient is run on them.
  absl::flat_hash_set<Value::Identity> flat_;
  absl::flat_hash_map<Value::Identity, GradientSum> totals_;
  // For each variable or sparse source, and each reading of one, the slices
  // that its total lacks. They are added to it together, if at all.
  absl::flat_hash_map<Value::Identity, std::vector<IndexedSlices>> sparse_;
  SliceBatches slices_;
  absl::Status status_;
};

// The backward pass at one entry. The inputs of an opaque entry are followed by
// hidden variables: stand-ins for its closure, and then those of the pass.
class Step final : public GradientContext {
 public:
  Step(Backprop& pass, const Entry& entry);

  bool has_any_grad() const;
  int num_hidden() const {
    return num_inputs() - static_cast<int>(entry_.inputs.size());
  }
  bool keeps_going() const { return pass_.options_.keep_going; }

  // Removes the gradient that an input has so far, for the caller to add back
  // with more; null if there is none but slices. See RunningSpec.
  Value Take(int i);
  Value ZerosFor(int i) const;
  // Whether the gradient of an input may yet stay slices, and adds some to it.
  bool takes_slices(int i) const;
  void AddSlices(int i, IndexedSlices part);

  const OpDef& op() const override { return *entry_.op; }
  NamedAttrs attrs() const override { return entry_.attrs; }
  ValueSpan inputs() const override {
    return all_inputs_.empty() ? entry_.inputs : all_inputs_;
  }
  ValueSpan outputs() const override { return entry_.outputs; }
  Value InputShape(int i) override;
  Value grad(int i = 0) override;
  bool has_grad(int i) const override { return has_grad_[i]; }
  bool needs(int i) const override { return pass_.Wants(Receiver(i)); }
  // A null part stands for zeros.
  void Add(int i, absl::FunctionRef<Value()> part) override;
  void Add(int i, const Value& part);  // Null adds nothing.
  void Update(int i, absl::FunctionRef<Value(const Value&)> update) override;
  void Fail(absl::Status error) override { pass_.Fail(std::move(error)); }

 private:
  friend class Backprop;

  // What gets the gradient of an input: itself, unless it is a stand-in.
  const Value& Receiver(int i) const;
  void MarkFlat(int i);
  void Check(int i, const Value& part);  // For enable_check_numerics.

  Backprop& pass_;
  const Entry& entry_;
  Values all_inputs_;
  Values closure_;  // The wanted part of the entry's.
  Values grads_;
  std::vector<bool> has_grad_;
};

}  // namespace tfn

#endif  // CORE_AUTODIFF_BACKPROP_H_
