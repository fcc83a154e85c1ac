// Forward mode, gradients without a tape, and wrappers that change a gradient.

#ifndef TRACEFN_DERIVATIVES_H_
#define TRACEFN_DERIVATIVES_H_

#include <functional>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "tracefn/gradients.h"
#include "tracefn/nest.h"

namespace tfn {
class ForwardAccumulator;
}  // namespace tfn

namespace tracefn {

// Computes, along with this thread's ops from when it is made, their
// derivatives in one direction. Only the accumulators and tapes that were made
// before it can differentiate its results.
//
//   ForwardAccumulator forward(x, direction);
//   GradientTape tape;
//   tape.watch(x);
//   Tensor hessian_times_direction = forward.jvp(tape.gradient(f(x), x));
//
// `primals` is a tensor or a variable, or a tuple or vector of them, and
// `tangents` has a tensor for each.
class ForwardAccumulator {
 public:
  template <typename Primals, typename Tangents>
  ForwardAccumulator(const Primals& primals, const Tangents& tangents)
      : ForwardAccumulator() {
    internal::ForSources(primals, [&](internal::Tensors all) {
      Start(all, internal::TensorsOf(tangents));
      return all;
    });
  }
  ~ForwardAccumulator();

  void stop_recording();
  void resume_recording();

  // The derivative of each of `values`, which are given as the primals are. It
  // is a null tensor for one that depends on no primal.
  template <typename Values>
  auto jvp(const Values& values, bool zeros_if_unconnected = false) const {
    return internal::ForSources(values, [&](internal::Tensors all) {
      return Jvp(std::move(all), zeros_if_unconnected);
    });
  }

 private:
  ForwardAccumulator();
  void Start(const internal::Tensors& primals,
             const internal::Tensors& tangents);
  internal::Tensors Jvp(internal::Tensors values, bool zeros) const;

  std::unique_ptr<tfn::ForwardAccumulator> accumulator_;
};

struct GraphGradientOptions {
  Tensor output_gradient = {};              // To start from, instead of ones.
  std::vector<Tensor> stop_gradients = {};  // These count as constants.
  bool zeros_if_unconnected = false;
};

namespace internal {

Tensors Gradients(const Tensor& target, Tensors sources,
                  const GraphGradientOptions& options, Here here);
Tensors Hessians(const Tensor& target, Tensors sources, Here here);
Tensors RecomputeGradient(std::function<Tensors()> compute, Here here);

}  // namespace internal

// Inside a traced function: as GradientTape::gradient, with no need for a tape.
template <typename Sources>
auto gradients(const Tensor& target, const Sources& sources,
               const GraphGradientOptions& options = {},
               internal::Here here = internal::Here::current()) {
  return internal::ForSources(sources, [&](internal::Tensors all) {
    return internal::Gradients(target, std::move(all), options, here);
  });
}

// Likewise the second derivatives, each with its source's shape twice over.
template <typename Sources>
auto hessians(const Tensor& target, const Sources& sources,
              internal::Here here = internal::Here::current()) {
  return internal::ForSources(sources, [&](internal::Tensors all) {
    return internal::Hessians(target, std::move(all), here);
  });
}

// Wraps a callable, so that its gradient computes the values inside it again,
// where it would have kept them. Outside a trace that calls a copy of it later,
// so what it captures by reference must last until then.
template <typename F>
auto recompute_grad(F f, internal::Here here = internal::Here::current()) {
  return [f = std::move(f), here](const auto&... args) {
    using Nest = internal::Rebuilt<decltype(f(args...))>;
    const auto pattern = std::make_shared<std::optional<Nest>>();
    internal::Tensors results = internal::RecomputeGradient(
        [f, pattern, args...] {
          const auto result = f(args...);
          pattern->emplace(internal::Fill(result, {}));
          return internal::TensorsOf(result);
        },
        here);
    return internal::Fill(**pattern, std::move(results));
  };
}

// Wraps a callable, so that the gradient of each tensor of its result goes
// unchanged to the tensor in the same place among its arguments.
template <typename F>
auto grad_pass_through(F f, internal::Here here = internal::Here::current()) {
  const auto pass = [](const auto& given, const std::vector<Variable>& read) {
    internal::Tensors all = internal::TensorsOf(given);
    all.resize(all.size() + read.size());
    return all;
  };
  return custom_gradient(
      [f = std::move(f), pass](const auto&... args) {
        return std::pair(f(args...), pass);
      },
      here);
}

}  // namespace tracefn

#endif  // TRACEFN_DERIVATIVES_H_
