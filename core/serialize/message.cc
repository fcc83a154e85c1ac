#include "core/serialize/message.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "core/tensor/status.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"

namespace tfn {
namespace {

namespace pb = google::protobuf;

// As deep as the binary form may nest.
constexpr int kMaxTextDepth = 100;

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

}  // namespace

std::string_view ForeignFormat(std::string_view bytes) {
  if (bytes.empty()) return "empty";
  if (bytes.starts_with("version https://git-lfs")) {
    return "a Git LFS pointer, not the file that it stands for";
  }
  if (bytes.starts_with("\x89HDF")) return "an HDF5 file, as Keras writes";
  if (bytes.starts_with("PK\x03\x04")) {
    return "a ZIP archive, as Keras and PyTorch write";
  }
  if (bytes.size() >= 8 && bytes.substr(4, 4) == "TFL3" && bytes[3] == '\0') {
    return "a TFLite model";
  }
  return "";
}

// In the binary form, the tags of small field numbers are control characters.
bool IsText(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, 4096), [](char c) {
    return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c);
  });
}

absl::Status ParseMessage(std::string_view bytes, std::string_view what,
                          pb::Message& message) {
  if (bytes.size() > kMaxMessageBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat(what, " cannot be 2 GiB or larger"));
  }
  if (const std::string_view other = ForeignFormat(bytes); !other.empty()) {
    return InvalidArgument("it is ", other);
  }
  if (!IsText(bytes)) {
    if (message.ParseFromString(bytes)) return absl::OkStatus();
    return InvalidArgument("it is not ", what, ", or is damaged or cut short");
  }
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxTextDepth);
  if (parser.ParseFromString(absl::StripPrefix(bytes, "\xef\xbb\xbf"),
                             &message)) {
    return absl::OkStatus();
  }
  return InvalidArgument("it is text, but not that of ", what, ": ",
                         error.text());
}

absl::Status InFile(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

}  // namespace tfn
