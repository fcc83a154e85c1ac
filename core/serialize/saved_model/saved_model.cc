#include "core/serialize/saved_model/saved_model.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "core/files/file.h"
#include "core/files/folder.h"
#include "core/files/foreign_format.h"
#include "core/files/pinned_file.h"
#include "core/serialize/checkpoint/checkpoint.h"
#include "core/serialize/import/endpoints.h"
#include "core/serialize/import/file_tables.h"
#include "core/serialize/saved_model/model_contents.h"
#include "core/serialize/saved_model/model_folder.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/serialize/wire/message.h"
#include "core/threads/trace_lock.h"
#include "google/protobuf/arena.h"

namespace tfn {
namespace {

namespace fs = std::filesystem;
namespace pb = google::protobuf;

std::optional<fs::path> ModelFileIn(const fs::path& given) {
  const fs::path folder = CurrentFolder(given.native(), kModelFile);
  for (const std::string_view name : kModelFileNames) {
    std::error_code error;
    if (fs::exists(folder / name, error)) return folder / name;
  }
  return std::nullopt;
}

absl::StatusOr<std::string> FindModelFile(std::string_view path) {
  TFN_RETURN_IF_ERROR(CheckPath(path));
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    fs::path file = path;
    if (file.filename() != kModelFile) return file.native();
    const fs::path folder =
        CurrentFolder(file.parent_path().native(), kModelFile);
    return (folder / kModelFile).native();
  }
  if (std::optional<fs::path> file = ModelFileIn(path)) return file->native();
  std::optional<std::pair<uint64_t, fs::path>> newest;
  for (fs::directory_iterator at(path, error), end; !error && at != end;
       at.increment(error)) {
    const std::string name = at->path().filename();
    uint64_t version = 0;
    if (!std::ranges::all_of(name, absl::ascii_isdigit) ||
        !absl::SimpleAtoi(name, &version)) {
      continue;
    }
    const std::optional<fs::path> file = ModelFileIn(at->path());
    if (file && (!newest || *newest < std::pair(version, *file))) {
      newest = {version, *file};
    }
  }
  if (error) return FileError("read", path, error);
  if (newest) return newest->second.native();
  if (const std::string_view other = ForeignFormatAt(path); !other.empty()) {
    return InvalidArgument("cannot load ", path, ": it is ", other);
  }
  return absl::NotFoundError(
      absl::StrCat("there is no saved_model.pb or saved_model.pbtxt in ", path,
                   ", or in a numbered folder in it"));
}

absl::Status ParseModel(std::string_view bytes, const LoadLimits& limits,
                        wire::SavedModelDef& def) {
  TFN_RETURN_IF_ERROR(ParseMessage(bytes, "a SavedModel", limits, def));
  // A GraphDef's library has the number of a SavedModel's graphs.
  if (bytes[0] == '\x0a' && !IsText(bytes)) {
    return InvalidArgument("it is a GraphDef, not a SavedModel");
  }
  if (def.meta_graphs().empty()) {
    return InvalidArgument("it holds no graph, and so is no SavedModel");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Bundle>> OpenVariables(
    const fs::path& model_file, const LoadLimits& limits) {
  const fs::path folder = model_file.parent_path() / "variables";
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end;
       at.increment(error)) {
    if (!at->path().filename().native().starts_with("variables.")) continue;
    TFN_RETURN_IF_ERROR(
        CheckStaysBeside(at->path().native(), model_file.native()));
  }
  // A folder that cannot be listed may yet let its files be opened.
  if (error && error != std::errc::no_such_file_or_directory) {
    return FileError("read", folder.native(), error);
  }
  return Bundle::Open((folder / "variables").native(), limits);
}

using PinnedFiles = std::map<fs::path, std::shared_ptr<PinnedFile>>;

// The graph says which files are assets, but to parse it first would give a
// save time to replace them.
PinnedFiles PinAssets(const fs::path& model_file) {
  constexpr int kMostFiles = 4096;  // A process has about 65,000 mappings.
  const fs::path folder = model_file.parent_path() / "assets";
  PinnedFiles pinned;
  if (!CheckStaysBeside(folder.native(), model_file.native()).ok()) return {};
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, error), end;
       !error && at != end && std::ssize(pinned) < kMostFiles;
       at.increment(error)) {
    if (CheckStaysBeside(at->path().native(), model_file.native()).ok()) {
      pinned[at->path().lexically_normal()] = PinnedFile::Pin(at->path());
    }
  }
  return pinned;
}

