// What a C++ program that embeds tracefn relies on. Run it under
// ThreadSanitizer too: docs/reliability.md has the command.

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <latch>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tracefn/tracefn.h"

namespace {

namespace tf = tracefn;
using namespace std::chrono_literals;
using tf::ErrorCode;
using tf::Tensor;

constexpr int kThreads = 8;

// So that kernels have workers on any machine.
const bool kHasWorkers = (tf::set_thread_count(3), true);

void Together(const std::function<void(int)>& work) {
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      work(i);
    });
  }
}

float First(const Tensor& x) { return tf::reshape(x, {-1})[0].item<float>(); }

std::optional<ErrorCode> CodeOf(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const tf::Error& error) {
    return error.code();
  }
}

// Applies `step` to a float for ever.
std::function<void()> Endless(std::function<Tensor(Tensor)> step) {
  const auto loop = tf::function([step](Tensor start) {
    return tf::while_loop([](Tensor x) { return x < 1e30; }, step, start);
  });
  loop.get_concrete_function(tf::constant(1.f));
  return [loop] { loop(tf::constant(1.f)); };
}

Tensor Halve(Tensor x) { return x * 0.5 + 1; }

TEST(Threads, TraceCallDifferentiateAndUpdate) {
  const tf::Variable total(0.f);
  const tf::Variable weights(tf::eye(96));
  std::atomic<int> traces = 0;
  const auto f = tf::function([&](Tensor x) {
    ++traces;
    std::this_thread::sleep_for(20ms);  // The others arrive meanwhile.
    total.assign_add(1);
    Tensor y = tf::matmul(x, weights);
    return tf::cond(
        tf::reduce_sum(y) > 0, [&] { return y * y; }, [&] { return y; });
  });
  Together([&](int index) {
    const float value = static_cast<float>(index) + 1;
    const Tensor x = tf::ones({96, 96}) * value;
    for (int i = 0; i < 25; ++i) {
      EXPECT_EQ(First(f(x)), value * value);
      tf::GradientTape tape;
      tape.watch(x);
      EXPECT_EQ(First(tape.gradient(f(x), x)), 2 * value);
      total.assign_add(1);
    }
  });
  EXPECT_EQ(traces, 1);
  EXPECT_EQ(First(total), kThreads * 25 * 3);
}

TEST(Threads, ShareHotLoopsManyShapesAndWeightsThatChange) {
  const tf::Variable weights(tf::ones({128, 128}));
  const tf::Variable counts(tf::zeros({2}));
  const auto product =
      tf::function([&](Tensor x) { return tf::matmul(x, weights); },
                   {.reduce_retracing = true});
  const auto count = tf::function([&](Tensor end) {
    return tf::while_loop([&](Tensor x) { return x < end; },
                          [&](Tensor x) {
                            counts.assign_add(tf::ones({2}));
                            return x + 1;
                          },
                          tf::constant(0.f));
  });
  Together([&](int index) {
    for (int i = 0; i < 20; ++i) {
      const Tensor y = product(tf::ones({1 + index * 20 + i, 128}));
      EXPECT_EQ(First(tf::reduce_min(y)), First(tf::reduce_max(y)));
      weights.assign_add(tf::ones({128, 128}));
      EXPECT_EQ(First(count(tf::constant(1000.f))), 1000);
      counts.scatter_nd_add(tf::constant({0}), 1);
      tf::random_normal({4});
    }
  });
  EXPECT_EQ(First(product(tf::ones({1, 128}))), 128 * (1 + kThreads * 20));
  EXPECT_EQ(First(counts), kThreads * 20 * 1001);
}

