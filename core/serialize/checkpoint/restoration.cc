#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/autodiff/optimizer.h"
#include "core/serialize/checkpoint/checkpoint.h"
#include "core/serialize/checkpoint/optimizer_state.h"
#include "core/tensor/variable.h"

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

  void Add(int object, const Tensor& handle) {
    if (object < 0 || whole_.HasRestored(handle) ||
        !ids_.insert(IdOf(handle)).second) {
      return;
    }
    Check(object, TensorSpec::Of(handle), handle.object<Variable>().name());
    matches_.push_back({object, handle});
    receivers_.emplace(object, handle);
  }

  void Add(const OptimizerObjects::Trained& trained, Optimizer& optimizer) {
    const auto fresh = receivers_.find(trained.variable);
    const Tensor& handle = fresh != receivers_.end()
                               ? fresh->second
                               : whole_.receivers_[trained.variable];
    const Bundle::Entry* const entry = EntryOf(trained.variable);
    if (!handle || entry == nullptr) return;
    const Variable& variable = handle.object<Variable>();
    Slots& slots =
        slots_.emplace_back(Slots{&optimizer, handle, trained.slots});
    for (int& slot : slots.objects) {
      if (slot < 0 || whole_.receivers_[slot]) {
        slot = -1;
      } else {
        Check(slot, {DType::kResource, entry->shape, variable.dtype()},
              variable.name());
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
    for (const Match& match : matches_) {
      TFN_RETURN_IF_ERROR(Write(match.object, match.handle));
    }
    for (const Slots& slots : slots_) {
      TFN_ASSIGN_OR_RETURN(const Values handles,
                           slots.optimizer->SlotsFor(slots.variable));
      for (size_t k = 0; k < handles.size(); ++k) {
        if (slots.objects[k] < 0) continue;
        TFN_RETURN_IF_ERROR(Write(slots.objects[k], handles[k].tensor()));
      }
    }
    return absl::OkStatus();
  }

 private:
  struct Slots {
    Optimizer* optimizer;
    Tensor variable;
    std::vector<int> objects;
  };

  const Bundle::Entry* EntryOf(int object) const {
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
      values_[whole_.objects_[object].text];
      return;
    }
    // The first few say enough, and a path may be long.
    constexpr size_t kMaxListed = 100;
    if (differences_.size() == kMaxListed) differences_.emplace_back("...");
    if (differences_.size() > kMaxListed) return;
    if (!paths_) paths_.emplace(whole_.objects_);
    const std::string path = whole_.has_own_objects_ && paths_->Reaches(object)
                                 ? paths_->Of(object)
                                 : whole_.objects_[object].text;
    differences_.push_back(
        absl::StrCat("`", absl::Utf8SafeCHexEscape(path), "` is ",
                     entry != nullptr ? TypeText(*entry) : "no variable",
                     " in the checkpoint, but variable `", name, "` is ",
                     handle.inner, handle.shape));
  }

  absl::Status Write(int object, const Tensor& handle) {
    TFN_RETURN_IF_ERROR(
        handle.object<Variable>().Write(values_[whole_.objects_[object].text]));
    whole_.restored_.insert(IdOf(handle));
    if (!whole_.receivers_[object]) whole_.receivers_[object] = handle;
    return absl::OkStatus();
  }

  Restoration& whole_;
  std::vector<Match> matches_;
  std::vector<Slots> slots_;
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
  return self;
}

absl::StatusOr<std::unique_ptr<Restoration>> Restoration::Open(
    std::string_view path) {
  TFN_ASSIGN_OR_RETURN(std::unique_ptr<Bundle> bundle,
                       Bundle::Open(CheckpointPrefix(path)));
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
  for (const auto& [object, optimizer] : optimizers) {
    const OptimizerObjects found =
        FindOptimizerObjects(objects_, object, *optimizer);
    round.Add(found.iterations, optimizer->iterations());
    round.Add(found.learning_rate, optimizer->learning_rate());
    for (const auto& trained : found.trained) round.Add(trained, *optimizer);
  }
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
  return restored_.contains(IdOf(handle));
}

std::vector<std::string> Restoration::Unused() const {
  std::vector<std::string> keys;
  for (size_t i = 0; i < objects_.size(); ++i) {
    if (objects_[i].kind != kObject && !receivers_[i]) {
      keys.push_back(objects_[i].text);
    }
  }
  return keys;
}

}  // namespace tfn