std::vector<std::string> TagsOf(const wire::MetaGraphDef& meta) {
  const auto& tags = meta.meta_info_def().tags();
  return {tags.begin(), tags.end()};
}

std::string TagsText(const std::vector<std::string>& tags) {
  return absl::StrCat("{", ListNames(tags), "}");
}

absl::StatusOr<wire::MetaGraphDef*> ChooseGraph(
    wire::SavedModelDef& def,
    const std::optional<std::vector<std::string>>& tags) {
  if (!tags && def.meta_graphs_size() == 1) return def.mutable_meta_graphs(0);
  const auto as_set = [](const std::vector<std::string>& all) {
    return std::set<std::string>(all.begin(), all.end());
  };
  std::vector<std::string> offered;
  for (wire::MetaGraphDef& meta : *def.mutable_meta_graphs()) {
    if (tags && as_set(*tags) == as_set(TagsOf(meta))) return &meta;
    offered.push_back(TagsText(TagsOf(meta)));
  }
  return ValueError(tags ? "it has no graph with the tags " + TagsText(*tags)
                         : "it has several graphs",
                    ". Choose by `tags` from ", absl::StrJoin(offered, ", "));
}

}  // namespace

absl::StatusOr<std::string> AssetPath(const ModelSource& source,
                                      const wire::AssetFileDef& asset) {
  constexpr size_t kMaxPathBytes = 4096;
  const std::string& name = asset.filename();
  const fs::path path(name.substr(0, kMaxPathBytes));
  if (name.size() > kMaxPathBytes || !CheckPath(name).ok() ||
      path.is_absolute() || std::count(path.begin(), path.end(), "..") > 0) {
    return InvalidArgument("the asset ", Quoted(path.native()),
                           " is no file inside the model's folder");
  }
  std::string whole = fs::path(source.file).parent_path() / "assets" / path;
  if (!source.file.empty())
    TFN_RETURN_IF_ERROR(CheckStaysBeside(whole, source.file));
  return whole;
}

absl::StatusOr<std::vector<size_t>> LocateKeys(
    const std::vector<std::string>& names, const std::vector<std::string>& keys,
    std::string_view role) {
  std::vector<size_t> places;
  for (const std::string& name : names) {
    places.push_back(std::ranges::find(keys, name) - keys.begin());
    if (places.back() == keys.size()) {
      return InvalidArgument("the signature has no ", role, " ", Quoted(name),
                             ". Its ", role, "s are ", ListNames(keys), ".");
    }
  }
  return places;
}

class SavedModel::State {
 public:
  absl::Status Read(std::string_view bytes) {
    const std::string context = "cannot load " + place;
    wire::SavedModelDef& def = *pb::Arena::Create<wire::SavedModelDef>(&arena);
    TFN_RETURN_IF_ERROR(
        InFile(context, ParseModel(bytes, options.limits, def)));
    const auto chosen = ChooseGraph(def, options.tags);
    TFN_RETURN_IF_ERROR(Prefixed(context, chosen.status()));
    meta = *chosen;
    tags = TagsOf(*meta);
    for (const auto& each : def.meta_graphs()) tag_sets.push_back(TagsOf(each));
    return InFile(context, ReadContents());
  }

  // These need a TraceLock on this.
  absl::Status Restore() {
    if (!restored_) restored_ = InFile("cannot load " + place, RestoreOnce());
    return *restored_;
  }

  absl::StatusOr<ConcreteFunctionPtr> Build(int trace,
                                            const ResultPlaces& places) {
    TFN_RETURN_IF_ERROR(Restore());
    if (trace < 0 || trace >= std::ssize(built_)) {
      return InvalidArgument("there is no trace ", trace);
    }
    if (!places && built_[trace] != nullptr) return built_[trace];
    absl::StatusOr<ConcreteFunctionPtr> function =
        contents->Build(trace, places);
    if (function.ok()) {
      if (!places) built_[trace] = *function;
      return function;
    }
    return InFile(
        absl::StrCat("cannot load `", contents->graph.traces[trace].name,
                     "` of ", place),
        function.status());
  }

