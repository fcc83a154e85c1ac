// Times the plugin's kernels, without the core's executor or any frontend.
// Besides the mean, each row has the best time, which a busy machine disturbs
// less.

#include "benchmark/benchmark.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "tests/cpu/test_programs.h"

namespace tfn::conformance {
namespace {

using benchmark::State;
using prim::Unary;

void Time(State& state, Case given, double flops = 0, int repeats = 1) {
  Compiled compiled(std::move(given));
  double best = 1e9;
  for (auto _ : state) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i) {
      if (!compiled.Run().ok()) return state.SkipWithError("the run failed");
    }
    const std::chrono::duration<double> took =
        std::chrono::steady_clock::now() - start;
    best = std::min(best, took.count() / repeats);
  }
  state.counters["best_us"] = best * 1e6;
  if (flops > 0) state.counters["GFLOP/s"] = flops / best / 1e9;
}

Case TinyCase() {
  CaseBuilder c("tiny");
  const Term x = c.Floats({2});
  return c.Finish({x * x + c.Floats({2})});
}

void TinyCalls(State& state) { Time(state, TinyCase(), 0, 1000); }
BENCHMARK(TinyCalls);

void TinyCompile(State& state) {
  const Case tiny = TinyCase();
  int32_t sharing[] = {-1};
  for (auto _ : state)
    benchmark::DoNotOptimize(Cpu().Compile(tiny.program, sharing));
}
BENCHMARK(TinyCompile);

void GeluChain(State& state) {
  CaseBuilder c("chain");
  const Term x = c.Floats({state.range(0)});
  const Term y = c.Floats({state.range(0)});
  const Term gelu =
      x * 0.5 *
      (Unary(TFN_OP_TANH, (x + x * 0.044715 * x * x) * 0.7978846) + 1);
  Time(state, c.Finish({prim::Select(prim::Less(prim::Like(y, 0), y), gelu * y,
                                     prim::Exp(y) - 1)}));
}
BENCHMARK(GeluChain)->Arg(1 << 14)->Arg(1 << 20);

void Function(State& state) {
  CaseBuilder c("function");
  const auto op = static_cast<tfn_op>(state.range(0));
  state.SetLabel(std::string(sdk::OpName(op)));
  const Tensor x = Tensor::Vector<float>(std::vector<float>(8000, 0.75f));
  const Term input = c.Input(x);
  Time(state, c.Finish({sdk::PrimitiveOf(op).arity == 1
                            ? Unary(op, input)
                            : prim::Binary(op, input, input)}));
}
BENCHMARK(Function)->ArgsProduct({{TFN_OP_EXP, TFN_OP_LOG, TFN_OP_SIN,
                                   TFN_OP_TANH, TFN_OP_SIGMOID, TFN_OP_ERF,
                                   TFN_OP_ASIN, TFN_OP_ATAN, TFN_OP_SINH,
                                   TFN_OP_ASINH, TFN_OP_POW, TFN_OP_NEG}});

void NormSoftmax(State& state) {
  CaseBuilder c("norm");
  const int64_t n = state.range(1);
  Time(state, c.Finish({Softmax(LayerNorm(c.Floats({state.range(0), n})) *
                                    Weights(c, {n}) +
                                Weights(c, {n}))}));
}
BENCHMARK(NormSoftmax)
    ->Args({2048, 512})
    ->Args({8192, 128})
    ->Args({100000, 10});

void SumAlong(State& state) {
  CaseBuilder c("sum");
  const Term x = c.Floats({state.range(0), state.range(1)});
  Time(state, c.Finish({prim::Reduce(TFN_OP_ADD, x, {state.range(2)})}));
}
BENCHMARK(SumAlong)
    ->Args({32768, 32, 0})
    ->Args({1024, 1024, 0})
    ->Args({1, 1 << 20, 1})
    ->Args({1 << 18, 4, 1});

void Transpose(State& state) {
  CaseBuilder c("transpose");
  Time(state, c.Finish({prim::Transpose(
                  c.Floats({state.range(0), state.range(1)}), {1, 0})}));
}
BENCHMARK(Transpose)->Args({1024, 1024})->Args({1000, 1001});

void Stencil(State& state) {
  CaseBuilder c("stencil");
  const int64_t n = state.range(0);
  const Term x = c.Floats({n, n});
  const Term padded = prim::Pad(x, prim::Like(x, 0), {1, 1, 0, 1, 1, 0});
  const auto at = [&](int64_t i, int64_t j) {
    return prim::Slice(padded, {i, j}, {n, n});
  };
  Time(state,
       c.Finish({(at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2)) * 0.25 - x}));
}
BENCHMARK(Stencil)->Arg(64)->Arg(512);

