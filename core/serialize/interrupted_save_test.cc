// Stops a save at each of its system calls in turn, by killing the process or
// by making the disk full from there on.

#include <fcntl.h>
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
#include <string>

#include "core/ops/builder.h"
#include "core/ops/effects.h"
#include "core/serialize/checkpoint/checkpoint.h"
#include "core/serialize/files/file.h"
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

bool NeedsRoom(const user_regs_struct& call) {
  constexpr uint64_t kCalls[] = {SYS_write,          SYS_mkdir,  SYS_mkdirat,
                                 SYS_link,           SYS_linkat, SYS_sendfile,
                                 SYS_copy_file_range};
  return std::ranges::count(kCalls, call.orig_rax) > 0 ||
         (call.orig_rax == SYS_openat && (call.rdx & O_CREAT) != 0);
}

bool ChangesFiles(const user_regs_struct& call) {
  constexpr uint64_t kCalls[] = {SYS_rename, SYS_renameat, SYS_renameat2,
                                 SYS_unlink, SYS_unlinkat, SYS_rmdir};
  return NeedsRoom(call) || std::ranges::count(kCalls, call.orig_rax) > 0;
}

// Runs `save` in a child, which meets the fault after `steps` calls.
Outcome Disturb(const std::function<absl::Status()>& save, Fault fault,
                int steps) {
  const pid_t child = fork();
  if (child == 0) {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(2);
    raise(SIGSTOP);
    _exit(save().ok() ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  bool is_entry = true;
  bool refuses = false;
  while (WIFSTOPPED(status)) {
    ptrace(PTRACE_SYSCALL, child, nullptr, nullptr);
    waitpid(child, &status, 0);
    if (!WIFSTOPPED(status) || WSTOPSIG(status) != SIGTRAP) break;
    user_regs_struct call = {};
    ptrace(PTRACE_GETREGS, child, nullptr, &call);
    if (is_entry) {
      refuses =
          (fault == Fault::kKill ? ChangesFiles(call) : NeedsRoom(call)) &&
          steps-- <= 0;
      if (refuses && fault == Fault::kKill) break;
      // A call with no effect. It need not wait for a disk that stays powered.
      if (refuses || call.orig_rax == SYS_fsync)
        call.orig_rax = SYS_sched_yield;
    } else if (refuses) {
      call.rax = -ENOSPC;
    }
    ptrace(PTRACE_SETREGS, child, nullptr, &call);
    is_entry = !is_entry;
  }
  if (WIFSTOPPED(status)) {
    EXPECT_EQ(WSTOPSIG(status), SIGTRAP) << "the save crashed";
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    return Outcome::kKilled;
  }
  EXPECT_LE(WEXITSTATUS(status), 1) << "this test needs ptrace";
  if (steps >= 0) return Outcome::kUndisturbed;
  return WEXITSTATUS(status) == 0 ? Outcome::kSaved : Outcome::kFailed;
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
    for (std::string old = "0";; ++steps) {
      const std::string fresh = absl::StrCat(steps + 1);
      const Outcome outcome =
          Disturb([&] { return save(steps + 1); }, GetParam(), steps);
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
        old = "0";
      }
    }
    EXPECT_GE(steps, 2);
  }

  void TryBothWays(const std::function<absl::Status(int version)>& save,
                   const std::function<std::string()>& read) {
    for (const bool afresh : {true, false}) {
      starts_afresh_ = afresh;
      Try(save, read);
    }
  }

  // Its graph, its variable and its asset each hold the version.
  absl::Status SaveModelAt(const std::string& path, int version) const {
    const Tensor v = NewVariable(IntConstant(version)).value();
    const auto function =
        std::make_shared<const ConcreteFunction>(Traced({}, [&](ValueSpan) {
          return Values{ReadVariable(Value(v)), IntConstant(version)};
        }));
    ObjectGraph graph = GraphOfVariables({{"v", v}}).value();
    graph.Add(0, "asset",
              {.kind = SavedObject::Kind::kAsset,
               .text = absl::StrCat(folder_, "/", version, "/asset")});
    return SaveModel(graph, {{"f", function, {}, {"a", "b"}}}, path);
  }

  void TryModelAt(const std::string& path) {
    for (int version = 0; version < 100; ++version) {
      const fs::path asset = absl::StrCat(folder_, "/", version, "/asset");
      fs::create_directory(asset.parent_path());
      std::ofstream(asset) << version;
    }
    const auto read = [&]() -> absl::StatusOr<std::string> {
      TFN_ASSIGN_OR_RETURN(const auto model, SavedModel::Open(path));
      TFN_ASSIGN_OR_RETURN(const auto function, model->BuildSignature("f"));
      const auto& objects = model->objects().objects;
      TFN_ASSIGN_OR_RETURN(std::string version,
                           ReadFile(objects[objects[0].Find("asset")].text));
      const std::string results = Text(function->Call({}));
      return results == absl::StrCat(version, "; ", version)
                 ? version
                 : "a mix: " + results;
    };
    TryBothWays([&](int version) { return SaveModelAt(path, version); },
                [&] {
                  const absl::StatusOr<std::string> version = read();
                  return version.value_or(version.status().ToString());
                });
  }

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

TEST_P(InterruptedSaveTest, ACheckpointStaysWhole) {
  const std::string prefix = folder_ + "/c";
  TryBothWays(
      [&](int version) {
        return WriteBundle(prefix, {{"v", Tensor::Scalar(version)}});
      },
      [&] {
        const auto bundle = Bundle::Open(prefix);
        return Text(
            Value(bundle.ok() ? (*bundle)->Read("v") : bundle.status()));
      });
}

TEST_P(InterruptedSaveTest, AModelStaysWhole) {
  TryModelAt(folder_ + "/model");
}

TEST_P(InterruptedSaveTest, AModelStaysWholeInAFolderThatCannotBeSwapped) {
  fs::create_directory(folder_ + "/model");
  fs::current_path(folder_ + "/model");
  TryModelAt(".");
}

INSTANTIATE_TEST_SUITE_P(Faults, InterruptedSaveTest,
                         testing::Values(Fault::kKill, Fault::kFullDisk),
                         [](const auto& info) {
                           return info.param == Fault::kKill ? "Kill"
                                                             : "FullDisk";
                         });

}  // namespace
}  // namespace tfn
