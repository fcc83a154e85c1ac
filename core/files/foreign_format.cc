#include "core/files/foreign_format.h"

#include <algorithm>
#include <filesystem>
#include <string>
#include <system_error>

#include "absl/strings/match.h"
#include "core/files/file.h"

namespace tfn {
namespace {

using std::string_view_literals::operator""sv;

struct Mark {
  size_t offset;
  std::string_view bytes;
  std::string_view words;
};

constexpr Mark kMarks[] = {
    {0, "version https://git-lfs",
     "a Git LFS pointer, not the file that it stands for. Run `git lfs pull`"},
    {0, "\x89HDF",
     "an HDF5 file, as Keras writes. Have Keras export a SavedModel"},
    {3, "\0TFL3"sv, "a TFLite model"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "GGUF", "a GGUF model"},
    {4, "\0\0\0\0{\""sv, "a safetensors file"},
    // The signature of a Riegeli file, which is what holds the chunks.
    {0, "\x83\xaf\x70\xd1\x0d\x88\x4a\x3f", kModelInChunks},
    {0, "\x1f\x8b", "compressed with gzip. Unpack it"},
};

std::string_view KindOfArchive(std::string_view bytes) {
  constexpr size_t kFirstName = 30;
  const std::string_view names =
      bytes.substr(std::min(bytes.size(), kFirstName), 100);
  if (names.starts_with("metadata.json") || names.starts_with("config.json")) {
    return "a Keras model, in a ZIP archive. Have Keras export a SavedModel";
  }
  if (absl::StrContains(names, "/data.pkl")) return "a PyTorch archive";
  return absl::StrContains(names, ".npy") ? "an archive of NumPy arrays"
                                          : "a ZIP archive. Unpack it";
}

// Its first field is the version of the format, which for a SavedModel is 1.
// The next is a name, a number or the graph.
bool IsOnnx(std::string_view bytes) {
  return bytes.size() > 2 && bytes[0] == '\x08' && bytes[1] > 1 &&
         bytes[1] < 64 &&
         absl::StrContains("\x12\x1a\x22\x28\x32\x3a", bytes[2]);
}

}  // namespace

std::string_view ForeignFormat(std::string_view bytes) {
  bytes = bytes.substr(0, kTellingBytes);
  if (bytes.empty()) return "empty";
  // As most binary GraphDefs do, whatever their first node's name looks like.
  if (bytes[0] == '\n') return "";
  for (const auto& [offset, mark, words] : kMarks) {
    if (bytes.size() > offset && bytes.substr(offset).starts_with(mark)) {
      return words;
    }
  }
  if (bytes.starts_with("PK\x03\x04")) return KindOfArchive(bytes);
  if (IsOnnx(bytes)) return "an ONNX model";
  if (bytes.size() > 1 && bytes[0] == '\x80' && bytes[1] >= 2 &&
      bytes[1] <= 5) {
    return "a Python pickle";
  }
  if (bytes[0] == '{') {
    return absl::StrContains(bytes, "\"class_name\"")
               ? "JSON that describes a Keras model"
               : "JSON";
  }
  return absl::StartsWithIgnoreCase(bytes, "<!doctype html") ||
                 absl::StartsWithIgnoreCase(bytes, "<html")
             ? "a web page, as a failed download leaves"
             : "";
}

std::string_view ForeignFormatAt(std::string_view path) {
  std::error_code error;
  if (std::filesystem::exists(std::filesystem::path(path) / "model.weights.h5",
                              error)) {
    return "a Keras model's folder. Have Keras export a SavedModel";
  }
  const absl::StatusOr<std::string> start = ReadStart(path, kTellingBytes);
  return start.ok() ? ForeignFormat(*start) : "";
}

}  // namespace tfn
