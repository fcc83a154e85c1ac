#include "core/data/testing.h"
#include "core/ops/array/array.h"
#include "core/tensor/random_streams.h"

namespace tfn::data {
namespace {

using testing::HasSubstr;

// The orders are those that TensorFlow 2.22 gives.
TEST(ShuffleTest, HasTensorFlowsOrder) {
  const Value data = ShuffleDataset(Count(8), N(5), N(1), true);
  EXPECT_EQ(All(data), "0 5 3 6 1 2 7 4");
  EXPECT_EQ(All(RepeatDataset(data, N(2))), "3 0 4 6 1 2 7 5 0 5 6 1 2 7 3 4");
  EXPECT_EQ(All(data), "1 3 5 7 0 6 4 2");
  EXPECT_EQ(
      All(RepeatDataset(ShuffleDataset(Count(8), N(5), N(1), false), N(2))),
      "2 5 1 0 3 7 6 4 2 5 1 0 3 7 6 4");
  EXPECT_EQ(Pass(RandomDataset(N(4), false)).Take(2), "3128586565 2023892699");
  EXPECT_EQ(All(SampleFromDatasets({Count(4), RangeDataset(N(10), N(14), N(1))},
                                   Floats({0.3F, 0.7F}), N(2), false, false)),
            "10 0 11 1 12 13 2 3");
  ResetStreams(5);
  EXPECT_EQ(All(ShuffleDataset(Count(8), N(8), N(-3), true)),
            "6 1 2 0 3 5 4 7");
  ResetStreams({});
}

TEST(ShuffleTest, WithoutASeedItFollowsTheGlobalOne) {
  const auto order = [](std::optional<int64_t> seed) {
    ResetStreams(seed);
    return All(ShuffleDataset(Count(30), N(kUnknownCardinality), {}, true));
  };
  EXPECT_EQ(order(1), order(1));
  EXPECT_NE(order(1), order(2));
  EXPECT_NE(order({}), order({}));
}

TEST(CardinalityTest, IsTheNumberOfElements) {
  const Value yes = Tensor::Scalar(true);
  for (int64_t n = 0; n < 8; ++n) {
    const Value data = Count(n);
    for (const Value& each :
         {TakeDataset(data, N(3)), TakeDataset(data, N(-1)),
          SkipDataset(data, N(3)), SkipDataset(data, N(-1)),
          ShardDataset(data, N(3), N(1)), RepeatDataset(data, N(2)),
          RepeatDataset(data, N(0)), BatchDataset(data, N(3), No()),
          BatchDataset(data, N(3), yes),
          UnbatchDataset(BatchDataset(data, N(2), yes), 2),
          EnumerateDataset(data, N(1)),
          WindowDataset(data, N(2), N(3), N(2), No()),
          WindowDataset(data, N(2), N(1), N(2), yes),
          ConcatenateDataset(data, Count(2)), ZipDataset({data, Count(3)}),
          RangeDataset(N(n), N(1), N(-2))}) {
      const Pass pass(each);
      int64_t count = 0;
      for (Element element; pass->Next(element).value();) ++count;
      EXPECT_EQ(Text(DatasetCardinality(each)), absl::StrCat(count))
          << Dataset::Of(each.tensor())->name() << " of " << n;
    }
  }
  EXPECT_EQ(Text(DatasetCardinality(RepeatDataset(Count(1), N(-1)))), "-1");
  EXPECT_EQ(Text(DatasetCardinality(
                ZipDataset({Endless(), UniqueDataset(Count(1))}))),
            "-2");
}

TEST(BatchTest, GrowsAsFarAsTheInputGoes) {
  const Value batches =
      BatchDataset(UniqueDataset(Count(10000)), N(INT64_MAX), No());
  EXPECT_TRUE(All(UnbatchDataset(batches)) == All(Count(10000)));
}

TEST(BatchTest, LeavesStringsThatOthersHold) {
  const Value text = Tensor::Scalar(std::string(40, 'x'));
  All(BatchDataset(RepeatDataset(ListDataset({text}), N(2)), N(2), No()));
  EXPECT_EQ(Text(text), std::string(40, 'x'));
}

TEST(BatchTest, PadsEachAxis) {
  const Value blocks = ListDataset(
      {Ones(Dims{1, 2}, DType::kInt32), Ones(Dims{2, 1}, DType::kInt32)}, 2);
  EXPECT_EQ(
      All(UnbatchDataset(UnbatchDataset(PaddedBatchDataset(
          blocks, N(2), No(), {IntsConstant({-1, 3})}, {IntConstant(7)})))),
      "[1 1 7] [7 7 7] [1 7 7] [1 7 7]");
}

TEST(ErrorTest, TakesThePlaceOfOneElement) {
  const Value data = MapDataset(
      Count(5), Of([](const Value& x) { return FloorDiv(N(6), x - N(1)); }));
  EXPECT_EQ(All(ZipDataset({data, Count(3)})), "-6; 0 !INVALID_ARGUMENT 6; 2");
  EXPECT_EQ(All(BatchDataset(data, N(2), No())), "!INVALID_ARGUMENT [6 3] [2]");
  EXPECT_EQ(All(RepeatDataset(CacheDataset(TakeDataset(data, N(2)), {}), N(2))),
            "-6 !INVALID_ARGUMENT 6 -6 !INVALID_ARGUMENT 6");
}

TEST(ErrorTest, AnElementMustFitWhatTakesIt) {
  const Value floats = TensorSliceDataset({Floats({1})});
  EXPECT_EQ(All(MapDataset(floats, Of(Square))), "!INVALID_ARGUMENT");
  EXPECT_EQ(All(MapDataset(ZipDataset({Count(1), Count(1)}), Of(Square))),
            "!INVALID_ARGUMENT");
  EXPECT_EQ(All(FlatMapDataset(Count(1), Of(Square))), "!INVALID_ARGUMENT");
  EXPECT_THAT(Text(IteratorGetNext(MakeIterator(floats), {kNumber})),
              HasSubstr("is (float32[]), but must be (int64[])"));
}

TEST(DepthTest, HasALimitBelowWhichItWorks) {
  Value data = Count(1);
  for (int i = 0; i < 2000; ++i) data = TakeDataset(data, N(1));
  EXPECT_EQ(All(data), "0");
  EXPECT_THAT(Text(TakeDataset(data, N(1))), HasSubstr("more than 2000 steps"));
}

}  // namespace
}  // namespace tfn::data
