#include "frontends/cli/values/words.h"

#include <charconv>
#include <cmath>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/tensor/convert.h"
#include "core/tensor/status.h"
#include "frontends/cli/values/source.h"

namespace tfn::cli {
namespace {

// From here on, a double may be the rounding of another integer.
constexpr double kFirstInexact = 0x1p53;

template <typename T>
std::optional<T> ParseFloat(std::string_view word) {
  // Through a double, a float32 would be rounded twice.
  std::conditional_t<std::is_same_v<T, double>, double, float> wide = 0;
  if constexpr (std::is_same_v<T, double>) {
    if (!absl::SimpleAtod(word, &wide)) return std::nullopt;
  } else {
    if (!absl::SimpleAtof(word, &wide)) return std::nullopt;
  }
  const T number = Convert<T>(wide);
  const bool overflows = std::isinf(Convert<double>(number)) &&
                         !absl::StrContainsIgnoreCase(word, "inf");
  return overflows ? std::nullopt : std::optional(number);
}

// As Python writes one: "1", "2j" or "1-2e-3j".
template <typename T>
std::optional<T> ParseComplex(std::string_view word) {
  std::string_view real = word;
  std::string_view imag = "0";
  if (absl::ConsumeSuffix(&word, "j")) {
    size_t sign = word.find_last_of("+-");
    if (sign != std::string_view::npos && sign > 0 &&
        absl::ascii_tolower(word[sign - 1]) == 'e') {
      sign = word.find_last_of("+-", sign - 1);
    }
    if (sign == std::string_view::npos) sign = 0;
    real = sign == 0 ? "0" : word.substr(0, sign);
    imag = word.substr(sign);
  }
  const auto a = ParseFloat<typename T::value_type>(real);
  const auto b = ParseFloat<typename T::value_type>(imag);
  return a && b ? std::optional(T(*a, *b)) : std::nullopt;
}

// Also one that a spreadsheet wrote as 12.0 or 1.2E+01.
template <typename T>
std::optional<T> ParseInteger(std::string_view word) {
  std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t> exact = 0;
  if (absl::SimpleAtoi(word, &exact)) {
    if (std::in_range<T>(exact)) return static_cast<T>(exact);
  } else if (const std::optional<double> number = ParseFloat<double>(word);
             number && std::abs(*number) < kFirstInexact) {
    const T whole = Convert<T>(*number);
    if (static_cast<double>(whole) == *number) return whole;
  }
  return std::nullopt;
}

std::optional<bool> ParseBool(std::string_view word) {
  if (absl::EqualsIgnoreCase(word, "true")) return true;
  if (absl::EqualsIgnoreCase(word, "false")) return false;
  const std::optional<uint8_t> number = ParseInteger<uint8_t>(word);
  return number && *number <= 1 ? std::optional(*number == 1) : std::nullopt;
}

template <typename T>
std::optional<T> Parse(std::string_view word) {
  if constexpr (std::is_same_v<T, std::string>) {
    return T(word);
  } else if constexpr (std::is_same_v<T, bool>) {
    return ParseBool(word);
  } else if constexpr (std::is_integral_v<T>) {
    return ParseInteger<T>(word);
  } else if constexpr (IsComplex(kDTypeOf<T>)) {
    return ParseComplex<T>(word);
  } else {
    return ParseFloat<T>(word);
  }
}

template <typename T>
std::string WordOf(T element) {
  if constexpr (std::is_integral_v<T>) {
    return absl::StrCat(+element);
  } else if constexpr (IsComplex(kDTypeOf<T>)) {
    const std::string imag = WordOf(element.imag());
    return absl::StrCat(WordOf(element.real()), imag[0] == '-' ? "" : "+", imag,
                        "j");
  } else if constexpr (std::is_class_v<T>) {
    return WordOf(static_cast<float>(element));
  } else {
    if (std::isnan(element)) return "nan";
    char digits[32];
    const std::string word(
        digits, std::to_chars(digits, std::end(digits), element).ptr);
    const bool is_whole = word.find_first_of(".en") == std::string::npos;
    return word + (is_whole ? ".0" : "");
  }
}

absl::Status Ragged() { return InvalidArgument("its lists differ in shape"); }

}  // namespace

bool IsNumberOrBool(std::string_view word) {
  return ParseBool(word).has_value() ||
         ParseComplex<Complex128>(word).has_value();
}

absl::StatusOr<Tensor> ParseWords(
    DType dtype, DimsView shape,
    absl::FunctionRef<std::string_view(int64_t)> word,
    absl::FunctionRef<std::string(int64_t)> place) {
  TFN_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, shape));
  int64_t done = 0;
  VisitDType<kData>(dtype, [&]<typename T>() {
    for (T& element : tensor.mutable_elements<T>()) {
      std::optional<T> parsed = Parse<T>(word(done));
      if (!parsed) return;
      element = *std::move(parsed);
      ++done;
    }
  });
  if (done == tensor.num_elements()) return tensor;
  const std::string_view bad = word(done);
  if (bad.empty()) return InvalidArgument(place(done), "a value is missing");
  return InvalidArgument(
      place(done), Shown(bad), " is no ", dtype,
      absl::StrContains(bad, ',') && absl::ascii_isdigit(bad.back())
          ? ". Write numbers with a decimal point, and no thousands separator."
          : "");
}

std::string WordAt(const Tensor& tensor, int64_t index) {
  std::string word;
  VisitDType<kPlain>(tensor.dtype(), [&]<typename T>() {
    word = WordOf(tensor.elements<T>()[index]);
  });
  return word;
}

std::string FloatWord(double number) { return WordOf(number); }

absl::Status NestedWords::Open() {
  if (depth() == kMaxRank) {
    return InvalidArgument("its lists are more than ", kMaxRank, " deep");
  }
  if (depth() == shape_.size()) {
    if (!words_.empty()) return Ragged();
    shape_.push_back(kUnknown);
  }
  if (depth() > 0) ++open_sizes_.back();
  open_sizes_.push_back(0);
  return absl::OkStatus();
}

absl::Status NestedWords::Close() {
  const int64_t size = open_sizes_.back();
  open_sizes_.pop_back();
  if (shape_[depth()] == kUnknown) shape_[depth()] = size;
  if (shape_[depth()] == size) return absl::OkStatus();
  return InvalidArgument(Ragged().message(), ": one has ", shape_[depth()],
                         " items, and a later one ", size);
}

absl::Status NestedWords::Add(std::string word) {
  if (depth() != shape_.size()) return Ragged();
  if (depth() > 0) ++open_sizes_.back();
  words_.push_back(std::move(word));
  return absl::OkStatus();
}

absl::StatusOr<Tensor> NestedWords::ToTensor(DType dtype) const {
  return ParseWords(
      dtype, shape_, [&](int64_t i) -> std::string_view { return words_[i]; },
      [&](int64_t i) {
        return words_.size() > 1 ? absl::StrCat("element ", i, ": ") : "";
      });
}

}  // namespace tfn::cli
