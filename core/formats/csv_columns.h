// The fields of CSV records as the elements of tensors.

#ifndef CORE_FORMATS_CSV_COLUMNS_H_
#define CORE_FORMATS_CSV_COLUMNS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/formats/csv.h"
#include "core/tensor/tensor.h"

namespace tfn {

inline constexpr DTypeSet kCsvDTypes =
    SetOf(DType::kFloat32, DType::kFloat64) | kIndices | kStrings;

// From TensorFlow's `field_delim` and `use_quote_delim`.
absl::StatusOr<CsvDialect> CheckedDialect(std::string_view delimiter,
                                          bool has_quotes);

struct CsvColumns {
  // Whether the members below are as they say.
  absl::Status Check() const;
  // Whether `record` has a fitting number of fields.
  absl::Status CheckWidth(const CsvRecord& record) const;
  // Sets element `row` of an output for each default, which has its dtype.
  absl::Status Store(const CsvRecord& record, absl::Span<Tensor> outputs,
                     int64_t row) const;

  // Host tensors: the one value for a field that is empty or `missing`, or no
  // value if the column is required.
  std::vector<Tensor> defaults;
  std::string missing;
  // Places of fields, which ascend from 0. At most one list has any, and
  // `selected` then has one for each default.
  Dims selected;
  Dims excluded;
};

}  // namespace tfn

#endif  // CORE_FORMATS_CSV_COLUMNS_H_
