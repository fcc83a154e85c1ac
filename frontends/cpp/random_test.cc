#include "frontends/cpp/test_util.h"

namespace {

using tf::random::Generator;

TEST(GeneratorTest, GivesTheNumbersOfTensorFlow) {
  const Generator g = Generator::from_seed(1);
  EXPECT_EQ(Text(g.skip(3)), "[1 0 0]");
  EXPECT_EQ(Text(g.binomial({5, 2}, tf::constant({3.f, 40.f}),
                            tf::constant({0.5f, 0.2f}))),
            "[[3 10] [1 4] [1 7] [0 7] [0 11]]");
  EXPECT_EQ(Text(g.state().read()), "[205569 0 0]");
  g.reset_from_seed(1);
  EXPECT_EQ(Text(tf::round(g.normal({2}) * 1000)), "[438 -534]");
  g.reset_from_key_counter(7, {1, 2});
  EXPECT_EQ(Text(g.key()), "7");
  EXPECT_EQ(Text(Generator::from_seed(-2).state().read()), "[-2 -1 -1]");
  EXPECT_ERROR(g.reset({1, 2}), "needs the shape [3]");
}

TEST(GeneratorTest, ATraceDrawsWhatEagerCodeDraws) {
  const auto draw = [](const Generator& g) {
    const tf::Tensor first = g.uniform({3});
    return first + g.truncated_normal({3});
  };
  const Generator eager = Generator::from_key_counter(7, {1, 2});
  const Generator traced = Generator::from_state({1, 2, 7});
  const auto f = tf::function([=] { return draw(traced); });
  for (int call = 0; call < 2; ++call) EXPECT_EQ(Text(f()), Text(draw(eager)));
  EXPECT_EQ(Text(eager.split(2)[1].key()), Text(traced.make_seeds(2)[{0, 1}]));
}

TEST(GeneratorTest, GoesOnFromACheckpoint) {
  const std::string prefix = testing::TempDir() + "/generator/c";
  const Generator g = tf::random::get_global_generator();
  tf::train::Checkpoint().add("g", g).write(prefix);
  tf::random::set_global_generator(Generator::from_seed(1));
  const Generator resumed = tf::random::get_global_generator();
  EXPECT_NE(Text(resumed.key()), Text(g.key()));
  tf::train::Checkpoint().add("g", resumed).read(prefix);
  EXPECT_EQ(Text(resumed.uniform_full_int({2})), Text(g.uniform_full_int({2})));
}

}  // namespace
