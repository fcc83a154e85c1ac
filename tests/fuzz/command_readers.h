// The readers of the text that the command takes as inputs. Each succeeds if
// the text is a value of some dtype, and aborts unless that value, saved in the
// same format, reads back the same.

#ifndef TESTS_FUZZ_COMMAND_READERS_H_
#define TESTS_FUZZ_COMMAND_READERS_H_

#include <string_view>

#include "absl/status/status.h"

namespace tfn::fuzz {

absl::Status ReadCommandCsv(std::string_view input);
absl::Status ReadCommandJson(std::string_view input);
absl::Status ReadCommandLiteral(std::string_view input);
absl::Status ReadCommandText(std::string_view input);

}  // namespace tfn::fuzz

#endif  // TESTS_FUZZ_COMMAND_READERS_H_
