// What a call costs from C++, apart from its arithmetic.

#include <tuple>

#include "benchmark/benchmark.h"
#include "tracefn/tracefn.h"

namespace {

namespace tf = tracefn;
using tf::Tensor;

Tensor Tiny(const Tensor& x, const Tensor& y) { return tf::pow(x, 2) + y; }

template <typename F>
void Measure(benchmark::State& state, const F& f) {
  const Tensor x = tf::constant({2.f, 3.f});
  const Tensor y = tf::constant({3.f, -2.f});
  f(x, y);
  for (auto _ : state) {
    auto result = f(x, y);
    benchmark::DoNotOptimize(result);
  }
}

void CachedCall(benchmark::State& state) { Measure(state, tf::function(Tiny)); }
BENCHMARK(CachedCall);

void ConcreteCall(benchmark::State& state) {
  const tf::TensorSpec spec({2}, tf::float32);
  Measure(state, tf::function(Tiny).get_concrete_function(spec, spec));
}
BENCHMARK(ConcreteCall);

void CallWithVariableAndNumber(benchmark::State& state) {
  const tf::Variable v(tf::constant({1.f, 1.f}));
  const auto f = tf::function([](Tensor x, Tensor y, tf::Variable v, int n) {
    return std::tuple(x * n + v, y - v);
  });
  Measure(state,
          [&](const Tensor& x, const Tensor& y) { return f(x, y, v, 2); });
}
BENCHMARK(CallWithVariableAndNumber);

void TwoEagerOps(benchmark::State& state) { Measure(state, Tiny); }
BENCHMARK(TwoEagerOps);

}  // namespace

BENCHMARK_MAIN();
