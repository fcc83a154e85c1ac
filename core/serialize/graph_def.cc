#include "core/serialize/graph_def.h"

#include <filesystem>
#include <system_error>

#include "absl/strings/match.h"
#include "core/files/file.h"
#include "core/serialize/export/graph_writer.h"
#include "core/serialize/export/output_names.h"
#include "core/serialize/import/graph_reader.h"
#include "core/serialize/wire/message.h"
#include "google/protobuf/arena.h"
#include "google/protobuf/text_format.h"

namespace tfn {
namespace {

namespace pb = google::protobuf;

absl::Status TooLargeError() {
  return absl::ResourceExhaustedError("a GraphDef cannot be 2 GiB or larger");
}

absl::StatusOr<LoadedGraph> Parse(std::string_view bytes,
                                  const std::string& name,
                                  std::string_view place,
                                  const LoadOptions& options) {
  pb::Arena arena;
  wire::GraphDef& def = *pb::Arena::Create<wire::GraphDef>(&arena);
  const absl::Status parsed = ParseGraphDefMessage(bytes, options.limits, def);
  absl::StatusOr<LoadedGraph> loaded =
      parsed.ok() ? ReadGraphDef(def, name, options) : parsed;
  TFN_RETURN_IF_ERROR(
      InFile(absl::StrCat("cannot load ", place), loaded.status()));
  return loaded;
}

}  // namespace

absl::StatusOr<std::string> SerializeGraphDef(const ConcreteFunction& function,
                                              const SerializeOptions& options) {
  pb::Arena arena;
  wire::GraphDef& def = *pb::Arena::Create<wire::GraphDef>(&arena);
  TFN_RETURN_IF_ERROR(
      WriteGraphDef(function, options.freeze, options.outputs, def));
  if (def.ByteSizeLong() > kMaxMessageBytes) return TooLargeError();
  std::string bytes;
  const bool written = options.text ? pb::TextFormat::PrintToString(def, &bytes)
                                    : def.SerializeToString(&bytes);
  if (!written || bytes.size() > kMaxMessageBytes) return TooLargeError();
  return bytes;
}

absl::Status ExportGraphDef(const ConcreteFunction& function,
                            std::string_view path,
                            const std::vector<std::string>& outputs) {
  TFN_ASSIGN_OR_RETURN(
      const std::string bytes,
      SerializeGraphDef(function, {.text = absl::EndsWith(path, ".pbtxt"),
                                   .outputs = outputs}));
  return WriteFileAtomically(path, bytes);
}

std::vector<std::string> OutputTensors(
    const ConcreteFunction& function, const std::vector<std::string>& outputs) {
  return NameOutputs(function.graph(), outputs).tensors;
}

absl::StatusOr<LoadedGraph> ParseGraphDef(std::string_view bytes,
                                          const LoadOptions& options) {
  return Parse(bytes, "graph", "the graph", options);
}

absl::StatusOr<LoadedGraph> LoadGraphDef(std::string_view path,
                                         const LoadOptions& options) {
  TFN_RETURN_IF_ERROR(CheckPath(path));
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) {
    return FailedPrecondition("cannot load ", path,
                              ": it is a directory, not a GraphDef. Load a "
                              "SavedModel with saved_model.load");
  }
  TFN_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, options.limits));
  return Parse(bytes, std::filesystem::path(path).stem(), path, options);
}

}  // namespace tfn