  std::shared_ptr<PinnedFile> FindAsset(std::string_view path) const {
    const auto found = assets.find(fs::path(path).lexically_normal());
    return found == assets.end() ? nullptr : found->second;
  }

  std::string place = "the model";
  std::string file;  // These are empty if it was parsed from bytes.
  std::string folder;
  SavedModelOptions options;
  // An error here counts only once the variables are needed.
  absl::StatusOr<std::unique_ptr<Bundle>> variables;
  PinnedFiles assets;
  pb::Arena arena;
  wire::MetaGraphDef* meta = nullptr;
  std::vector<std::string> tags;
  std::vector<std::vector<std::string>> tag_sets;
  std::unique_ptr<Importer> importer;
  std::unique_ptr<ModelContents> contents;

 private:
  absl::Status ReadContents() {
    auto& library = *meta->mutable_graph_def()->mutable_library();
    TFN_ASSIGN_OR_RETURN(importer,
                         Importer::New(meta->graph_def(), options.limits));
    const ModelSource source = {*meta, library, *importer, file, options};
    TFN_ASSIGN_OR_RETURN(contents, meta->has_object_graph_def()
                                       ? ReadObjectModel(source)
                                       : ReadGraphModel(source));
    for (const SavedObject& object : contents->graph.objects) {
      if (object.kind == SavedObject::Kind::kAsset && !file.empty())
        importer->tables().AddAsset(object.text, FindAsset(object.text));
    }
    std::ranges::sort(contents->signatures, {}, &SignatureInfo::name);
    built_.resize(contents->graph.traces.size());
    return absl::OkStatus();
  }

  absl::Status RestoreOnce() {
    absl::StatusOr<std::unique_ptr<Bundle>> opened = std::move(variables);
    std::unique_ptr<Bundle> bundle;
    if (!options.skip_checkpoint && contents->NeedsCheckpoint()) {
      // A graph without a saver may leave all its variables to its init op.
      if (!absl::IsNotFound(opened.status()) || meta->has_saver_def() ||
          meta->has_object_graph_def()) {
        TFN_ASSIGN_OR_RETURN(bundle, std::move(opened));
      }
    }
    return contents->Restore(std::move(bundle));
  }

  std::optional<absl::Status> restored_;
  std::vector<ConcreteFunctionPtr> built_;
};

SavedModel::SavedModel(std::unique_ptr<State> state)
    : state_(std::move(state)) {}
SavedModel::~SavedModel() = default;

bool SavedModel::MayBeAt(std::string_view path) {
  std::error_code error;
  if (fs::is_directory(path, error)) return true;
  const absl::StatusOr<std::string> start = ReadStart(path, kTellingBytes);
  const bool has_name = fs::path(path).filename() == kModelFile;
  if (!start.ok()) return has_name;
  // The version at the start may be left out.
  return KindOfMessage(*start) == MessageKind::kSavedModel ||
         (has_name && start->starts_with('\x12'));
}

absl::StatusOr<std::unique_ptr<SavedModel>> SavedModel::Open(
    std::string_view path, SavedModelOptions options) {
  auto state = std::make_unique<State>();
  state->options = std::move(options);
  const LoadLimits& limits = state->options.limits;
  std::string bytes;
  const auto open = [&](const std::string& place,
                        const InputFile& file) -> absl::Status {
    if (place.ends_with(".cpb")) {
      return Unimplemented("cannot load ", place, ": it is ", kModelInChunks);
    }
    std::error_code error;
    state->place = place;
    state->file = fs::absolute(place, error);
    if (error) return FileError("read", path, error);
    state->folder = fs::path(state->file).parent_path();
    if (!state->options.skip_checkpoint) {
      state->variables = OpenVariables(state->file, limits);
    }
    state->assets = PinAssets(state->file);
    TFN_ASSIGN_OR_RETURN(bytes, file.ReadAll(limits));
    return absl::OkStatus();
  };
  TFN_RETURN_IF_ERROR(
      OpenOneVersion([&] { return FindModelFile(path); }, open));
  TFN_RETURN_IF_ERROR(state->Read(bytes));
  return std::unique_ptr<SavedModel>(new SavedModel(std::move(state)));
}

