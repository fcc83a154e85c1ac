#include <stdexcept>
#include <tuple>
#include <vector>

#include "frontends/cpp/test_util.h"

namespace {

using tf::constant;
using tf::GradientTape;
using tf::Tensor;
using tf::Variable;

template <typename F>
auto Derivative(F f) {
  return [f](Tensor x) {
    GradientTape tape;
    tape.watch(x);
    return tape.gradient(f(x), x);
  };
}

// The derivative at `x`, which must be the same at once, with the tape inside a
// trace, and with the tape around one.
template <typename F>
std::string SlopeAt(float x, F f) {
  const std::string eager = Text(Derivative(f)(constant(x)));
  EXPECT_EQ(Text(tf::function(Derivative(f))(constant(x))), eager);
  EXPECT_EQ(Text(Derivative(tf::function(f))(constant(x))), eager);
  return eager;
}

TEST(GradientTapeTest, GoesThroughLoopsAndToAnyOrder) {
  const auto power = [](Tensor x) {
    return tf::while_loop([](Tensor y) { return y < 10; },
                          [&](Tensor y) { return y * x; }, x);
  };
  EXPECT_EQ(SlopeAt(2, power), "32");
  EXPECT_EQ(SlopeAt(4, power), "8");
  EXPECT_EQ(SlopeAt(2, Derivative([](Tensor x) { return x * x * x; })), "12");
}

TEST(GradientTapeTest, GivesAResultForEachSource) {
  const Variable w(3.f);
  const Variable unused(1.f);
  const Tensor x = constant({1.f, 2.f});
  GradientTape tape({.persistent = true});
  tape.watch(x);
  const Tensor y = w * x * x;
  tape.stop_recording();
  const Tensor unseen = w * 2;

  const auto [dw, dx, none] = tape.gradient(y, std::tuple(w, x, unused));
  EXPECT_EQ(Text(dw) + Text(dx) + Text(none), "5[6 12]<null>");
  EXPECT_TRUE(tape.gradient(unseen, w).is_null());
  EXPECT_EQ(Text(tape.gradient(y, unused, {.zeros_if_unconnected = true})),
            "0");
  EXPECT_EQ(Text(tape.gradient(y, tape.watched_variables(), {x}).at(0)), "9");
  EXPECT_EQ(Text(tape.jacobian(y, x)), "[[6 0] [0 12]]");
}

TEST(GradientTapeTest, BatchJacobianAndMisuse) {
  const Variable x(tf::reshape(constant({1.f, 2.f}), {2, 1}));
  GradientTape tape;
  const Tensor y = x * x;
  EXPECT_EQ(Text(tape.batch_jacobian(y, x)), "[[[2]] [[4]]]");
  EXPECT_ERROR(tape.gradient(y, x), "persistent");
  EXPECT_ERROR(tape.watch(Tensor()), "null");
}

TEST(GradientTapeTest, GoesThroughAHostFunction) {
  const auto huber = tf::host_function(
      "huber", [](Tensor x) { return x > 1 ? 2 * x - 1 : x * x; },
      {tf::float32});
  EXPECT_EQ(SlopeAt(0.25, huber), "0.5");
  EXPECT_EQ(SlopeAt(5, huber), "2");
}

TEST(CustomGradientTest, ReplacesTheGradient) {
  const auto straight_through = tf::custom_gradient([](Tensor x) {
    return std::pair(tf::floor(x), [](Tensor dy) { return dy; });
  });
  EXPECT_EQ(SlopeAt(2.5, [&](Tensor x) { return straight_through(x) * x; }),
            "4.5");
}

TEST(CustomGradientTest, ReachesVariablesAndPassesOnExceptions) {
  const Variable w(3.f);
  const auto scale = tf::custom_gradient([&](Tensor x) {
    return std::pair(x * w, [x](Tensor dy, const std::vector<Variable>& read) {
      if (x < 0) throw std::domain_error("negative");
      return std::pair(Tensor(), std::vector{dy * x * read.at(0)});
    });
  });
  GradientTape tape({.persistent = true});
  EXPECT_EQ(Text(tape.gradient(scale(constant(2.f)), w)), "6");
  EXPECT_THROW(tape.gradient(scale(constant(-2.f)), w), std::domain_error);
}

// Where two traced steps down a slope of 4 take a variable from 1.
float AfterTwoSteps(const tf::Optimizer& optimizer) {
  const Variable v(1.f);
  auto step = tf::function([&] {
    GradientTape tape;
    optimizer.apply_gradients(tape.gradient(v * 4, std::tuple(v)), {v});
  });
  step();
  step();
  EXPECT_EQ(Text(optimizer.iterations().read()), "2");
  return v.read().item<float>();
}

TEST(OptimizerTest, TakesTheGradientOfAGatherAsSlicesOrAsATensor) {
  const Variable table(constant({1.f, 2.f, 3.f}));
  const tf::SGD optimizer({.learning_rate = 1});
  GradientTape tape({.persistent = true});
  const Tensor rows = table.sparse_read({2, 0, 2});
  tape.stop_recording();
  const auto slices = tape.sparse_gradient(rows, {table});
  EXPECT_EQ(slices[0].indices.to_vector<int>(), std::vector({2, 0, 2}));
  EXPECT_EQ(Text(slices[0].to_dense()), Text(tape.gradient(rows, table)));
  optimizer.apply_gradients(slices, {table});
  EXPECT_EQ(table.read().to_vector<float>(), std::vector({0.f, 2.f, 1.f}));

  tf::function([&] {
    GradientTape inner;
    const Tensor loss = tf::gather(table, {1, 1});
    optimizer.apply_gradients(inner.gradient(loss, std::tuple(table)), {table});
  })();
  table.scatter_max({constant(0.5f), constant({0, 2})});
  table.scatter_nd_sub(constant({{2}, {2}}), constant({1.f, 2.f}));
  EXPECT_EQ(table.read().to_vector<float>(), std::vector({0.5f, 0.f, -2.f}));
  EXPECT_EQ(table.gather_nd({2}).item<float>(), -2);
}

TEST(OptimizerTest, OptionsReachTheRule) {
  EXPECT_NEAR(AfterTwoSteps(tf::SGD()), 0.92, 1e-6);
  EXPECT_NEAR(AfterTwoSteps(tf::SGD({.momentum = 0.5})), 0.9, 1e-6);
  EXPECT_NEAR(AfterTwoSteps(tf::SGD({.clip = {.value = 1}})), 0.98, 1e-6);
  EXPECT_NEAR(AfterTwoSteps(tf::Adam({.learning_rate = 0.1})), 0.8, 1e-5);
  EXPECT_NEAR(AfterTwoSteps(tf::AdamW({.learning_rate = 0.1})), 0.79924, 1e-5);
  const tf::SGD scheduled;
  scheduled.learning_rate().assign(0.1);
  EXPECT_NEAR(AfterTwoSteps(scheduled), 0.2, 1e-6);
}

}  // namespace
