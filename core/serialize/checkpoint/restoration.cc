#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/autodiff/optimizer.h"
#include "core/ops/math/math.h"
#include "core/serialize/checkpoint/checkpoint.h"
#include "core/serialize/checkpoint/optimizer_state.h"
#include "core/tensor/stateful_object.h"
#include "core/tensor/variable.h"
#include "core/trace/trace.h"

namespace tfn {
namespace {

using enum SavedObject::Kind;

uint64_t IdOf(const Tensor& handle) { return handle.object<Variable>().id(); }

std::string TypeText(const Bundle::Entry& entry) {
  const std::optional<DType> dtype = DTypeFromNumber(entry.dtype);
  return dtype ? absl::StrCat(*dtype, ShapeText(entry.shape))
               : absl::StrCat("of the dtype number ", entry.dtype);
}

}  // namespace

// One call of Restore. It checks everything, then reads everything, and only
// then writes.
class Restoration::Round {
 public:
  explicit Round(Restoration& whole) : whole_(whole) {}

  // With `may_cast`, the checkpoint may have the value as any kind of float.
  void Add(int object, const Tensor& handle, bool may_cast = false) {
    if (handle.object_if<Variable>() == nullptr)
      return AddStateful(object, StatefulObject::Behind(handle));
    if (object < 0 || whole_.HasRestored(handle) ||
        !ids_.insert(IdOf(handle)).second) {
      return;
    }
    TensorSpec spec = TensorSpec::Of(handle);
    if (const Bundle::Entry* const entry = EntryOf(object); entry && may_cast) {
      const std::optional<DType> stored = DTypeFromNumber(entry->dtype);
      if (stored && IsFloat(*stored)) spec.inner = *stored;
    }
    Check(object, spec, handle.object<Variable>().name());
    matches_.push_back({object, handle});
    receivers_.emplace(object, handle);
  }

  // After all the variables.
  void Add(int object, Optimizer& optimizer) {
    if (std::ranges::count(plans_, &optimizer, &Plan::optimizer) > 0) return;
    const auto pending = whole_.pending_.find(IdOf(optimizer.iterations()));
    if (pending != whole_.pending_.end())
      return Continue(optimizer, pending->second);
    const OptimizerObjects found =
        FindOptimizerObjects(whole_.objects_, object, optimizer);
    Add(found.iterations, optimizer.iterations());
    Add(found.learning_rate, optimizer.learning_rate(), /*may_cast=*/true);
    // Either may have had its value by another path.
    used_.insert(used_.end(), {found.iterations, found.learning_rate});
    Plan& plan = plans_.emplace_back(Plan{&optimizer, /*is_first=*/true});
    for (const Trained& trained : found.trained) {
      const Tensor handle = ReceiverOf(trained.variable);
      CheckSlots(trained, handle);
      if (handle) {
        plan.matched.push_back({handle, trained});
      } else {
        plan.unmatched.push_back(trained);
        if (HasSlots(trained)) Want(trained.variable);
        if (!HasPath(trained.variable)) used_.push_back(trained.variable);
      }
    }
  }

  absl::Status Finish() {
    if (!differences_.empty()) {
      return ValueError(
          "the checkpoint does not match, and nothing was restored:\n  ",
          absl::StrJoin(differences_, "\n  "));
    }
    for (auto& [key, value] : values_) {
      TFN_ASSIGN_OR_RETURN(value, whole_.bundle_->Read(key));
    }
    for (Plan& plan : plans_) {
      if (plan.is_first) TFN_RETURN_IF_ERROR(PairTheRest(plan));
    }
    TFN_RETURN_IF_ERROR(WriteStates());
    for (const Match& match : matches_) {
      TFN_RETURN_IF_ERROR(Write(match.object, match.handle));
    }
    for (Plan& plan : plans_) TFN_RETURN_IF_ERROR(Write(plan));
    for (const int object : used_) {
      if (object >= 0) whole_.is_used_[object] = true;
    }
    return absl::OkStatus();
  }

 private:
  using Trained = OptimizerObjects::Trained;

