// Replays the corpus. A file that is named seed-* must be read and run. Any
// other once broke a reader, and must now do no worse than give an error.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/files/file.h"
#include "gtest/gtest.h"
#include "tests/fuzz/readers.h"

namespace tfn::fuzz {
namespace {

// From then on, the process dies if it opens a file or a socket, changes a
// folder, or runs a program.
void ForbidReachingOut() {
  std::vector<sock_filter> filter = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const unsigned call :
       {SYS_open, SYS_openat, SYS_creat, SYS_stat, SYS_socket, SYS_execve,
        SYS_execveat, SYS_mkdir, SYS_mkdirat, SYS_unlink, SYS_unlinkat,
        SYS_rename, SYS_renameat, SYS_truncate}) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog program = {static_cast<uint16_t>(filter.size()),
                              filter.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    _exit(2);
  }
}

std::map<std::string, std::string> CorpusOf(const std::string& reader) {
  std::map<std::string, std::string> inputs;
  for (const auto& file :
       std::filesystem::directory_iterator("tests/fuzz/corpus/" + reader)) {
    inputs[file.path().filename()] = ReadFile(file.path().native()).value();
  }
  return inputs;
}

class ReplayTest : public testing::TestWithParam<std::string> {};

TEST_P(ReplayTest, ReadsItsCorpusAndTouchesNothingElse) {
  const std::map<std::string, std::string> corpus = CorpusOf(GetParam());
  ASSERT_FALSE(corpus.empty());
  const auto replay = [&] {
    // The first run finds the devices.
    Read(GetParam(), corpus.lower_bound("seed")->second, false).IgnoreError();
    ForbidReachingOut();
    int failures = 0;
    for (const auto& [name, input] : corpus) {
      const bool is_seed = name.starts_with("seed-");
      std::fprintf(stderr, "%s\n", name.c_str());
      const absl::Status status =
          Read(GetParam(), input, /*is_hurried=*/!is_seed);
      if (status.ok() || !is_seed) continue;
      std::fprintf(stderr, "FAILED: %s\n", status.ToString().c_str());
      ++failures;
    }
    _exit(failures == 0 ? 0 : 1);
  };
  EXPECT_EXIT(replay(), testing::ExitedWithCode(0), "");
}

INSTANTIATE_TEST_SUITE_P(Readers, ReplayTest,
                         testing::Values("checkpoint", "command_csv",
                                         "command_json", "command_literal",
                                         "command_text", "csv", "example",
                                         "graph_def", "image", "iterator",
                                         "lines", "npy", "npz", "ragged_box",
                                         "saved_model", "tensor", "tf_record",
                                         "vocabulary", "wav"),
                         [](const auto& info) { return info.param; });

TEST(ReplayFilterTest, WouldCatchAReader) {
  const auto read = [] {
    ForbidReachingOut();
    ReadFile("tests/fuzz/corpus/npy/seed-version-1").IgnoreError();
  };
  EXPECT_EXIT(read(), testing::KilledBySignal(SIGSYS), "");
}

}  // namespace
}  // namespace tfn::fuzz
