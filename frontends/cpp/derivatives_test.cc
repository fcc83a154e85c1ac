#include <tuple>
#include <vector>

#include "frontends/cpp/test_util.h"

namespace {

using tf::constant;
using tf::ForwardAccumulator;
using tf::GradientTape;
using tf::Tensor;
using tf::Variable;

// x to the least power that reaches 10.
Tensor Power(const Tensor& x) {
  return tf::while_loop([](Tensor y) { return y < 10; },
                        [&](Tensor y) { return y * x; }, x);
}

TEST(ForwardAccumulatorTest, GoesOverATapeAndThroughALoop) {
  const auto product = [](Tensor x) {
    const ForwardAccumulator forward(x, constant(0.5f));
    GradientTape tape;
    tape.watch(x);
    return forward.jvp(tape.gradient(Power(x), x));
  };
  EXPECT_EQ(Text(product(constant(2.f))), "24");
  EXPECT_EQ(Text(tf::function(product)(constant(2.f))), "24");
}

TEST(ForwardAccumulatorTest, TakesSeveralPrimals) {
  const Variable w(3.f);
  const Tensor x = constant(2.f);
  const ForwardAccumulator forward(std::tuple(w, x),
                                   std::tuple(constant(1.f), constant(10.f)));
  const auto [product, other] =
      forward.jvp(std::tuple(w * x, constant(1.f)), true);
  EXPECT_EQ(Text(product), "32");
  EXPECT_EQ(Text(other), "0");
  EXPECT_ERROR(ForwardAccumulator(std::tuple(w, x), x), "1 tangents for 2");
}

TEST(GraphGradientsTest, NeedATraceAndNoTape) {
  const auto both = [](Tensor x) {
    const Tensor y = Power(x);
    return std::vector{tf::gradients(y, x), tf::hessians(y, x),
                       tf::gradients(y * x, x, {.stop_gradients = {y}})};
  };
  EXPECT_EQ(Text(tf::stack(tf::function(both)(constant(2.f)))), "[32 48 16]");
  EXPECT_ERROR(both(constant(2.f)), "Use a GradientTape");
}

TEST(WrappersTest, RecomputeOrPassTheGradient) {
  const Variable w(3.f);
  int calls = 0;
  const auto slopes = [&](Tensor x) {
    GradientTape tape;
    tape.watch(x);
    const Tensor y = tf::recompute_grad([&](Tensor a, Tensor b) {
      ++calls;
      return a * b * w;
    })(x, x);
    const Tensor z = tf::grad_pass_through([&](Tensor a) { return a * w; })(y);
    const auto [dx, dw] = tape.gradient(z, std::tuple(x, w));
    return tf::stack({z, dx, dw});
  };
  EXPECT_EQ(Text(slopes(constant(2.f))), "[36 12 4]");
  EXPECT_EQ(calls, 2);
  EXPECT_EQ(Text(tf::function(slopes)(constant(2.f))), "[36 12 4]");
}

}  // namespace
