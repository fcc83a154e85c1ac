// Stops a save at each of its system calls in turn, by killing the process or
// by making the disk full from there on. Stops a load so too, for a save.

#include <fcntl.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "core/files/file.h"
#include "core/files/pinned_file.h"
#include "core/ops/kit/builder.h"
#include "core/ops/state/effects.h"
#include "core/serialize/checkpoint/checkpoint.h"
#include "core/serialize/graph_def.h"
#include "core/serialize/saved_model/saved_model.h"
#include "core/trace/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tfn {
namespace {

namespace fs = std::filesystem;

enum class Fault : uint8_t { kKill, kFullDisk };
enum class Outcome : uint8_t { kUndisturbed, kSaved, kFailed, kKilled };

bool MakesLink(const user_regs_struct& call) {
  constexpr uint64_t kCalls[] = {SYS_link, SYS_linkat, SYS_symlink,
                                 SYS_symlinkat};
  return std::ranges::count(kCalls, call.orig_rax) > 0;
}

bool NeedsRoom(const user_regs_struct& call) {
  constexpr uint64_t kCalls[] = {SYS_write, SYS_mkdir, SYS_mkdirat,
                                 SYS_sendfile, SYS_copy_file_range};
  return std::ranges::count(kCalls, call.orig_rax) > 0 || MakesLink(call) ||
         (call.orig_rax == SYS_openat && (call.rdx & O_CREAT) != 0);
}

bool ChangesFiles(const user_regs_struct& call) {
  constexpr uint64_t kCalls[] = {SYS_rename, SYS_renameat, SYS_renameat2,
                                 SYS_unlink, SYS_unlinkat, SYS_rmdir};
  return NeedsRoom(call) || std::ranges::count(kCalls, call.orig_rax) > 0;
}

// Runs `work` in a child, and asks `decide` before each of its system calls for
// 0 to make the call, an error number to refuse it, or kKill. Returns whether
// the work succeeded, or nullopt if it was killed.
constexpr int kKill = -1;
std::optional<bool> Follow(
    const std::function<bool()>& work,
    const std::function<int(const user_regs_struct&)>& decide) {
  // The two wake each other at every call, which is quickest on one core.
  cpu_set_t usual;
  cpu_set_t one = {};
  sched_getaffinity(0, sizeof(usual), &usual);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof(one), &one);
  const absl::Cleanup unpin = [&] {
    sched_setaffinity(0, sizeof(usual), &usual);
  };
  const pid_t child = fork();
  if (child == 0) {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(2);
    raise(SIGSTOP);
    _exit(work() ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  bool is_entry = true;
  int verdict = 0;
  while (WIFSTOPPED(status)) {
    ptrace(PTRACE_SYSCALL, child, nullptr, nullptr);
    waitpid(child, &status, 0);
    if (!WIFSTOPPED(status) || WSTOPSIG(status) != SIGTRAP) break;
    user_regs_struct call = {};
    ptrace(PTRACE_GETREGS, child, nullptr, &call);
    if (is_entry) {
      verdict = decide(call);
      if (verdict == kKill) break;
      // A call with no effect. It need not wait for a disk that stays powered.
      if (verdict != 0 || call.orig_rax == SYS_fsync)
        call.orig_rax = SYS_sched_yield;
    } else if (verdict != 0) {
      call.rax = -verdict;
    }
    ptrace(PTRACE_SETREGS, child, nullptr, &call);
    is_entry = !is_entry;
  }
  if (WIFSTOPPED(status)) {
    EXPECT_EQ(WSTOPSIG(status), SIGTRAP) << "it crashed";
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    return std::nullopt;
  }
  EXPECT_LE(WEXITSTATUS(status), 1) << "this test needs ptrace";
  return WEXITSTATUS(status) == 0;
}

// Runs `save` in a child, which meets the fault after `steps` calls.
Outcome Disturb(const std::function<absl::Status()>& save, Fault fault,
                int steps, bool has_links) {
  const std::optional<bool> saved = Follow(
      [&] { return save().ok(); },
      [&](const user_regs_struct& call) {
        if (!has_links && MakesLink(call)) return EPERM;
        const bool kills = fault == Fault::kKill;
        if (!(kills ? ChangesFiles(call) : NeedsRoom(call)) || steps-- > 0) {
          return 0;
        }
        return kills ? kKill : ENOSPC;
      });
  if (!saved) return Outcome::kKilled;
  if (!*saved) return Outcome::kFailed;
  return steps >= 0 ? Outcome::kUndisturbed : Outcome::kSaved;
}

// Its graph, its variable and its asset each hold the version.
absl::Status SaveVersion(const std::string& path, int version) {
  static const std::string assets = [] {
    const fs::path folder = testing::TempDir() + "/assets";
    for (int each = 0; each < 400; ++each) {
      fs::create_directories(folder / absl::StrCat(each));
      std::ofstream(folder / absl::StrCat(each) / "asset") << each;
    }
    return folder;
  }();
  const std::string asset = absl::StrCat(assets, "/", version, "/asset");
  const Tensor v = NewVariable(IntConstant(version)).value();
  const auto function =
      std::make_shared<const ConcreteFunction>(Traced({}, [&](ValueSpan) {
        return Values{ReadVariable(Value(v)), IntConstant(version)};
      }));
  ObjectGraph graph = GraphOfVariables({{"v", v}}).value();
  graph.Add(0, "asset", {.kind = SavedObject::Kind::kAsset, .text = asset});
  return SaveModel(graph, {{"f", function, {}, {"a", "b"}}}, path);
}

// The number of the version that is there, if it is whole; or what is wrong.
std::string VersionOf(
    const absl::StatusOr<std::unique_ptr<SavedModel>>& model) {
  const auto read = [&]() -> absl::StatusOr<std::string> {
    TFN_RETURN_IF_ERROR(model.status());
    TFN_ASSIGN_OR_RETURN(const auto function, (*model)->BuildSignature("f"));
    const auto& objects = (*model)->objects().objects;
    const auto asset =
        (*model)->FindAsset(objects[objects[0].Find("asset")].text);
    if (asset == nullptr) return "no asset";
    TFN_ASSIGN_OR_RETURN(const std::string path, asset->Path());
    TFN_ASSIGN_OR_RETURN(std::string version, ReadFile(path));
    const std::string results = Text(function->Call({}));
    return results == absl::StrCat(version, "; ", version)
               ? version
               : "a mix: " + results;
  };
  const absl::StatusOr<std::string> version = read();
  return version.value_or(version.status().ToString());
}

std::string ValueIn(const absl::StatusOr<std::unique_ptr<Bundle>>& bundle) {
  return Text(Value(bundle.ok() ? (*bundle)->Read("v") : bundle.status()));
}

// What is under `folder`, with a mark on each link.
std::set<std::string> Contents(const std::string& folder) {
  std::set<std::string> paths;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    paths.insert(entry.path().native() + (entry.is_symlink() ? "@" : ""));
  }
  return paths;
}

class InterruptedSaveTest : public testing::TestWithParam<Fault> {
 protected:
  InterruptedSaveTest() { fs::create_directories(folder_); }
  ~InterruptedSaveTest() override {
    fs::current_path(start_);
    fs::remove_all(folder_);
  }

