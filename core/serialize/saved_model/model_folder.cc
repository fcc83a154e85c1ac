#include "core/serialize/saved_model/model_folder.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "core/files/file.h"
#include "core/files/folder.h"
#include "core/serialize/checkpoint/bundle.h"
#include "core/serialize/saved_model/fingerprint.pb.h"
#include "core/tensor/status.h"
#include "farmhash.h"

namespace tfn {
namespace {

constexpr std::string_view kFingerprintFile = "fingerprint.pb";
constexpr std::string_view kVariables = "variables/variables";

// Whether it is like "variables/variables.data-00000-of-00001".
bool IsShard(std::string_view path) {
  std::string pattern(path);
  std::ranges::replace_if(pattern, absl::ascii_isdigit, '0');
  return pattern == ShardPath(kVariables, 0, 0);
}

// What an earlier version may have, and would contradict the new one.
bool IsOutdated(std::string_view path) {
  return std::ranges::count(kModelFileNames, path) > 0 || IsShard(path) ||
         path == IndexPath(kVariables) || path == kFingerprintFile;
}

uint64_t Hash(std::string_view bytes) {
  return util::Fingerprint64(bytes.data(), bytes.size());
}

// The index has a checksum of each variable, and so stands for their values.
std::string Fingerprint(const wire::MetaGraphDef& meta, std::string_view model,
                        std::string_view index) {
  std::string signatures;
  for (const auto& each : meta.signature_def())
    each.AppendToString(&signatures);
  wire::FingerprintDef def;
  def.set_saved_model_checksum(Hash(model));
  def.set_graph_def_program_hash(Hash(meta.graph_def().SerializeAsString()));
  def.set_signature_def_hash(Hash(signatures));
  def.set_saved_object_graph_hash(
      Hash(meta.object_graph_def().SerializeAsString()));
  def.set_checkpoint_hash(Hash(index));
  def.mutable_version()->set_producer(1);
  return def.SerializeAsString();
}

}  // namespace

absl::Status WriteModelFolder(
    std::string_view folder, const wire::SavedModelDef& model,
    const std::map<std::string, Tensor>& tensors,
    const std::map<std::string, std::string>& assets) {
  const auto fill = [&](const std::string& draft) -> absl::Status {
    const auto path_of = [&](const auto&... names) {
      return absl::StrCat(draft, "/", names...);
    };
    const LoadLimits any_size = {.max_file_bytes = INT64_MAX};
    TFN_RETURN_IF_ERROR(WriteBundle(path_of(kVariables), tensors));
    for (const auto& [name, source] : assets) {
      const std::string path = path_of("assets/", name);
      TFN_ASSIGN_OR_RETURN(const std::string bytes,
                           ReadRegularFile(source, any_size));
      TFN_RETURN_IF_ERROR(MakeParentFolders(path));
      TFN_RETURN_IF_ERROR(WriteNewFile(path, {bytes}));
    }
    const std::string bytes = model.SerializeAsString();
    TFN_ASSIGN_OR_RETURN(
        const std::string index,
        ReadRegularFile(IndexPath(path_of(kVariables)), any_size));
    TFN_RETURN_IF_ERROR(
        WriteNewFile(path_of(kFingerprintFile),
                     {Fingerprint(model.meta_graphs(0), bytes, index)}));
    return WriteNewFile(path_of(kModelFile), {bytes});
  };
  return ReplaceInFolder(folder, kModelFile, IsOutdated, fill);
}

}  // namespace tfn