void PairwiseDistances(State& state) {
  CaseBuilder c("distances");
  const Term apart =
      c.Floats({700, 1, state.range(0)}) - c.Floats({700, state.range(0)});
  Time(state, c.Finish({prim::Reduce(TFN_OP_ADD, apart * apart, {2})}));
}
BENCHMARK(PairwiseDistances)->Arg(3)->Arg(16);

// The arguments are the elements of a slice, and 1 for a scatter.
void Indexing(State& state) {
  CaseBuilder c("indexing");
  const int64_t slice = state.range(0), count = (1 << 18) / slice;
  const Term table = c.Floats({1, 1, 71, slice});
  const Term picks = c.Input(DType::kInt32, {1, count, 1}, Data::kCounts);
  Time(state, c.Finish({state.range(1) == 0
                            ? prim::Gather(table, picks)
                            : prim::Scatter(TFN_OP_ADD, table, picks,
                                            c.Floats({1, 1, count, slice}))}));
}
BENCHMARK(Indexing)->ArgsProduct({{1, 128}, {0, 1}});

// The arguments are the rows, their length and how many indices are read.
void Sort(State& state) {
  CaseBuilder c("sort");
  const Term x = c.Floats({state.range(0), state.range(1)});
  const Term order =
      c.builder().Emit(TFN_OP_ARG_SORT, {x}, {1}, {DType::kInt32, x.shape()});
  Time(state, c.Finish({prim::SliceAxis(order, 1, 0, state.range(2))}));
}
BENCHMARK(Sort)
    ->Args({1, 100000, 100000})
    ->Args({1000, 100, 100})
    ->Args({8, 50000, 5});

void RandomBits(State& state) {
  CaseBuilder c("random");
  Time(state, c.Finish({c.builder().Emit(
                  TFN_OP_RANDOM_BITS,
                  {c.Input(DType::kUInt32, {2}), c.Input(DType::kUInt32, {4})},
                  {}, {DType::kUInt32, {state.range(0)}})}));
}
BENCHMARK(RandomBits)->Arg(4)->Arg(1 << 18);

// The last argument is 0 for two operands, 1 or 2 to transpose one, and 3 for
// weights.
void MatMul(State& state) {
  const int64_t m = state.range(0), k = state.range(1), n = state.range(2),
                kind = state.range(3);
  CaseBuilder c("matmul");
  const Term a = kind == 1 ? c.Floats({k, m}) : c.Floats({m, k});
  const Term b = kind == 2   ? c.Floats({n, k})
                 : kind == 3 ? Weights(c, {k, n})
                             : c.Floats({k, n});
  Time(state, c.Finish({prim::MatMul(a, b, kind == 1, kind == 2)}),
       2.0 * static_cast<double>(m * k * n));
}
BENCHMARK(MatMul)
    ->ArgsProduct({{1024}, {1024}, {1024}, {0, 1, 2, 3}})
    ->ArgsProduct({{128}, {784}, {256}, {0, 2, 3}})
    ->Args({784, 128, 256, 1})
    ->ArgsProduct({{128}, {384}, {384, 1536}, {0, 3}})
    ->Args({128, 1536, 384, 3})
    ->Args({12544, 32, 64, 3})
    ->Args({3136, 128, 128, 3})
    ->Args({196, 512, 512, 3})
    ->Args({49, 1024, 1024, 3})
    ->ArgsProduct({{1, 4, 16}, {784}, {512}, {0, 2, 3}})
    ->Args({1, 168, 512, 3});

// The arguments are the batch, side, channels, filters (0 for depthwise),
// stride and kind: 0 to 2 for the convolution and its two gradients, and 3 for
// one with weights.
void Convolution(State& state) {
  const int64_t channels = state.range(2), filters = state.range(3),
                kind = state.range(5);
  const Window w =
      SameWindow({state.range(0), state.range(1), state.range(1), channels},
                 filters == 0 ? channels : filters, 3, state.range(4),
                 filters == 0 ? channels : 1);
  CaseBuilder c("convolution");
  const Term a = c.Floats(kind == 1 ? w.result() : w.image);
  const Term b = kind == 3 ? Weights(c, w.filter())
                           : c.Floats(kind == 2 ? w.result() : w.filter());
  const Dims shape = kind == 1 ? w.image : kind == 2 ? w.filter() : w.result();
  const Term y = c.builder().Emit(static_cast<tfn_op>(TFN_OP_CONV + kind % 3),
                                  {a, b}, w.params, {a.dtype(), shape});
  Time(state, c.Finish({y}),
       18.0 * static_cast<double>(NumElements(w.result()) * w.filter()[2]));
}
BENCHMARK(Convolution)
    ->Args({1, 512, 1, 1, 1, 3})
    ->Args({1, 224, 3, 32, 2, 0})
    ->Args({1, 224, 3, 32, 2, 3})
    ->ArgsProduct({{1}, {112}, {32}, {0}, {1}, {0, 3}})
    ->ArgsProduct({{1}, {14}, {512}, {0}, {1}, {0, 3}})
    ->ArgsProduct({{1}, {56}, {64}, {64}, {1}, {0, 3}})
    ->ArgsProduct({{1}, {28}, {128}, {128}, {1, 2}, {0, 3}})
    ->ArgsProduct({{1}, {14}, {256}, {256}, {1}, {0, 3}})
    ->ArgsProduct({{1}, {7}, {512}, {512}, {1}, {0, 3}})
    ->ArgsProduct({{32}, {32}, {3}, {32}, {1}, {0, 2}})
    ->ArgsProduct({{32}, {16}, {32}, {64}, {1}, {0, 1, 2}})
    ->ArgsProduct({{32}, {8}, {64}, {64}, {1}, {0, 1, 2}});