  // What this round does to an optimizer.
  struct Plan {
    Optimizer* optimizer;
    bool is_first;
    std::vector<std::pair<Tensor, Trained>> matched;  // By their paths.
    // The rest is for the first round.
    std::vector<Trained> unmatched;
    std::vector<Tensor> others;  // Variables that it has seen, but not matched.
    std::vector<SlotValues> slots_of_others;
    std::shared_ptr<UnclaimedSlots> unclaimed;
    PendingSlots pending;
  };

  struct Stateful {
    int object;
    StatefulObject* receiver;
    std::string start;  // Of its keys.
    StatefulObject::State state;
  };

  void AddStateful(int object, StatefulObject* receiver) {
    if (object < 0 || receiver == nullptr ||
        whole_.restored_objects_.contains(receiver->id()) ||
        std::ranges::count(states_, receiver, &Stateful::receiver) > 0) {
      return;
    }
    const SavedObject& saved = whole_.objects_[object];
    // The text may also be the whole key of one of its tensors.
    const std::string name =
        absl::StrCat("/.ATTRIBUTES/", receiver->state_name());
    const size_t place = saved.text.rfind(name);
    if (saved.kind == kResource && place != std::string::npos)
      return states_.push_back(
          {object, receiver, saved.text.substr(0, place + name.size())});
    differences_.push_back(absl::StrCat(
        "`", absl::Utf8SafeCHexEscape(Paths().Of(object)), "` is ",
        receiver->tag().name, " in the program, but not in the checkpoint"));
  }

  // Only an object itself can tell whether a state fits. So if one refuses,
  // those before it get their old states back.
  absl::Status WriteStates() {
    const Bundle::Entries& entries = whole_.bundle_->entries();
    for (Stateful& each : states_) {
      const std::string& start = each.start;
      for (auto entry = entries.lower_bound(start);
           entry != entries.end() && entry->first.starts_with(start); ++entry) {
        TFN_ASSIGN_OR_RETURN(each.state[entry->first.substr(start.size())],
                             whole_.bundle_->Read(entry->first));
      }
    }
    std::vector<absl::StatusOr<StatefulObject::State>> old;
    for (const Stateful& each : states_) {
      if (&each != &states_.back()) old.push_back(each.receiver->SaveState());
      const absl::Status status = each.receiver->RestoreState(each.state);
      if (status.ok()) continue;
      for (size_t i = 0; &states_[i] != &each; ++i) {
        if (old[i].ok())
          states_[i].receiver->RestoreState(*old[i]).IgnoreError();
      }
      return Prefixed(
          absl::StrCat("cannot restore `",
                       absl::Utf8SafeCHexEscape(Paths().Of(each.object)), "`"),
          status);
    }
    for (const Stateful& each : states_) {
      used_.push_back(each.object);
      whole_.restored_objects_.insert(each.receiver->id());
    }
    return absl::OkStatus();
  }

  static bool HasSlots(const Trained& trained) {
    return std::ranges::any_of(trained.slots, [](int k) { return k >= 0; });
  }

  void Continue(Optimizer& optimizer, const PendingSlots& pending) {
    if (pending.unclaimed.lock() != optimizer.unclaimed()) return;
    Plan& plan = plans_.emplace_back(Plan{&optimizer, /*is_first=*/false});
    for (const auto& [object, handle] : receivers_) {
      const auto found = pending.by_variable.find(object);
      if (found == pending.by_variable.end()) continue;
      CheckSlots(found->second.objects, handle);
      plan.matched.push_back({handle, found->second.objects});
    }
  }

  // A slot has the type of its variable, or if that is unknown, of the first.
  void CheckSlots(const Trained& trained, const Tensor& handle) {
    const Bundle::Entry* model = EntryOf(trained.variable);
    for (const int slot : trained.slots) {
      if (slot < 0) continue;
      if (model == nullptr) model = EntryOf(slot);
      TensorSpec spec = {DType::kResource};
      if (model != nullptr) {
        spec = {DType::kResource, model->shape,
                DTypeFromNumber(model->dtype).value_or(DType::kInvalid)};
      }
      Check(slot, spec, handle ? handle.object<Variable>().name() : "?");
      used_.push_back(slot);
    }
  }

