#include "frontends/cli/values/json_values.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "core/formats/lines.h"
#include "core/runtime/inspect/json.h"
#include "core/runtime/inspect/text.h"
#include "core/tensor/status.h"
#include "frontends/cli/values/convert.h"
#include "frontends/cli/values/words.h"
#include "nlohmann/json.hpp"

namespace tfn::cli {
namespace {

// To parse, move or destroy one takes no stack, however deep it is. To copy or
// print one does, so neither is done.
using Json = nlohmann::json;

constexpr char kBytesKey[] = "b64";

absl::StatusOr<Json> Parse(std::string_view text) try {
  return Json::parse(text, nullptr, /*allow_exceptions=*/true,
                     /*ignore_comments=*/true);
} catch (const Json::exception& error) {
  std::string_view why = error.what();
  why.remove_prefix(why.find(' ') + 1);  // The library's number for it.
  const bool is_no_number = why.ends_with("N'") || why.ends_with("I'") ||
                            absl::StrContains(why, "-I");
  return InvalidArgument(
      Printable(why, 300),
      is_no_number ? R"(. In JSON, "NaN" and "Infinity" need quotes.)" : "");
}

absl::StatusOr<Json> ParseFile(std::string_view bytes, bool is_lines) {
  ByteSource source = ByteSource::Of(bytes, "the text");
  TFN_RETURN_IF_ERROR(StartText(source));
  bytes.remove_prefix(source.offset());
  // The library would take it for the end.
  if (absl::StrContains(bytes, '\0')) {
    return InvalidArgument("it holds a zero byte, which no JSON does");
  }
  if (!is_lines) return Parse(bytes);
  Json rows = Json::array();
  TFN_ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(std::move(source)));
  for (int64_t number = 1;; ++number) {
    TFN_ASSIGN_OR_RETURN(const auto line, lines.Next());
    if (!line) break;
    if (absl::StripAsciiWhitespace(*line).empty()) continue;
    absl::StatusOr<Json> row = Parse(*line);
    if (!row.ok()) {
      return InvalidArgument(
          "line ", number, ": ",
          absl::StrReplaceAll(row.status().message(), {{"at line 1,", "at"}}));
    }
    rows.push_back(*std::move(row));
  }
  if (rows.empty()) return InvalidArgument("it has no rows");
  return rows;
}

bool IsBytes(const Json& value) {
  return value.size() == 1 && value.contains(kBytesKey) &&
         value.front().is_string();
}

bool HasMembers(const Json& value) {
  return value.is_object() && !IsBytes(value);
}

std::vector<std::string> KeysOf(const Json& object) {
  std::vector<std::string> keys;
  for (const auto& member : object.items()) keys.push_back(member.key());
  return keys;
}

// NestedWords bounds the depth.
absl::Status Collect(const Json& value, NestedWords& nest) {
  if (value.is_array()) {
    TFN_RETURN_IF_ERROR(nest.Open());
    for (const Json& item : value) TFN_RETURN_IF_ERROR(Collect(item, nest));
    return nest.Close();
  }
  if (value.is_string()) return nest.Add(value.get<std::string>());
  if (value.is_boolean()) return nest.Add(value.get<bool>() ? "true" : "false");
  if (value.is_number_float()) return nest.Add(FloatWord(value.get<double>()));
  if (value.is_number_unsigned()) {
    return nest.Add(absl::StrCat(value.get<uint64_t>()));
  }
  if (value.is_number()) return nest.Add(absl::StrCat(value.get<int64_t>()));
  if (!IsBytes(value)) {
    return InvalidArgument("it has ", value.is_null() ? "null" : "an object",
                           " in place of a value");
  }
  std::string bytes;
  if (!absl::Base64Unescape(value.front().get<std::string>(), &bytes)) {
    return InvalidArgument("a member `b64` is no base64");
  }
  return nest.Add(std::move(bytes));
}

Reader ReaderOf(NestedWords nest) {
  return [nest = std::move(nest)](
             const TensorSpec& spec) -> absl::StatusOr<Tensor> {
    TFN_ASSIGN_OR_RETURN(const Tensor tensor, nest.ToTensor(spec.dtype));
    return FitArray(tensor, spec);
  };
}

// That member of an object, or a list of it from each in a list of objects.
absl::StatusOr<Reader> ReadMember(const Json& root, const std::string& key) {
  NestedWords nest;
  if (root.is_object()) {
    TFN_RETURN_IF_ERROR(Prefixed(Shown(key), Collect(root[key], nest)));
    return ReaderOf(std::move(nest));
  }
  TFN_RETURN_IF_ERROR(nest.Open());
  for (size_t i = 0; i < root.size(); ++i) {
    const absl::Status status = root[i].contains(key)
                                    ? Collect(root[i][key], nest)
                                    : InvalidArgument("it is missing");
    if (status.ok()) continue;
    return Prefixed(absl::StrCat(Shown(key), " of row ", i + 1), status);
  }
  TFN_RETURN_IF_ERROR(nest.Close());
  return ReaderOf(std::move(nest));
}

// What a request to TensorFlow Serving holds, or else `root` itself.
const Json& Unwrapped(const Json& root, const Request& request) {
  for (const char* const key : {"instances", "inputs"}) {
    if (root.size() != 1 || !root.contains(key)) continue;
    const bool is_asked_for = request.input == key || request.part == key ||
                              FindName(request.inputs, key).has_value();
    if (!is_asked_for) return root.front();
  }
  return root;
}

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    if (!TakeCodePoint(text)) return false;
  }
  return true;
}

