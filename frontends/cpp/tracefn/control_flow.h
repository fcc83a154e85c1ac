// Branches and loops that depend on tensors. Outside a trace, each runs at
// once.

#ifndef TRACEFN_CONTROL_FLOW_H_
#define TRACEFN_CONTROL_FLOW_H_

#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tracefn/function.h"
#include "tracefn/nest.h"

namespace tracefn {

struct LoopOptions {
  Operand maximum_iterations = none;
  // Empty, or a shape for each tensor of the state, which must then hold. By
  // default a shape widens as far as it has to.
  std::vector<Shape> shape_invariants = {};
};

namespace internal {

using Branch = std::function<Tensors()>;
using Step = std::function<Tensors(Tensors)>;
using FoldStep = std::function<Tensors(Tensors accumulators, Tensors elements)>;
enum class FoldKind : uint8_t { kLeft, kRight, kScan, kReverseScan };

Tensors Cond(const Operand& condition, const Branch& yes, const Branch& no);
Tensors Case(const Operand& index, const std::vector<Branch>& branches);
Tensor FirstThatHolds(const Operands& conditions, size_t branch_count);
Tensors While(const std::function<Operand(Tensors)>& condition,
              const Step& body, Tensors initial, const LoopOptions& options,
              Here here);
Tensors Map(const Step& body, Tensors elements, std::vector<TensorSpec> results,
            int expected_count, Here here);
Tensors VectorizedMap(const Step& body, Tensors elements, bool may_loop,
                      Here here);
Tensors Fold(const FoldStep& body, Tensors elements, Tensors initial,
             FoldKind kind, Here here);
Tensors Fold(const FoldStep& body, Tensors elements, FoldKind kind, Here here);
void CheckSameLayout(std::string_view first_key, std::string_view key);

// Takes nests apart that may differ only in their tensors.
template <typename Nest>
class Layout {
 public:
  Tensors Split(const Nest& nest) {
    Flat flat;
    Flatten(nest, flat);
    if (!pattern_) {
      pattern_.emplace(Fill(nest, {}));
      key_ = flat.key();
    }
    CheckSameLayout(key_, flat.key());
    return flat.CopyTensors();
  }
  Nest Join(Tensors tensors) const {
    return Fill(*pattern_, std::move(tensors));
  }

