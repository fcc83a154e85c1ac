// CSV files, and text with a value or a row on each line.

#ifndef FRONTENDS_CLI_VALUES_TABLE_H_
#define FRONTENDS_CLI_VALUES_TABLE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "frontends/cli/npz.h"
#include "frontends/cli/values/source.h"

namespace tfn::cli {

// The columns that the request or the first row picks for inputs, or else the
// whole table. Tabs, semicolons or commas separate them.
absl::StatusOr<Sources> ReadCsv(std::string_view bytes, const Request& request);

// For strings, each line that is not blank, or all the text if the input takes
// just one. For numbers, a table with spaces or commas between them.
absl::StatusOr<Tensor> ReadText(std::string_view bytes, const TensorSpec& spec);

// These write a line for each index of the first axis. Several arrays stand
// side by side, and `has_header` names their columns in the first row.
absl::StatusOr<std::string> SerializeCsv(absl::Span<const NamedTensor> arrays,
                                         char delimiter, bool has_header);
// Strings each get a line of their own.
absl::StatusOr<std::string> SerializeText(const Tensor& tensor);

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_VALUES_TABLE_H_
