// Measures a device through the public API: GEMM, bandwidth, the latency of a
// call, and three models, each with the time of its kernels.

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <exception>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tracefn/tracefn.h"

namespace tf = tracefn;
using tf::Tensor;

namespace {

using Call = std::function<Tensor()>;
using Clock = std::chrono::steady_clock;

// Small enough for a software device.
bool quick = false;
const char* device = "/GPU:0";

Tensor Random(std::vector<int64_t> shape, double scale = 1) {
  return tf::random_normal(std::move(shape), 0, scale);
}

void Finish(const Tensor& result) {
  tf::reshape(result, {-1})[0].item<float>();
}

// The seconds of a call among many in a row: the least of three rounds.
double Time(const Call& call) {
  const auto round = [&](int64_t calls) {
    const Clock::time_point start = Clock::now();
    Tensor result;
    for (int64_t i = 0; i < calls; ++i) result = call();
    Finish(result);
    return std::chrono::duration<double>(Clock::now() - start).count() /
           static_cast<double>(calls);
  };
  round(1);
  const auto calls =
      static_cast<int64_t>(std::ceil((quick ? 0.01 : 0.3) / round(1)));
  return quick ? round(calls)
               : std::min({round(calls), round(calls), round(calls)});
}

void PrintKernels(const Call& call) {
  std::map<std::string, int64_t> before = tf::device_counters(device);
  call();
  std::printf("    for each call:");
  for (const auto& [name, total] : tf::device_counters(device)) {
    if (total == before[name]) continue;
    std::printf(" %s=%ld", name.c_str(), total - before[name]);
  }
  std::printf("\n");
  const tf::profiler::Profile profile;
  call();
  for (const tf::profiler::Event& event : profile.events()) {
    if (event.kind != "kernel") continue;
    std::printf("    %10.1f us  %s\n",
                static_cast<double>(event.duration_ns) / 1e3,
                event.name.c_str());
  }
}

void Gemm() {
  auto product =
      tf::function([](Tensor a, Tensor b) { return tf::matmul(a, b); });
  for (const int64_t n : quick ? std::vector<int64_t>{256}
                               : std::vector<int64_t>{1024, 2048, 4096}) {
    const Tensor a = Random({n, n}), b = Random({n, n});
    const Call call = [&] { return product(a, b); };
    std::printf("gemm %ld: %.4f TFLOP/s\n", n,
                2e-12 * std::pow(n, 3) / Time(call));
    PrintKernels(call);
  }
}

void Bandwidth() {
  const int64_t count = quick ? 1 << 18 : 1 << 25;
  const Tensor x = Random({count}), y = Random({count});
  const double gigabytes = 4e-9 * static_cast<double>(count);
  auto copy = tf::function([](Tensor x) { return -x; });
  auto chain = tf::function([](Tensor x, Tensor y) {
    const Tensor gelu =
        0.5 * x * (1.0 + tf::tanh(0.7978846 * (x + 0.044715 * x * x * x)));
    return tf::where(y > 0.0, gelu * y, tf::exp(y) - 1.0);
  });
  const double copied = 2 * gigabytes / Time([&] { return copy(x); });
  const Call call = [&] { return chain(x, y); };
  const double fused = 3 * gigabytes / Time(call);
  std::printf("copy: %.1f GB/s\nfused chain: %.1f GB/s, %.0f%% of the copy\n",
              copied, fused, 100 * fused / copied);
  PrintKernels(call);
}

void Latency() {
  auto tiny = tf::function([](Tensor x) { return x * x + x; });
  const Tensor x = Random({2});
  const double queued = Time([&] { return tiny(x); });
  const double read = Time([&] {
    const Tensor y = tiny(x);
    y.to_vector<float>();
    return y;
  });
  std::printf("latency: %.1f us to queue a call, %.1f us to read its result\n",
              1e6 * queued, 1e6 * read);
}

// A model's weights, which its first call makes in the order of their use.
class Weights {
 public:
  void Rewind() { next_ = 0; }
  Tensor operator()(const std::vector<int64_t>& shape) {
    if (next_ == all_.size()) {
      double inputs = 1;
      for (size_t i = 0; i + 1 < shape.size(); ++i)
        inputs *= static_cast<double>(shape[i]);
      all_.emplace_back(Random(shape, 1 / std::sqrt(inputs)));
    }
    return tf::identity(all_[next_++]);
  }

