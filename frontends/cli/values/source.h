// A value for an input, from a file or the command line.

#ifndef FRONTENDS_CLI_VALUES_SOURCE_H_
#define FRONTENDS_CLI_VALUES_SOURCE_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/graph/spec.h"

namespace tfn::cli {

// Gives the value as near to the input's spec as it can come. The caller checks
// whether it fits.
using Reader = std::function<absl::StatusOr<Tensor>(const TensorSpec&)>;

struct Source {
  std::string input;  // Empty if it is for the model's next.
  Reader read;
};
using Sources = std::vector<Source>;

// What `--input INPUT=FILE[PART]` asks of a file.
struct Request {
  std::string file;
  std::string input;                // Or empty.
  std::string part;                 // Or empty.
  std::vector<std::string> inputs;  // The model's own, if `input` is empty.
};

// Whether these name one input, as `x` and `x:0` do.
bool IsSameInput(std::string_view a, std::string_view b);
// The place of the name that is `name`, or else differs only in case.
std::optional<size_t> FindName(const std::vector<std::string>& names,
                               std::string_view name);

std::string Shown(std::string_view text);  // In backticks, and not too long.
std::string Listed(const std::vector<std::string>& names);
// Tells the user, on standard error, of a guess that was made.
void Note(std::string_view text);

std::string ExtensionOf(std::string_view path);  // In lower case: ".csv".

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_VALUES_SOURCE_H_
