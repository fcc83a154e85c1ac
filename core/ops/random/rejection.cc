#include "core/ops/random/rejection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

namespace tfn {
namespace {

using Inputs = absl::Span<const Tensor* const>;
using Outputs = absl::Span<Tensor* const>;
using Block = std::array<uint32_t, 4>;
using std::numbers::pi;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
// How far apart the streams of two samples start.
constexpr uint64_t kBlocksPerSample = 256;

// The blocks of Philox-4x32-10 for a kernel's first two inputs, after
// `skipped`.
class Stream {
 public:
  Stream(Inputs inputs, uint64_t skipped) {
    std::ranges::copy(inputs[0]->elements<uint32_t>(), key_.begin());
    std::memcpy(&counter_, inputs[1]->elements<uint32_t>().data(),
                sizeof counter_);
    counter_ += skipped;
  }

  Block Next() {
    Block x;
    std::memcpy(x.data(), &counter_, sizeof x);
    ++counter_;
    for (uint32_t round = 0; round < 10; ++round) {
      const uint64_t a = uint64_t{0xD2511F53} * x[0];
      const uint64_t b = uint64_t{0xCD9E8D57} * x[2];
      x = {static_cast<uint32_t>(b >> 32) ^ x[1] ^
               (key_[0] + round * 0x9E3779B9),
           static_cast<uint32_t>(b),
           static_cast<uint32_t>(a >> 32) ^ x[3] ^
               (key_[1] + round * 0xBB67AE85),
           static_cast<uint32_t>(a)};
    }
    return x;
  }

 private:
  std::array<uint32_t, 2> key_;
  unsigned __int128 counter_ = 0;
};

using Pair = std::array<double, 2>;

Pair UniformPair(const Block& x) {
  const auto unit = [](uint64_t high, uint64_t low) {
    return static_cast<double>((high & 0xFFFFF) << 32 | low) * 0x1p-52;
  };
  return {unit(x[0], x[1]), unit(x[2], x[3])};
}

template <typename T>
std::array<T, 2> BoxMuller(T first, T second) {
  const T radius =
      std::sqrt(-2 * std::log(std::max(first, static_cast<T>(kLeastUniform))));
  const auto angle = static_cast<T>(2 * pi * static_cast<double>(second));
  return {std::sin(angle) * radius, std::cos(angle) * radius};
}

Pair NormalPair(const Block& x) {
  const Pair uniform = UniformPair(x);
  return BoxMuller(uniform[0], uniform[1]);
}

std::array<float, 4> NormalFloats(const Block& x) {
  const auto unit = [&](int i) {
    return static_cast<float>(x[i] & 0x7FFFFF) * 0x1p-23F;
  };
  const auto [a, b] = BoxMuller(unit(0), unit(1));
  const auto [c, d] = BoxMuller(unit(2), unit(3));
  return {a, b, c, d};
}

// Gives the two numbers of each block one at a time, the second first.
class Numbers {
 public:
  Numbers(Stream& stream, Pair (*convert)(const Block&))
      : stream_(stream), convert_(convert) {}

  double operator()() {
    if (std::exchange(has_first_, !has_first_)) return pair_[0];
    pair_ = convert_(stream_.Next());
    return pair_[1];
  }

