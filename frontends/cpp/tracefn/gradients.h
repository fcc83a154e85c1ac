// Reverse-mode gradients.

#ifndef TRACEFN_GRADIENTS_H_
#define TRACEFN_GRADIENTS_H_

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "tracefn/indexed_slices.h"
#include "tracefn/nest.h"

namespace tfn {
class GradientTape;
}  // namespace tfn

namespace tracefn {
namespace internal {

// A tape knows a variable by its handle, not by any one of its values.
inline const Tensor& Watched(const Tensor& tensor) { return tensor; }
Tensor Watched(const Variable& variable);

// Applies `f` to all `sources` at once, and gives a result for each.
template <typename Sources, typename F>
auto ForSources(const Sources& sources, F f) {
  if constexpr (OneOf<Sources, Tensor, Variable>) {
    return Tensor(f({Watched(sources)})[0]);
  } else if constexpr (TupleLike<Sources>) {
    return FromTensors<std::array<Tensor, std::tuple_size_v<Sources>>>(
        std::apply([&](const auto&... each) { return f({Watched(each)...}); },
                   sources));
  } else {
    Tensors watched;
    for (const auto& source : sources) watched.push_back(Watched(source));
    return f(std::move(watched));
  }
}

struct CustomResult {
  Tensors results;
  std::function<Tensors(Tensors, const std::vector<Variable>&)> backward;
};
Tensors CustomGradient(const std::function<CustomResult()>& forward,
                       Tensors inputs, Here here);

}  // namespace internal

struct TapeOptions {
  bool persistent = false;               // Else it gives gradients once.
  bool watch_accessed_variables = true;  // The trainable ones.
};

struct GradientOptions {
  Tensor output_gradient = {};  // To start from, instead of ones.
  // For a source that the target does not depend on, instead of a null tensor.
  bool zeros_if_unconnected = false;
};

// Records this thread's ops on what it watches, from when it is made, whether
// they run at once or are traced. Tapes nest, for gradients of any order.
//
//   GradientTape tape;
//   Tensor loss = reduce_sum(square(matmul(x, w) + b - y));
//   auto [dw, db] = tape.gradient(loss, std::tuple(w, b));
//
// `sources` is a tensor or a variable, or a tuple or vector of them; the result
// is then a tensor, an array or a vector.
class GradientTape {
  using Here = internal::Here;

 public:
  explicit GradientTape(const TapeOptions& options = {});
  ~GradientTape();

  template <typename Sources>
  void watch(const Sources& sources) {
    internal::ForSources(sources, [&](internal::Tensors all) {
      for (const Tensor& source : all) Watch(source);
      return all;
    });
  }
  std::vector<Variable> watched_variables() const;  // Oldest first.

  void stop_recording();
  void resume_recording();
  void reset();  // Forgets what it has recorded and watched.

  // Of the sum of `target`.
  template <typename Sources>
  auto gradient(const Tensor& target, const Sources& sources,
                const GradientOptions& options = {},
                Here here = Here::current()) {
    return internal::ForSources(sources, [&](internal::Tensors all) {
      return Gradient(target, std::move(all), options, here);
    });
  }
  // The same, but as slices for a variable from which `target` only gathers
  // rows. They cost what was gathered, and an optimizer takes them.
  std::vector<IndexedSlices> sparse_gradient(
      const Tensor& target, const std::vector<Variable>& sources,
      const GradientOptions& options = {}, Here here = Here::current());
  // Each has the shape of `target` followed by that of its source.
  template <typename Sources>
  auto jacobian(const Tensor& target, const Sources& sources,
                bool zeros_if_unconnected = false,
                Here here = Here::current()) {
    return internal::ForSources(sources, [&](internal::Tensors all) {
      return Jacobian(target, std::move(all), zeros_if_unconnected, here);
    });
  }
  // [b, y..., x...], for a target [b, y...] each of whose rows depends only on
  // that row of a source [b, x...].
  template <internal::OneOf<Tensor, Variable> Source>
  Tensor batch_jacobian(const Tensor& target, const Source& source,
                        bool zeros_if_unconnected = false,
                        Here here = Here::current()) {
    return BatchJacobian(target, internal::Watched(source),
                         zeros_if_unconnected, here);
  }

 private:
  void Watch(const Tensor& source);
  internal::Tensors Gradient(const Tensor& target, internal::Tensors sources,
                             const GradientOptions& options, Here here);
  internal::Tensors Jacobian(const Tensor& target, internal::Tensors sources,
                             bool zeros, Here here);
  Tensor BatchJacobian(const Tensor& target, const Tensor& source, bool zeros,
                       Here here);

  std::unique_ptr<tfn::GradientTape> tape_;
};

// Wraps a callable that returns a pair: its result, and a callable for its
// gradient. That takes a nest like the result, and gives a gradient, or a null
// tensor, for each tensor among the arguments. If the first reads trainable
// variables, the second must take a vector of them too, and give their
// gradients after the others. It runs later, so it must capture by value.
//
//   auto clipped = custom_gradient([](Tensor x) {
//     return std::pair(x, [](Tensor dy) { return clip_by_value(dy, -1, 1); });
//   });
template <typename F>
auto custom_gradient(F f, internal::Here here = internal::Here::current()) {
  return [f = std::move(f), here](const auto&... args) {
    using internal::Tensors;
    using Nest = internal::Rebuilt<decltype(f(args...).first)>;
    std::optional<Nest> pattern;
    const auto forward = [&] {
      auto pair = f(args...);
      pattern.emplace(internal::Fill(pair.first, {}));
      auto backward = [pattern = *pattern, g = std::move(pair.second)](
                          Tensors flat, const std::vector<Variable>& read) {
        const Nest gradients = internal::Fill(pattern, std::move(flat));
        if constexpr (requires { g(gradients, read); }) {
          return internal::TensorsOf(g(gradients, read));
        } else {
          return internal::TensorsOf(g(gradients));
        }
      };
      return internal::CustomResult{internal::TensorsOf(pair.first),
                                    std::move(backward)};
    };
    Tensors results = internal::CustomGradient(
        forward, internal::TensorsOf(std::tie(args...)), here);
    return internal::Fill(*pattern, std::move(results));
  };
}

}  // namespace tracefn

#endif  // TRACEFN_GRADIENTS_H_
