#include "core/serialize/checkpoint/optimizer_state.h"

#include <algorithm>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "core/autodiff/optimizer.h"
#include "core/tensor/variable.h"

namespace tfn {
namespace {

struct SlotName {
  std::string_view list;  // In Keras 3, with one for each trained variable.
  std::string_view older;
};

absl::Span<const SlotName> SlotNamesOf(const Optimizer& optimizer) {
  static constexpr SlotName kSgd[] = {{"momentums", "momentum"}};
  static constexpr SlotName kAdam[] = {
      {"_momentums", "m"}, {"_velocities", "v"}, {"_velocity_hats", "vhat"}};
  const bool is_sgd = std::holds_alternative<SgdRule>(optimizer.options().rule);
  return {is_sgd ? kSgd : kAdam, optimizer.num_slots()};
}

// A variable of its own that holds `value`, or null for a null one.
absl::StatusOr<Tensor> Holding(const Tensor& value) {
  if (!value) return value;
  Tensor handle = Variable::New(value.dtype(), PartialShape(value.shape()),
                                {"unclaimed", /*trainable=*/false});
  TFN_RETURN_IF_ERROR(handle.object<Variable>().Write(value));
  return handle;
}

// For each variable, its handle and then those of its slots, with null for what
// is not known.
absl::StatusOr<std::vector<std::vector<Tensor>>> TrainedBy(
    Optimizer& optimizer) {
  std::vector<std::vector<Tensor>> all;
  for (const Tensor& handle : optimizer.seen()) {
    TFN_ASSIGN_OR_RETURN(const Values slots, optimizer.SlotsFor(handle));
    all.push_back({handle});
    for (const Value& slot : slots) all.back().push_back(slot.tensor());
  }
  for (UnclaimedSlots::Entry& entry : optimizer.unclaimed()->Rest()) {
    entry.slots.insert(entry.slots.begin(), entry.weights);
    all.emplace_back();
    for (const Tensor& value : entry.slots) {
      TFN_ASSIGN_OR_RETURN(all.back().emplace_back(), Holding(value));
    }
  }
  return all;
}

}  // namespace

absl::StatusOr<std::vector<NamedVariable>> VariablesToSave(
    Optimizer& optimizer) {
  std::vector<NamedVariable> named = {
      {"_iterations", optimizer.iterations()},
      {"_learning_rate", optimizer.learning_rate()}};
  // Keras makes the first two slots of all variables before any third.
  std::vector<Tensor> all = {optimizer.iterations(), optimizer.learning_rate()};
  std::vector<Tensor> thirds;
  const absl::Span<const SlotName> names = SlotNamesOf(optimizer);
  TFN_ASSIGN_OR_RETURN(const auto trained, TrainedBy(optimizer));
  for (size_t i = 0; i < trained.size(); ++i) {
    if (trained[i][0]) {
      named.push_back({absl::StrCat(kTrainedList, "/", i), trained[i][0]});
    }
    for (size_t k = 0; k < std::min(names.size(), trained[i].size() - 1); ++k) {
      const Tensor& slot = trained[i][k + 1];
      if (!slot) continue;
      named.push_back({absl::StrCat(names[k].list, "/", i), slot});
      (k < 2 ? all : thirds).push_back(slot);
    }
  }
  all.insert(all.end(), thirds.begin(), thirds.end());
  for (size_t i = 0; i < all.size(); ++i) {
    named.push_back({absl::StrCat("_variables/", i), all[i]});
  }
  return named;
}

OptimizerObjects FindOptimizerObjects(absl::Span<const SavedObject> objects,
                                      int object, const Optimizer& optimizer) {
  const SavedObject& self = objects[object];
  const auto either = [&](std::string_view name, std::string_view older) {
    return self.Find(name) >= 0 ? self.Find(name) : self.Find(older);
  };
  OptimizerObjects found = {either("_iterations", "iter"),
                            either("_learning_rate", "learning_rate")};
  const auto items = [&](std::string_view list) {
    const int number = self.Find(list);
    return number < 0 ? absl::Span<const SavedObject::Child>()
                      : objects[number].children;
  };
  const absl::Span<const SlotName> names = SlotNamesOf(optimizer);
  // Each of these maps to a place in `found.trained`.
  absl::flat_hash_map<std::string_view, size_t> by_index;
  absl::flat_hash_map<int, size_t> by_variable;
  const auto add = [&](int variable) {
    const size_t end = found.trained.size();
    const size_t place =
        variable < 0 ? end : by_variable.emplace(variable, end).first->second;
    if (place == end) {
      found.trained.push_back({variable, std::vector<int>(names.size(), -1)});
    }
    return place;
  };

  for (const auto& [index, variable] : items(kTrainedList)) {
    by_index[index] = add(variable);
  }
  for (size_t k = 0; k < names.size(); ++k) {
    for (const auto& [index, slot] : items(names[k].list)) {
      if (!by_index.contains(index)) by_index[index] = add(-1);
      found.trained[by_index[index]].slots[k] = slot;
    }
    for (const SavedObject::Slot& slot : self.slots) {
      if (slot.name != names[k].older) continue;
      const size_t place = add(slot.variable);
      found.trained[place].slots[k] = slot.object;
    }
  }
  return found;
}

}  // namespace tfn
