// The iterators that users hold.

#ifndef CORE_DATA_ITERATOR_HANDLE_H_
#define CORE_DATA_ITERATOR_HANDLE_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/data/dataset.h"
#include "core/tensor/stateful_object.h"

namespace tfn::data {

// Thread-safe: calls take turns. Those that wait or take long do so as
// LongWork, and can be cancelled. To free one never waits: its threads are
// cancelled, and the last of them frees what they used.
class IteratorHandle final : public StatefulObject {
 public:
  static constexpr Tag kTag = {"an iterator", DType::kResource};
  static TensorSpec Spec() { return {.dtype = kTag.dtype, .object = &kTag}; }

  explicit IteratorHandle(Dataset dataset);
  ~IteratorHandle() override;

  // As Iterator::Next. The tensors may be shared with the dataset.
  absl::StatusOr<bool> Next(Element& out);
  // Computes the next element, and keeps it for Next.
  absl::StatusOr<bool> HasNext();

  // The state is one string. It fits an iterator of a like dataset, whose
  // shuffles and caches in memory it also sets.
  std::string_view state_name() const override { return "ITERATOR"; }
  absl::StatusOr<StatefulObject::State> SaveState() override;
  absl::Status RestoreState(const StatefulObject::State& saved) override;

 private:
  class Turn;

  const Dataset dataset_;
  Context context_;
  IteratorPtr iterator_;
  std::optional<Element> peeked_;
  std::atomic<uint64_t> user_ = 0;  // The thread whose turn it is.
};

// Cancels all background threads of datasets, and gives them a second to end,
// as LongWork. Later iterators use none. It runs at exit; a frontend whose
// callbacks stop working before that calls it sooner.
void StopThreads();

}  // namespace tfn::data

#endif  // CORE_DATA_ITERATOR_HANDLE_H_
