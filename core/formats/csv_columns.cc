#include "core/formats/csv_columns.h"

#include <algorithm>
#include <functional>
#include <type_traits>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "core/tensor/elements.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

bool ParseField(std::string_view field, Tensor& to, int64_t row) {
  bool is_valid = true;
  VisitDType<kCsvDTypes>(to.dtype(), [&]<typename T>() {
    T& value = to.mutable_elements<T>()[row];
    if constexpr (std::is_same_v<T, std::string>) {
      value = field;
    } else if constexpr (std::is_same_v<T, float>) {
      is_valid = absl::SimpleAtof(field, &value);
    } else if constexpr (std::is_same_v<T, double>) {
      is_valid = absl::SimpleAtod(field, &value);
    } else {
      is_valid = absl::SimpleAtoi(field, &value);
    }
  });
  return is_valid;
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kLongest = 60;
  return absl::StrCat("\"", absl::Utf8SafeCHexEscape(text.substr(0, kLongest)),
                      text.size() > kLongest ? "...\"" : "\"");
}

}  // namespace

absl::StatusOr<CsvDialect> CheckedDialect(std::string_view delimiter,
                                          bool has_quotes) {
  if (delimiter.size() != 1 || delimiter == "\n" || delimiter == "\r" ||
      (has_quotes && delimiter == "\"")) {
    return InvalidArgument(
        "field_delim must be one byte, and no quote or line break, but is ",
        Excerpt(delimiter));
  }
  return CsvDialect{delimiter[0], has_quotes};
}

absl::Status CsvColumns::Check() const {
  if (defaults.empty()) return ValueError("record_defaults is empty");
  for (const Tensor& each : defaults) {
    if (each.rank() > 1 || each.num_elements() > 1) {
      return InvalidArgument(
          "each of record_defaults must be a scalar, or a vector of one value "
          "or none, but one has shape ",
          ShapeText(each.shape()));
    }
  }
  if (!selected.empty() && !excluded.empty()) {
    return InvalidArgument("give select_cols or exclude_cols, but not both");
  }
  const Dims& places = selected.empty() ? excluded : selected;
  if (std::ranges::adjacent_find(places, std::greater_equal()) !=
          places.end() ||
      (!places.empty() && places[0] < 0)) {
    return ValueError("the numbers of columns must ascend from 0 or more, ",
                      "but are ", ListText(places));
  }
  if (selected.empty() || selected.size() == defaults.size()) {
    return absl::OkStatus();
  }
  return ValueError("select_cols has ", selected.size(),
                    " columns, but record_defaults has ", defaults.size());
}

absl::Status CsvColumns::CheckWidth(const CsvRecord& record) const {
  const int64_t width = std::ssize(record);
  const int64_t left_out =
      std::ranges::lower_bound(excluded, width) - excluded.begin();
  if (selected.empty() ? width - left_out == std::ssize(defaults)
                       : width > selected.back()) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "expected ",
      selected.empty() ? absl::StrCat(defaults.size() + excluded.size())
                       : absl::StrCat("more than ", selected.back()),
      " fields, but there ",
      width == 1 ? absl::StrCat("is one, ", Excerpt(record[0]))
                 : absl::StrCat("are ", width),
      ". Check field_delim, and that there are no other lines among the data.");
}

absl::Status CsvColumns::Store(const CsvRecord& record,
                               absl::Span<Tensor> outputs, int64_t row) const {
  TFN_RETURN_IF_ERROR(CheckWidth(record));
  auto skipped = excluded.begin();
  int64_t place = 0;
  for (size_t i = 0; i < defaults.size(); ++i, ++place) {
    for (; skipped != excluded.end() && *skipped == place; ++skipped) ++place;
    if (!selected.empty()) place = selected[i];
    const std::string_view field = record[place];
    if (field.empty() || field == missing) {
      if (defaults[i].num_elements() == 0) {
        return InvalidArgument("field ", place + 1,
                               " is missing, and its column has no default");
      }
      TFN_RETURN_IF_ERROR(CopyElements(defaults[i], 0, outputs[i], row, 1));
    } else if (!ParseField(field, outputs[i], row)) {
      return InvalidArgument("field ", place + 1, ", ", Excerpt(field),
                             ", is not a valid ", outputs[i].dtype());
    }
  }
  return absl::OkStatus();
}

}  // namespace tfn