  // Finds the slots of the variables that the optimizer has seen, but that have
  // no path. Those that get none start afresh.
  absl::Status PairTheRest(Plan& plan) {
    std::vector<UnclaimedSlots::Entry> entries;
    for (const Trained& trained : plan.unmatched) {
      PendingSlots::Slots& pending =
          plan.pending.by_variable[trained.variable] = {trained};
      if (!HasSlots(trained)) continue;
      pending.entry = entries.size();
      entries.push_back({ValueOf(trained.variable), SlotsOf(trained),
                         HasPath(trained.variable)});
    }
    plan.unclaimed = std::make_shared<UnclaimedSlots>(std::move(entries));
    plan.pending.unclaimed = plan.unclaimed;
    if (!plan.matched.empty()) plan.unclaimed->TrustPaths();
    std::set<uint64_t> matched;
    for (const auto& each : plan.matched) matched.insert(IdOf(each.first));
    plan.others = plan.optimizer->seen();
    std::erase_if(plan.others, [&](const Tensor& each) {
      return matched.contains(IdOf(each));
    });
    TFN_ASSIGN_OR_RETURN(plan.slots_of_others,
                         plan.unclaimed->Claim(plan.others));
    return absl::OkStatus();
  }

  absl::Status Write(Plan& plan) {
    Optimizer& optimizer = *plan.optimizer;
    PendingSlots& pending = whole_.pending_[IdOf(optimizer.iterations())];
    if (plan.is_first) {
      pending = std::move(plan.pending);
      optimizer.set_unclaimed(plan.unclaimed);
    }
    for (size_t i = 0; i < plan.others.size(); ++i) {
      TFN_RETURN_IF_ERROR(
          optimizer.SetSlots(plan.others[i], plan.slots_of_others[i]));
    }
    for (const auto& [handle, trained] : plan.matched) {
      TFN_RETURN_IF_ERROR(optimizer.SetSlots(handle, SlotsOf(trained)));
      const auto found = pending.by_variable.find(trained.variable);
      const std::shared_ptr<UnclaimedSlots> unclaimed =
          pending.unclaimed.lock();
      if (found == pending.by_variable.end() || unclaimed == nullptr) continue;
      unclaimed->TrustPaths();
      if (found->second.entry) unclaimed->Drop(*found->second.entry);
    }
    return absl::OkStatus();
  }

  Tensor ReceiverOf(int object) const {
    if (object < 0) return {};
    const auto fresh = receivers_.find(object);
    return fresh != receivers_.end() ? fresh->second
                                     : whole_.receivers_[object];
  }

  const ObjectPaths& Paths() {
    if (!paths_) paths_.emplace(whole_.objects_);
    return *paths_;
  }
  bool HasPath(int variable) {
    return variable >= 0 && !Paths().IsOnlyTrained(variable);
  }

  // Has Finish read the value of `object`, if it has one.
  void Want(int object) {
    if (EntryOf(object) != nullptr) values_[whole_.objects_[object].text];
  }
  Tensor ValueOf(int object) {
    return EntryOf(object) ? values_[whole_.objects_[object].text] : Tensor();
  }
  SlotValues SlotsOf(const Trained& trained) {
    SlotValues values;
    for (const int slot : trained.slots) values.push_back(ValueOf(slot));
    return values;
  }

  const Bundle::Entry* EntryOf(int object) const {
    if (object < 0) return nullptr;
    const SavedObject& saved = whole_.objects_[object];
    const auto found = whole_.bundle_->entries().find(saved.text);
    return saved.kind == kVariable && found != whole_.bundle_->entries().end()
               ? &found->second
               : nullptr;
  }

  void Check(int object, const TensorSpec& handle, std::string_view name) {
    const Bundle::Entry* const entry = EntryOf(object);
    if (entry != nullptr && entry->dtype == static_cast<int>(handle.inner) &&
        handle.shape.Covers(DimsView(entry->shape))) {
      return Want(object);
    }
    // The first few say enough, and a path may be long.
    constexpr size_t kMaxListed = 100;
    if (differences_.size() == kMaxListed) differences_.emplace_back("...");
    if (differences_.size() > kMaxListed) return;
    const std::string path = whole_.has_own_objects_ && Paths().Reaches(object)
                                 ? Paths().Of(object)
                                 : whole_.objects_[object].text;
    differences_.push_back(
        absl::StrCat("`", absl::Utf8SafeCHexEscape(path), "` is ",
                     entry != nullptr ? TypeText(*entry) : "no variable",
                     " in the checkpoint, but variable `", name, "` is ",
                     handle.inner, handle.shape));
  }

