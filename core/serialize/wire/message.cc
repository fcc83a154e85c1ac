#include "core/serialize/wire/message.h"

#include <iconv.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "core/files/foreign_format.h"
#include "core/serialize/wire/census.h"
#include "core/serialize/wire/coding.h"
#include "core/serialize/wire/saved_model.pb.h"
#include "core/serialize/wire/table.h"
#include "core/tensor/status.h"
#include "google/protobuf/empty.pb.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"

namespace tfn {
namespace {

namespace pb = google::protobuf;

class FirstError : public pb::io::ErrorCollector {
 public:
  void RecordError(int line, int column, std::string_view message) override {
    if (!text_.empty()) return;
    text_ = absl::StrCat("line ", line + 1, ", column ", column + 1, ": ");
    for (char c : message) text_ += absl::ascii_isprint(c) ? c : '?';
  }
  const std::string& text() const { return text_; }
  void Clear() { text_.clear(); }

 private:
  std::string text_;
};

// The text form of an Any spells out a message of one of TensorFlow's types.
class PackedTypes : public pb::TextFormat::Finder {
 public:
  const pb::Descriptor* FindAnyType(const pb::Message&, const std::string&,
                                    const std::string& name) const override {
    if (name == "tensorflow.AssetFileDef")
      return wire::AssetFileDef::descriptor();
    met_unknown_ = true;
    return pb::Empty::descriptor();
  }
  bool met_unknown() const { return met_unknown_; }

 private:
  mutable bool met_unknown_ = false;
};

bool IsUtf16(std::string_view bytes) {
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
}

// Returns `bytes` as UTF-8 with no byte-order mark, which may point into
// `storage`. Leaves in `bytes` what could not be converted.
std::string_view TakeText(std::string_view& bytes, std::string& storage) {
  if (!IsUtf16(bytes))
    return absl::StripPrefix(std::exchange(bytes, ""), "\xef\xbb\xbf");
  const iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) return "";
  storage.resize(bytes.size() / 2 * 3);
  char* from = const_cast<char*>(bytes.data());
  char* to = storage.data();
  size_t left = bytes.size();
  size_t room = storage.size();
  iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  bytes = {from, left};
  return {storage.data(), to};
}

// What follows the blanks and comments at the start.
std::string_view FromFirstWord(std::string_view text) {
  while ((text = absl::StripLeadingAsciiWhitespace(text)).starts_with('#')) {
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  }
  return text;
}

// The first field with this number that has a length; empty if there is none.
std::string_view FieldOf(std::string_view bytes, uint64_t number) {
  while (const std::optional<WireField> field = TakeField(bytes)) {
    if (field->number == number && field->has_length) return field->bytes;
  }
  return "";
}

absl::Status ParseText(std::string_view bytes, std::string_view what,
                       const LoadLimits& limits, pb::Message& message) {
  std::string storage;
  const size_t size = bytes.size();
  const std::string_view text = TakeText(bytes, storage);
  if (!bytes.empty()) {
    return InvalidArgument("it is UTF-16 text that cannot be read from byte ",
                           size - bytes.size(), " on. Save it as UTF-8");
  }
  TFN_RETURN_IF_ERROR(CheckTextFits(text, limits));
  FirstError error;
  const PackedTypes types;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetFinder(&types);
  parser.SetRecursionLimit(kMaxMessageDepth);
  if (parser.ParseFromString(text, &message)) return absl::OkStatus();
  // The parser can skip the fields of an unknown type only by skipping all that
  // it does not know.
  if (types.met_unknown()) {
    error.Clear();
    parser.AllowUnknownField(true);
    if (parser.ParseFromString(text, &message)) return absl::OkStatus();
  }
  return InvalidArgument("it is text, but not that of ", what, ": ",
                         error.text());
}

// Where the binary form of a message stops making sense, in words.
std::string PlaceOfDamage(std::string_view bytes, const pb::Message& like) {
  const std::unique_ptr<pb::Message> scratch(like.New());
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view start = rest;
    if (!TakeField(rest) || !scratch->ParseFromString(
                                start.substr(0, start.size() - rest.size()))) {
      return absl::StrCat(", in the part that starts at byte ",
                          bytes.size() - start.size(), " of ", bytes.size());
    }
  }
  return "";
}

}  // namespace

// In the binary form, the tags of small field numbers are control characters.
bool IsText(std::string_view bytes) {
  return IsUtf16(bytes) ||
         std::ranges::none_of(bytes.substr(0, kTellingBytes), [](char c) {
           return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c);
         });
}

MessageKind KindOfMessage(std::string_view bytes) {
  using enum MessageKind;
  if (IsText(bytes)) {
    std::string storage;
    bytes = bytes.substr(0, kTellingBytes);
    const std::string_view text = FromFirstWord(TakeText(bytes, storage));
    if (text.starts_with("meta_info_def")) return kMetaGraph;
    return text.starts_with("saved_model_schema_version") ||
                   text.starts_with("meta_graphs")
               ? kSavedModel
               : kOther;
  }
  if (bytes.starts_with("\x08\x01\x12")) return kSavedModel;
  // The op of its graph's first node lies where a GraphDef has a number that
  // functions do not use.
  const std::string_view node = FieldOf(FieldOf(bytes, 2), 1);
  return bytes[0] == '\x0a' && !FieldOf(node, 2).empty() ? kMetaGraph : kOther;
}

absl::Status ParseMessage(std::string_view bytes, std::string_view what,
                          const LoadLimits& limits, pb::Message& message) {
  if (std::ssize(bytes) > kMaxMessageBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat(what, " cannot be 2 GiB or larger"));
  }
  TFN_RETURN_IF_ERROR(CheckFileSize(std::ssize(bytes), limits));
  if (const std::string_view other = ForeignFormat(bytes); !other.empty()) {
    return InvalidArgument("it is ", other);
  }
  if (KindOfMessage(bytes) == MessageKind::kMetaGraph) {
    return InvalidArgument(
        "it is a MetaGraphDef, as TensorFlow 1 writes beside a checkpoint. "
        "Have TensorFlow freeze it, or export a SavedModel");
  }
  if (IsText(bytes)) return ParseText(bytes, what, limits, message);
  absl::Status parsed = ParseInnerMessage(bytes, limits, message);
  if (!absl::IsDataLoss(parsed)) return parsed;
  if (EndsAsTable(bytes)) {
    return InvalidArgument("it is a checkpoint, which holds no graph");
  }
  return InvalidArgument("it is not ", what, ", or is damaged or cut short",
                         PlaceOfDamage(bytes, message));
}

absl::Status ParseInnerMessage(std::string_view bytes, const LoadLimits& limits,
                               pb::Message& message) {
  // Fewer bytes cannot unfold to much.
  if (std::ssize(bytes) > std::min<int64_t>(limits.max_nodes, kTellingBytes)) {
    TFN_RETURN_IF_ERROR(
        CheckBinaryFits(bytes, *message.GetDescriptor(), limits));
  }
  return std::ssize(bytes) <= kMaxMessageBytes && message.ParseFromString(bytes)
             ? absl::OkStatus()
             : DataLoss("it is damaged");
}

absl::Status CheckReadable(const wire::VersionDef& versions, int reader) {
  if (versions.min_consumer() > reader) {
    return Unimplemented("it needs a reader of version ",
                         versions.min_consumer(),
                         " of the format, and this is one of ", reader);
  }
  if (std::ranges::count(versions.bad_consumers(), reader) == 0) {
    return absl::OkStatus();
  }
  return Unimplemented("it rules out readers of version ", reader,
                       " of the format, such as this one");
}

absl::Status InFile(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

}  // namespace tfn
