// tf.function: traces C++ code into graphs, and runs those.

#ifndef TRACEFN_FUNCTION_H_
#define TRACEFN_FUNCTION_H_

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tracefn/nest.h"

namespace tfn {
class ConcreteFunction;
class Function;
}  // namespace tfn

namespace tracefn {

struct FunctionOptions {
  std::string name = "function";  // For errors and exported graphs.
  // A spec for each tensor among the arguments, in order. One trace then serves
  // all calls that fit, and any other is an error.
  std::optional<std::vector<TensorSpec>> input_signature = none;
  // A call that differs from a trace only in shapes makes one for both.
  bool reduce_retracing = false;
  bool jit_compile = false;     // Makes a host function inside it an error.
  std::string implements = {};  // The `_implements` attribute of its export.
};

// False while this thread traces.
bool executing_eagerly();

// Makes every Function call its callable directly, as for a debugger.
void run_functions_eagerly(bool eagerly);
// Makes each call of a Function run eagerly too, from the same variables and
// random state, and throw at the first result or variable that differs. That
// finds stale captured state. TRACEFN_CHECK=1 does the same.
void check_functions(bool check);

// While one lives, this thread's ops run at once, even during a trace.
class InitScope {
 public:
  InitScope();
  ~InitScope();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

namespace internal {

using TracePtr = std::shared_ptr<const tfn::ConcreteFunction>;

class CallLog;

// Describes an argument for the retracing warning.
struct ArgumentNote {
  std::string key;  // Encodes all of it but its tensors.
  std::string dtypes;
  std::string shapes;
  std::string value;  // Of a number or a string.
};
ArgumentNote NoteOf(const Flat& argument, std::string value);
std::string NumberText(double number);

template <typename T>
ArgumentNote NoteOf(const T& argument) {
  Flat flat(/*is_call=*/true);
  Flatten(argument, flat);
  if constexpr (std::is_arithmetic_v<T>) {
    return NoteOf(flat, NumberText(static_cast<double>(argument)));
  } else if constexpr (Text<T>) {
    return NoteOf(flat, '"' + std::string(argument) + '"');
  } else {
    return NoteOf(flat, "");
  }
}

// The part of Function that is the same for all callables.
class TraceCache {
 public:
  struct Traced {
    Tensors results;
    std::shared_ptr<void> pattern;  // Their nest, with null tensors.
  };
  using Body = std::function<Traced(Tensors arguments)>;

  explicit TraceCache(const FunctionOptions& options);

  // Null if the call has to go through CallSlowly.
  TracePtr Find(const Flat& call) const;
  // Traces if need be, or runs eagerly, or both to check the trace.
  Traced CallSlowly(const Flat& call, const Body& body,
                    std::vector<ArgumentNote> arguments) const;
  TracePtr FindOrTrace(const Flat& call, const Body& body, bool exact) const;
  // The input signature. Throws if there is none, or if `count` is given and is
  // not its size.
  const std::vector<TensorSpec>& signature(
      std::optional<size_t> count = {}) const;
  int64_t tracing_count() const;
  void Clear() const;

 private:
  std::shared_ptr<tfn::Function> function_;
  std::shared_ptr<CallLog> log_;
  std::optional<std::vector<TensorSpec>> signature_;
};

size_t ResultCount(const tfn::ConcreteFunction& trace);
const void* PatternOf(const tfn::ConcreteFunction& trace);
void Run(const tfn::ConcreteFunction& trace, const Flat& call,
         std::span<Tensor> results);
void CheckSameKey(const tfn::ConcreteFunction& trace, const Flat& call,
                  std::string_view traced_key);

// Allocates nothing if the type of the nest tells its size.
template <typename Nest>
Nest Run(const tfn::ConcreteFunction& trace, const Flat& call) {
  if constexpr (std::is_same_v<Nest, Tensor>) {
    Tensor result;
    Run(trace, call, {&result, 1});
    return result;
  } else if constexpr (kTensorCount<Nest> >= 0) {
    std::array<Tensor, kTensorCount<Nest>> results;
    Run(trace, call, results);
    Source source(results);
    return Rebuild(Nest{}, source);
  } else {
    Tensors results(ResultCount(trace));
    Run(trace, call, results);
    Source source(results, /*is_call=*/true);
    return Rebuild(*static_cast<const Nest*>(PatternOf(trace)), source);
  }
}

// Its address tells calls apart whose arguments differ in type.
template <typename... Args>
inline char type_tag;

template <typename... Args>
void FlattenCall(Flat& call, const Args&... args) {
  call.AddKey(&type_tag<Rebuilt<Args>...>);
  (Flatten(args, call), ...);
}

}  // namespace internal

// What all concrete functions have, whatever they return. Thread-safe.
class GraphFunction {
 public:
  const std::string& name() const;
  std::vector<TensorSpec> inputs() const;
  std::vector<TensorSpec> outputs() const;
  std::vector<Variable> variables() const;  // Those that it reads or writes.

  // Takes a tensor for each of inputs(), and gives one for each of outputs().
  std::vector<Tensor> call_flat(const std::vector<Tensor>& arguments) const;

