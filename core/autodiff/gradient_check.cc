#include "core/autodiff/gradient_check.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/autodiff/tape.h"
#include "core/ops/array/array.h"
#include "core/ops/math/math.h"
#include "core/trace/control_flow.h"
#include "core/trace/testing.h"
#include "gtest/gtest.h"

namespace tfn {
namespace {

// Under AddressSanitizer each case is checked in fewer ways, as all of them
// would take many minutes.
#if __has_feature(address_sanitizer)
constexpr bool kIsBrief = true;
#else
constexpr bool kIsBrief = false;
#endif

using Scalar = std::function<Value(ValueSpan)>;

Values InputsFor(const GradientCase& c) {
  std::mt19937 random(7);
  Values inputs;
  for (const Dims& shape : c.shapes) {
    // Evenly spread, so that no step crosses a kink or a tie.
    std::vector<double> elements(NumElements(shape));
    const double shift = 0.37 + 0.11 * static_cast<double>(inputs.size());
    std::iota(elements.begin(), elements.end(), shift);
    for (double& x : elements)
      x = c.low + (c.high - c.low) * x / static_cast<double>(elements.size());
    std::ranges::shuffle(elements, random);
    inputs.emplace_back(Tensor::Of<double>(shape, elements));
  }
  return inputs;
}

// A smooth number that tells all elements apart, and is not linear in them.
Value Weighted(const Value& y) {
  const Value flat = Reshape(y, Dims{-1});
  const Value weights =
      Apply("Cos", {Cast(Range(0, Size(flat), 1), DType::kFloat64)});
  return ReduceSum(Apply("Sin", {flat * 0.25 + 0.5}) * weights);
}

Values GradientOf(const Scalar& f, ValueSpan inputs) {
  GradientTape tape({});
  EXPECT_TRUE(tape.Start().ok());
  for (const Value& input : inputs) EXPECT_TRUE(tape.Watch(input).ok());
  const absl::StatusOr<Values> gradients =
      tape.Gradient({f(inputs)}, inputs, {}, true);
  return gradients.value_or(Values(inputs.size(), gradients.status()));
}

// A number whose gradient holds the next derivative.
Scalar Slope(Scalar f) {
  return [f = std::move(f)](ValueSpan inputs) {
    Values parts;
    for (const Value& gradient : GradientOf(f, inputs))
      parts.push_back(Weighted(gradient));
    return AddN(parts);
  };
}

std::vector<double> FiniteDifferences(const Scalar& f, const Values& inputs,
                                      double length) {
  std::vector<double> slopes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& x = inputs[i].tensor();
    const auto moved = [&](int64_t j, double step) {
      Tensor copy = Tensor::Copy(x.dtype(), x.shape(), x.raw()).value();
      copy.mutable_elements<double>()[j] += step;
      Values arguments = inputs;
      arguments[i] = copy;
      return DoubleAt(f(arguments).ToHost().value(), 0);
    };
    for (int64_t j = 0; j < x.num_elements(); ++j) {
      slopes.push_back((moved(j, length) - moved(j, -length)) / (2 * length));
    }
  }
  return slopes;
}

void ExpectNear(const absl::StatusOr<Values>& got, const Values& inputs,
                const std::vector<double>& want, double tolerance) {
  ASSERT_TRUE(got.ok()) << got.status();
  auto slope = want.begin();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const absl::StatusOr<Tensor> gradient = (*got)[i].ToHost();
    ASSERT_TRUE(gradient.ok()) << gradient.status();
    ASSERT_EQ(gradient->shape(), inputs[i].tensor().shape());
    for (const double element : gradient->elements<double>()) {
      ASSERT_NEAR(element, *slope, tolerance * (0.1 + std::abs(*slope)))
          << "input " << i;
      ++slope;
    }
  }
}

enum class Known : uint8_t { kShape, kRank, kNothing };

absl::StatusOr<ConcreteFunction> TraceFor(
    const Values& inputs, Known known,
    const std::function<Values(ValueSpan)>& body) {
  Trace trace("f");
  Values arguments;
  for (const Value& input : inputs) {
    const PartialShape loose =
        PartialShape::OfRank(known == Known::kRank ? input.rank() : kUnknown);
    arguments.push_back(trace.AddArgument(
        {input.dtype(), known == Known::kShape ? input.shape() : loose}));
  }
  const Trace::Scope scope(&trace);
  TFN_ASSIGN_OR_RETURN(Closure closure, trace.Finish(body(arguments)));
  return ConcreteFunction(std::move(closure));
}

