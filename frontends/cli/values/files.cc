#include "frontends/cli/values/files.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/tensor/status.h"
#include "frontends/cli/npy.h"
#include "frontends/cli/values/convert.h"
#include "frontends/cli/values/json_values.h"
#include "frontends/cli/values/table.h"

namespace tfn::cli {
namespace {

enum class Format : uint8_t {
  kOther,
  kNpy,
  kNpz,
  kCsv,
  kTsv,
  kJson,
  kText,
  kWav,
  kPng,
  kJpeg,
  kOtherImage,
};

struct Extension {
  std::string_view text;
  Format format;
  bool is_written = true;
};

constexpr Extension kExtensions[] = {
    {".npy", Format::kNpy},
    {".npz", Format::kNpz},
    {".csv", Format::kCsv},
    {".tsv", Format::kTsv},
    {".json", Format::kJson},
    {".jsonl", Format::kJson, false},
    {".txt", Format::kText},
    {".png", Format::kPng},
    {".jpg", Format::kJpeg},
    {".jpeg", Format::kJpeg},
    {".gif", Format::kOtherImage, false},
    {".bmp", Format::kOtherImage, false},
    {".wav", Format::kWav},
};

Extension Find(std::string_view path) {
  const Extension* const found =
      std::ranges::find(kExtensions, ExtensionOf(path), &Extension::text);
  return found != std::end(kExtensions) ? *found
                                        : Extension{"", Format::kOther, false};
}

Format FormatOf(std::string_view path, std::string_view bytes) {
  const auto is_binary = [](char c) {
    return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c);
  };
  if (path != kStandardInput || std::ranges::any_of(bytes, is_binary)) {
    return Find(path).format;
  }
  return bytes.find_first_of("[{") == 0 ? Format::kJson : Format::kText;
}

Reader ReaderOf(Tensor array) {
  return [array = std::move(array)](const TensorSpec& spec) {
    return FitArray(array, spec);
  };
}

absl::StatusOr<Sources> ReadArchive(std::string_view bytes,
                                    const Request& request,
                                    const LoadLimits& limits) {
  TFN_ASSIGN_OR_RETURN(const NpzReader archive, NpzReader::Open(bytes));
  const std::vector<std::string>& keys = archive.names();
  std::string key = request.part;
  if (key.empty() && !request.input.empty()) {
    key = keys.size() == 1 ? keys[0] : request.input;
  }
  std::vector<size_t> indices;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (key.empty() || IsSameInput(keys[i], key)) indices.push_back(i);
  }
  TFN_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors,
                       archive.Read(indices, limits));
  Sources sources;
  for (const size_t i : indices) {
    // NumPy numbers the arrays that it is given no names for.
    const bool is_named = key.empty() && keys[i] != absl::StrCat("arr_", i);
    sources.push_back({is_named ? keys[i] : request.input,
                       ReaderOf(tensors[sources.size()])});
  }
  if (key.empty() || !sources.empty()) return sources;
  return InvalidArgument("it has no array `", key, "`, only ", Listed(keys),
                         ". Choose one as in FILE.npz[ARRAY].");
}

// A file that means one thing to a string input, and another to the rest.
absl::StatusOr<Tensor> ReadOther(const std::string& bytes,
                                 const std::string& file,
                                 const TensorSpec& spec, MediaOptions& media) {
  const Format format = FormatOf(file, bytes);
  if (format == Format::kText) return ReadText(bytes, spec);
  if (spec.dtype == DType::kString) {
    if (file != kStandardInput &&
        file.find_first_of("./") == std::string::npos) {
      return InvalidArgument(
          "it may be text, or the file of that name. Write ./", file,
          " for the file, or '\"", file, "\"' for the text.");
    }
    return FitArray(Tensor::Scalar(bytes), spec);
  }
  if (format == Format::kWav || (format == Format::kOther && IsWav(bytes))) {
    return ReadWav(bytes, spec, media);
  }
  if (format != Format::kOther || IsImage(bytes)) {
    TFN_ASSIGN_OR_RETURN(Tensor image, ReadImage(bytes, spec, media));
    if (IsInexact(spec.dtype) && !media.pixels) {
      Note(absl::StrCat("the pixels of ", file,
                        " are fed as 0 to 255. --pixels 0,1 sets a range."));
    }
    return image;
  }
  if (!absl::StrContains(bytes, '\0')) return ReadText(bytes, spec);
  return InvalidArgument(
      "it is no array of NumPy, JPEG, PNG, GIF, BMP, WAV or text");
}

}  // namespace

bool HasKnownExtension(std::string_view path) {
  return Find(path).format != Format::kOther;
}

absl::StatusOr<Sources> ReadSources(std::string bytes, const Request& request,
                                    const LoadLimits& limits,
                                    MediaOptions& media) {
  const Format format = FormatOf(request.file, bytes);
  if (format == Format::kJson) return ReadJson(bytes, request);
  if (format == Format::kCsv || format == Format::kTsv) {
    return ReadCsv(bytes, request);
  }
  if (format != Format::kText && IsNpz(bytes)) {
    return ReadArchive(bytes, request, limits);
  }
  if (!request.part.empty()) {
    return InvalidArgument("it is no .npz, CSV or JSON file, which have parts");
  }
  if (format == Format::kNpy || format == Format::kNpz ||
      bytes.starts_with("\x93NUMPY")) {
    TFN_ASSIGN_OR_RETURN(Tensor array, ParseNpy(bytes, limits));
    return Sources{{request.input, ReaderOf(std::move(array))}};
  }
  const auto read = [bytes = std::make_shared<std::string>(std::move(bytes)),
                     file = request.file, &media](const TensorSpec& spec) {
    return ReadOther(*bytes, file, spec, media);
  };
  return Sources{{request.input, read}};
}

absl::Status CheckWritable(std::string_view path) {
  if (Find(path).is_written || ExtensionOf(path).empty()) {
    return absl::OkStatus();
  }
  std::string known;
  for (const Extension& each : kExtensions) {
    if (each.is_written) absl::StrAppend(&known, " ", each.text);
  }
  return InvalidArgument("cannot write ", path,
                         ": its extension must be one of", known);
}

absl::StatusOr<std::string> SerializeFile(std::string_view path,
                                          absl::Span<const NamedTensor> arrays,
                                          bool has_names,
                                          const MediaOptions& media) {
  const Format format = Find(path).format;
  if (format == Format::kNpz || (format == Format::kOther && has_names)) {
    return SerializeNpz(arrays);
  }
  if (format == Format::kCsv || format == Format::kTsv) {
    return SerializeCsv(arrays, format == Format::kCsv ? ',' : '\t', has_names);
  }
  if (format == Format::kJson && has_names) return JsonOf(arrays) + "\n";
  if (arrays.size() != 1) {
    return InvalidArgument("it holds one output, not ", arrays.size(),
                           ". Use --output NAME=FILE for each, or save them "
                           "as .npz, .json or .csv.");
  }
  const Tensor& tensor = arrays[0].tensor;
  switch (format) {
    case Format::kJson:
      return JsonOf(tensor) + "\n";
    case Format::kText:
      return SerializeText(tensor);
    case Format::kPng:
      return SerializePng(tensor, media);
    case Format::kJpeg:
      return SerializeJpeg(tensor, media);
    case Format::kWav:
      return SerializeWav(tensor, media);
    default:
      return SerializeNpy(tensor);
  }
}

}  // namespace tfn::cli
