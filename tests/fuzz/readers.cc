#include "tests/fuzz/readers.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <optional>

#include "absl/strings/str_split.h"
#include "core/autodiff/optimizer.h"
#include "core/serialize/checkpoint/checkpoint.h"
#include "core/serialize/graph_def.h"
#include "core/serialize/saved_model/saved_model.h"
#include "core/tensor/elements.h"
#include "core/tensor/memory_limit.h"
#include "core/tensor/variable.h"
#include "core/threads/deadline.h"
#include "frontends/cli/npy.h"
#include "frontends/cli/npz.h"
#include "tests/fuzz/command_readers.h"
#include "tests/fuzz/data_readers.h"

namespace tfn::fuzz {
namespace {

// Low, so that inputs meet them, and so that any input is quick.
constexpr LoadLimits kLimits = {
    .max_expanded_bytes = 1 << 16, .max_nodes = 10'000, .max_nesting = 20};
constexpr size_t kMemoryBytes = 1 << 20;
constexpr std::chrono::milliseconds kTime(250);

// Small numbers that are good as indices, with 2 for each unknown size.
absl::StatusOr<Tensor> MadeUp(const TensorSpec& spec) {
  Dims shape = spec.shape.dims();
  std::ranges::replace(shape, kUnknown, 2);
  TFN_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Zeros(spec.dtype, shape));
  if (!IsPlain(spec.dtype) || tensor.num_elements() > 1000) return tensor;
  Dims numbers(tensor.num_elements());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = (i + 1) % 2;
  return TensorOfInts(spec.dtype, shape, numbers);
}

absl::Status Run(const ConcreteFunction& function) {
  Values arguments;
  for (const TensorSpec& spec : function.argument_specs()) {
    TFN_ASSIGN_OR_RETURN(arguments.emplace_back(), MadeUp(spec));
  }
  TFN_ASSIGN_OR_RETURN(const Values results, function.Call(arguments));
  const Graph& graph = function.graph();
  for (size_t i = 0; i < results.size(); ++i) {
    if (!IsIn(results[i].dtype(), kData)) continue;
    TFN_ASSIGN_OR_RETURN(const Tensor result, results[i].ToHost());
    const TensorSpec& spec = graph.info(graph.outputs()[i]);
    Promise(spec.Covers(result),
            absl::StrCat("a result is ", TensorSpec::Of(result).ToString(),
                         ", not ", spec.ToString()));
    if (result.num_elements() < 100) FormatElements(result, -1);
  }
  return absl::OkStatus();
}

absl::Status ReadGraphDef(std::string_view input) {
  TFN_ASSIGN_OR_RETURN(const LoadedGraph graph,
                       ParseGraphDef(input, {.limits = kLimits}));
  return Run(*graph.function);
}

absl::Status ReadSavedModel(std::string_view input) {
  const std::vector<std::string> files = FilesOf(input, 2);
  TFN_ASSIGN_OR_RETURN(
      const auto model,
      SavedModel::Parse(files[0], files[1], {files.begin() + 2, files.end()},
                        {.limits = kLimits}));
  absl::Status status = model->Restore();
  for (int trace = 0; trace < std::ssize(model->objects().traces); ++trace) {
    const absl::StatusOr<ConcreteFunctionPtr> function =
        model->BuildTrace(trace);
    const absl::Status ran =
        function.ok() ? Run(**function) : function.status();
    // TensorFlow also saves functions that only it can use.
    if (std::ranges::count(model->signatures(), trace, &SignatureInfo::trace) >
        0)
      status.Update(ran);
  }
  return status;
}

// Into variables that fit, and then into an optimizer at each object.
absl::Status Restore(std::unique_ptr<Bundle> bundle) {
  const Bundle::Entries entries = bundle->entries();
  TFN_ASSIGN_OR_RETURN(const auto restoration,
                       Restoration::New(std::move(bundle)));
  const std::vector<SavedObject>& objects = restoration->objects();
  const ObjectPaths paths(objects);
  std::vector<Restoration::Match> matches;
  std::vector<int> owners;
  for (int i = 0; i < std::ssize(objects); ++i) {
    if (paths.Reaches(i)) restoration->Find(paths.Of(i));
    const auto entry = entries.find(objects[i].text);
    if (objects[i].kind != SavedObject::Kind::kVariable ||
        entry == entries.end()) {
      owners.push_back(i);
    } else if (const auto dtype = DTypeFromNumber(entry->second.dtype);
               dtype && IsIn(*dtype, kData)) {
      matches.push_back({i, Variable::New(*dtype, entry->second.shape, {})});
    }
  }
  absl::Status status = restoration->Restore(matches);
  for (const int owner : absl::MakeSpan(owners).subspan(0, 8)) {
    TFN_ASSIGN_OR_RETURN(const auto adam, Optimizer::New({.rule = AdamRule{}}));
    restoration->Restore({}, {{owner, adam.get()}}).IgnoreError();
  }
  restoration->Unused();
  return status;
}

absl::Status ReadCheckpoint(std::string_view input) {
  const std::vector<std::string> files = FilesOf(input, 1);
  TFN_ASSIGN_OR_RETURN(
      auto bundle,
      Bundle::Parse(files[0], {files.begin() + 1, files.end()}, kLimits));
  absl::Status status;
  for (const auto& [key, entry] : bundle->entries()) {
    const absl::StatusOr<Tensor> tensor = bundle->Read(key);
    Promise(!tensor.ok() || tensor->shape() == entry.shape,
            "a tensor has its entry's shape");
    status.Update(tensor.status());
    bundle->ReadPart(key, "4 2 1,2:-").IgnoreError();
  }
  status.Update(Restore(std::move(bundle)));
  return status;
}

absl::Status ReadNpy(std::string_view input) {
  TFN_ASSIGN_OR_RETURN(const Tensor tensor, cli::ParseNpy(input, kLimits));
  TFN_ASSIGN_OR_RETURN(const std::string bytes, cli::SerializeNpy(tensor));
  TFN_ASSIGN_OR_RETURN(const Tensor again, cli::ParseNpy(bytes, kLimits));
  Promise(SameBits(tensor, again), "an array is written as it was read");
  return absl::OkStatus();
}

absl::Status ReadNpz(std::string_view input) {
  TFN_ASSIGN_OR_RETURN(const cli::NpzReader archive,
                       cli::NpzReader::Open(input));
  std::vector<size_t> indices(archive.names().size());
  std::iota(indices.begin(), indices.end(), 0);
  return archive.Read(indices, kLimits).status();
}

struct Reader {
  std::string_view name;
  absl::Status (*read)(std::string_view input);
  bool runs_graphs = false;
};

constexpr Reader kReaders[] = {
    {"checkpoint", ReadCheckpoint},
    {"command_csv", ReadCommandCsv},
    {"command_json", ReadCommandJson},
    {"command_literal", ReadCommandLiteral},
    {"command_text", ReadCommandText},
    {"csv", ReadCsv},
    {"example", ReadExample},
    {"graph_def", ReadGraphDef, true},
    {"image", ReadImage},
    {"iterator", ReadIterator},
    {"lines", ReadLines},
    {"npy", ReadNpy},
    {"npz", ReadNpz},
    {"ragged_box", ReadRaggedBox},
    {"saved_model", ReadSavedModel, true},
    {"tensor", ReadTensor},
    {"tf_record", ReadTFRecord},
    {"vocabulary", ReadVocabularyFile},
    {"wav", ReadWav},
};

}  // namespace

void Promise(bool holds, std::string_view what) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", std::string(what).c_str());
  std::abort();
}

std::vector<std::string> FilesOf(std::string_view input, size_t count) {
  std::vector<std::string> files = absl::StrSplit(input, kNextFile);
  files.resize(std::max(files.size(), count));
  return files;
}

absl::Status Read(std::string_view name, std::string_view input,
                  bool is_hurried) {
  const Reader* const reader = std::ranges::find(kReaders, name, &Reader::name);
  Promise(reader != std::end(kReaders),
          absl::StrCat("there is a reader called `", name, "`"));
  SetMemoryLimit(kMemoryBytes);
  std::optional<DeadlineScope> deadline;
  if (reader->runs_graphs)
    deadline.emplace(DeadlineScope::After(kTime * (is_hurried ? 1 : 200)));
  absl::Status status = reader->read(input);
  Promise(!absl::IsInternal(status) && !absl::IsUnknown(status),
          status.message());
  return status;
}

}  // namespace tfn::fuzz
