#include "core/runtime/runner/segment_cache.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "core/compile/graph_layout.h"
#include "core/runtime/inspect/profiler.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor_list.h"
#include "core/threads/stack.h"

namespace tfn {
namespace {

// Short ranges, such as eager ops, are small and see many shapes.
size_t CapacityFor(const StepRange& range) {
  return std::clamp(16384 / (range.end - range.begin), 32, 512);
}

// Resident segments are outside the budget, and a graph may have thousands of
// caches. So only its first has many.
size_t IndexSizeFor(const StepRange& range) {
  if (range.begin > 0) return 4;
  return std::bit_floor(std::min<size_t>(CapacityFor(range) / 2, 64));
}

// The two sinks of SegmentCache::Describe. A method returns false to stop it.
struct KeyWriter {
  bool Word(int64_t word) {
    key.Append(word);
    return true;
  }
  bool Elements(const Tensor& tensor) {
    if (tensor.memory() != nullptr) {
      const absl::StatusOr<Tensor> on_host = tensor.In(nullptr);
      status = on_host.status();
      return status.ok() && Elements(*on_host);
    }
    if (IsPlain(tensor.dtype())) {
      key.AppendBytes(tensor.raw(), tensor.bytes());
    } else {
      for (const std::string& text : tensor.elements<std::string>())
        key.AppendBytes(text.data(), text.size());
    }
    return true;
  }

  CacheKey& key;
  absl::Status status;
};

// Compares a call with a stored key, which is faster than writing its own. It
// never reads past the end, as the words that matched say what follows.
struct KeyMatcher {
  bool Word(int64_t word) { return *next++ == word; }
  // Leaves strings and tensors on a device to the slower lookup.
  bool Elements(const Tensor& tensor) {
    return tensor.memory() == nullptr && IsPlain(tensor.dtype()) &&
           CacheKey::MatchBytes(next, tensor.raw(), tensor.bytes());
  }

  const int64_t* next;
};

// Makes `all_sizes`, if it is given, negative if a size is unknown.
template <typename Sink>
[[gnu::always_inline]] inline bool DescribeType(DType dtype, int64_t tag,
                                                DimsView shape, Sink& sink,
                                                int64_t* all_sizes = nullptr) {
  if (!sink.Word(tag << 16 | std::ssize(shape) << 8 | static_cast<int>(dtype)))
    return false;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (all_sizes != nullptr) *all_sizes |= shape[i];
    if (!sink.Word(shape[i])) return false;
  }
  return true;
}

// The shape of its value matters only if the variable's own is not fixed.
template <typename Sink>
[[gnu::always_inline]] inline bool DescribeVariable(Variable& variable,
                                                    Sink& sink) {
  const PartialShape& shape = variable.shape();
  const Tensor& value = variable.locked_value();
  const int64_t tag = 4 | (shape.has_rank() ? 2 : 0) | (value ? 1 : 0);
  int64_t all_sizes = shape.has_rank() ? 0 : kUnknown;
  return DescribeType(variable.dtype(), tag, shape.dims(), sink, &all_sizes) &&
         (all_sizes >= 0 || !value ||
          DescribeType(value.dtype(), 0, value.shape(), sink));
}

const CompiledSegment* SegmentIn(const Cache::Entry& entry) {
  return static_cast<const CompiledSegment*>(entry.item.get());
}

SegmentCache::SegmentPtr AsSegment(Cache::ItemPtr item) {
  return std::static_pointer_cast<const CompiledSegment>(std::move(item));
}

}  // namespace

SegmentCache::SegmentCache(const Graph& graph, int32_t step)
    : range_(graph, step),
      device_(GraphLayout::Of(graph).steps()[step].node->device),
      inputs_(range_.inputs.size()),
      cache_(CapacityFor(range_), IndexSizeFor(range_)) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const int32_t slot = inputs_[i].slot = range_.inputs[i];
    inputs_[i].is_resource =
        graph.info(GraphLayout::Of(graph).edge(slot)).dtype == DType::kResource;
    if (inputs_[i].is_resource) handles_.push_back(slot);
  }
}

