#include <cstring>
#include <filesystem>
#include <map>

#include "absl/crc/crc32c.h"
#include "core/data/testing.h"
#include "core/ops/state/effects.h"
#include "core/threads/deadline.h"

namespace tfn::data {
namespace {

using testing::HasSubstr;

Value Shuffled(const Value& input) {
  return ShuffleDataset(input, N(3), {}, true);
}

Closure Noise() {
  return Of([](const Value& x) {
    return x * N(100) + RandomUniform(Dims{}, N(0), N(100), {});
  });
}

Closure ShuffledCount() {
  return Of([](const Value& n) {
    return Shuffled(RangeDataset(N(0), FloorDiv(N(12), n - N(2)), N(1)));
  });
}

Closure Batching() {
  return Of(
      [](const Value& window) { return BatchDataset(window, N(9), No()); },
      Dataset::Spec());
}

// Each makes a dataset anew, as a later run of a program would.
const std::map<std::string, std::function<Value()>>& Pipelines() {
  static const auto* const all = new std::map<std::string,
                                              std::function<Value()>>{
      {"shuffle",
       [] {
         return PrefetchDataset(RepeatDataset(Shuffled(Count(5)), N(3)), N(2));
       }},
      {"map",
       [] {
         return RepeatDataset(
             MapDataset(MapDataset(Count(6), Noise(), N(3)), Noise()), N(2));
       }},
      {"flat_map", [] { return FlatMapDataset(Count(7), ShuffledCount()); }},
      {"interleave",
       [] {
         return InterleaveDataset(Count(7), ShuffledCount(), N(3), N(2), N(2));
       }},
      {"window",
       [] {
         return FlatMapDataset(
             Shuffled(WindowDataset(Count(12), N(3), N(2), N(2), No())),
             Batching());
       }},
      {"batch",
       [] {
         return ShardDataset(
             UnbatchDataset(BatchDataset(Shuffled(Count(11)), N(4), No())),
             N(2), N(1));
       }},
      {"cache",
       [] {
         return RepeatDataset(CacheDataset(Shuffled(Count(4)), {}), N(3));
       }},
      {"strings",
       [] {
         return Shuffled(TensorSliceDataset(
             {Tensor::Vector<std::string>({"a", "", "bc", "d"})}));
       }},
      {"zip",
       [] {
         return RepeatDataset(
             EnumerateDataset(
                 ConcatenateDataset(Shuffled(Count(3)), Shuffled(Count(4))),
                 N(0)),
             N(2));
       }},
      {"sample",
       [] {
         return UniqueDataset(
             SampleFromDatasets({Count(4), Count(9)}, {}, {}, false, true));
       }},
      {"scan",
       [] {
         return ScanDataset(Count(5), {N(0)},
                            Traced({kNumber, kNumber}, [](ValueSpan x) {
                              return Values{x[0] + x[1], x[0]};
                            }).closure());
       }},
      {"group",
       [] {
         return GroupByWindowDataset(
             Count(10), Of([](const Value& x) { return FloorMod(x, N(3)); }),
             Traced({kNumber, Dataset::Spec()},
                    [](ValueSpan x) {
                      return Values{BatchDataset(x[1], N(9), No())};
                    })
                 .closure(),
             Of([](const Value&) { return N(2); }));
       }},
  };
  return *all;
}

TEST(StateTest, ResumesExactlyFromEachPlace) {
  for (const auto& [name, make] : Pipelines()) {
    for (int taken = 0, is_done = 0; is_done == 0; ++taken) {
      const Value data = make();
      const Pass first(data);
      first.Take(taken);
      if (taken % 2 == 1) first->HasNext().IgnoreError();
      const absl::StatusOr<StatefulObject::State> saved = first->SaveState();
      ASSERT_TRUE(saved.ok()) << name << saved.status();
      const Pass second(make());
      const absl::Status restored = second->RestoreState(*saved);
      ASSERT_TRUE(restored.ok()) << name << restored;
      const std::string rest = first.Take();
      EXPECT_EQ(second.Take(), rest) << name << " after " << taken;
      if (rest.empty()) is_done = 1;
      EXPECT_TRUE(taken > 2 || !rest.empty()) << name;
    }
  }
}

TEST(StateTest, LaterPassesOfARestoredShuffleFollowOn) {
  const Value data = Shuffled(Count(20));
  const Value again = Shuffled(Count(20));
  ASSERT_TRUE(Pass(again)->RestoreState(Pass(data)->SaveState().value()).ok());
  EXPECT_EQ(All(again), All(data));
}

TEST(StateTest, AnotherDatasetIsRefusedAndNothingChanges) {
  for (const auto& [name, make] : Pipelines()) {
    const StatefulObject::State saved = Pass(make())->SaveState().value();
    for (const auto& [other, make_other] : Pipelines())
      EXPECT_EQ(Pass(make_other())->RestoreState(saved).ok(), name == other)
          << name << " into " << other;
  }
  const Pass pass(Count(3));
  pass.Take(1);
  EXPECT_THAT(pass->RestoreState(Pass(Count(4))->SaveState().value()).message(),
              HasSubstr("the range was 4 of int64"));
  EXPECT_FALSE(pass->RestoreState({}).ok());
  EXPECT_EQ(pass.Take(), "1 2");
}

TEST(StateTest, AFailedRestoreLeavesTheSeeds) {
  const auto fixed = [](int64_t seed) {
    return ShuffleDataset(Count(20), N(20), N(seed), false);
  };
  const Value data = fixed(1);
  const auto saved = Pass(ZipDataset({fixed(2), Count(20)}))->SaveState();
  EXPECT_FALSE(Pass(ZipDataset({data, Count(21)}))->RestoreState(*saved).ok());
  EXPECT_EQ(All(data), All(fixed(1)));
}

// With a checksum that fits, the state is only as trustworthy as any file.
TEST(StateTest, DamageIsFoundOrHarmless) {
  for (const auto& [name, make] : Pipelines()) {
    const Value data = make();
    const Pass pass(data);
    pass.Take(2);
    const auto [key, saved] = *pass->SaveState().value().begin();
    const std::string whole = saved.elements<std::string>()[0];
    const size_t end = whole.size() - sizeof(uint32_t);
    for (size_t at = 0; at < end; at += 3) {
      std::string bytes = whole;
      bytes[at] = static_cast<char>(bytes[at] ^ (at % 2 == 0 ? 1 : 0x80));
      ASSERT_TRUE(
          absl::IsDataLoss(pass->RestoreState({{key, Tensor::Scalar(bytes)}})));
      const auto crc =
          static_cast<uint32_t>(absl::ComputeCrc32c({bytes.data(), end}));
      std::memcpy(&bytes[end], &crc, sizeof(crc));
      // A count of elements to skip, or a range, may now be huge.
      const DeadlineScope deadline(
          DeadlineScope::After(std::chrono::seconds(10)));
      if (pass->RestoreState({{key, Tensor::Scalar(bytes)}}).ok()) pass.Take(8);
    }
  }
}

TEST(StateTest, SaysWhatCannotBeSaved) {
  const Value generated =
      GeneratorDataset([](auto) { return Generator(); }, {}, {});
  EXPECT_THAT(Pass(generated)->SaveState().status().message(),
              HasSubstr("has a generator"));
  const Pass nested(Shuffled(ListDataset({Count(1), Count(2)}, 2)));
  ASSERT_TRUE(nested->HasNext().value());
  EXPECT_THAT(nested->SaveState().status().message(),
              HasSubstr("unless that is a window"));
}

class FileCacheTest : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::remove_all(folder_);
    std::filesystem::create_directories(folder_);
  }
  Value Cached(const Value& input) const {
    return CacheDataset(input, Tensor::Scalar(folder_ + "/c"));
  }

