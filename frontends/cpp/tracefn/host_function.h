// tf.py_function for C++: calls from a running graph back into your code.

#ifndef TRACEFN_HOST_FUNCTION_H_
#define TRACEFN_HOST_FUNCTION_H_

#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tracefn/nest.h"

namespace tracefn {
namespace internal {

struct HostSignature {
  std::string name;
  std::vector<TensorSpec> results;
  Here here;
};

Tensors CallHost(const HostSignature& signature, int expected_count,
                 std::function<Tensors(Tensors)> call, Tensors inputs);

}  // namespace internal

// See host_function().
template <typename F>
class HostFunction {
 public:
  HostFunction(F body, internal::HostSignature signature)
      : body_(std::make_shared<F>(std::move(body))),
        signature_(std::move(signature)) {}

  template <typename... Args>
  auto operator()(const Args&... args) const {
    using Nest = internal::NestOf<F, internal::Rebuilt<Args>...>;
    // The pattern holds no tensor: a symbolic one would keep alive the graph
    // that keeps this alive.
    auto call = [body = body_, pattern = internal::Fill(std::tie(args...), {})](
                    internal::Tensors inputs) {
      return internal::TensorsOf(internal::InvokeWith(
          *body, internal::Fill(pattern, std::move(inputs))));
    };
    return static_cast<internal::ResultOf<F, internal::Rebuilt<Args>...>>(
        internal::FromTensors<Nest>(internal::CallHost(
            signature_, internal::kTensorCount<Nest>, std::move(call),
            internal::TensorsOf(std::tie(args...)))));
  }

 private:
  std::shared_ptr<F> body_;
  internal::HostSignature signature_;
};

// Wraps a callable so that it is not traced, but runs on every call of the
// graph: on the calling thread, in program order, with tensors that have their
// elements. It returns void, a tensor, or a tuple or vector of tensors, with a
// dtype or spec for each in `results`. Gradients flow through the ops in it,
// and its exceptions reach the caller. No file can hold a call of one.
template <typename F>
HostFunction<F> host_function(std::string name, F body,
                              std::vector<TensorSpec> results = {},
                              internal::Here here = internal::Here::current()) {
  return {std::move(body), {std::move(name), std::move(results), here}};
}

}  // namespace tracefn

#endif  // TRACEFN_HOST_FUNCTION_H_
