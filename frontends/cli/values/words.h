// Elements as text, which literals, tables and JSON share.

#ifndef FRONTENDS_CLI_VALUES_WORDS_H_
#define FRONTENDS_CLI_VALUES_WORDS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/tensor/tensor.h"

namespace tfn::cli {

// Whether it is a real or complex number, `true` or `false`.
bool IsNumberOrBool(std::string_view word);

// A tensor of `word(0)`, `word(1)` and so on. A number is rounded to a float
// dtype, and must be exact in any other. `place` starts the message about a
// word that is not.
absl::StatusOr<Tensor> ParseWords(
    DType dtype, DimsView shape,
    absl::FunctionRef<std::string_view(int64_t)> word,
    absl::FunctionRef<std::string(int64_t)> place);

// The shortest text that ParseWords reads as that element of a plain host
// tensor. A float has a point or an exponent, and a bool is 1 or 0.
std::string WordAt(const Tensor& tensor, int64_t index);
std::string FloatWord(double number);

// Collects the words of nested lists, and checks that they form an array.
class NestedWords {
 public:
  absl::Status Open();
  absl::Status Close();  // A list must be open.
  absl::Status Add(std::string word);

  size_t depth() const { return open_sizes_.size(); }
  // Once all lists are closed.
  absl::StatusOr<Tensor> ToTensor(DType dtype) const;

 private:
  Dims shape_;
  Dims open_sizes_;
  std::vector<std::string> words_;
};

}  // namespace tfn::cli

#endif  // FRONTENDS_CLI_VALUES_WORDS_H_
