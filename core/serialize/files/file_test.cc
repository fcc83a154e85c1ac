#include "core/serialize/files/file.h"

#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <string>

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

}  // namespace
}  // namespace tfn
