#include "core/serialize/checkpoint/optimizer_state.h"

#include <string>

#include "absl/container/flat_hash_map.h"
#include "core/autodiff/optimizer.h"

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
  const std::vector<Tensor> trained = optimizer.seen();
  for (size_t i = 0; i < trained.size(); ++i) {
    named.push_back({absl::StrCat("_trainable_variables/", i), trained[i]});
    TFN_ASSIGN_OR_RETURN(const Values slots, optimizer.SlotsFor(trained[i]));
    for (size_t k = 0; k < slots.size(); ++k) {
      named.push_back({absl::StrCat(names[k].list, "/", i), slots[k].tensor()});
      (k < 2 ? all : thirds).push_back(slots[k].tensor());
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
  absl::flat_hash_map<int, size_t> places;
  const auto slots_of = [&](int variable) -> std::vector<int>& {
    const auto [place, is_new] = places.emplace(variable, found.trained.size());
    if (is_new) {
      found.trained.push_back({variable, std::vector<int>(names.size(), -1)});
    }
    return found.trained[place->second].slots;
  };

  absl::flat_hash_map<std::string_view, int> variables;
  for (const auto& [index, variable] : items("_trainable_variables")) {
    variables[index] = variable;
    slots_of(variable);
  }
  for (size_t k = 0; k < names.size(); ++k) {
    for (const auto& [index, slot] : items(names[k].list)) {
      if (variables.contains(index)) slots_of(variables[index])[k] = slot;
    }
    for (const SavedObject::Slot& slot : self.slots) {
      if (slot.name == names[k].older) slots_of(slot.variable)[k] = slot.object;
    }
  }
  return found;
}

}  // namespace tfn