TEST(Stopping, ReachesEveryKindOfLoop) {
  const tf::Variable small(0.f);
  const tf::Variable large(tf::zeros({100'000}));
  const std::vector<std::function<void()>> loops = {
      Endless(Halve), Endless([&](Tensor x) {
        small.assign(x);
        return Halve(x);
      }),
      Endless([&](Tensor x) {
        large.assign_add(tf::ones({100'000}));
        return x;
      }),
      Endless([](Tensor x) {
        const tf::DeviceScope device("/device:REFERENCE:0");
        return Halve(x);
      }),
      [] {
        for (Tensor x = tf::constant(1.f);;) x = Halve(x);
      }};
  for (const auto& loop : loops) {
    {
      const tf::DeadlineScope deadline(30ms);
      EXPECT_EQ(CodeOf(loop), ErrorCode::kDeadlineExceeded);
    }
    std::optional<ErrorCode> code;
    std::jthread thread([&](std::stop_token token) {
      const tf::CancelScope scope(std::move(token));
      code = CodeOf(loop);
    });
    std::this_thread::sleep_for(30ms);
    thread = {};
    EXPECT_EQ(code, ErrorCode::kCancelled);
  }
  EXPECT_EQ(First(tf::reduce_min(large)), First(tf::reduce_max(large)));
}

TEST(Stopping, ADeadlineStopsAHugeProductAndLeavesVariablesWhole) {
  const tf::Variable v(tf::ones({8192, 2}));
  const Tensor square = tf::ones({8192, 8192});
  const auto step = tf::function([&](Tensor x) {
    v.assign_add(tf::ones({8192, 2}));
    v.assign_add(tf::matmul(tf::matmul(x, x), v));
  });
  {
    const tf::DeadlineScope deadline(100ms);
    EXPECT_EQ(CodeOf([&] { step(square); }), ErrorCode::kDeadlineExceeded);
  }
  EXPECT_EQ(First(tf::reduce_max(v)), 1);
}

TEST(Stopping, ScopesNestAndEnd) {
  const auto loop = Endless(Halve);
  const auto op = [] { tf::ones({2}) + 1; };
  const std::stop_source source;
  const tf::CancelScope outer(source.get_token());
  const tf::DeadlineScope never(std::chrono::hours::max());
  {
    const tf::DeadlineScope soon(10ms);
    const tf::DeadlineScope late(1h);
    EXPECT_EQ(CodeOf(loop), ErrorCode::kDeadlineExceeded);
    EXPECT_EQ(CodeOf(op), ErrorCode::kDeadlineExceeded);
    std::jthread([&] { EXPECT_EQ(CodeOf(op), std::nullopt); }).join();
  }
  EXPECT_EQ(CodeOf(op), std::nullopt);
  {
    const tf::DeadlineScope past(std::chrono::steady_clock::now());
    EXPECT_EQ(CodeOf(op), ErrorCode::kDeadlineExceeded);
  }
  const tf::DeadlineScope late(1h);
  source.request_stop();
  EXPECT_EQ(CodeOf(loop), ErrorCode::kCancelled);
}

TEST(Stopping, EachThreadHasItsOwnDeadline) {
  const tf::Variable v(0.f);
  // One thread holds the variable, and the others wait for it.
  const auto f = tf::function([&](Tensor start) {
    v.assign(tf::while_loop([](Tensor x) { return x < 1e30; }, Halve, start));
  });
  Together([&](int index) {
    const tf::DeadlineScope deadline(10ms * (kThreads - index));
    EXPECT_EQ(CodeOf([&] { f(tf::constant(1.f)); }),
              ErrorCode::kDeadlineExceeded);
  });
  EXPECT_EQ(First(v), 0);
}

TEST(Memory, RunningOutIsAnError) {
  const auto square =
      tf::function([](Tensor n) { return tf::fill(tf::stack({n, n}), 2.f); });
  EXPECT_EQ(CodeOf([&] { square(tf::constant(1 << 24)); }),
            ErrorCode::kResourceExhausted);
  EXPECT_EQ(First(square(tf::constant(2))), 2);
}

TEST(Stack, ARecursionWithoutEndIsAnError) {
  std::function<Tensor(Tensor)> branch = [&](Tensor x) {
    return tf::cond(x > 0, [&] { return branch(x); }, [&] { return x; });
  };
  std::thread([&] {
    EXPECT_EQ(CodeOf([&] { branch(tf::constant(1)); }),
              ErrorCode::kResourceExhausted);
  }).join();
}

// Goes on using every lock, and the kernels' threads.
void Churn(const tf::Variable& v, const std::stop_token& token) {
  for (int i = 0; !token.stop_requested(); ++i) {
    const tf::DeadlineScope deadline(1h);
    v.assign_add(tf::ones({200, 200}));
    tf::function([&](Tensor x) { return tf::matmul(x, v); })(
        tf::random_normal({1 + i % 99, 200}));
  }
}

TEST(Process, AForkedChildComputes) {
#if __has_feature(thread_sanitizer) || __has_feature(address_sanitizer)
  GTEST_SKIP() << "the sanitizer's own runtime does not survive such a fork";
#endif
  const tf::Variable v(tf::zeros({200, 200}));
  const auto loop = Endless(Halve);
  const std::jthread first([&](std::stop_token token) { Churn(v, token); });
  const std::jthread second([&](std::stop_token token) { Churn(v, token); });
  while (First(v) < 200) std::this_thread::yield();
  for (int i = 0; i < 20; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(120);
      const Tensor y = tf::matmul(tf::ones({200, 200}), v);
      const bool is_whole =
          First(tf::reduce_min(y)) == First(tf::reduce_max(y));
      const tf::DeadlineScope deadline(1ms);
      _exit(is_whole && CodeOf(loop) == ErrorCode::kDeadlineExceeded ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

TEST(Process, ExitsCleanlyWhileThreadsCompute) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    // It runs after the destructors of all that is made from here on.
    std::atexit([] { std::this_thread::sleep_for(100ms); });
    static const Tensor live = tf::ones({300, 300});
    const tf::Variable v(tf::zeros({200, 200}));
    std::thread([v] { Churn(v, {}); }).detach();
    std::thread(Endless(Halve)).detach();
    while (First(v) < 10) std::this_thread::yield();
    std::exit(0);  // NOLINT(concurrency-mt-unsafe): that is what is tested.
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(0), "^$");
}

}  // namespace