 private:
  std::vector<tf::Variable> all_;
  size_t next_ = 0;
};

Tensor MobileNet(Weights& w, Tensor x) {
  constexpr std::array<std::pair<int64_t, int64_t>, 13> kBlocks = {{{64, 1},
                                                                    {128, 2},
                                                                    {128, 1},
                                                                    {256, 2},
                                                                    {256, 1},
                                                                    {512, 2},
                                                                    {512, 1},
                                                                    {512, 1},
                                                                    {512, 1},
                                                                    {512, 1},
                                                                    {512, 1},
                                                                    {1024, 2},
                                                                    {1024, 1}}};
  int64_t width = 32;
  x = tf::relu6(tf::conv2d(x, w({3, 3, 3, width}), 2, "SAME"));
  for (const auto& [out, stride] : kBlocks) {
    x = tf::depthwise_conv2d(x, w({3, 3, width, 1}), stride, "SAME");
    x = tf::relu6(x + w({width}));
    x = tf::conv2d(x, w({1, 1, width, out}), 1, "SAME");
    x = tf::relu6(x + w({out}));
    width = out;
  }
  return tf::matmul(tf::reduce_mean(x, {1, 2}), w({width, 1000}));
}

Tensor Transformer(Weights& w, Tensor x) {
  constexpr int64_t kWidth = 384;
  constexpr int64_t kHeads = 12;
  const auto heads = [&] {
    const Tensor y = tf::matmul(x, w({kWidth, kWidth}));
    return tf::transpose(tf::reshape(y, {-1, kHeads, kWidth / kHeads}),
                         {1, 0, 2});
  };
  const auto norm = [&](const Tensor& y) {
    const Tensor centred = y - tf::reduce_mean(y, -1, true);
    const Tensor scaled =
        centred *
        tf::rsqrt(tf::reduce_mean(centred * centred, -1, true) + 1e-5) *
        w({kWidth});
    return scaled + w({kWidth});
  };
  for (int layer = 0; layer < (quick ? 1 : 6); ++layer) {
    const Tensor q = heads(), k = heads(), v = heads();
    const Tensor scores =
        tf::softmax(tf::matmul(q, tf::transpose(k, {0, 2, 1})) *
                    std::sqrt(1.0 * kHeads / kWidth));
    const Tensor mixed = tf::reshape(
        tf::transpose(tf::matmul(scores, v), {1, 0, 2}), {-1, kWidth});
    x = norm(x + tf::matmul(mixed, w({kWidth, kWidth})));
    const Tensor wide = tf::matmul(x, w({kWidth, 4 * kWidth}));
    const Tensor y = tf::gelu(wide + w({4 * kWidth}));
    x = norm(x + tf::matmul(y, w({4 * kWidth, kWidth})));
  }
  return x;
}

Tensor Perceptron(Weights& w, Tensor x) {
  int64_t width = 784;
  for (const int64_t out : {256, 256, 10}) {
    x = tf::matmul(x, w({std::exchange(width, out), out}));
    x = x + w({out});
    if (out != 10) x = tf::relu(x);
  }
  return x;
}

void Model(const char* name, Tensor (*model)(Weights&, Tensor),
           const Tensor& input, bool trains = false) {
  Weights weights;
  const tf::Adam optimizer;
  const Tensor labels = tf::random_uniform({128}, 0, 10, tf::int32);
  auto step = tf::function([&](Tensor x) {
    weights.Rewind();
    if (!trains) return model(weights, x);
    tf::GradientTape tape;
    Tensor loss = tf::reduce_mean(tf::sparse_softmax_cross_entropy_with_logits(
        labels, model(weights, x)));
    const std::vector<tf::Variable> variables = tape.watched_variables();
    optimizer.apply_gradients(tape.gradient(loss, variables), variables);
    return loss;
  });
  const Call call = [&] { return step(input); };
  std::printf("%s: %.3f ms\n", name, 1e3 * Time(call));
  PrintKernels(call);
}

void Measure() {
  const tf::DeviceScope scope(device);
  for (const tf::Device& each : tf::list_devices()) {
    std::printf("%s: %s\n", each.name.c_str(), each.description.c_str());
  }
  std::printf("Measuring %s\n", device);
  for (const auto& [limit, value] : tf::device_limits(device)) {
    std::printf("    %s: %ld\n", limit.c_str(), value);
  }
  Gemm();
  Bandwidth();
  Latency();
  const int64_t side = quick ? 32 : 224;
  Model("mobilenet", MobileNet, Random({1, side, side, 3}));
  Model("transformer", Transformer, Random({quick ? 32 : 128, 384}));
  Model("mlp_train", Perceptron, Random({128, 784}), /*trains=*/true);
}

}  // namespace

int main(int argc, char** argv) {
  for (const char* argument : std::vector(argv + 1, argv + argc)) {
    if (argument == std::string_view("--quick")) {
      quick = true;
    } else if (argument[0] == '/') {
      device = argument;
    } else {
      std::fprintf(stderr, "Usage: benchmark [--quick] [/GPU:N]\n");
      return 2;
    }
  }
  try {
    Measure();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