void Perceptron(State& state) {
  CaseBuilder c("perceptron");
  Term x = c.Floats({1, 784});
  for (int64_t n : {512, 512, 10})
    x = Relu(prim::MatMul(x, Weights(c, {x.dim(1), n})) + Weights(c, {n}));
  Time(state, c.Finish({Softmax(x)}));
}
BENCHMARK(Perceptron);

void ScalarLoop(State& state) {
  CaseBuilder c("collatz");
  const auto number = [&](int64_t value) {
    return c.Input(Tensor::Scalar(value));
  };
  const auto step = [](const Terms& v) {
    const Term two = prim::Like(v[0], 2);
    const Term even = prim::Equal(prim::Binary(TFN_OP_FLOOR_MOD, v[0], two),
                                  prim::Like(v[0], 0));
    const Terms next = If(
        even, {v[0]},
        [](const Terms& n) {
          return Terms{
              prim::Binary(TFN_OP_FLOOR_DIV, n[0], prim::Like(n[0], 2))};
        },
        [](const Terms& n) { return Terms{n[0] * 3 + 1}; });
    return Terms{next[0], v[1] + 1};
  };
  const auto not_one = [](const Terms& v) {
    return Terms{prim::Binary(TFN_OP_NE, v[0], prim::Like(v[0], 1))};
  };
  Time(state, c.Finish(Counted(
                  {number(1), number(0), number(200)}, [&](const Terms& v) {
                    return Terms{While({v[0], v[1]}, not_one, step)[1]};
                  })));
}
BENCHMARK(ScalarLoop);

void RungeKutta(State& state) {
  CaseBuilder c("oscillators");
  const Dims shape = {state.range(0)};
  Time(state, c.Finish(Counted(
                  {c.Int(0), c.Floats(shape), c.Floats(shape), c.Int(1000)},
                  [](const Terms& v) {
                    constexpr double kStep = 0.005;
                    Term q = v[1], p = v[2], dq, dp;
                    for (int stage = 0; stage < 4; ++stage) {
                      const Term force = -Unary(TFN_OP_SIN, q) - p * 0.1;
                      dq = stage == 0 ? p : stage == 3 ? dq + p : dq + p * 2;
                      dp = stage == 0   ? force
                           : stage == 3 ? dp + force
                                        : dp + force * 2;
                      if (stage == 3) break;
                      q = v[1] + p * (stage == 2 ? kStep : kStep / 2);
                      p = v[2] + force * (stage == 2 ? kStep : kStep / 2);
                    }
                    return Terms{v[1] + dq * (kStep / 6),
                                 v[2] + dp * (kStep / 6)};
                  })));
}
BENCHMARK(RungeKutta)->Arg(1)->Arg(16);

void Lstm(State& state) {
  CaseBuilder c("lstm");
  const Terms in = {c.Int(0),
                    c.Floats({1, 128}),
                    c.Floats({1, 128}),
                    New(c.Int(200), DType::kFloat32, {1, 128}),
                    c.Floats({1, 1, 200, 40}),
                    Weights(c, {168, 512}),
                    Weights(c, {512}),
                    c.Int(200)};
  Time(state, c.Finish(Counted(in, [](const Terms& v) {
    const Term x = prim::Reshape(
        prim::Gather(v[4], prim::Reshape(v[0], {1, 1, 1})), {1, 40});
    const Term gates = prim::MatMul(prim::Concat({x, v[1]}, 1), v[5]) + v[6];
    const auto gate = [&](int64_t i, tfn_op op) {
      return Unary(op, prim::SliceAxis(gates, 1, 128 * i, 128));
    };
    const Term cell = gate(1, TFN_OP_SIGMOID) * v[2] +
                      gate(0, TFN_OP_SIGMOID) * gate(2, TFN_OP_TANH);
    const Term h = gate(3, TFN_OP_SIGMOID) * Unary(TFN_OP_TANH, cell);
    return Terms{h, cell, Set(v[3], v[0], h)};
  })));
}
BENCHMARK(Lstm);

}  // namespace
}  // namespace tfn::conformance

BENCHMARK_MAIN();
