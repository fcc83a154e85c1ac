#include "core/runtime/runner/site.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <string>
#include <utility>

#include "absl/hash/hash.h"
#include "core/compile/graph_schedule.h"
#include "core/runtime/inspect/profiler.h"
#include "core/runtime/runner/device_scope.h"
#include "core/tensor/elements.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor_list.h"
#include "core/tensor/variable.h"
#include "core/threads/cancel.h"
#include "core/threads/long_work.h"

namespace tfn {
namespace {

constexpr int kLeastCapacity = 32;
constexpr size_t kMostDropped = 8192;

// Short stretches, such as eager ops, are small and see many shapes.
size_t CapacityFor(const Stretch& stretch) {
  return std::clamp(16384 / (stretch.end - stretch.begin), kLeastCapacity, 512);
}

template <typename Key>
void AppendType(DType dtype, int64_t tag, DimsView shape, Key& key) {
  key.push_back(static_cast<int64_t>(dtype) | std::ssize(shape) << 8 |
                tag << 16);
  for (int64_t size : shape) key.push_back(size);
}

template <typename Key>
absl::Status AppendValue(const Tensor& tensor, Key& key) {
  TFN_ASSIGN_OR_RETURN(const Tensor value, tensor.In(nullptr));
  if (IsFloat(value.dtype())) {
    for (int64_t i = 0; i < value.num_elements(); ++i) {
      key.push_back(std::bit_cast<int64_t>(DoubleAt(value, i)));
    }
  } else if (IsPlain(value.dtype())) {
    for (int64_t i = 0; i < value.num_elements(); ++i)
      key.push_back(IntAt(value, i));
  } else {
    std::string bits;
    AppendBits(value, bits);
    key.insert(key.end(), bits.begin(), bits.end());
  }
  return absl::OkStatus();
}

}  // namespace

// Holds the locks of the distinct variables in some slots.
class Site::VariableLocks final : public CompiledSegment::Locks {
 public:
  VariableLocks(const Tensor* slots, absl::Span<const int32_t> handles,
                LongWork& waiting) {
    for (size_t i = 0; i < handles.size(); ++i) {
      held_.push_back({&slots[handles[i]].object<Variable>(), i});
    }
    if (held_.size() > 1) {
      std::ranges::sort(held_, {}, [](const Held& held) {
        return std::pair(held.variable->id(), held.position);
      });
    }
    while (locked_ < held_.size() &&
           (IsRepeat(locked_) ||
            held_[locked_].variable->mutex().LockUnlessCancelled(waiting))) {
      ++locked_;
    }
  }
  VariableLocks(const VariableLocks&) = delete;
  VariableLocks& operator=(const VariableLocks&) = delete;
  ~VariableLocks() { Unlock(); }

  bool has_all() const { return locked_ == held_.size(); }

  void Lock() override {
    for (; locked_ < held_.size(); ++locked_) {
      if (!IsRepeat(locked_)) held_[locked_].variable->mutex().lock();
    }
  }
  void Unlock() override {
    while (locked_ > 0) {
      if (!IsRepeat(--locked_)) held_[locked_].variable->mutex().unlock();
    }
  }

  // Appends which of the handles are of one variable.
  void AppendAliases(Key& key) const {
    for (size_t i = 0; i < held_.size(); ++i) {
      if (!IsRepeat(i)) continue;
      key.push_back(static_cast<int64_t>(held_[i - 1].position));
      key.push_back(static_cast<int64_t>(held_[i].position));
    }
  }

 private:
  struct Held {
    Variable* variable;
    size_t position;
  };

  bool IsRepeat(size_t i) const {
    return i > 0 && held_[i].variable == held_[i - 1].variable;
  }

