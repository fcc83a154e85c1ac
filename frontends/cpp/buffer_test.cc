#include <array>
#include <vector>

#include "core/tensor/memory_limit.h"
#include "frontends/cpp/test_util.h"

namespace {

using testing::Each;
using testing::ElementsAre;

constexpr int64_t kCount = 1 << 20;

struct alignas(tf::buffer_alignment) Frame {
  std::array<float, kCount + tf::buffer_padding / sizeof(float)> values;
};

std::unique_ptr<Frame> FrameOf(float value) {
  auto frame = std::make_unique<Frame>();
  frame->values.fill(value);
  return frame;
}

TEST(BufferTest, AResultIsReadWhereTheInputWasWritten) {
  const auto f =
      tf::function([](tf::Tensor x) { return tf::reshape(x, {-1, 2}); });
  tf::Buffer<float> buffer({kCount});
  const float* const place = buffer.span().data();
  EXPECT_EQ(tf::View<float>(f(buffer.tensor())).data(), place);

  const auto frame = FrameOf(1);
  EXPECT_EQ(tf::View<float>(f(tf::borrow(frame->values, {kCount}))).data(),
            frame->values.data());
}

TEST(BufferTest, ACallNeedsNoRoomForACopy) {
  const auto sum = tf::function([](tf::Tensor x) { return tf::reduce_sum(x); });
  const auto frame = FrameOf(2);
  tfn::SetMemoryLimit(kCount * sizeof(float) / 2);
  EXPECT_ERROR(tf::constant(frame->values), "memory");
  EXPECT_EQ(tf::View<float>(sum(tf::borrow(frame->values, {kCount})))[0],
            2 * kCount);
  tfn::SetMemoryLimit(0);
}

TEST(BufferTest, IsRefilledInPlaceAndItsOldContentsAreForgotten) {
  const auto f = tf::function(
      [](tf::Tensor w) { return tf::matmul(tf::ones({1, 256}), w); });
  tf::Buffer<float> buffer({256, 256});
  const float* const place = buffer.span().data();
  for (const float value : {1.f, 1.f, 1.f, 2.f, 3.f}) {
    std::ranges::fill(buffer.span(), value);
    EXPECT_THAT(f(buffer.tensor()).to_vector<float>(), Each(256 * value));
    EXPECT_EQ(buffer.span().data(), place);
  }
}

TEST(BufferTest, ATensorInUseDoesNotChange) {
  tf::Buffer<int32_t> buffer({3});
  buffer.span()[0] = 1;
  const tf::Variable kept(buffer.tensor());
  buffer.span()[1] = 2;
  const tf::View<int32_t> seen(buffer.tensor());
  buffer.span()[2] = 3;
  EXPECT_EQ(Text(kept.read()), "[1 0 0]");
  EXPECT_THAT(std::vector(seen.begin(), seen.end()), ElementsAre(1, 2, 0));
  EXPECT_EQ(Text(buffer.tensor()), "[1 2 3]");
}

TEST(BufferTest, BorrowedMemoryIsNeverWritten) {
  const auto frame = FrameOf(1);
  const auto lend = [&] { return tf::borrow(frame->values, {kCount}); };
  const tf::Variable v(lend());
  v.assign_add(tf::ones({kCount}));
  v.assign(lend());
  v.scatter_nd_update(tf::constant({{0}}), tf::constant({5.f}));
  EXPECT_EQ(tf::View<float>(v.read())[0], 5);
  const auto f = tf::function([](tf::Tensor x) { return x * 2 + 1; });
  EXPECT_EQ(tf::View<float>(f(lend()))[0], 3);
  EXPECT_EQ(std::ranges::count(frame->values, 1.f), frame->values.size());
}

TEST(BufferTest, MemoryIsReleasedByItsLastUser) {
  const auto frame = FrameOf(1);
  int releases = 0;
  tf::Tensor x = tf::borrow(frame->values, {kCount}, [&] { ++releases; });
  const tf::Tensor doubled = x * 2;
  tf::Tensor reshaped = tf::reshape(x, {2, -1});
  x = {};
  EXPECT_EQ(releases, 0);
  reshaped = {};
  EXPECT_EQ(releases, 1);
}

TEST(BufferTest, RefusesWhatKernelsCannotUse) {
  const auto frame = FrameOf(1);
  const std::span<float> all = frame->values;
  const auto release = [] { ADD_FAILURE(); };
  EXPECT_ERROR(tf::borrow(all.subspan(1), {2}, release), "starts 4 bytes past");
  EXPECT_ERROR(tf::borrow(all.first(17), {2}, release), "needs 8 and 64 more");
  EXPECT_ERROR(tf::Buffer<float>({tf::unknown}), "fully known");
  EXPECT_ERROR(tf::View<double>(tf::constant(1.f)), "cannot be read as");
  EXPECT_EQ(tf::View<std::string>(tf::constant("text"))[0], "text");
}

}  // namespace
