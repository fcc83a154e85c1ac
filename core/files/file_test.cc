#include "core/files/file.h"

#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>

#include "core/files/draft.h"
#include "core/files/lock.h"
#include "core/files/pinned_file.h"
#include "core/threads/cancel.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tfn {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class FileTest : public testing::Test {
 protected:
  FileTest() { fs::create_directory(folder_); }
  ~FileTest() override { fs::remove_all(folder_); }

  auto CountFiles() const {
    return std::distance(fs::directory_iterator(folder_), {});
  }

  const std::string folder_ = testing::TempDir() + "/file test";
  const std::string path_ = folder_ + "/data";
};

TEST_F(FileTest, ReplacesContentsAndKeepsPermissionsAndLinks) {
  ASSERT_TRUE(WriteFileAtomically(path_, "old").ok());
  fs::permissions(path_, fs::perms::owner_all);
  fs::create_symlink("data", folder_ + "/link");
  const std::string contents("a\0b", 3);
  ASSERT_TRUE(WriteFileAtomically(folder_ + "/link", contents).ok());
  EXPECT_EQ(ReadFile(path_).value(), contents);
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms::owner_all);
  EXPECT_EQ(CountFiles(), 2);
}

TEST_F(FileTest, AWriteThatFailsHalfwayLeavesTheOldFileAndNothingElse) {
  ASSERT_TRUE(WriteFileAtomically(path_, "old").ok());
  std::signal(SIGXFSZ, SIG_IGN);
  rlimit usual = {};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small = {100, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  const absl::Status status = WriteFileAtomically(path_, std::string(200, 'x'));
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THAT(status.message(), HasSubstr("cannot write " + path_));
  EXPECT_EQ(ReadFile(path_).value(), "old");
  EXPECT_EQ(CountFiles(), 1);
}

TEST_F(FileTest, RefusesWhatIsNoFile) {
  EXPECT_TRUE(absl::IsNotFound(ReadFile(path_).status()));
  EXPECT_TRUE(absl::IsNotFound(WriteFileAtomically(path_ + "/inner", "")));
  EXPECT_THAT(ReadFile(folder_).status().message(), HasSubstr("directory"));
  EXPECT_THAT(WriteFileAtomically(folder_, "").message(),
              HasSubstr("directory"));
  EXPECT_FALSE(WriteFileAtomically(path_ + '\0' + ".pb", "").ok());
  EXPECT_EQ(CountFiles(), 0);
}

TEST_F(FileTest, ReadsNoMoreThanItMay) {
  ASSERT_TRUE(WriteFileAtomically(path_, "four").ok());
  EXPECT_EQ(ReadFile(path_, {.max_file_bytes = 4}).value(), "four");
  EXPECT_TRUE(absl::IsResourceExhausted(
      ReadFile(path_, {.max_file_bytes = 3}).status()));
}

TEST_F(FileTest, AWriteRemovesTheDraftsOfDeadWritersOnly) {
  const auto live = Draft::In(folder_, path_).value();
  ASSERT_TRUE(live->Write("a", {"mine"}).ok());
  const auto die = [&] {
    const auto draft = Draft::In(folder_, path_).value();
    FileLock lock;
    _exit(draft->Write("a", {"lost"}).ok() && lock.Take(path_).ok() ? 0 : 1);
  };
  EXPECT_EXIT(die(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(CountFiles(), 3);
  ASSERT_TRUE(WriteFileAtomically(path_, "").ok());
  EXPECT_EQ(CountFiles(), 2);
  EXPECT_EQ(ReadFile(live->PathOf("a")).value(), "mine");
}

TEST_F(FileTest, TheDraftOfAnotherMachineStaysWhileItMayBeInUse) {
  const std::string draft = folder_ + "/.tracefn-1-2.tmp";
  std::ofstream(draft) << "theirs";
  RemoveAbandonedDrafts(folder_);
  ASSERT_TRUE(fs::exists(draft));
  fs::last_write_time(draft,
                      fs::last_write_time(draft) - std::chrono::hours(2));
  RemoveAbandonedDrafts(folder_);
  EXPECT_FALSE(fs::exists(draft));
}

TEST_F(FileTest, TheWaitForALockCanBeCancelled) {
  FileLock first;
  FileLock second;
  ASSERT_TRUE(first.Take(path_).ok());
  CancelScope scope;
  scope.Cancel();
  EXPECT_TRUE(absl::IsCancelled(second.Take(path_)));
  first.Release();
  EXPECT_TRUE(second.Take(path_).ok());
}

TEST_F(FileTest, TheWaitForALockCanBeInterrupted) {
  FileLock first;
  FileLock second;
  ASSERT_TRUE(first.Take(path_).ok());
  Interrupts::SetHooks({.watch = [] { return true; },
                        .unwatch = [] {},
                        .serve = [] { return absl::AbortedError("Ctrl-C"); }});
  EXPECT_TRUE(absl::IsAborted(second.Take(path_)));
  Interrupts::SetHooks({});
}

TEST_F(FileTest, AForkedChildNeitherHoldsNorRemovesWhatItsParentHas) {
  auto draft = Draft::In(folder_, path_).value();
  FileLock lock;
  ASSERT_TRUE(lock.Take(path_).ok());
  const auto leave = [&] {
    const bool was_held = lock.is_held();
    lock.Release();
    draft.reset();
    _exit(was_held ? 1 : 0);
  };
  EXPECT_EXIT(leave(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(CountFiles(), 2);
}

TEST_F(FileTest, APinnedFileKeepsItsBytes) {
  ASSERT_TRUE(WriteFileAtomically(path_, "old").ok());
  const auto pinned = PinnedFile::Pin(path_);
  EXPECT_EQ(pinned->Path().value(), path_);
  ASSERT_TRUE(WriteFileAtomically(path_, "old").ok());
  EXPECT_EQ(pinned->Path().value(), path_);
  ASSERT_TRUE(WriteFileAtomically(path_, "new").ok());
  EXPECT_EQ(ReadFile(pinned->Path().value()).value(), "old");
  EXPECT_EQ(fs::path(pinned->Path().value()).filename(), "data");
}

}  // namespace
}  // namespace tfn
