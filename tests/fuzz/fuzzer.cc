// The libFuzzer target. --reader=NAME chooses a reader by its folder of the
// corpus; libFuzzer itself ignores flags with two dashes.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/serialize/mutation/mutation.h"
#include "tests/fuzz/readers.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

std::string_view reader;

void MutateBytes(std::string& bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + 64);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size,
                                bytes.size()));
}

std::string Mutated(std::string input, const tfn::Mutation& mutation) {
  if (reader == "graph_def") {
    tfn::MutateGraphDef(input, mutation);
    return input;
  }
  const size_t index = reader == "saved_model" ? 1 : 0;
  std::vector<std::string> files = tfn::fuzz::FilesOf(input, index + 2);
  if (index > 0 && mutation.seed % 8 != 0) {
    tfn::MutateSavedModel(files[0], mutation);
  } else {
    tfn::MutateBundle(files[index], files[index + 1], mutation);
  }
  return absl::StrJoin(files, tfn::fuzz::kNextFile);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int LLVMFuzzerInitialize(
    int* argc, char*** argv) {
  for (std::string_view word : std::span(*argv, *argc)) {
    if (absl::ConsumePrefix(&word, "--reader=")) reader = word;
  }
  // Stops on an unknown name while the message can still be seen.
  tfn::fuzz::Read(reader, "", /*is_hurried=*/true).IgnoreError();
  return 0;
}

extern "C" [[gnu::visibility("default")]] int LLVMFuzzerTestOneInput(
    const uint8_t* data, size_t size) {
  tfn::fuzz::Read(reader, {reinterpret_cast<const char*>(data), size},
                  /*is_hurried=*/true)
      .IgnoreError();
  return 0;
}

extern "C" [[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(
    uint8_t* data, size_t size, size_t max_size, unsigned int seed) {
  if (reader != "graph_def" && reader != "saved_model" &&
      reader != "checkpoint")
    return LLVMFuzzerMutate(data, size, max_size);
  const std::string input = Mutated({data, data + size}, {seed, MutateBytes});
  if (input.size() > max_size) return size;
  std::ranges::copy(input, data);
  return input.size();
}