std::string ElementOf(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::kString) {
    const std::string& text = tensor.elements<std::string>()[index];
    if (IsUtf8(text)) return json::String(text);
    return json::Object({{kBytesKey, json::String(absl::Base64Escape(text))}});
  }
  std::string word = WordAt(tensor, index);
  if (tensor.dtype() == DType::kBool) return word == "1" ? "true" : "false";
  if (absl::ascii_isdigit(word.back())) return word;
  return json::String(
      absl::StrReplaceAll(word, {{"nan", "NaN"}, {"inf", "Infinity"}}));
}

void Append(const Tensor& tensor, int64_t axis, int64_t& next,
            std::string& text) {
  if (axis == tensor.rank()) {
    text += ElementOf(tensor, next++);
    return;
  }
  text += '[';
  for (int64_t i = 0; i < tensor.shape()[axis]; ++i) {
    if (i > 0) text += ", ";
    Append(tensor, axis + 1, next, text);
  }
  text += ']';
}

}  // namespace

absl::StatusOr<Sources> ReadJson(std::string_view bytes,
                                 const Request& request) {
  TFN_ASSIGN_OR_RETURN(const Json file,
                       ParseFile(bytes, ExtensionOf(request.file) == ".jsonl"));
  const Json& root = Unwrapped(file, request);
  const bool is_rows = root.is_array() && !root.empty() && HasMembers(root[0]);
  if (!is_rows && !HasMembers(root)) {
    if (!request.part.empty()) return InvalidArgument("it has no members");
    NestedWords nest;
    TFN_RETURN_IF_ERROR(Collect(root, nest));
    return Sources{{request.input, ReaderOf(std::move(nest))}};
  }

  const std::vector<std::string> keys = KeysOf(is_rows ? root[0] : root);
  Sources sources;
  if (request.input.empty() && request.part.empty()) {
    for (const std::string& key : keys) {
      // As in a table, rows may have more than the model takes.
      const std::optional<size_t> input = FindName(request.inputs, key);
      if (is_rows && !input) continue;
      TFN_ASSIGN_OR_RETURN(Reader read, ReadMember(root, key));
      sources.push_back(
          {is_rows ? request.inputs[*input] : key, std::move(read)});
    }
    if (!sources.empty()) return sources;
    return InvalidArgument("its members (", Listed(keys), ") name none of ",
                           Listed(request.inputs), ". Choose one as in ",
                           request.file, "[NAME].");
  }
  const std::string& name = request.part.empty() ? request.input : request.part;
  const std::optional<size_t> found =
      keys.size() == 1 && request.part.empty() ? 0 : FindName(keys, name);
  if (!found) {
    return InvalidArgument("it has no member ", Shown(name), ", only ",
                           Listed(keys), ". Choose one as in ", request.file,
                           "[NAME].");
  }
  TFN_ASSIGN_OR_RETURN(Reader read, ReadMember(root, keys[*found]));
  return Sources{{request.input, std::move(read)}};
}

std::string JsonOf(const Tensor& tensor) {
  std::string text;
  int64_t next = 0;
  Append(tensor, 0, next, text);
  return text;
}

std::string JsonOf(absl::Span<const NamedTensor> arrays) {
  json::Members members;
  for (const auto& [name, tensor] : arrays) {
    members.emplace_back(name, JsonOf(tensor));
  }
  return json::Object(members);
}

}  // namespace tfn::cli
