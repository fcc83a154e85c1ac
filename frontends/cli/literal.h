// Tensors that are written out on a command line, like 0.5 or [[1, 2], [3, 4]].

#ifndef FRONTENDS_CLI_LITERAL_H_
#define FRONTENDS_CLI_LITERAL_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "core/tensor/tensor.h"

namespace tfn::cli {

// Whether `text` is meant as a literal, and not as the name of a file.
bool LooksLikeLiteral(std::string_view text);

// A string is in single or double quotes, with C's escapes.
absl::StatusOr<Tensor> ParseLiteral(std::string_view text, DType dtype);

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_LITERAL_H_