  absl::Status Write(int object, const Tensor& handle) {
    Variable& variable = handle.object<Variable>();
    Tensor value = ValueOf(object);
    if (value.dtype() != variable.dtype()) {
      const UnrecordedScope at_once;
      const Value cast = Cast(Value(value), variable.dtype());
      TFN_RETURN_IF_ERROR(cast.status());
      value = cast.tensor();
    }
    TFN_RETURN_IF_ERROR(variable.Write(std::move(value)));
    used_.push_back(object);
    whole_.restored_.insert(IdOf(handle));
    if (!whole_.receivers_[object]) whole_.receivers_[object] = handle;
    return absl::OkStatus();
  }

  Restoration& whole_;
  std::vector<Match> matches_;
  std::vector<Stateful> states_;
  std::vector<Plan> plans_;
  std::vector<int> used_;  // Objects, with -1 for none.
  std::set<uint64_t> ids_;
  std::map<int, Tensor> receivers_;
  std::map<std::string_view, Tensor> values_;  // By key.
  std::optional<ObjectPaths> paths_;
  std::vector<std::string> differences_;
};

Restoration::Restoration(std::unique_ptr<Bundle> bundle)
    : bundle_(std::move(bundle)) {}

absl::StatusOr<std::unique_ptr<Restoration>> Restoration::New(
    std::unique_ptr<Bundle> bundle) {
  std::unique_ptr<Restoration> self(new Restoration(std::move(bundle)));
  TFN_RETURN_IF_ERROR(self->ReadObjects());
  self->DropChildrenWithoutValues();
  self->receivers_.resize(self->objects_.size());
  self->is_used_.resize(self->objects_.size());
  return self;
}

absl::StatusOr<std::unique_ptr<Restoration>> Restoration::Open(
    std::string_view path) {
  TFN_ASSIGN_OR_RETURN(std::unique_ptr<Bundle> bundle, OpenCheckpoint(path));
  return New(std::move(bundle));
}

void Restoration::DropChildrenWithoutValues() {
  std::vector<std::vector<int>> parents(objects_.size());
  std::vector<int> waiting;
  for (int i = 0; i < std::ssize(objects_); ++i) {
    for (const SavedObject::Child& child : objects_[i].children) {
      parents[child.object].push_back(i);
    }
    if (objects_[i].kind != kObject || !objects_[i].slots.empty()) {
      waiting.push_back(i);
    }
  }
  std::vector<bool> has_values(objects_.size());
  while (!waiting.empty()) {
    const int object = waiting.back();
    waiting.pop_back();
    if (has_values[object]) continue;
    has_values[object] = true;
    waiting.insert(waiting.end(), parents[object].begin(),
                   parents[object].end());
  }
  for (SavedObject& object : objects_) {
    std::erase_if(object.children,
                  [&](const auto& child) { return !has_values[child.object]; });
  }
}

absl::Status Restoration::Restore(absl::Span<const Match> variables,
                                  absl::Span<const OptimizerMatch> optimizers) {
  Round round(*this);
  for (const auto& [object, handle] : variables) round.Add(object, handle);
  for (const auto& [object, each] : optimizers) round.Add(object, *each);
  return round.Finish();
}

int Restoration::Find(std::string_view path) const {
  if (!has_own_objects_) return objects_[0].Find(path);
  int object = 0;
  for (const std::string_view name : absl::StrSplit(path, '/')) {
    if (object >= 0) object = objects_[object].Find(name);
  }
  return object;
}

bool Restoration::HasRestored(const Tensor& handle) const {
  if (handle.object_if<Variable>() != nullptr)
    return restored_.contains(IdOf(handle));
  const StatefulObject* const object = StatefulObject::Behind(handle);
  return object != nullptr && restored_objects_.contains(object->id());
}

std::vector<std::string> Restoration::Unused() const {
  std::vector<std::string> keys;
  for (size_t i = 0; i < objects_.size(); ++i) {
    if (objects_[i].kind != kObject && !is_used_[i]) {
      keys.push_back(objects_[i].text);
    }
  }
  return keys;
}

}  // namespace tfn
