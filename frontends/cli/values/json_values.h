// Tensors as nested lists in JSON. What JSON lacks is a string ("NaN",
// "Infinity", "1+2j"), and bytes that are not UTF-8 are {"b64": "..."}.

#ifndef FRONTENDS_CLI_VALUES_JSON_VALUES_H_
#define FRONTENDS_CLI_VALUES_JSON_VALUES_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "frontends/cli/npz.h"
#include "frontends/cli/values/source.h"

namespace tfn::cli {

// One value, an object with a member for each input, or a list of such objects
// that are the rows of a batch. In a .jsonl file, each line is one row.
absl::StatusOr<Sources> ReadJson(std::string_view bytes,
                                 const Request& request);

std::string JsonOf(const Tensor& tensor);
std::string JsonOf(absl::Span<const NamedTensor> arrays);  // An object.

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_VALUES_JSON_VALUES_H_