absl::StatusOr<std::unique_ptr<SavedModel>> SavedModel::Parse(
    std::string_view model, std::string_view index,
    std::vector<std::string> shards, SavedModelOptions options) {
  auto state = std::make_unique<State>();
  state->options = std::move(options);
  state->variables =
      Bundle::Parse(index, std::move(shards), state->options.limits);
  TFN_RETURN_IF_ERROR(state->Read(model));
  return std::unique_ptr<SavedModel>(new SavedModel(std::move(state)));
}

const std::string& SavedModel::folder() const { return state_->folder; }
const std::vector<std::string>& SavedModel::tags() const {
  return state_->tags;
}
const std::vector<std::vector<std::string>>& SavedModel::tag_sets() const {
  return state_->tag_sets;
}
const std::string& SavedModel::producer() const {
  return state_->meta->meta_info_def().tensorflow_version();
}
const wire::GraphDef& SavedModel::graph_def() const {
  return state_->meta->graph_def();
}
const std::vector<SignatureInfo>& SavedModel::signatures() const {
  return state_->contents->signatures;
}
bool SavedModel::has_own_objects() const {
  return state_->meta->has_object_graph_def();
}
const ObjectGraph& SavedModel::objects() const {
  return state_->contents->graph;
}

std::shared_ptr<PinnedFile> SavedModel::FindAsset(std::string_view path) const {
  return state_->FindAsset(path);
}

absl::StatusOr<const SignatureInfo*> SavedModel::FindSignature(
    std::string_view name) const {
  std::vector<std::string> names;
  for (const SignatureInfo& info : signatures()) {
    if (info.name == name) return &info;
    names.push_back(info.name);
  }
  return absl::NotFoundError(
      absl::StrCat(state_->place, " has no signature ", Quoted(name),
                   ". It has ", names.empty() ? "none" : ListNames(names)));
}

absl::Status SavedModel::Restore() {
  TraceLock trace_lock;
  TFN_RETURN_IF_ERROR(trace_lock.Take(state_.get()));
  return state_->Restore();
}

absl::StatusOr<ConcreteFunctionPtr> SavedModel::BuildSignature(
    std::string_view name,
    const std::optional<std::vector<std::string>>& outputs) {
  TFN_ASSIGN_OR_RETURN(const SignatureInfo* const info, FindSignature(name));
  std::vector<std::string> keys;
  for (const SignatureInfo::Port& port : info->outputs)
    keys.push_back(port.key);
  if (!outputs || *outputs == keys) return BuildTrace(info->trace);
  TFN_ASSIGN_OR_RETURN(const ResultPlaces places,
                       LocateKeys(*outputs, keys, "output"));
  return BuildTrace(info->trace, places);
}

absl::StatusOr<ConcreteFunctionPtr> SavedModel::BuildTrace(
    int trace, const ResultPlaces& places) {
  TraceLock trace_lock;
  TFN_RETURN_IF_ERROR(trace_lock.Take(state_.get()));
  return state_->Build(trace, places);
}

absl::StatusOr<LoadedGraph> SavedModel::Prune(
    const std::vector<std::string>& inputs,
    const std::vector<std::string>& outputs) {
  if (has_own_objects()) {
    return FailedPrecondition("only a model of TensorFlow 1 can be pruned");
  }
  TFN_RETURN_IF_ERROR(Restore());
  absl::StatusOr<LoadedGraph> pruned =
      state_->importer->Prune("pruned", inputs, outputs);
  TFN_RETURN_IF_ERROR(
      InFile("cannot prune " + state_->place,
             pruned.ok() ? FillTables(*state_->importer, *pruned->function)
                         : pruned.status()));
  return pruned;
}

}  // namespace tfn