// Gives `sink` the words of the call's key. The variables must be locked.
template <typename Sink>
[[gnu::always_inline]] inline bool SegmentCache::Describe(const Call& call,
                                                          Sink& sink) const {
  const bool has_aliases = call.locks.has_repeats();
  if (!sink.Word(reinterpret_cast<intptr_t>(call.device) | int{has_aliases}))
    return false;
  for (const Input& input : inputs_) {
    const Tensor& tensor = call.slots.tensor(input.slot);
    bool goes_on = false;
    if (IsIn(tensor.dtype(), kData)) [[likely]] {
      const bool is_pinned = input.is_pinned.load(std::memory_order_relaxed);
      goes_on =
          DescribeType(tensor.dtype(), int{is_pinned}, tensor.shape(), sink) &&
          (!is_pinned || sink.Elements(tensor));
    } else if (Variable* const variable = tensor.object_if<Variable>();
               variable != nullptr && input.is_resource) {
      goes_on = DescribeVariable(*variable, sink);
    } else if (const auto* const list = tensor.object_if<TensorList>()) {
      const int64_t tag = 8 | static_cast<int64_t>(list->layout());
      goes_on = DescribeType(list->dtype(), tag, list->element_shape(), sink);
    } else {  // No program looks into any other handle.
      goes_on = DescribeType(tensor.dtype(), 0, {}, sink);
    }
    if (!goes_on) return false;
  }
  if (!has_aliases) [[likely]]
    return true;
  // For each handle, the first slot that holds the same variable.
  const auto variable_in = [&](int32_t slot) {
    return call.slots.variable_if(slot);
  };
  return std::ranges::all_of(handles_, [&](int32_t slot) {
    return sink.Word(
        *std::ranges::find(handles_, variable_in(slot), variable_in));
  });
}

absl::Status SegmentCache::MakeKey(const Call& call, CacheKey& key) const {
  key.Clear();
  KeyWriter writer = {key};
  Describe(call, writer);
  return writer.status;
}

// Returns null if the segment would have to pin an input, and may not.
absl::StatusOr<SegmentCache::SegmentPtr> SegmentCache::FindOrCompile(
    const Call& call, CacheKey& key, bool may_pin) {
  TFN_RETURN_IF_ERROR(CheckStack());
  const std::scoped_lock lock(cache_.mutex());
  if (Cache::ItemPtr found = cache_.Find(key)) return AsSegment(found);
  // Another thread may have pinned more inputs since the key was made.
  TFN_RETURN_IF_ERROR(MakeKey(call, key));
  if (Cache::ItemPtr found = cache_.Find(key)) return AsSegment(found);

  const ProfileSpan span(
      [&] { return Activity{Work::kCompile, range_.graph.name()}; });
  std::vector<const Tensor*> values;
  std::vector<bool> pinned;
  for (const Input& input : inputs_) {
    values.push_back(&call.slots.tensor(input.slot));
    pinned.push_back(input.is_pinned);
  }
  TFN_ASSIGN_OR_RETURN(
      std::optional<Segment> segment,
      Specialize(range_, values, pinned, may_pin, call.device));
  if (!segment) return nullptr;
  TFN_ASSIGN_OR_RETURN(
      SegmentPtr compiled,
      CompiledSegment::Compile(range_, *std::move(segment), *call.device));
  // Keys that were made with fewer pins match no later call, and age out.
  for (size_t i = 0; i < pinned.size(); ++i) inputs_[i].is_pinned = pinned[i];
  TFN_RETURN_IF_ERROR(MakeKey(call, key));
  if (cache_.size() == 0) {
    lock_order_ = handles_;
    std::ranges::sort(lock_order_, {}, [&](int32_t slot) {
      const Variable* const variable = call.slots.variable_if(slot);
      return variable != nullptr ? variable->id() : 0;
    });
  }
  cache_.Add(key, compiled);
  return compiled;
}

