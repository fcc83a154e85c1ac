// The gradient of many small slices of one tensor, as a Python loop over `x[i]`
// takes them. One at a time, each would cost a pass over the whole tensor.

#ifndef CORE_AUTODIFF_SLICE_BATCHES_H_
#define CORE_AUTODIFF_SLICE_BATCHES_H_

#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "core/autodiff/record.h"

namespace tfn {

class SliceBatch {
 public:
  // The tensor that the slices are of, or the variable whose readings they are
  // of.
  const Value& whole() const { return whole_; }

  // Takes the gradient of one of the slices, or null. Returns whether that was
  // the last, and some had one.
  bool Add(const Entry& slice, const Value& gradient);
  // The gradient of the whole, which has this shape, in one scatter.
  Value Finish(const Value& shape);

 private:
  friend class SliceBatches;

  Value whole_;
  std::vector<const Entry*> all_;
  size_t seen_ = 0;
  std::vector<const Entry*> with_gradient_;
  Values gradients_;
};

class SliceBatches {
 public:
  // Finds the batches among the entries of a pass that has these sources. It
  // leaves out those that the pass has another way for.
  void Plan(const std::vector<std::shared_ptr<const Entry>>& entries,
            const absl::flat_hash_set<Value::Identity>& sources,
            absl::FunctionRef<bool(const Entry&)> is_left_out);

  SliceBatch* Find(const Entry& entry) const;  // Null if it is in none.

 private:
  std::vector<std::unique_ptr<SliceBatch>> batches_;
  absl::flat_hash_map<const Entry*, SliceBatch*> by_entry_;
};

}  // namespace tfn

#endif  // CORE_AUTODIFF_SLICE_BATCHES_H_
