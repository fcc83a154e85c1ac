// The readers of data, as opposed to models. Where an input has options, they
// are the bits of its first byte.

#ifndef TESTS_FUZZ_DATA_READERS_H_
#define TESTS_FUZZ_DATA_READERS_H_

#include <string_view>

#include "absl/status/status.h"

namespace tfn::fuzz {

absl::Status ReadCsv(std::string_view input);
absl::Status ReadExample(std::string_view input);
absl::Status ReadImage(std::string_view input);
absl::Status ReadIterator(std::string_view input);
absl::Status ReadLines(std::string_view input);
absl::Status ReadRaggedBox(std::string_view input);
absl::Status ReadTensor(std::string_view input);
absl::Status ReadTFRecord(std::string_view input);
absl::Status ReadVocabularyFile(std::string_view input);
absl::Status ReadWav(std::string_view input);

}  // namespace tfn::fuzz

#endif  // TESTS_FUZZ_DATA_READERS_H_
