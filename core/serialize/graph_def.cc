#include "core/serialize/graph_def.h"

#include <algorithm>
#include <filesystem>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/serialize/file.h"
#include "core/serialize/graph_reader.h"
#include "core/serialize/graph_writer.h"
#include "google/protobuf/arena.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"

namespace tfn {
namespace {

namespace pb = google::protobuf;

// The limit of Protocol Buffers.
constexpr size_t kMaxBytes = std::numeric_limits<int32_t>::max();
// Bounds the recursion that skips a reserved field. Our own nest less deeply.
constexpr int kMaxTextDepth = 100;

absl::Status TooLargeError() {
  return absl::ResourceExhaustedError("a GraphDef cannot be 2 GiB or larger");
}

class FirstError : public pb::io::ErrorCollector {
 public:
  void RecordError(int line, int column, std::string_view message) override {
    if (!text_.empty()) return;
    text_ = absl::StrCat("line ", line + 1, ", column ", column + 1, ": ");
    for (char c : message) text_ += absl::ascii_isprint(c) ? c : '?';
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

// In the binary form, the tag of each node's op is a control character.
bool IsText(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, 4096), [](char c) {
    return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c);
  });
}

// What people mistake for a GraphDef; empty if `bytes` are none of that.
std::string_view OtherFormat(std::string_view bytes) {
  if (bytes.empty()) return "empty";
  if (absl::StartsWith(bytes, "version https://git-lfs")) {
    return "a Git LFS pointer, not the file that it stands for";
  }
  if (absl::StartsWith(bytes, "\x08\x01\x12")) {
    return "a SavedModel, not a GraphDef";
  }
  if (absl::StartsWith(bytes, "\x89HDF")) {
    return "an HDF5 file, as Keras writes, not a GraphDef";
  }
  if (absl::StartsWith(bytes, "PK\x03\x04")) {
    return "a ZIP archive, as Keras and PyTorch write, not a GraphDef";
  }
  if (bytes.size() >= 8 && bytes.substr(4, 4) == "TFL3" && bytes[3] == '\0') {
    return "a TFLite model, not a GraphDef";
  }
  // Its first field is a number, where a GraphDef's is a node.
  if (bytes[0] == '\x08') return "not a GraphDef, but may be an ONNX model";
  return "";
}

absl::Status ParseMessage(std::string_view bytes, wire::GraphDef& def) {
  if (bytes.size() > kMaxBytes) return TooLargeError();
  if (const std::string_view other = OtherFormat(bytes); !other.empty()) {
    return InvalidArgument("it is ", other);
  }
  if (!IsText(bytes)) {
    if (def.ParseFromString(bytes)) return absl::OkStatus();
    return InvalidArgument("it is not a GraphDef, or is damaged or cut short");
  }
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxTextDepth);
  if (parser.ParseFromString(absl::StripPrefix(bytes, "\xef\xbb\xbf"), &def)) {
    return absl::OkStatus();
  }
  return InvalidArgument("it is text, but not that of a GraphDef: ",
                         error.text());
}

absl::StatusOr<LoadedGraph> Parse(std::string_view bytes, std::string name,
                                  std::string_view place,
                                  const LoadOptions& options) {
  pb::Arena arena;
  wire::GraphDef& def = *pb::Arena::Create<wire::GraphDef>(&arena);
  const absl::Status parsed = ParseMessage(bytes, def);
  absl::StatusOr<LoadedGraph> loaded =
      parsed.ok() ? ReadGraphDef(def, std::move(name), options) : parsed;
  if (loaded.ok()) return loaded;
  // A fault in a file is no mistake of the caller's code.
  return absl::Status(
      loaded.status().code(),
      absl::StrCat("cannot load ", place, ": ", loaded.status().message()));
}

}  // namespace

absl::StatusOr<std::string> SerializeGraphDef(const ConcreteFunction& function,
                                              SerializeOptions options) {
  pb::Arena arena;
  wire::GraphDef& def = *pb::Arena::Create<wire::GraphDef>(&arena);
  TFN_RETURN_IF_ERROR(WriteGraphDef(function, options.freeze, def));
  if (def.ByteSizeLong() > kMaxBytes) return TooLargeError();
  std::string bytes;
  const bool written = options.text ? pb::TextFormat::PrintToString(def, &bytes)
                                    : def.SerializeToString(&bytes);
  if (!written || bytes.size() > kMaxBytes) return TooLargeError();
  return bytes;
}

absl::Status ExportGraphDef(const ConcreteFunction& function,
                            std::string_view path) {
  TFN_ASSIGN_OR_RETURN(
      const std::string bytes,
      SerializeGraphDef(function, {.text = absl::EndsWith(path, ".pbtxt")}));
  return WriteFileAtomically(path, bytes);
}

absl::StatusOr<LoadedGraph> ParseGraphDef(std::string_view bytes,
                                          const LoadOptions& options) {
  return Parse(bytes, "graph", "the graph", options);
}

absl::StatusOr<LoadedGraph> LoadGraphDef(std::string_view path,
                                         const LoadOptions& options) {
  TFN_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxBytes));
  return Parse(bytes, std::filesystem::path(path).stem(), path, options);
}

}  // namespace tfn