 private:
  Stream& stream_;
  Pair (*const convert_)(const Block&);
  Pair pair_ = {};
  bool has_first_ = false;
};

// Each group of as many samples as a block gives has a stream of its own, which
// starts 256 words further on for each sample before it.
template <typename T, size_t kGroup>
void FillTruncated(Inputs inputs, Tensor& output,
                   std::array<T, kGroup> (*normals)(const Block&)) {
  const auto out = output.mutable_elements<T>();
  for (size_t at = 0; at < out.size();) {
    Stream stream(inputs, at * 64);
    const size_t end = std::min(at + kGroup, out.size());
    while (at < end) {
      for (const T x : normals(stream.Next())) {
        if (at < end && std::abs(x) < 2) out[at++] = x;
      }
    }
  }
}

absl::Status TruncatedNormalKernel(DimsView, Inputs inputs, Outputs outputs) {
  if (outputs[0]->dtype() == DType::kFloat64) {
    FillTruncated(inputs, *outputs[0], NormalPair);
  } else {
    FillTruncated(inputs, *outputs[0], NormalFloats);
  }
  return absl::OkStatus();
}

// Marsaglia and Tsang, "A simple method for generating gamma variables" (2000).
double Gamma(Stream stream, double alpha) {
  if (!(alpha >= 0)) return kNan;
  if (alpha == 0 || std::isinf(alpha)) return alpha;
  Numbers uniform(stream, UniformPair);
  if (alpha == 1) return -std::log1p(-uniform());
  Numbers normal(stream, NormalPair);
  const double d = alpha < 1 ? alpha + 2.0 / 3 : alpha - 1.0 / 3;
  const double c = 1.0 / 3 / std::sqrt(d);
  while (true) {
    const double x = normal();
    const double root = 1 + c * x;
    if (root <= 0) continue;
    const double v = root * root * root;
    const double square = x * x;
    const double u = uniform();
    if (u < 1 - 0.0331 * square * square ||
        std::log(u) < square / 2 + d * (1 - v + std::log(v))) {
      return alpha < 1 ? d * v * std::pow(uniform(), 1 / alpha) : d * v;
    }
  }
}

// log(k!) - ((k + 1/2) log(k + 1) - (k + 1) + log(2 pi) / 2).
double StirlingRemainder(double k) {
  const double n = k + 1;
  if (n <= 10) {
    return std::log(std::tgamma(n) / std::sqrt(2 * pi)) -
           (k + 0.5) * std::log(n) + n;
  }
  return (1.0 / 12 - (1.0 / 360 - 1.0 / 1260 / (n * n)) / (n * n)) / n;
}

// log(a! / b!), with no terms that cancel where both are large.
double LogFactorialRatio(double a, double b) {
  return (b + 0.5) * std::log1p((a - b) / (b + 1)) +
         (a - b) * (std::log(a + 1) - 1) + StirlingRemainder(a) -
         StirlingRemainder(b);
}

// A candidate of Hörmann's transformed rejection, whose hat has the parameters
// `a` and `b`.
struct Candidate {
  Candidate(Numbers& uniform, double a, double b) {
    const double u = uniform() - 0.5;
    v = uniform();
    margin = 0.5 - std::abs(u);
    offset = (2 * a / margin + b) * u;
    slope = a / (margin * margin) + b;
  }

