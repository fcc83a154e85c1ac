#include "core/autodiff/unclaimed_slots.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <string_view>
#include <utility>

#include "core/tensor/elements.h"
#include "core/tensor/status.h"
#include "core/tensor/variable.h"

namespace tfn {
namespace {

using Entry = UnclaimedSlots::Entry;

std::string_view BytesOf(const Tensor& tensor) {
  if (!tensor || !IsPlain(tensor.dtype())) return {};
  return {static_cast<const char*>(tensor.raw()), tensor.bytes()};
}

size_t HashOf(const Tensor& tensor) {
  return std::hash<std::string_view>()(BytesOf(tensor));
}

std::string TypeText(const Tensor& tensor) {
  return absl::StrCat(tensor.dtype(), ShapeText(tensor.shape()));
}

std::string TypeText(const Entry& entry) {
  const auto slot = std::ranges::find_if(entry.slots, &Tensor::operator bool);
  return TypeText(slot == entry.slots.end() ? entry.weights : *slot);
}

// A variable that never had a gradient has the same value at any step.
bool WasMoving(const Entry& entry) {
  return std::ranges::any_of(entry.slots, [](const Tensor& slot) {
    return BytesOf(slot).find_first_not_of('\0') != std::string_view::npos;
  });
}

}  // namespace

UnclaimedSlots::UnclaimedSlots(std::vector<Entry> entries) {
  for (Entry& entry : entries) {
    hashes_.push_back(HashOf(entry.weights));
    entries_.emplace_back(std::move(entry));
    List(entries_.size() - 1);
  }
}

bool UnclaimedSlots::WaitsForPath(size_t index) const {
  return trusts_paths_ && entries_[index]->has_path;
}

void UnclaimedSlots::List(size_t index) {
  if (entries_[index]->weights) by_hash_[hashes_[index]].insert(index);
  if (!WaitsForPath(index)) by_type_[TypeText(*entries_[index])].insert(index);
}

void UnclaimedSlots::Unlist(size_t index) {
  const auto erase = [&](auto& lists, const auto& key) {
    lists[key].erase(index);
    if (lists[key].empty()) lists.erase(key);
  };
  erase(by_hash_, hashes_[index]);
  erase(by_type_, TypeText(*entries_[index]));
}

std::optional<size_t> UnclaimedSlots::FindByValue(const Tensor& value) const {
  const auto found = by_hash_.find(HashOf(value));
  if (found == by_hash_.end()) return std::nullopt;
  for (const size_t index : found->second) {
    if (SameBits(entries_[index]->weights, value)) return index;
  }
  return std::nullopt;
}

absl::StatusOr<std::vector<SlotValues>> UnclaimedSlots::Claim(
    absl::Span<const Tensor> handles) {
  const std::scoped_lock lock(mutex_);
  std::vector<SlotValues> claimed(handles.size());
  if (by_hash_.empty() && by_type_.empty()) return claimed;
  std::vector<Tensor> values;
  for (const Tensor& handle : handles) {
    TFN_ASSIGN_OR_RETURN(const Tensor value, handle.object<Variable>().Read());
    TFN_ASSIGN_OR_RETURN(values.emplace_back(), value.In(nullptr));
  }

  std::vector<std::optional<size_t>> chosen(handles.size());
  const auto undo = [&] {
    for (std::optional<size_t>& index : chosen) {
      if (index) List(*std::exchange(index, std::nullopt));
    }
  };
  for (size_t i = 0; i < values.size(); ++i) {
    chosen[i] = FindByValue(values[i]);
    if (!chosen[i]) continue;
    Unlist(*chosen[i]);
    is_same_step_ |= WasMoving(*entries_[*chosen[i]]);
  }
  if (!is_same_step_) {
    undo();
    for (size_t i = 0; i < values.size(); ++i) {
      const auto alike = by_type_.find(TypeText(values[i]));
      if (alike != by_type_.end())
        Unlist(*(chosen[i] = *alike->second.begin()));
    }
    const size_t stray =
        std::ranges::find(chosen, std::optional<size_t>()) - chosen.begin();
    if (stray < chosen.size() && !by_type_.empty()) {
      const std::string other = by_type_.begin()->first;
      undo();
      return ValueError(
          "the optimizer's state in the checkpoint does not match: it has none "
          "for variable `",
          handles[stray].object<Variable>().name(), "`, which is ",
          TypeText(values[stray]), ", but has some for one of ", other,
          ". Restore the model that was saved with it, or use a new optimizer "
          "and do not restore that.");
    }
  }
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (!chosen[i]) continue;
    claimed[i] = std::exchange(entries_[*chosen[i]], std::nullopt)->slots;
  }
  return claimed;
}

void UnclaimedSlots::TrustPaths() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(trusts_paths_, true)) return;
  by_type_.clear();
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (entries_[i]) List(i);
  }
}

void UnclaimedSlots::Drop(size_t index) {
  const std::scoped_lock lock(mutex_);
  if (!entries_[index]) return;
  Unlist(index);
  entries_[index].reset();
}

std::vector<Entry> UnclaimedSlots::Rest() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Entry> rest;
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (entries_[i] && !WaitsForPath(i)) rest.push_back(*entries_[i]);
  }
  return rest;
}

}  // namespace tfn
