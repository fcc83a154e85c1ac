// An optimizer's restored state for variables that it has not seen yet.

#ifndef CORE_AUTODIFF_UNCLAIMED_SLOTS_H_
#define CORE_AUTODIFF_UNCLAIMED_SLOTS_H_

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/tensor.h"
#include "core/threads/mutex.h"

namespace tfn {

// The values of one variable's slots. A null or missing one stands for zeros.
using SlotValues = std::vector<Tensor>;

// A checkpoint of an optimizer alone has no path that says which variable some
// slots are for. It has that variable's value, though, which tells for sure if
// the model was restored to the same step. Otherwise, the variables of each
// dtype and shape are taken to come in the same order as before. Thread-safe.
class UnclaimedSlots {
 public:
  // All its tensors are on the host, and it has at least one.
  struct Entry {
    Tensor weights;  // Of the variable, or null if they were not saved.
    SlotValues slots;
    bool has_path = false;  // Whether the checkpoint has a model that holds it.
  };

  explicit UnclaimedSlots(std::vector<Entry> entries);

  // Hands out the slots of each of these variables; none for a new one. Fails,
  // and changes nothing, if order must decide and the variables do not fit.
  absl::StatusOr<std::vector<SlotValues>> Claim(
      absl::Span<const Tensor> handles);

  // Says that paths have matched the checkpoint's model with the program's. An
  // entry with a path is then never claimed by order.
  void TrustPaths();
  void Drop(size_t index);

  // The unclaimed entries, other than those that wait for a path.
  std::vector<Entry> Rest() const;

 private:
  bool WaitsForPath(size_t index) const;
  void List(size_t index);
  void Unlist(size_t index);
  std::optional<size_t> FindByValue(const Tensor& value) const;

  mutable Mutex mutex_;
  std::vector<std::optional<Entry>> entries_;
  std::vector<size_t> hashes_;  // Of each entry's weights.
  std::map<size_t, std::set<size_t>> by_hash_;
  std::map<std::string, std::set<size_t>> by_type_;  // With no empty set.
  bool trusts_paths_ = false;
  bool is_same_step_ = false;  // As a variable's value has shown.
};

}  // namespace tfn

#endif  // CORE_AUTODIFF_UNCLAIMED_SLOTS_H_
