#include "frontends/cli/literal.h"

#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/ops/kit/builder.h"
#include "core/tensor/status.h"
#include "frontends/cli/convert.h"

namespace tfn::cli {
namespace {

bool IsQuote(char c) { return c == '"' || c == '\''; }

bool IsBool(std::string_view word) {
  return absl::EqualsIgnoreCase(word, "true") ||
         absl::EqualsIgnoreCase(word, "false");
}

// As Python writes one: "1", "2j" or "1-2e-3j".
std::optional<Complex128> ParseComplex(std::string_view word) {
  double real = 0;
  double imag = 0;
  if (!absl::ConsumeSuffix(&word, "j")) {
    if (absl::SimpleAtod(word, &real)) return real;
    return std::nullopt;
  }
  if (absl::SimpleAtod(word, &imag)) return Complex128(0, imag);
  size_t sign = word.find_last_of("+-");
  if (sign != std::string_view::npos && sign > 0 &&
      absl::ascii_tolower(word[sign - 1]) == 'e') {
    sign = word.find_last_of("+-", sign - 1);
  }
  if (sign != std::string_view::npos &&
      absl::SimpleAtod(word.substr(0, sign), &real) &&
      absl::SimpleAtod(word.substr(sign), &imag)) {
    return Complex128(real, imag);
  }
  return std::nullopt;
}

// Finds the shape, and the text of each element.
class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  absl::Status Parse() {
    TFN_RETURN_IF_ERROR(Item(0));
    return absl::StripAsciiWhitespace(rest_).empty() ? absl::OkStatus()
                                                     : Unexpected();
  }

  Dims shape;
  std::vector<std::string_view> words;

 private:
  bool Skip(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  absl::Status Unexpected() const {
    if (rest_.empty()) return InvalidArgument("it ends too soon");
    return InvalidArgument("unexpected `", rest_.substr(0, 20), "`");
  }

  absl::Status Item(size_t depth) {
    absl::Status ragged = InvalidArgument("its lists differ in shape");
    if (!Skip("[")) return depth == shape.size() ? Word() : ragged;
    if (depth == shape.size()) {
      if (!words.empty() || depth == kMaxRank) return ragged;
      shape.push_back(kUnknown);
    }
    int64_t size = 0;
    for (; !Skip("]"); ++size) {
      TFN_RETURN_IF_ERROR(Item(depth + 1));
      Skip(",");  // Printed tensors have none.
    }
    if (shape[depth] == kUnknown) shape[depth] = size;
    return shape[depth] == size ? absl::OkStatus() : ragged;
  }

  absl::Status Word() {
    size_t size = std::min(rest_.find_first_of("[], \t\r\n"), rest_.size());
    if (size == 0) return Unexpected();
    if (IsQuote(rest_[0])) {
      for (size = 1; size < rest_.size() && rest_[size] != rest_[0]; ++size) {
        size += rest_[size] == '\\';
      }
      if (++size > rest_.size()) return InvalidArgument("a quote is left open");
    }
    words.push_back(rest_.substr(0, size));
    rest_.remove_prefix(size);
    return absl::OkStatus();
  }

  std::string_view rest_;
};

absl::StatusOr<Tensor> ScalarIn(std::string_view word, DType dtype) {
  std::string text;
  int64_t integer = 0;
  uint64_t large = 0;
  if (dtype == DType::kString) {
    if (IsQuote(word[0]) &&
        absl::CUnescape(word.substr(1, word.size() - 2), &text)) {
      return Tensor::Scalar(text);
    }
  } else if (dtype == DType::kBool) {
    if (IsBool(word))
      return Tensor::Scalar(absl::ascii_tolower(word[0]) == 't');
  } else if (IsInexact(dtype)) {
    if (const std::optional<Complex128> number = ParseComplex(word)) {
      absl::StatusOr<Tensor> scalar =
          ConvertArray(Tensor::Scalar(*number), dtype);
      if (scalar.ok()) return scalar;
    }
  } else if (absl::SimpleAtoi(word, &integer)) {
    return ScalarFromInt(integer, dtype);
  } else if (dtype == DType::kUInt64 && absl::SimpleAtoi(word, &large)) {
    return Tensor::Scalar(large);
  }
  return InvalidArgument("`", word, "` is no ", dtype);
}

}  // namespace

bool LooksLikeLiteral(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  return text.starts_with('[') || (!text.empty() && IsQuote(text[0])) ||
         IsBool(text) || ParseComplex(text).has_value();
}

absl::StatusOr<Tensor> ParseLiteral(std::string_view text, DType dtype) {
  if (!IsIn(dtype, kData)) return InvalidArgument("no literal is a ", dtype);
  Parser parser(text);
  TFN_RETURN_IF_ERROR(parser.Parse());
  TFN_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, parser.shape));
  for (size_t i = 0; i < parser.words.size(); ++i) {
    TFN_ASSIGN_OR_RETURN(const Tensor scalar, ScalarIn(parser.words[i], dtype));
    if (dtype == DType::kString) {
      tensor.mutable_elements<std::string>()[i] =
          scalar.elements<std::string>()[0];
    } else {
      std::memcpy(static_cast<char*>(tensor.mutable_raw()) + i * SizeOf(dtype),
                  scalar.raw(), SizeOf(dtype));
    }
  }
  return tensor;
}

}  // namespace tfn::cli
