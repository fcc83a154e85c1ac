#include "tracefn/saving.h"

#include <set>

#include "absl/strings/str_join.h"
#include "core/serialize/checkpoint/checkpoint.h"
#include "core/serialize/checkpoint/checkpoint_manager.h"
#include "core/serialize/checkpoint/optimizer_state.h"
#include "core/serialize/saved_model/saved_model.h"
#include "frontends/cpp/bridge.h"
#include "frontends/cpp/data_bridge.h"

namespace tracefn {

using internal::Bridge;
using internal::Check;
using internal::Take;

struct internal::Saving {
  static tfn::Optimizer& CoreOf(const Optimizer& optimizer) {
    return *optimizer.core_;
  }

  static tfn::Tensor HandleOf(const data::Iterator& iterator) {
    return Take(DataBridge::HandleOf(iterator).ToHost());
  }

  static std::vector<tfn::NamedVariable> VariablesOf(
      const train::Checkpoint& checkpoint) {
    std::vector<tfn::NamedVariable> named;
    for (const auto& [path, variable] : checkpoint.variables_) {
      named.push_back({path, Bridge::HandleOf(variable)});
    }
    for (const auto& [path, iterator] : checkpoint.iterators_) {
      named.push_back({path, HandleOf(iterator)});
    }
    for (const auto& [path, handle] : checkpoint.handles_) {
      named.push_back({path, Bridge::ValueOf(handle).tensor()});
    }
    for (const auto& [path, optimizer] : checkpoint.optimizers_) {
      for (const auto& each : Take(tfn::VariablesToSave(CoreOf(optimizer)))) {
        named.push_back({absl::StrCat(path, "/", each.path), each.handle});
      }
    }
    return named;
  }
};

namespace {

// It would happen once, and not on each call.
void RefuseWhileTracing(std::string_view what) {
  if (executing_eagerly()) return;
  Check(tfn::FailedPrecondition("cannot ", what,
                                " while a function is traced. Do it outside."));
}

constexpr char kSaveCounter[] = "save_counter";

std::optional<std::string> UnlessEmpty(const std::string& prefix) {
  return prefix.empty() ? none : std::optional(prefix);
}

}  // namespace

namespace train {

Checkpoint& Checkpoint::add(std::string path, Variable variable) {
  variables_.emplace_back(std::move(path), std::move(variable));
  return *this;
}

Checkpoint& Checkpoint::add(std::string path, Optimizer optimizer) {
  optimizers_.emplace_back(std::move(path), std::move(optimizer));
  return *this;
}

Checkpoint& Checkpoint::add(const std::string& path,
                            const random::Generator& generator) {
  return add(path + "/_state_var", generator.state());
}

Checkpoint& Checkpoint::add(std::string path, data::Iterator iterator) {
  iterators_.emplace_back(std::move(path), std::move(iterator));
  return *this;
}

Checkpoint& Checkpoint::add(std::string path,
                            const lookup::MutableHashTable& table) {
  handles_.emplace_back(std::move(path), table.resource_handle());
  return *this;
}

void Checkpoint::write(std::string_view prefix) const {
  RefuseWhileTracing("write a checkpoint");
  Check(tfn::WriteCheckpoint(
      Take(tfn::GraphOfVariables(internal::Saving::VariablesOf(*this))),
      prefix));
}

std::vector<std::string> Checkpoint::read(std::string_view prefix) const {
  RefuseWhileTracing("read a checkpoint");
  const auto restoration = Take(tfn::Restoration::Open(prefix));
  std::vector<std::string_view> missing;
  const auto find = [&](const std::string& path) {
    const int object = restoration->Find(path);
    if (object < 0) missing.push_back(path);
    return object;
  };
  std::vector<tfn::Restoration::Match> variables;
  for (const auto& [path, variable] : variables_) {
    variables.push_back({find(path), Bridge::HandleOf(variable)});
  }
  for (const auto& [path, iterator] : iterators_) {
    variables.push_back({find(path), internal::Saving::HandleOf(iterator)});
  }
  for (const auto& [path, handle] : handles_) {
    variables.push_back({find(path), Bridge::ValueOf(handle).tensor()});
  }
  std::vector<tfn::Restoration::OptimizerMatch> optimizers;
  for (const auto& [path, optimizer] : optimizers_) {
    optimizers.push_back({find(path), &internal::Saving::CoreOf(optimizer)});
  }
  if (!missing.empty()) {
    Check(absl::NotFoundError(absl::StrCat(
        "the checkpoint ", prefix, " has nothing at `",
        absl::StrJoin(missing, "`, `"), "`, and nothing was restored")));
  }
  Check(restoration->Restore(variables, optimizers));
  return restoration->Unused();
}

std::optional<std::string> latest_checkpoint(std::string_view directory) {
  return UnlessEmpty(Take(tfn::LatestExistingCheckpoint(directory)));
}

CheckpointManager::CheckpointManager(Checkpoint checkpoint,
                                     std::string_view directory,
                                     std::optional<int64_t> max_to_keep,
                                     std::string_view checkpoint_name)
    : checkpoint_(std::move(checkpoint)),
      save_counter_(int64_t{0}, {.name = kSaveCounter, .trainable = false}),
      core_(std::make_unique<tfn::CheckpointManager>(
          Take(tfn::CheckpointManager::Open(directory, checkpoint_name,
                                            max_to_keep)))) {}
CheckpointManager::CheckpointManager(CheckpointManager&&) noexcept = default;
CheckpointManager& CheckpointManager::operator=(CheckpointManager&&) noexcept =
    default;
CheckpointManager::~CheckpointManager() = default;

const std::vector<std::string>& CheckpointManager::checkpoints() const {
  return core_->checkpoints();
}

std::optional<std::string> CheckpointManager::latest_checkpoint() const {
  return UnlessEmpty(core_->latest());
}

std::string CheckpointManager::save(std::optional<int64_t> checkpoint_number) {
  RefuseWhileTracing("save a checkpoint");
  const auto write = [&](const std::string& prefix) {
    return internal::Guarded<absl::Status>([&] {
      Checkpoint(checkpoint_).add(kSaveCounter, save_counter_).write(prefix);
      return absl::OkStatus();
    });
  };
  return Take(
      core_->Save(Bridge::HandleOf(save_counter_), checkpoint_number, write));
}

std::optional<std::string> CheckpointManager::restore_or_initialize() {
  std::optional<std::string> latest = latest_checkpoint();
  if (!latest) return none;
  Checkpoint all = checkpoint_;
  if (Take(tfn::Restoration::Open(*latest))->Find(kSaveCounter) >= 0) {
    all.add(kSaveCounter, save_counter_);
  }
  all.read(*latest);
  return latest;
}

}  // namespace train

namespace saved_model {

void save(const std::map<std::string, Signature>& signatures,
          std::string_view folder, const train::Checkpoint& state) {
  RefuseWhileTracing("save a model");
  std::vector<tfn::NamedVariable> variables =
      internal::Saving::VariablesOf(state);
  std::set<const void*> known;
  std::set<std::string> paths;
  for (const auto& [path, handle] : variables) {
    known.insert(handle.identity());
    paths.insert(path);
  }
  int count = 0;
  std::vector<tfn::NamedSignature> named;
  for (const auto& [name, signature] : signatures) {
    const tfn::ConcreteFunction& function = Bridge::CoreOf(signature.function);
    tfn::NamedSignature& added = named.emplace_back(tfn::NamedSignature{
        name,
        std::make_shared<const tfn::ConcreteFunction>(function),
        {},
        signature.outputs});
    for (size_t i = 0; i < function.num_arguments(); ++i) {
      added.inputs.push_back(function.argument_name(i));
    }
    for (size_t i = 0; signature.outputs.empty() && i < function.num_results();
         ++i) {
      added.outputs.push_back(absl::StrCat("output_", i));
    }
    for (const tfn::Tensor& handle : function.variables()) {
      if (!known.insert(handle.identity()).second) continue;
      while (paths.contains(absl::StrCat("variables/", count))) ++count;
      variables.push_back({absl::StrCat("variables/", count++), handle});
    }
  }
  Check(tfn::SaveModel(Take(tfn::GraphOfVariables(variables)), named, folder));
}

std::map<std::string, Tensor> LoadedSignature::operator()(
    const std::map<std::string, Tensor>& inputs) const {
  std::vector<Tensor> arguments;
  for (const std::string& key : inputs_) {
    if (inputs.contains(key)) arguments.push_back(inputs.at(key));
  }
  if (arguments.size() != inputs_.size() || inputs.size() != inputs_.size()) {
    const auto key_of = [](std::string* out, const auto& input) {
      *out += input.first;
    };
    Check(tfn::TypeError("`", name(), "` takes {", absl::StrJoin(inputs_, ", "),
                         "}, but got {", absl::StrJoin(inputs, ", ", key_of),
                         "}"));
  }
  std::vector<Tensor> results = call_flat(arguments);
  std::map<std::string, Tensor> outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    outputs.emplace(outputs_[i], std::move(results[i]));
  }
  return outputs;
}

std::vector<std::string> Model::signature_names() const {
  std::vector<std::string> names;
  for (const tfn::SignatureInfo& info : core_->signatures()) {
    names.push_back(info.name);
  }
  return names;
}

LoadedSignature Model::signature(std::string_view name,
                                 std::vector<std::string> outputs) const {
  const tfn::SignatureInfo& info = *Take(core_->FindSignature(name));
  if (outputs.empty()) {
    for (const auto& port : info.outputs) outputs.push_back(port.key);
  }
  LoadedSignature loaded(Take(core_->BuildSignature(name, outputs)));
  for (const auto& port : info.inputs) loaded.inputs_.push_back(port.key);
  loaded.outputs_ = std::move(outputs);
  return loaded;
}

std::map<std::string, Variable> Model::variables() const {
  const std::vector<tfn::SavedObject>& objects = core_->objects().objects;
  const tfn::ObjectPaths paths(objects);
  std::map<std::string, Variable> variables;
  for (int i = 0; i < std::ssize(objects); ++i) {
    if (objects[i].kind != tfn::SavedObject::Kind::kVariable ||
        !paths.Reaches(i)) {
      continue;
    }
    const Variable variable = Bridge::VariableOf(objects[i].value);
    variables.emplace(core_->has_own_objects() ? paths.Of(i) : variable.name(),
                      variable);
  }
  return variables;
}

Model load(std::string_view path, const LoadOptions& options) {
  std::shared_ptr<tfn::SavedModel> core = Take(tfn::SavedModel::Open(
      path, {.tags = options.tags,
             .limits = Take(tfn::LoadLimits::With(options.limits))}));
  Check(core->Restore());
  return Model(std::move(core));
}

}  // namespace saved_model
}  // namespace tracefn
