#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "absl/strings/cord.h"
#include "absl/synchronization/notification.h"
#include "core/data/testing.h"
#include "core/ops/state/effects.h"
#include "core/threads/deadline.h"

namespace tfn::data {
namespace {

using std::chrono::milliseconds;

bool Eventually(const std::function<bool()>& holds) {
  for (int i = 0; i < 30000 && !holds(); ++i)
    std::this_thread::sleep_for(milliseconds(1));
  return holds();
}

Closure Noise(std::optional<int64_t> seed) {
  return Of([&](const Value&) {
    return RandomUniform(Dims{}, N(0), N(1000000), seed);
  });
}

TEST(BackgroundTest, KeepsTheOrderOfCheapElementsAndErrors) {
  const Closure divide =
      Of([](const Value& x) { return FloorDiv(x, FloorMod(x, N(97))); });
  EXPECT_EQ(All(PrefetchDataset(MapDataset(Count(5000), divide, N(4)), N(1))),
            All(MapDataset(Count(5000), divide)));
}

TEST(BackgroundTest, CallsRunSideBySide) {
  const auto inside = std::make_shared<std::atomic<int>>();
  const Closure meet = Seeing([inside](int64_t) {
    ++*inside;
    return Eventually([&] { return *inside >= 3; }) ? absl::OkStatus()
                                                    : InvalidArgument("alone");
  });
  EXPECT_EQ(All(MapDataset(Count(3), meet, N(3))), "0 1 2");
}

TEST(BackgroundTest, AnErrorKeepsItsCodeAndPayloads) {
  const Pass pass(MapDataset(Count(3), Seeing([](int64_t x) {
                               absl::Status status = absl::NotFoundError("one");
                               status.SetPayload("key", absl::Cord("value"));
                               return x == 1 ? status : absl::OkStatus();
                             }),
                             N(2)));
  EXPECT_EQ(pass.Take(1), "0");
  Element element;
  const absl::Status status = pass->Next(element).status();
  EXPECT_TRUE(absl::IsNotFound(status));
  EXPECT_EQ(status.GetPayload("key"), "value");
  EXPECT_EQ(pass.Take(), "2");
}

TEST(BackgroundTest, RandomNumbersDoNotDependOnThreads) {
  for (const std::optional<int64_t> seed : {std::optional<int64_t>(), {7}}) {
    const auto run = [&](const Value& calls) {
      ResetStreams(1);
      const Value data =
          RepeatDataset(MapDataset(Count(300), Noise(seed), calls), N(2));
      const Pass pass(data);
      return std::vector{pass.Take(300), pass.Take(), Pass(data).Take(300)};
    };
    const std::vector<std::string> passes = run({});
    EXPECT_EQ(run(N(4)), passes);
    EXPECT_NE(passes[0], passes[1]);
    EXPECT_NE(passes[0], passes[2]);
  }
  ResetStreams({});
}

TEST(BackgroundTest, OnlyOpsWithTheSameSeedAgree) {
  const auto agree = [](std::optional<int64_t> seed) {
    const Value noise = MapDataset(Count(1), Noise(seed), N(2));
    Element both;
    EXPECT_TRUE(Pass(ZipDataset({noise, noise}))->Next(both).value());
    return SameBits(both[0], both[1]);
  };
  ResetStreams(1);
  EXPECT_TRUE(agree(3));
  EXPECT_FALSE(agree({}));
  ResetStreams({});
}

TEST(BackgroundTest, WritesToAVariableKeepTheirOrder) {
  const Value total = NewVariable(N(0)).value();
  const Closure add = Of([&](const Value& x) {
    EXPECT_TRUE(AssignAddVariable(total, N(1)).ok());
    return ReadVariable(total) - x;
  });
  EXPECT_EQ(All(UniqueDataset(MapDataset(Count(3000), add, N(4)))), "1");
}

TEST(BackgroundTest, WritesToAVariableRunOnlySoFarAhead) {
  const Value total = NewVariable(N(0)).value();
  const Closure add = Of([&](const Value& x) {
    EXPECT_TRUE(AssignAddVariable(total, N(1)).ok());
    return x;
  });
  const Pass pass(PrefetchDataset(MapDataset(Endless(), add), N(2)));
  pass.Take(500);
  std::this_thread::sleep_for(milliseconds(20));
  EXPECT_LE(IntAt(ReadVariable(total).tensor(), 0), 502);
}

TEST(BackgroundTest, RunsOnlySoFarAheadAndEndsWithItsIterator) {
  const auto calls = std::make_shared<std::atomic<int>>();
  {
    const Pass pass(
        PrefetchDataset(MapDataset(Endless(), Seeing([calls](int64_t) {
                                     ++*calls;
                                     return absl::OkStatus();
                                   })),
                        N(3)));
    EXPECT_EQ(pass.Take(2), "0 1");
    EXPECT_TRUE(Eventually([&] { return *calls == 5; }));
    std::this_thread::sleep_for(milliseconds(20));
    EXPECT_EQ(*calls, 5);
  }
  EXPECT_TRUE(Eventually([&] { return calls.use_count() == 1; }));
}

TEST(BackgroundTest, ADropWaitsForNoWorker) {
  const auto go = std::make_shared<absl::Notification>();
  const Closure wait = Seeing([go](int64_t x) {
    if (x > 0) go->WaitForNotification();
    return absl::OkStatus();
  });
  EXPECT_EQ(Pass(MapDataset(Endless(), wait, N(2))).Take(1), "0");
  go->Notify();
}

TEST(CancelTest, AWaitThatIsCancelledLosesNothing) {
  const auto go = std::make_shared<absl::Notification>();
  const Closure wait = Seeing([go](int64_t x) {
    if (x == 2) go->WaitForNotification();
    return absl::OkStatus();
  });
  const Value slow = MapDataset(Count(4), wait, N(2));
  const Pass pass(IgnoreErrorsDataset(
      BatchDataset(ZipDataset({Count(4), slow}), N(4), No()), false));
  {
    const DeadlineScope deadline(DeadlineScope::After(milliseconds(50)));
    EXPECT_EQ(pass.Take(1), "!DEADLINE_EXCEEDED");
  }
  go->Notify();
  const Pass copy(IgnoreErrorsDataset(
      BatchDataset(ZipDataset({Count(4), slow}), N(4), No()), false));
  ASSERT_TRUE(copy->RestoreState(pass->SaveState().value()).ok());
  EXPECT_EQ(pass.Take(), "[0 1 2 3]; [0 1 2 3]");
  EXPECT_EQ(copy.Take(), "[0 1 2 3]; [0 1 2 3]");
}

TEST(CancelTest, StopsWorkThatNeverGivesAnElement) {
  const Value skipping = SkipDataset(Endless(), N(INT64_MAX - 1));
  for (const Value& data : {skipping, PrefetchDataset(skipping, N(1)),
                            RepeatDataset(Count(0), N(INT64_MAX - 1))}) {
    const Pass pass(data);
    const DeadlineScope deadline(DeadlineScope::After(milliseconds(10)));
    EXPECT_EQ(pass.Take(1), "!DEADLINE_EXCEEDED");
  }
}

TEST(InterruptDeathTest, AHandlersErrorIsNotIgnored) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [] {
    const Pass pass(
        IgnoreErrorsDataset(SkipDataset(Endless(), N(INT64_MAX - 1)), false));
    Interrupts::SetHooks({.serve = [] { return absl::NotFoundError("stop"); }});
    _exit(pass.Take(1) == "!NOT_FOUND" ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

TEST(IteratorTest, ThreadsShareItsElements) {
  const Pass pass(PrefetchDataset(Count(2000), N(kAutotune)));
  std::atomic<int64_t> sum = 0;
  const auto drain = [&] {
    for (Element element; pass->Next(element).value();)
      sum += IntAt(element[0], 0);
  };
  std::thread other(drain);
  drain();
  other.join();
  EXPECT_EQ(sum, 1999 * 1000);
}

TEST(IteratorTest, ItsOwnDatasetCannotUseIt) {
  std::optional<Pass> pass;
  pass.emplace(MapDataset(
      Count(1), Seeing([&](int64_t) { return (*pass)->HasNext().status(); })));
  EXPECT_EQ(pass->Take(), "!FAILED_PRECONDITION");
}

TEST(ForkTest, AChildGetsAnErrorOrANewIterator) {
  const Value data =
      PrefetchDataset(MapDataset(Endless(), Of(Square), N(2)), N(2));
  std::optional<Pass> pass(data);
  EXPECT_EQ(pass->Take(3), "0 1 4");
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool is_refused =
        pass->Take(5000).ends_with("!ABORTED") && !(*pass)->SaveState().ok();
    pass.reset();
    _exit(is_refused && Pass(data).Take(3) == "0 1 4" ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(pass->Take(2), "9 16");
}

TEST(ExitDeathTest, StopsWorkersAndLaterIteratorsNeedNone) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto end = [] {
    const Pass busy(PrefetchDataset(Endless(), N(INT64_MAX)));
    busy.Take(1);
    StopThreads();
    const bool works = All(MapDataset(Count(3), Of(Square), N(2))) == "0 1 4";
    std::exit(works && busy.Take(1) == "!CANCELLED" ? 0 : 1);
  };
  EXPECT_EXIT(end(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace tfn::data
