// What the fuzzer does with an input, and the replay of its corpus too.

#ifndef TESTS_FUZZ_READERS_H_
#define TESTS_FUZZ_READERS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace tfn::fuzz {

// Between the files of one input: a model's saved_model.pb, and then a
// checkpoint's index and its shards.
inline constexpr std::string_view kNextFile = "\n--next file--\n";

// Aborts unless it holds.
void Promise(bool holds, std::string_view what);

// At least `count`, of which the missing ones are empty.
std::vector<std::string> FilesOf(std::string_view input, size_t count);

// Has `reader`, which names a folder of the corpus, read `input` and use all
// that is in it. Aborts on a broken promise. A graph that loops is stopped,
// soon if `is_hurried`.
absl::Status Read(std::string_view reader, std::string_view input,
                  bool is_hurried);

}  // namespace tfn::fuzz

#endif  // TESTS_FUZZ_READERS_H_