  // `read` gives the number of the version that is there, if it is whole.
  void Try(const std::function<absl::Status(int version)>& save,
           const std::function<std::string()>& read) {
    int steps = 0;
    ASSERT_TRUE(save(0).ok());
    const std::set<std::string> tidy = Contents(folder_);
    for (std::string old = "0";; ++steps) {
      const std::string fresh = absl::StrCat(steps + 1);
      const Outcome outcome = Disturb([&] { return save(steps + 1); },
                                      GetParam(), steps, has_links_);
      const std::string found = read();
      if (outcome == Outcome::kKilled) {
        ASSERT_THAT(found, testing::AnyOf(old, fresh)) << "after " << steps;
      } else {
        ASSERT_EQ(found, outcome == Outcome::kFailed ? old : fresh)
            << "after " << steps;
      }
      if (outcome == Outcome::kUndisturbed) break;
      old = found;
      if (starts_afresh_) {
        ASSERT_TRUE(save(0).ok());
        ASSERT_EQ(Contents(folder_), tidy) << "after " << steps;
        old = "0";
      }
    }
    EXPECT_GE(steps, 2);
    EXPECT_EQ(Contents(folder_), tidy);
  }

  void TryBothWays(const std::function<absl::Status(int version)>& save,
                   const std::function<std::string()>& read) {
    for (const bool afresh : {true, false}) {
      starts_afresh_ = afresh;
      Try(save, read);
    }
  }

  void TryModelAt(const std::string& path) {
    TryBothWays([&](int version) { return SaveVersion(path, version); },
                [&]() -> std::string {
                  // TensorFlow looks nowhere else.
                  if (has_links_ && !fs::exists(path + "/saved_model.pb"))
                    return "none";
                  return VersionOf(SavedModel::Open(path));
                });
  }