  absl::InlinedVector<Held, 64> held_;
  size_t locked_ = 0;
};

Site::Site(const Graph& graph, int32_t step)
    : stretch_(graph, step),
      device_(GraphSchedule::Of(graph).steps()[step].node->device),
      pinned_(stretch_.inputs.size()),
      capacity_(CapacityFor(stretch_)) {
  for (int32_t slot : stretch_.inputs) {
    if (graph.info(GraphSchedule::Of(graph).edge(slot)).dtype ==
        DType::kResource) {
      variables_.push_back(slot);
    }
  }
}

absl::StatusOr<int32_t> Site::Run(Tensor* slots) {
  Interrupts::Watch watch;
  for (Interrupts::Backoff backoff;; backoff.BeforeRepeat()) {
    absl::StatusOr<int32_t> end = RunOnce(slots, watch);
    CacheShare::Trim();
    if (end.ok()) return end;
    TFN_RETURN_IF_ERROR(CheckMayRepeat(end.status()));
  }
}

absl::StatusOr<int32_t> Site::RunOnce(Tensor* slots, Interrupts::Watch& watch) {
  for (bool has_asked = false;; has_asked = true) {
    LongWork work;
    VariableLocks locks(slots, variables_, work);
    TFN_ASSIGN_OR_RETURN(const SegmentPtr segment, Find(slots, locks, true));
    if (segment->is_heavy() && !has_asked && !Interrupts::AreWatched()) {
      // To begin may take the frontend's own lock, which a forking thread holds
      // while it waits for ours.
      locks.Unlock();
      // The watch starts with an interrupt, which the caller serves.
      if (watch.Begin()) return Postponed();
      continue;
    }
    if (segment->is_long()) work.Begin();
    TFN_RETURN_IF_ERROR(segment->Run(slots, locks));
    return segment->end();
  }
}

Site::SegmentPtr Site::FindForShortcut(const Tensor* slots,
                                       std::vector<bool>& pinned) {
  LongWork waiting;
  const VariableLocks locks(slots, variables_, waiting);
  SegmentPtr segment = Find(slots, locks, true).value_or(nullptr);
  // No pin is ever undone, so these include all that the segment was made with.
  const std::scoped_lock lock(mutex_);
  pinned = pinned_;
  return segment;
}

absl::StatusOr<std::vector<Site::SegmentPtr>> Site::Segments(Tensor* slots) {
  std::vector<SegmentPtr> segments;
  {
    const std::scoped_lock lock(mutex_);
    for (const Entry& entry : entries_) segments.push_back(entry.segment);
  }
  bool has_types = true;
  for (int32_t slot : stretch_.inputs) {
    const ValueInfo& info =
        stretch_.graph.info(GraphSchedule::Of(stretch_.graph).edge(slot));
    if (!slots[slot] && !info.is_handle() && info.shape.is_known()) {
      TFN_ASSIGN_OR_RETURN(slots[slot],
                           Tensor::Allocate(info.dtype, info.shape.dims()));
    }
    has_types &= static_cast<bool>(slots[slot]);
  }
  if (segments.empty() && has_types) {
    LongWork waiting;
    const VariableLocks locks(slots, variables_, waiting);
    TFN_ASSIGN_OR_RETURN(SegmentPtr segment, Find(slots, locks, false));
    if (segment != nullptr) segments.push_back(std::move(segment));
  }
  return segments;
}

absl::Status Site::MakeKey(const Device& device, const Tensor* slots,
                           const VariableLocks& locks, Key& key) const {
  key.push_back(reinterpret_cast<intptr_t>(&device));
  for (size_t i = 0; i < stretch_.inputs.size(); ++i) {
    const Tensor& tensor = slots[stretch_.inputs[i]];
    if (tensor.dtype() == DType::kResource) {
      auto& variable = tensor.object<Variable>();
      const Tensor& value = variable.locked_value();
      AppendType(variable.dtype(), variable.shape().has_rank() ? 1 : 0,
                 variable.shape().dims(), key);
      AppendType(variable.dtype(), value ? 1 : 0,
                 value ? DimsView(value.shape()) : DimsView(), key);
    } else if (tensor.dtype() == DType::kVariant) {
      const auto& list = tensor.object<TensorList>();
      AppendType(list.dtype(), static_cast<int64_t>(list.layout()),
                 list.element_shape(), key);
    } else {
      AppendType(tensor.dtype(), 0, tensor.shape(), key);
      if (pinned_[i]) TFN_RETURN_IF_ERROR(AppendValue(tensor, key));
    }
  }
  locks.AppendAliases(key);
  return absl::OkStatus();
}

absl::StatusOr<Site::SegmentPtr> Site::Find(const Tensor* slots,
                                            const VariableLocks& locks,
                                            bool may_pin) {
  if (!locks.has_all()) return Postponed();
  const Device* device = device_;
  if (device == nullptr) {
    TFN_ASSIGN_OR_RETURN(device, CurrentDevice());
  }
  const std::scoped_lock lock(mutex_);
  Key key;
  TFN_RETURN_IF_ERROR(MakeKey(*device, slots, locks, key));
  if (!entries_.empty() && DimsView(entries_.front().key) == DimsView(key))
      [[likely]] {
    entries_.front().has_run = true;
    return entries_.front().segment;
  }
  if (const auto found = index_.find(DimsView(key)); found != index_.end()) {
    entries_.splice(entries_.begin(), entries_, found->second);
    entries_.front().has_run = true;
    return entries_.front().segment;
  }

  const ProfileSpan span(
      [&] { return Activity{Work::kCompile, stretch_.graph.name()}; });
  std::vector<const Tensor*> inputs;
  inputs.reserve(stretch_.inputs.size());
  for (int32_t slot : stretch_.inputs) inputs.push_back(&slots[slot]);
  std::vector<bool> pinned = pinned_;
  TFN_ASSIGN_OR_RETURN(std::optional<Segment> segment,
                       Specialize(stretch_, inputs, pinned, may_pin));
  if (!segment) return nullptr;
  TFN_ASSIGN_OR_RETURN(
      SegmentPtr compiled,
      CompiledSegment::Compile(stretch_, *std::move(segment), *device));
  if (pinned != pinned_) {  // The old keys lack the new values.
    pinned_ = std::move(pinned);
    index_.clear();
    entries_.clear();
    bytes_ = 0;
    key.clear();
    TFN_RETURN_IF_ERROR(MakeKey(*device, slots, locks, key));
  }
  Add(key, compiled);
  return compiled;
}

// A key that comes back after it was dropped shows that the cache is too small,
// as for a loop over `x[:i]`. Shapes that are seen once never make it grow.
void Site::Add(DimsView key, SegmentPtr segment) {
  if (dropped_.erase(absl::HashOf(key)) > 0) ++capacity_;
  entries_.push_front({{key.begin(), key.end()}, std::move(segment)});
  index_.emplace(entries_.front().key, entries_.begin());
  for (Entry& entry : entries_) {
    if (!std::exchange(entry.has_run, false)) break;
    bytes_ -= entry.bytes;
    bytes_ += entry.bytes = entry.segment->KeptBytes();
  }
  entries_.front().has_run = true;  // It is about to.
  while (entries_.size() > capacity_) DropOldest();
  UpdateShare();
}

Site::SegmentPtr Site::DropOldest() {
  Entry& oldest = entries_.back();
  if (dropped_.size() == kMostDropped) dropped_.clear();
  dropped_.insert(absl::HashOf(DimsView(oldest.key)));
  bytes_ -= oldest.bytes;
  index_.erase(DimsView(oldest.key));
  SegmentPtr segment = std::move(oldest.segment);
  entries_.pop_back();
  return segment;
}

// The segment that was used last is always kept, so one alone is not counted.
void Site::UpdateShare() {
  if (!share_ && entries_.size() > 1) {
    share_.emplace([this]() -> SegmentPtr {
      const std::unique_lock lock(mutex_, std::try_to_lock);
      if (!lock || entries_.size() < 2) return nullptr;
      SegmentPtr segment = DropOldest();
      UpdateShare();
      return segment;
    });
  }
  if (share_) share_->Set(entries_.size() > 1 ? bytes_ : 0);
}

}  // namespace tfn