  std::string graph() const;  // A listing of its ops.
  // A picture of them, in Graphviz's DOT language.
  std::string to_dot() const;
  // The steps of a call, what was fused, and where each runs and why.
  std::string explain() const;

 protected:
  explicit GraphFunction(internal::TracePtr trace) : trace_(std::move(trace)) {}

  const tfn::ConcreteFunction& trace() const { return *trace_; }

 private:
  friend struct internal::Bridge;

  internal::TracePtr trace_;
};

// One trace of a Function. It takes arguments like those that it was traced
// with, or just their tensors.
template <typename Result>
class ConcreteFunction : public GraphFunction {
 public:
  template <typename... Args>
  Result operator()(const Args&... args) const {
    internal::Flat call(/*is_call=*/true);
    internal::FlattenCall(call, args...);
    if constexpr (!(std::is_same_v<Args, Tensor> && ...)) {
      internal::CheckSameKey(trace(), call, key_);
    }
    using Nest =
        std::conditional_t<std::is_void_v<Result>, internal::Nothing, Result>;
    return static_cast<Result>(internal::Run<Nest>(trace(), call));
  }

 private:
  template <typename F>
  friend class Function;

  ConcreteFunction(internal::TracePtr trace, std::string_view key)
      : GraphFunction(std::move(trace)), key_(key) {}

  std::string key_;
};

// See function(). Copies share their traces. Thread-safe.
template <typename F>
class Function {
  template <typename... Args>
  using Result = internal::ResultOf<F, internal::Rebuilt<Args>...>;
  template <typename... Args>
  using Nest = internal::NestOf<F, internal::Rebuilt<Args>...>;

 public:
  Function(F body, const FunctionOptions& options)
      : body_(std::make_shared<F>(std::move(body))), cache_(options) {}

  template <typename... Args>
  Result<Args...> operator()(const Args&... args) const {
    internal::Flat call(/*is_call=*/true);
    internal::FlattenCall(call, args...);
    const internal::TracePtr trace = cache_.Find(call);
    if (trace == nullptr) [[unlikely]] {
      auto done = cache_.CallSlowly(call, BodyFor(args...),
                                    {internal::NoteOf(args)...});
      internal::Source source(done.results, /*is_call=*/true);
      return static_cast<Result<Args...>>(internal::Rebuild(
          *static_cast<const Nest<Args...>*>(done.pattern.get()), source));
    }
    return static_cast<Result<Args...>>(
        internal::Run<Nest<Args...>>(*trace, call));
  }

  // The trace for these arguments, in which a TensorSpec may stand for a
  // tensor.
  template <typename... Args>
  auto get_concrete_function(const Args&... args) const {
    return Concrete(args...);
  }
  // The trace for the input signature.
  auto get_concrete_function() const { return ForSignature<>(); }

  int64_t tracing_count() const { return cache_.tracing_count(); }
  void clear_cache() const { cache_.Clear(); }
  F& body() const { return *body_; }  // To run it eagerly.

 private:
  static constexpr size_t kMostParameters = 32;

  // The arguments must outlive it.
  template <typename... Args>
  internal::TraceCache::Body BodyFor(const Args&... args) const {
    return [&](internal::Tensors symbols) {
      internal::Source source(symbols, /*is_call=*/true);
      const auto result = internal::InvokeWith(
          *body_, internal::Rebuild(std::tie(args...), source));
      return internal::TraceCache::Traced{
          internal::TensorsOf(result),
          std::make_shared<Nest<Args...>>(internal::Fill(result, {}))};
    };
  }

  template <typename... Args>
  ConcreteFunction<Result<Args...>> Concrete(const Args&... args) const {
    internal::Flat call(/*is_call=*/true);
    internal::FlattenCall(call, args...);
    return {cache_.FindOrTrace(call, BodyFor(args...), /*exact=*/true),
            call.key()};
  }

  // Adds tensors until the body can be called with them.
  template <size_t... kI>
  auto ForSignature() const {
    if constexpr (std::is_invocable_v<F&, decltype(void(kI), Tensor())...>) {
      return Concrete(cache_.signature(sizeof...(kI))[kI]...);
    } else if constexpr (sizeof...(kI) < kMostParameters) {
      return ForSignature<kI..., sizeof...(kI)>();
    } else {
      static_assert(std::is_invocable_v<F&, std::vector<Tensor>>,
                    "this function takes more than tensors, so "
                    "get_concrete_function needs its arguments");
      return Concrete(cache_.signature());
    }
  }

  std::shared_ptr<F> body_;
  internal::TraceCache cache_;
};

// Wraps a callable, so that a call runs a graph of its ops. The callable itself
// runs only to be traced: once for each new combination of the tensors' dtypes
// and shapes, the variables' identities, and the other arguments' values.
//
// Arguments and results may be tensors, variables, TensorArrays, numbers,
// enums, strings and shapes, and tuples, pairs, arrays, vectors, maps and
// optionals of them. Any kind of string arrives as a std::string.
template <typename F>
Function<F> function(F body, const FunctionOptions& options = {}) {
  return {std::move(body), options};
}

}  // namespace tracefn

#endif  // TRACEFN_FUNCTION_H_
