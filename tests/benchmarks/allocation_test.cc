// A steady call allocates only its outputs, and reuses the memory of earlier
// ones: once they are dropped, it asks the system for nothing.

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "tracefn/tracefn.h"

namespace {
std::atomic<int64_t> allocations = 0;
}  // namespace

// A sanitizer has an allocator of its own.
#if !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)
#define TFN_COUNTS_ALLOCATIONS

// These stand in for the C library's, in the plugins too.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-*)
#pragma GCC visibility push(default)
extern "C" {
void* __libc_memalign(size_t, size_t);

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  ++allocations;
  return __libc_memalign(alignment, size);
}
void* malloc(size_t size) noexcept { return aligned_alloc(16, size); }
int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  *block = aligned_alloc(alignment, size);
  return *block != nullptr ? 0 : ENOMEM;
}
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier,readability-*)
#endif

namespace {

namespace tf = tracefn;
using tf::Tensor;

class SteadyCall : public testing::Test {
 protected:
  void SetUp() override {
#ifndef TFN_COUNTS_ALLOCATIONS
    GTEST_SKIP() << "allocations cannot be counted under a sanitizer";
#endif
  }

  // Of 20 calls, after those that compile and make native code. It is the least
  // of several such runs: on a busy machine, a worker thread may get its first
  // task, and so make what it keeps, at any time.
  template <typename F>
  static int64_t Allocations(const F& call) {
    const int64_t cold = allocations;
    for (int i = 0; i < 50; ++i) call();
    EXPECT_GT(allocations, cold);
    int64_t least = INT64_MAX;
    for (int run = 0; run < 5; ++run) {
      const int64_t before = allocations;
      for (int i = 0; i < 20; ++i) call();
      least = std::min(least, allocations - before);
    }
    return least;
  }
};

TEST_F(SteadyCall, OfATinyFunctionOrOp) {
  const Tensor x = tf::constant({2.f, 3.f});
  const auto f = tf::function([](Tensor a, Tensor b) { return a * a + b; });
  EXPECT_EQ(Allocations([&] { f(x, x); }), 0);
  EXPECT_EQ(Allocations([&] { tf::exp(x); }), 0);
}

TEST_F(SteadyCall, OfANetworkWithTwoBatchSizes) {
  const Tensor weights = tf::ones({256, 256});
  const auto f = tf::function([&](Tensor x) {
    for (int i = 0; i < 3; ++i) x = tf::tanh(tf::matmul(x, weights));
    return tf::softmax(x);
  });
  const Tensor few = tf::ones({1, 256});
  const Tensor many = tf::ones({64, 256});
  EXPECT_EQ(Allocations([&] { f(few), f(many); }), 0);
}

TEST_F(SteadyCall, OfATrainingStep) {
  std::vector<tf::Variable> layers;
  layers.reserve(12);
  for (int i = 0; i < 12; ++i) layers.emplace_back(tf::ones({64, 64}) / 64);
  const auto step = tf::function([&](Tensor x, Tensor labels) {
    tf::GradientTape tape;
    for (const tf::Variable& w : layers) x = tf::tanh(tf::matmul(x, w));
    const Tensor loss = tf::reduce_mean(
        tf::sparse_softmax_cross_entropy_with_logits(labels, x));
    const auto gradients = tape.gradient(loss, layers);
    for (size_t i = 0; i < layers.size(); ++i) {
      layers[i].assign_sub(gradients[i] * 0.01);
    }
    return loss;
  });
  const Tensor x = tf::ones({4, 64});
  const Tensor labels = tf::constant({0, 1, 2, 3});
  EXPECT_EQ(Allocations([&] { step(x, labels); }), 0);
}

TEST_F(SteadyCall, OfALoopThatWritesAVariable) {
  const tf::Variable total(tf::constant(0.f));
  const auto f = tf::function([&](Tensor n) {
    tf::while_loop(
        [&](Tensor i) { return i < n; },
        [&](Tensor i) {
          total.assign_add(tf::reduce_sum(tf::random_uniform({2, 2})));
          return i + 1;
        },
        tf::constant(0));
  });
  const Tensor n = tf::constant(1000);
  EXPECT_EQ(Allocations([&] { f(n); }), 0);
}

}  // namespace
