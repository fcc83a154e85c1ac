#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <new>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "backends/xnnpack/runtime/instance_pool.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/shared_arena.h"
#include "backends/xnnpack/runtime/thread_pool.h"
#include "backends/xnnpack/runtime/weight_cache.h"
#include "gtest/gtest.h"

namespace tfn::cpu {
namespace {

// Returns only if each of the pool's threads takes one of the tasks.
void MeetAllThreads(ThreadPool& pool, int threads) {
  std::atomic<int> present = 0;
  pool.Run(threads, [&](int64_t, int thread) {
    present |= 1 << thread;
    while (present != (1 << threads) - 1) std::this_thread::yield();
  });
}

int SleepingWorkers() {
  int count = 0;
  for (const auto& task :
       std::filesystem::directory_iterator("/proc/self/task")) {
    std::string id, name, state;
    std::ifstream(task.path() / "stat") >> id >> name >> state;
    count += name == "(tracefn)" && state == "S" ? 1 : 0;
  }
  return count;
}

TEST(ThreadPool, IdleWorkersSleepAndAreWokenForTheNextJob) {
  ThreadPool pool(6);
  for (int round = 0; round < 3; ++round) {
    MeetAllThreads(pool, 6);
    while (SleepingWorkers() < 5)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

TEST(ThreadPool, RunsEachTaskOnceForConcurrentAndNestedCallers) {
  ThreadPool pool(4);
  const auto call = [&] {
    for (int count = 0; count < 300; ++count) {
      std::vector<int> runs(2 * static_cast<size_t>(count));
      pool.Run(count, [&](int64_t outer, int) {
        pool.Run(2, [&](int64_t inner, int) { ++runs[2 * outer + inner]; });
      });
      ASSERT_EQ(std::ranges::count(runs, 1), 2 * count);
    }
  };
  const std::jthread other(call);
  call();
}

TEST(ThreadPool, PassesOnAWorkersExceptionAndGoesOnWorking) {
  ThreadPool pool(2);
  std::atomic<bool> thrown = false;
  const auto task = [&](int64_t, int thread) {
    while (thread == 0 && !thrown) std::this_thread::yield();
    if (thread == 0) return;
    thrown = true;
    throw std::runtime_error("from a worker");
  };
  EXPECT_THROW(pool.Run(2, task), std::runtime_error);
  MeetAllThreads(pool, 2);
}

TEST(InstancePool, ReusesOnlyWhatWasGivenBack) {
  InstancePool<int> pool;
  *pool.Take() = 5;
  const auto first = pool.Take();
  EXPECT_EQ(*first, 5);
  EXPECT_EQ(*pool.Take(), 0);
}

TEST(WeightCache, PacksOnceForEachVersionAndFormat) {
  int packs = 0;
  const auto get = [&](WeightName name, const char* format) {
    return FindOrPack(name, format, [&] { return Memory(++packs); });
  };
  PackedRef old;
  old.Set({1, 0}, get({1, 0}, "a"));
  EXPECT_EQ(get({1, 0}, "b")->size(), 2);
  EXPECT_EQ(get({1, 0}, "a"), old.Lock({1, 0}));
  EXPECT_EQ(old.Lock({1, 1}), nullptr);

  PackedRef current;
  current.Set({1, 1}, get({1, 1}, "a"));
  EXPECT_EQ(packs, 3);
  EXPECT_EQ(old.Lock({1, 0}), nullptr);
  ForgetWeight(1);
  EXPECT_EQ(current.Lock({1, 1}), nullptr);

  // Without an id, nothing says that two weights are the same.
  const Packed unnamed = get({}, "a");
  EXPECT_NE(get({}, "a"), unnamed);
}

TEST(Memory, RefusesASizeThatOverflows) {
  EXPECT_THROW(CheckedSize(int64_t{1} << 40, int64_t{1} << 40), std::bad_alloc);
  EXPECT_THROW(Memory(INT64_MAX), std::bad_alloc);
}

TEST(SharedArena, ClaimsOfAboutOneSizeTakeTurnsWithItsMemory) {
  const SharedArena tiny(100);
  {
    const SharedArena small(40'000), large(50'000);
    EXPECT_EQ(small.Take()->size(), 40'000);
    const std::byte* const grown = large.Take()->data();
    const auto first = small.Take();
    EXPECT_EQ(first->data(), grown);
    EXPECT_EQ(first->size(), 50'000);
    EXPECT_NE(large.Take()->data(), grown);
    EXPECT_EQ(tiny.Take()->size(), 100);
  }
  EXPECT_EQ(SharedArena(35'000).Take()->size(), 35'000);
}

}  // namespace
}  // namespace tfn::cpu
