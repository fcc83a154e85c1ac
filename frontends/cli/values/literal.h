// Tensors as people type them: 0.5, 1,2,3, [[1, 2], [3, 4]] or bare text.

#ifndef FRONTENDS_CLI_VALUES_LITERAL_H_
#define FRONTENDS_CLI_VALUES_LITERAL_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "core/tensor/tensor.h"

namespace tfn::cli {

// Whether it starts with a bracket or a quote, and ends with one.
bool IsEnclosed(std::string_view text);

// For a string, text that is not enclosed is one element, just as it is. In
// single or double quotes, C's escapes apply.
absl::StatusOr<Tensor> ParseLiteral(std::string_view text, DType dtype);

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_VALUES_LITERAL_H_