  const std::string folder_ = testing::TempDir() + "/file_cache";
};

TEST_F(FileCacheTest, OnlyAWholePassIsKept) {
  Pass(Cached(Count(9))).Take(3);
  All(Cached(
      MapDataset(Count(3), Of([](const Value& x) { return FloorDiv(x, x); }))));
  EXPECT_TRUE(std::filesystem::is_empty(folder_));
  EXPECT_EQ(All(Cached(Count(3))), "0 1 2");
  EXPECT_EQ(All(Cached(Count(9))), "0 1 2");
}

TEST_F(FileCacheTest, ResumesWhileItWritesAndWhileItReads) {
  const Value data = RepeatDataset(Cached(Count(9000)), N(2));
  for (const int taken : {5000, 0, 13000, 9000}) {
    const Pass first(data);
    const Pass second(data);
    first.Take(taken);
    ASSERT_TRUE(second->RestoreState(first->SaveState().value()).ok());
    EXPECT_TRUE(second.Take() == first.Take()) << taken;
  }
}

TEST_F(FileCacheTest, ADamagedFileIsAnError) {
  All(Cached(Count(3)));
  const std::string path = folder_ + "/c.tracefn-cache";
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 1);
  EXPECT_EQ(All(Cached(Count(3))), "0 1 2 !DATA_LOSS");
}

}  // namespace
}  // namespace tfn::data