// The mean of two turns of a loop that computes `f`.
Scalar InLoop(Scalar f) {
  return [f = std::move(f)](ValueSpan inputs) -> Value {
    TFN_ASSIGN_OR_RETURN(
        const Values last,
        While([](ValueSpan s) { return Apply("Less", {s[0], IntConstant(2)}); },
              [&](ValueSpan s) {
                // As state, the inputs have to be saved for each turn.
                Values next = {s[0] + 1, s[1] + f(s.subspan(2)) * 0.5};
                for (const Value& input : s.subspan(2))
                  next.push_back(input * 1);
                return next;
              },
              [&] {
                Values state = {IntConstant(0), Constant(DType::kFloat64, 0)};
                state.insert(state.end(), inputs.begin(), inputs.end());
                return state;
              }()));
    return last[1];
  };
}

Scalar Derived(Scalar f, int order) {
  return order == 1 ? f : Derived(Slope(std::move(f)), order - 1);
}

void CollectOps(const Graph& graph, std::set<std::string_view>& ops) {
  for (const Node& node : graph.nodes()) {
    ops.insert(node.op->name);
    for (const GraphPtr& nested : node.graphs()) CollectOps(*nested, ops);
  }
}

// The ops of a derivative count as checked only if a higher one is.
absl::StatusOr<ConcreteFunction> TraceDerivative(const GradientCase& c) {
  const Scalar f = [&](ValueSpan x) { return Weighted(c.function(x)); };
  return TraceFor(InputsFor(c), Known::kRank,
                  [&](ValueSpan x) { return Values{Derived(f, c.order)(x)}; });
}

}  // namespace

void CheckGradients(const GradientCase& c) {
  const Values inputs = InputsFor(c);
  const Scalar f = [&](ValueSpan x) { return Weighted(c.function(x)); };
  for (int order = 1; order <= (kIsBrief ? 1 : c.order); ++order) {
    SCOPED_TRACE(absl::StrCat(c.name, ", derivative ", order));
    const Scalar top = Derived(f, order);
    ASSERT_TRUE(top(inputs).ok()) << top(inputs).status();
    const std::vector<double> want =
        FiniteDifferences(top, inputs, c.is_coarse ? 2e-2 : 1e-6);
    const auto expect_near = [&](const absl::StatusOr<Values>& got) {
      ExpectNear(got, inputs, want, c.is_coarse ? 1e-3 : 1e-5);
    };
    expect_near(GradientOf(top, inputs));

    for (const Known known : {Known::kShape, Known::kRank, Known::kNothing}) {
      if (known == Known::kNothing && c.needs_rank) continue;
      if (kIsBrief && known != Known::kRank) continue;
      SCOPED_TRACE(absl::StrCat("traced with level ", static_cast<int>(known),
                                " of unknown shapes"));
      for (const bool in_loop : {false, true}) {
        SCOPED_TRACE(in_loop ? "in a loop" : "inside");
        const auto inside = TraceFor(inputs, known, [&](ValueSpan x) {
          return GradientOf(Derived(in_loop ? InLoop(f) : f, order), x);
        });
        expect_near(inside.ok() ? inside->Call(inputs) : inside.status());
      }
      SCOPED_TRACE("around");
      const auto traced =
          TraceFor(inputs, known, [&](ValueSpan x) { return Values{f(x)}; });
      ASSERT_TRUE(traced.ok()) << traced.status();
      const Scalar call = [&](ValueSpan x) -> Value {
        TFN_ASSIGN_OR_RETURN(const Values results, traced->Call(x));
        return results[0];
      };
      expect_near(GradientOf(Derived(call, order), inputs));
    }
  }
}

void CollectOps(const GradientCase& c, std::set<std::string_view>& ops) {
  const auto traced = TraceDerivative(c);
  ASSERT_TRUE(traced.ok()) << c.name << ": " << traced.status();
  CollectOps(traced->graph(), ops);
}

void RunNodes(const GradientCase& c,
              const std::function<void(const Node&, ValueSpan inputs,
                                       const Values& outputs)>& visit) {
  const auto traced = TraceDerivative(c);
  ASSERT_TRUE(traced.ok()) << c.name << ": " << traced.status();
  const Graph& graph = traced->graph();
  const Values given = InputsFor(c);
  if (graph.inputs().size() > given.size()) return;
  std::vector<Values> results(graph.nodes().size());
  for (size_t i = 0; i < given.size(); ++i)
    results[graph.inputs()[i].node] = {given[i]};
  for (const Node& node : graph.nodes()) {
    if (!results[node.id].empty()) continue;
    Values inputs;
    for (const Edge edge : node.inputs)
      inputs.push_back(results[edge.node][edge.index]);
    results[node.id] = ApplyN(*node.op, inputs, node.named_attrs()).value();
    visit(node, inputs, results[node.id]);
  }
}

}  // namespace tfn