// Sets `owner` if the segment could be evicted while it runs.
absl::StatusOr<const CompiledSegment*> SegmentCache::Find(
    const Call& call, const InputCheck* check, SegmentPtr& owner) {
  CacheKey key;
  TFN_RETURN_IF_ERROR(MakeKey(call, key));
  const Cache::Entry* const resident = cache_.FindResident(key);
  last_.store(resident, std::memory_order_release);
  if (resident != nullptr) return SegmentIn(*resident);
  if (check != nullptr) TFN_RETURN_IF_ERROR((*check)());
  TFN_ASSIGN_OR_RETURN(owner, FindOrCompile(call, key, true));
  return owner.get();
}

[[gnu::always_inline]] inline absl::Status SegmentCache::RunOnce(
    Slots& slots, const InputCheck* check, Interrupts::Watch& watch,
    int32_t& end) {
  const Cache::Entry* const last = last_.load(std::memory_order_acquire);
  VariableLocks locks(slots, last != nullptr ? lock_order_ : handles_);
  if (!locks.LockUnlessCancelled()) return Postponed();
  TFN_ASSIGN_OR_RETURN(const Device* const device, ChooseDevice());
  SegmentPtr owner;
  const CompiledSegment* segment = nullptr;
  if (KeyMatcher matcher = {last != nullptr ? last->key.data() : nullptr};
      last != nullptr && Describe({device, slots, locks}, matcher)) [[likely]] {
    segment = SegmentIn(*last);
  } else {
    TFN_ASSIGN_OR_RETURN(segment, Find({device, slots, locks}, check, owner));
    if (segment->is_heavy() && watch.IsDue()) {
      // To begin may take the frontend's own lock, which a forking thread holds
      // while it waits for ours.
      locks.Unlock();
      watch.Begin();
      return Postponed();  // The caller serves the interrupt that now waits.
    }
  }
  end = segment->end();
  return segment->Run(slots, locks);
}

absl::StatusOr<int32_t> SegmentCache::Run(Slots& slots,
                                          const InputCheck* check) {
  Interrupts::Watch watch;
  for (Interrupts::Backoff backoff;; backoff.BeforeRepeat()) {
    int32_t end = 0;
    const absl::Status status = RunOnce(slots, check, watch, end);
    Cache::Trim();
    if (status.ok()) [[likely]]
      return end;
    TFN_RETURN_IF_ERROR(CheckMayRepeat(status));
  }
}

absl::StatusOr<SegmentCache::SegmentPtr> SegmentCache::LastUsed(Slots& slots) {
  bool has_types = true;
  for (const int32_t slot : range_.inputs) {
    const ValueInfo& info =
        range_.graph.info(GraphLayout::Of(range_.graph).edge(slot));
    if (!slots[slot] && !info.is_handle() && info.shape.is_known()) {
      TFN_ASSIGN_OR_RETURN(slots[slot],
                           Tensor::Allocate(info.dtype, info.shape.dims()));
    }
    has_types &= static_cast<bool>(slots[slot]);
  }
  if (const Cache::Entry* const last = last_) return AsSegment(last->item);
  if (const std::scoped_lock lock(cache_.mutex());
      cache_.size() > 0 || !has_types) {
    return AsSegment(cache_.Newest());
  }
  VariableLocks locks(slots, handles_);
  if (!locks.LockUnlessCancelled()) return Postponed();
  TFN_ASSIGN_OR_RETURN(const Device* const device, ChooseDevice());
  CacheKey key;
  return FindOrCompile({device, slots, locks}, key, false);
}

size_t SegmentCache::size() {
  const std::scoped_lock lock(cache_.mutex());
  return cache_.size();
}

}  // namespace tfn
