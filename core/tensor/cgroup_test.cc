#include "core/tensor/cgroup.h"

#include <filesystem>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"

namespace tfn {
namespace {

// For a process in the group "inner", on a machine with 1000 bytes of memory
// and 500 of swap.
size_t AllowedWith(
    const std::vector<std::pair<std::string, std::string>>& files) {
  const auto root = std::filesystem::path(testing::TempDir()) / "cgroup";
  std::filesystem::remove_all(root);
  std::filesystem::create_directories(root / "inner");
  for (const auto& [name, text] : files) std::ofstream(root / name) << text;
  return MemoryAllowedBy({root, root / "inner"}, 1000, 500);
}

TEST(MemoryAllowedBy, CountsTheSwapOfTheGroupAndNotOfTheMachine) {
  EXPECT_EQ(AllowedWith({}), 1500);
  EXPECT_EQ(AllowedWith({{"inner/memory.max", "max"},
                         {"inner/memory.swap.max", "max"}}),
            1500);
  EXPECT_EQ(AllowedWith(
                {{"inner/memory.max", "100"}, {"inner/memory.swap.max", "0"}}),
            100);
  EXPECT_EQ(AllowedWith({{"inner/memory.max", "100"},
                         {"inner/memory.swap.max", "max"},
                         {"memory.swap.max", "30"}}),
            130);
  EXPECT_EQ(AllowedWith({{"memory.max", "100"}, {"memory.swap.max", "9000"}}),
            600);
}

TEST(MemoryAllowedBy, ReadsVersionOnesSumOfBoth) {
  EXPECT_EQ(AllowedWith({{"inner/memory.limit_in_bytes", "100"},
                         {"inner/memory.memsw.limit_in_bytes", "120"}}),
            120);
  EXPECT_EQ(
      AllowedWith({{"inner/memory.limit_in_bytes", "100"},
                   {"memory.memsw.limit_in_bytes", "9223372036854771712"}}),
      600);
}

}  // namespace
}  // namespace tfn
