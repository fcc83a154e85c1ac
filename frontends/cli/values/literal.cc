#include "frontends/cli/values/literal.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "core/tensor/status.h"
#include "frontends/cli/values/source.h"
#include "frontends/cli/values/words.h"

namespace tfn::cli {
namespace {

bool IsQuote(char c) { return c == '"' || c == '\''; }

absl::Status Unexpected(std::string_view rest) {
  return InvalidArgument("unexpected ", Shown(rest));
}

// Takes one element from the front of `rest`. A space ends a number, as printed
// tensors have no commas, but not bare text.
absl::StatusOr<std::string> TakeWord(std::string_view& rest, DType dtype) {
  std::string word;
  size_t size = 1;
  if (IsQuote(rest[0])) {
    for (; size < rest.size() && rest[size] != rest[0]; ++size) {
      size += rest[size] == '\\';
    }
    if (++size > rest.size()) return InvalidArgument("a quote is left open");
    std::string error;
    if (!absl::CUnescape(rest.substr(1, size - 2), &word, &error)) {
      return InvalidArgument(error);
    }
  } else {
    size = std::min(
        rest.find_first_of(dtype == DType::kString ? "[]," : "[], \t\r\n"),
        rest.size());
    if (size == 0) return Unexpected(rest);
    word = absl::StripAsciiWhitespace(rest.substr(0, size));
  }
  rest.remove_prefix(size);
  return word;
}

// As a list of all that `rest` holds.
absl::StatusOr<Tensor> ParseItems(std::string_view rest, DType dtype) {
  const auto skip = [&](std::string_view token) {
    rest = absl::StripLeadingAsciiWhitespace(rest);
    return absl::ConsumePrefix(&rest, token);
  };
  NestedWords nest;
  TFN_RETURN_IF_ERROR(nest.Open());
  while (true) {
    if (skip("[")) {
      TFN_RETURN_IF_ERROR(nest.Open());
      continue;
    }
    if (rest.empty()) break;
    if (nest.depth() > 1 && skip("]")) {
      TFN_RETURN_IF_ERROR(nest.Close());
    } else {
      TFN_ASSIGN_OR_RETURN(std::string word, TakeWord(rest, dtype));
      TFN_RETURN_IF_ERROR(nest.Add(std::move(word)));
    }
    skip(",");
  }
  if (nest.depth() > 1) return InvalidArgument("it ends too soon");
  TFN_RETURN_IF_ERROR(nest.Close());
  return nest.ToTensor(dtype);
}

}  // namespace

bool IsEnclosed(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  return text.size() > 1 && (text[0] == '[' || IsQuote(text[0])) &&
         text.back() == (text[0] == '[' ? ']' : text[0]);
}

absl::StatusOr<Tensor> ParseLiteral(std::string_view text, DType dtype) {
  if (dtype == DType::kString && !IsEnclosed(text)) {
    return Tensor::Scalar(std::string(text));
  }
  TFN_ASSIGN_OR_RETURN(Tensor items, ParseItems(text, dtype));
  if (items.shape()[0] != 1) return items;
  return items.View(dtype, DimsView(items.shape()).subspan(1));
}

}  // namespace tfn::cli