 private:
  std::optional<Nest> pattern_;
  std::string key_;
};

template <typename Nest, typename F>
Branch AsBranch(Layout<Nest>& layout, F& f) {
  return [&] { return layout.Split(Invoke(f)); };
}

// A loop carries a number, or the value of a variable, as a tensor.
template <typename T>
auto Carried(const T& state) {
  if constexpr (Number<T>) {
    return constant(state);
  } else if constexpr (std::is_same_v<T, Variable>) {
    return Tensor(state);
  } else if constexpr (kIs<T, std::tuple>) {
    return std::apply(
        [](const auto&... parts) {
          return std::tuple<decltype(Carried(parts))...>{Carried(parts)...};
        },
        state);
  } else {
    return state;
  }
}

template <typename F, typename State>
auto InvokeOnState(F& f, State state) {
  if constexpr (kIs<State, std::tuple>) {
    return InvokeWith(f, std::move(state));
  } else {
    return Invoke(f, std::move(state));
  }
}

// `initial` is `none` to start from the first elements.
template <typename F, typename Elements, typename Initial>
auto FoldNests(F& f, const Elements& elements, const Initial& initial,
               FoldKind kind, Here here) {
  constexpr bool kHasInitial = !std::is_same_v<Initial, std::nullopt_t>;
  const auto rows = Carried(elements);
  auto first = [&] {
    if constexpr (kHasInitial) {
      return Carried(initial);
    } else {
      return rows;
    }
  }();
  Layout<decltype(first)> layout;
  Tensors start = layout.Split(first);
  const FoldStep step = [&](Tensors accumulators, Tensors row) {
    return layout.Split(
        f(layout.Join(std::move(accumulators)), Fill(rows, std::move(row))));
  };
  return layout.Join(
      kHasInitial ? Fold(step, TensorsOf(rows), std::move(start), kind, here)
                  : Fold(step, std::move(start), kind, here));
}

}  // namespace internal

// Gives what one of the two callables returns. They may differ only in the
// values and shapes of their tensors.
template <typename Yes, typename No>
internal::ResultOf<Yes> cond(const Operand& condition, Yes yes, No no) {
  internal::Layout<internal::NestOf<Yes>> layout;
  return static_cast<internal::ResultOf<Yes>>(
      layout.Join(internal::Cond(condition, internal::AsBranch(layout, yes),
                                 internal::AsBranch(layout, no))));
}

// Runs the branch at an int32 `index`, or the last if there is none there.
template <typename First, typename... Rest>
internal::ResultOf<First> switch_case(const Operand& index, First first,
                                      Rest... rest) {
  internal::Layout<internal::NestOf<First>> layout;
  return static_cast<internal::ResultOf<First>>(layout.Join(
      internal::Case(index, {internal::AsBranch(layout, first),
                             internal::AsBranch(layout, rest)...})));
}

// Runs the branch of the first condition that holds, or else the last branch,
// which has none. It is tf.case.
//
//   case_of({x < 0, x > 1}, [] { ... }, [] { ... }, [] { ... });
template <typename... Branches>
auto case_of(const Operands& conditions, Branches... branches) {
  return switch_case(internal::FirstThatHolds(conditions, sizeof...(branches)),
                     std::move(branches)...);
}

// Applies `body` to the state while `condition` holds of it. Both take the
// parts of a tuple as their parameters. A number in it becomes a constant().
//
//   auto [steps, y] = while_loop(
//       [](Tensor i, Tensor x) { return reduce_sum(x) < 100; },
//       [](Tensor i, Tensor x) { return std::tuple(i + 1, x * 2); },
//       std::tuple(0, x));
template <typename Condition, typename Body, typename Initial>
auto while_loop(Condition condition, Body body, const Initial& initial,
                const LoopOptions& options = {},
                internal::Here here = internal::Here::current()) {
  auto first = internal::Carried(initial);
  if (executing_eagerly()) {
    // The state stays whole: taking a TensorArray apart would copy it.
    internal::While(
        [&](auto) {
          return Operand(internal::InvokeOnState(condition, first), here);
        },
        [&](internal::Tensors nothing) {
          first = internal::Carried(
              internal::InvokeOnState(body, std::move(first)));
          return nothing;
        },
        {}, {options.maximum_iterations}, here);
    return first;
  }
  internal::Layout<decltype(first)> layout;
  const auto test = [&](internal::Tensors state) {
    return Operand(
        internal::InvokeOnState(condition, layout.Join(std::move(state))),
        here);
  };
  const auto step = [&](internal::Tensors state) {
    return layout.Split(internal::Carried(
        internal::InvokeOnState(body, layout.Join(std::move(state)))));
  };
  return layout.Join(
      internal::While(test, step, layout.Split(first), options, here));
}

// The rest go over the first axis of `elements`: a tensor, or a nest of them.

// Stacks what `f` gives for each. That has the dtypes of `elements`, unless
// `results` has a dtype or spec for each tensor.
template <typename F, typename Elements>
auto map_fn(F f, const Elements& elements, std::vector<TensorSpec> results = {},
            internal::Here here = internal::Here::current()) {
  auto rows = internal::Carried(elements);
  using Nest = internal::NestOf<F, decltype(rows)>;
  const auto step = [&](internal::Tensors row) {
    return internal::TensorsOf(f(internal::Fill(rows, std::move(row))));
  };
  return internal::FromTensors<Nest>(
      internal::Map(step, internal::TensorsOf(rows), std::move(results),
                    internal::kTensorCount<Nest>, here));
}

// As map_fn, but `f` is traced once and its ops run on all rows together. A
// tensor whose first size is 1 is broadcast. What cannot be batched runs in a
// loop over the rows, or without `fallback_to_while_loop` is an error.
template <typename F, typename Elements>
auto vectorized_map(F f, const Elements& elements,
                    bool fallback_to_while_loop = true,
                    internal::Here here = internal::Here::current()) {
  auto rows = internal::Carried(elements);
  internal::Layout<internal::NestOf<F, decltype(rows)>> layout;
  const auto step = [&](internal::Tensors row) {
    return layout.Split(
        internal::Invoke(f, internal::Fill(rows, std::move(row))));
  };
  return static_cast<internal::ResultOf<F, decltype(rows)>>(
      layout.Join(internal::VectorizedMap(step, internal::TensorsOf(rows),
                                          fallback_to_while_loop, here)));
}

// `f(accumulator, element)` gives the next accumulator. The first is `initial`,
// or else the first element. A fold gives the last, and a scan all, stacked.
template <typename F, typename Elements, typename Initial = std::nullopt_t>
auto foldl(F f, const Elements& elements, const Initial& initial = none,
           internal::Here here = internal::Here::current()) {
  return internal::FoldNests(f, elements, initial, internal::FoldKind::kLeft,
                             here);
}
template <typename F, typename Elements, typename Initial = std::nullopt_t>
auto foldr(F f, const Elements& elements, const Initial& initial = none,
           internal::Here here = internal::Here::current()) {
  return internal::FoldNests(f, elements, initial, internal::FoldKind::kRight,
                             here);
}
template <typename F, typename Elements, typename Initial = std::nullopt_t>
auto scan(F f, const Elements& elements, const Initial& initial = none,
          bool reverse = false,
          internal::Here here = internal::Here::current()) {
  using enum internal::FoldKind;
  return internal::FoldNests(f, elements, initial,
                             reverse ? kReverseScan : kScan, here);
}

}  // namespace tracefn

#endif  // TRACEFN_CONTROL_FLOW_H_