  double v;       // Uniform, to accept or reject with.
  double margin;  // From the nearer end of the range of u.
  double offset;  // From the mean.
  double slope;   // Of `offset` in u.
};

// Hörmann, "The transformed rejection method for generating Poisson random
// variables" (1993); and for a small rate, a product of uniform numbers.
double Poisson(Stream stream, double rate) {
  if (!(rate >= 0)) return kNan;
  if (std::isinf(rate)) return rate;
  Numbers uniform(stream, UniformPair);
  if (rate < 10) {
    const double least = std::exp(-rate);
    int events = 0;
    for (double product = uniform(); product > least; product *= uniform())
      ++events;
    return events;
  }
  const double b = 0.931 + 2.53 * std::sqrt(rate);
  const double a = -0.059 + 0.02483 * b;
  while (true) {
    const Candidate x(uniform, a, b);
    const double k = std::floor(x.offset + rate + 0.43);
    if (x.margin >= 0.07 && x.v <= 0.9277 - 3.6224 / (b - 2)) return k;
    if (k < 0 || (x.margin < 0.013 && x.v > x.margin)) continue;
    const double excess = k + 1 - rate;
    const double log_chance = excess - k * std::log1p(excess / rate) -
                              std::log(2 * pi * (k + 1)) / 2 -
                              StirlingRemainder(k);
    if (std::log(x.v * (1.1239 + 1.1328 / (b - 3.4)) / x.slope) <= log_chance)
      return k;
  }
}

// Counts the geometric waiting times that fit into `n` trials.
double RareBinomial(Stream stream, double n, double p) {
  Numbers uniform(stream, UniformPair);
  const double log_failure = std::log1p(-p);
  double trials = 0;
  for (int successes = 0;; ++successes) {
    trials += std::ceil(std::log(uniform()) / log_failure);
    if (trials > n) return successes;
  }
}

// Hörmann, "The generation of binomial random variates" (1993).
double CommonBinomial(Stream stream, double n, double p) {
  Numbers uniform(stream, UniformPair);
  const double deviation = std::sqrt(n * p * (1 - p));
  const double b = 1.15 + 2.53 * deviation;
  const double a = -0.0873 + 0.0248 * b + 0.01 * p;
  const double mode = std::floor((n + 1) * p);
  while (true) {
    const Candidate x(uniform, a, b);
    const double k = std::floor(x.offset + (n * p + 0.5));
    if (x.margin >= 0.07 && x.v <= 0.92 - 4.2 / b) return k;
    if (k < 0 || k > n) continue;
    const double log_ratio = LogFactorialRatio(mode, k) +
                             LogFactorialRatio(n - mode, n - k) +
                             (k - mode) * std::log(p / (1 - p));
    if (std::log(x.v * (2.83 + 5.1 / b) * deviation / x.slope) <= log_ratio)
      return k;
  }
}

// Sets each element of the output to `sample(i, position)`. `i` is the index of
// its parameters, and all samples of one index have consecutive positions.
template <typename Sample>
absl::Status Fill(Inputs inputs, Outputs outputs, Sample sample) {
  const auto out = outputs[0]->mutable_elements<double>();
  const size_t width = inputs[2]->elements<double>().size();
  for (size_t at = 0, row = 0; at < out.size(); ++row) {
    for (size_t i = 0; i < width; ++i)
      out[at++] = sample(i, i * (out.size() / width) + row);
  }
  return absl::OkStatus();
}

template <double (*kSample)(Stream, double)>
absl::Status OneParameterKernel(DimsView, Inputs inputs, Outputs outputs) {
  const auto parameters = inputs[2]->elements<double>();
  return Fill(inputs, outputs, [&](size_t i, uint64_t position) {
    return kSample({inputs, position * kBlocksPerSample}, parameters[i]);
  });
}

// Its parameters are the trials, a chance of at most a half, and their product.
absl::Status BinomialKernel(DimsView, Inputs inputs, Outputs outputs) {
  constexpr uint64_t kBlocksPerRareSample = 42;
  const auto trials = inputs[2]->elements<double>();
  const auto chances = inputs[3]->elements<double>();
  const auto means = inputs[4]->elements<double>();
  return Fill(inputs, outputs, [&](size_t i, uint64_t position) {
    const double n = trials[i];
    const double p = chances[i];
    if (!(n >= 0 && p >= 0) || std::isinf(n)) return kNan;
    if (n == 0 || p == 0) return 0.0;
    return means[i] < 10
               ? RareBinomial({inputs, position * kBlocksPerRareSample}, n, p)
               : CommonBinomial({inputs, position * kBlocksPerSample}, n, p);
  });
}

Term AsDouble(Term x) { return prim::Cast(x, DType::kFloat64); }

Term EmitSampler(const char* name, Composite::Kernel kernel, StreamTerms stream,
                 const Type& type, absl::Span<const Term> parameters) {
  std::vector<Term> inputs = {stream.key, stream.counter};
  for (const Term each : parameters) inputs.push_back(AsDouble(each));
  // The params tell it from a draw of another type from the same stream.
  Dims params = type.shape;
  params.push_back(static_cast<int64_t>(type.dtype));
  return stream.key.builder().EmitComposite(name, inputs, params, kernel,
                                            {type})[0];
}

}  // namespace

Term SampleTruncatedNormal(StreamTerms stream, const Type& type) {
  const DType real =
      type.dtype == DType::kFloat64 ? type.dtype : DType::kFloat32;
  return prim::Cast(
      EmitSampler("sample_truncated_normal", TruncatedNormalKernel, stream,
                  {real, type.shape}, {}),
      type.dtype);
}

Term SampleGamma(StreamTerms stream, const Type& type, Term alpha) {
  return prim::Cast(EmitSampler("sample_gamma", OneParameterKernel<Gamma>,
                                stream, {DType::kFloat64, type.shape}, {alpha}),
                    type.dtype);
}

Term SamplePoisson(StreamTerms stream, const Type& type, Term rate) {
  return prim::Cast(EmitSampler("sample_poisson", OneParameterKernel<Poisson>,
                                stream, {DType::kFloat64, type.shape}, {rate}),
                    type.dtype);
}

// It counts the rarer of the two outcomes. The mean, which chooses the method,
// is rounded to the parameters' dtype, as in TensorFlow.
Term SampleBinomial(StreamTerms stream, const Type& type, Term counts,
                    Term probs) {
  const Term counts_failures = prim::Less(1 - probs, probs);
  const Term chance = prim::Select(counts_failures, 1 - probs, probs);
  const Term mean = counts * chance;
  const Term rarer = EmitSampler(
      "sample_binomial", BinomialKernel, stream, {DType::kFloat64, type.shape},
      {prim::BroadcastTo(counts, mean.shape()),
       prim::BroadcastTo(chance, mean.shape()), mean});
  return prim::Cast(
      prim::Select(counts_failures, AsDouble(counts) - rarer, rarer),
      type.dtype);
}

}  // namespace tfn
