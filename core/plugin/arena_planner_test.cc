#include "core/plugin/arena_planner.h"

#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace tracefn::sdk {
namespace {

TEST(ArenaPlanner, AChainNeedsTwoBuffers) {
  std::vector<ArenaRequest> chain;
  chain.reserve(100);
  for (int i = 0; i < 100; ++i) chain.push_back({1000, i, i + 1});
  EXPECT_EQ(PlanArena(chain).bytes, 2 * 1024);
}

TEST(ArenaPlanner, NeighbouringGapsMerge) {
  const std::vector<ArenaRequest> requests = {
      {64, 0, 1}, {64, 0, 1}, {64, 0, 3}, {128, 2, 3}, {0, 0, 3}};
  EXPECT_EQ(PlanArena(requests).bytes, 192);
}

TEST(ArenaPlanner, LiveBuffersNeverOverlap) {
  std::mt19937 random(1);
  std::vector<ArenaRequest> requests(300);
  for (ArenaRequest& r : requests) {
    r.bytes = 1 + random() % 5000;
    r.first = static_cast<int>(random() % 100);
    r.last = r.first + static_cast<int>(random() % 20);
  }
  const ArenaPlan plan = PlanArena(requests);
  for (size_t i = 0; i < requests.size(); ++i) {
    EXPECT_EQ(plan.offsets[i] % 64, 0);
    EXPECT_LE(plan.offsets[i] + requests[i].bytes, plan.bytes);
    for (size_t j = 0; j < i; ++j) {
      const ArenaRequest &a = requests[i], &b = requests[j];
      if (a.last < b.first || b.last < a.first) continue;
      EXPECT_TRUE(plan.offsets[i] + a.bytes <= plan.offsets[j] ||
                  plan.offsets[j] + b.bytes <= plan.offsets[i]);
    }
  }
}

}  // namespace
}  // namespace tracefn::sdk
