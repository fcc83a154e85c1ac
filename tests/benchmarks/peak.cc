// Prints how many float32 operations a second all cores can do at most.

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

namespace {

constexpr int kChains = 12;  // More than the multipliers hold in flight.
constexpr int kSteps = 10'000'000;

// Returns the number of operations that it did.
template <int kLanes>
[[gnu::always_inline]] inline double MultiplyAdds() {
  using Vector [[gnu::vector_size(4 * kLanes)]] = float;
  volatile float half = 0.5F;
  const Vector factor = Vector{} + half;
  Vector sums[kChains];
  for (Vector& sum : sums) sum = Vector{} + half;
  for (int step = 0; step < kSteps; ++step) {
#pragma clang fp contract(fast)
#pragma unroll
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  for (const Vector& sum : sums) {
    for (int lane = 0; lane < kLanes; ++lane) half = sum[lane];
  }
  return 2.0 * kLanes * kChains * kSteps;
}

#ifdef __x86_64__
[[gnu::target("avx512f")]] double WithAvx512() { return MultiplyAdds<16>(); }
[[gnu::target("avx2,fma")]] double WithAvx2() { return MultiplyAdds<8>(); }
#endif

double Work() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return WithAvx512();
  if (__builtin_cpu_supports("avx2")) return WithAvx2();
#endif
  return MultiplyAdds<4>();
}

}  // namespace

int main() {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof(cores), &cores);
  double best = 0;
  for (int round = 0; round < 10; ++round) {
    std::vector<double> done(CPU_COUNT(&cores));
    std::vector<std::jthread> threads;
    threads.reserve(done.size());
    const auto start = std::chrono::steady_clock::now();
    for (double& count : done) threads.emplace_back([&] { count = Work(); });
    threads.clear();
    const std::chrono::duration<double> took =
        std::chrono::steady_clock::now() - start;
    best = std::max(best,
                    done[0] * static_cast<double>(done.size()) / took.count());
  }
  std::printf("%.4g\n", best);
}