  void TryCheckpoint() {
    const std::string prefix = folder_ + "/c";
    TryBothWays(
        [&](int version) {
          return WriteBundle(prefix, {{"v", Tensor::Scalar(version)}});
        },
        [&] { return ValueIn(Bundle::Open(prefix)); });
  }

  bool has_links_ = true;
  bool starts_afresh_ = true;  // Or from what the save before it left.
  const fs::path start_ = fs::current_path();
  const std::string folder_ = testing::TempDir() + "/interrupted";
};

TEST_P(InterruptedSaveTest, AGraphStaysWhole) {
  const std::string path = folder_ + "/graph.pb";
  TryBothWays(
      [&](int version) {
        return ExportGraphDef(
            Traced({}, [&](ValueSpan) { return Values{IntConstant(version)}; }),
            path);
      },
      [&] {
        const absl::StatusOr<LoadedGraph> graph = LoadGraphDef(path);
        return Text(graph.ok() ? graph->function->Call({}) : graph.status());
      });
}

TEST_P(InterruptedSaveTest, ACheckpointStaysWhole) { TryCheckpoint(); }

TEST_P(InterruptedSaveTest, ACheckpointStaysWholeWithoutLinks) {
  has_links_ = false;
  TryCheckpoint();
}

TEST_P(InterruptedSaveTest, AModelStaysWhole) {
  fs::create_directory(folder_ + "/model");
  fs::current_path(folder_ + "/model");
  TryModelAt(".");
}

TEST_P(InterruptedSaveTest, AModelStaysWholeWithoutLinks) {
  has_links_ = false;
  TryModelAt(folder_ + "/model");
}

TEST_P(InterruptedSaveTest, AFirstModelIsWholeOrAbsent) {
  const std::string path = folder_ + "/model";
  ASSERT_TRUE(SaveVersion(path, 0).ok());
  Outcome outcome = Outcome::kKilled;
  for (int steps = 0; outcome != Outcome::kUndisturbed; ++steps) {
    fs::remove_all(path);
    outcome =
        Disturb([&] { return SaveVersion(path, 1); }, GetParam(), steps, true);
    if (fs::exists(path)) ASSERT_EQ(VersionOf(SavedModel::Open(path)), "1");
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1);
}

INSTANTIATE_TEST_SUITE_P(Faults, InterruptedSaveTest,
                         testing::Values(Fault::kKill, Fault::kFullDisk),
                         [](const auto& info) {
                           return info.param == Fault::kKill ? "Kill"
                                                             : "FullDisk";
                         });

constexpr uint64_t kLastCall = SYS_getppid;

// Saves the next version before each file that `read` opens in turn, up to
// any kLastCall.
void SaveDuring(const std::function<absl::Status(int version)>& save,
                const std::function<std::string()>& read) {
  ASSERT_TRUE(save(0).ok());
  int version = 0;
  for (int calls = 0; calls >= version; ++version) {
    calls = 0;
    bool is_over = false;
    const auto is_whole = [&] {
      const std::string found = read();
      return found == absl::StrCat(version) ||
             found == absl::StrCat(version + 1);
    };
    const std::optional<bool> outcome =
        Follow(is_whole, [&](const user_regs_struct& call) {
          is_over |= call.orig_rax == kLastCall;
          if (!is_over && call.orig_rax == SYS_openat && calls++ == version) {
            EXPECT_TRUE(save(version + 1).ok());
          }
          return 0;
        });
    ASSERT_EQ(outcome, true) << "with a save before call " << version;
  }
  EXPECT_GE(version, 3);
}

TEST(InterruptedLoadTest, AModelIsOneVersion) {
  const std::string path = testing::TempDir() + "/loaded model";
  SaveDuring([&](int version) { return SaveVersion(path, version); },
             [&] {
               const auto model = SavedModel::Open(path);
               syscall(kLastCall);  // An asset's path is good when it is given.
               return VersionOf(model);
             });
}

TEST(InterruptedLoadTest, ACheckpointIsOneVersion) {
  const std::string prefix = testing::TempDir() + "/loaded checkpoint";
  SaveDuring(
      [&](int version) {
        return WriteBundle(prefix, {{"v", Tensor::Scalar(version)}});
      },
      [&] { return ValueIn(OpenCheckpoint(prefix)); });
}

}  // namespace
}  // namespace tfn
