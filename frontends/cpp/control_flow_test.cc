#include <stdexcept>
#include <tuple>
#include <vector>

#include "frontends/cpp/test_util.h"

namespace {

using testing::ElementsAre;
using tf::constant;
using tf::Tensor;
using tf::TensorArray;

// What `f` gives, which must be the same at once and from one general trace.
template <typename F>
std::string BothWays(F f, const Tensor& x) {
  const std::string eager = Text(f(x));
  const tf::Shape shape = std::vector(x.shape().rank(), tf::unknown);
  EXPECT_EQ(Text(tf::function(f).get_concrete_function(
                tf::TensorSpec(shape, x.dtype()))(x)),
            eager);
  return eager;
}

TEST(ControlFlowTest, CollatzSteps) {
  const auto steps = [](Tensor start) {
    const auto next = [](Tensor count, Tensor n) {
      return std::tuple(count + 1,
                        tf::cond(
                            n % 2 == 0, [&] { return tf::floordiv(n, 2); },
                            [&] { return 3 * n + 1; }));
    };
    return std::get<0>(tf::while_loop([](Tensor, Tensor n) { return n != 1; },
                                      next, std::tuple(0, start)));
  };
  EXPECT_EQ(BothWays(steps, constant(27)), "111");
  EXPECT_EQ(BothWays(steps, constant(1)), "0");
}

TEST(ControlFlowTest, ALoopMayGrowItsStateAndBeBounded) {
  const auto grow = [](Tensor limit) {
    return tf::while_loop([](Tensor x) { return tf::size(x) < 3; },
                          [](Tensor x) { return tf::concat({x, x + 1}, 0); },
                          tf::zeros({1}), {.maximum_iterations = limit});
  };
  EXPECT_EQ(BothWays(grow, constant(1)), "[0 1]");
  EXPECT_EQ(BothWays(grow, constant(9)), "[0 1 1 2]");
}

TEST(ControlFlowTest, OnlyTheChosenBranchHasEffects) {
  const tf::Variable v(0);
  auto f = tf::function([&](Tensor i) {
    tf::switch_case(
        i, [&] { v.assign_add(1); }, [&] { v.assign_add(10); },
        [&] { v.assign_add(100); });
  });
  for (int i : {1, 0, 1, 7}) f(constant(i));
  EXPECT_EQ(Text(v.read()), "121");
}

TEST(ControlFlowTest, OnlyTensorsMayDiffer) {
  auto branch = tf::function(
      [](Tensor p) { return tf::cond(p, [] { return 1; }, [] { return 2; }); });
  EXPECT_ERROR(branch(constant(true)), "only tensors may differ");
  const auto append = [](std::vector<Tensor> list) {
    list.push_back(list[0]);
    return list;
  };
  auto loop = tf::function([&](Tensor p) {
    tf::while_loop([&](auto) { return p; }, append, std::vector{p});
  });
  EXPECT_ERROR(loop(constant(true)), "the length of a vector");
  auto arrays = tf::function([](Tensor p) {
    return tf::cond(
               p, [] { return TensorArray(tf::int32, 1); },
               [] { return TensorArray(tf::int32, 2); })
        .size();
  });
  EXPECT_ERROR(arrays(constant(false)), "the size of a TensorArray");
}

TEST(ControlFlowTest, MapsFoldsAndScans) {
  const Tensor x = constant({1, 2, 3});
  const auto digits = [](Tensor number, Tensor digit) {
    return number * 10 + digit;
  };
  EXPECT_EQ(BothWays([&](Tensor x) { return tf::foldl(digits, x); }, x), "123");
  EXPECT_EQ(BothWays([&](Tensor x) { return tf::foldr(digits, x, 9); }, x),
            "9321");
  EXPECT_EQ(BothWays([&](Tensor x) { return tf::scan(digits, x); }, x),
            "[1 12 123]");
  const auto ratio = [](std::tuple<Tensor, Tensor> row) {
    return std::get<0>(row) / std::get<1>(row);
  };
  EXPECT_EQ(BothWays(
                [&](Tensor x) {
                  return tf::map_fn(ratio, std::tuple(x * x, x * 2),
                                    {tf::float64});
                },
                x),
            "[0.5 1 1.5]");
  EXPECT_ERROR(tf::map_fn(ratio, std::tuple(x, x)), "needs 1 dtypes or specs");
}

TEST(TensorArrayTest, GrowsInALoop) {
  const auto squares = [](Tensor n) {
    const auto [count, array] = tf::while_loop(
        [&](Tensor i, TensorArray) { return i < n; },
        [](Tensor i, TensorArray a) {
          return std::tuple(i + 1, a.write(i, i * i));
        },
        std::tuple(0, TensorArray(tf::int32, 0, {.dynamic_size = true})));
    return tf::concat(
        {array.stack(), array.gather({1}), array.size()[tf::newaxis]}, 0);
  };
  EXPECT_EQ(BothWays(squares, constant(4)), "[0 1 4 9 1 4]");
}

TEST(TensorArrayTest, IsAnArgumentAndAResult) {
  auto swap = tf::function([](TensorArray array) {
    const Tensor first = array.read(0);
    return array.write(0, array.read(1)).write(1, first);
  });
  const TensorArray pair = TensorArray(tf::int32, 2).unstack({1, 2});
  EXPECT_EQ(Text(swap(pair).stack()), "[2 1]");
  EXPECT_EQ(Text(swap(swap(pair)).stack()), "[1 2]");
  EXPECT_EQ(Text(swap(TensorArray(tf::int32, 3).unstack({1, 2, 3})).stack()),
            "[2 1 3]");
  EXPECT_EQ(swap.tracing_count(), 1);
  const Tensor rows = constant({{1, 2}, {3, 4}});
  EXPECT_EQ(
      Text(swap(TensorArray(tf::int32, 2).scatter({1, 0}, rows)).concat()),
      "[1 2 3 4]");
  EXPECT_ERROR(pair.read(2), THIS_LINE);
}

TEST(HostFunctionTest, RunsOnEveryCallInOrderWithRealValues) {
  std::vector<std::string> log;
  auto note = tf::host_function("note", [&](std::string label, Tensor x) {
    log.push_back(label + Text(x));
  });
  auto halve = tf::host_function(
      "halve", [](Tensor x) { return x % 2 ? x : tf::floordiv(x, 2); },
      {tf::int32});
  auto f = tf::function([&](Tensor x) {
    note("in ", x);
    note("out ", halve(x));
  });
  f(constant(8));
  f(constant(3));
  EXPECT_THAT(log, ElementsAre("in 8", "out 4", "in 3", "out 3"));
  EXPECT_EQ(f.tracing_count(), 1);
}

TEST(HostFunctionTest, ItsExceptionArrivesAsItself) {
  const std::vector<int> table = {5, 6};
  auto lookup = tf::host_function(
      "lookup", [&](Tensor i) { return constant(table.at(i.item<int>())); },
      {tf::TensorSpec({}, tf::int32)});
  auto f = tf::function([&](Tensor keys) { return tf::map_fn(lookup, keys); });
  EXPECT_THROW(f(constant({0, 2})), std::out_of_range);
  EXPECT_EQ(Text(f(constant({1, 0}))), "[6 5]");
}

TEST(HostFunctionTest, IsNamedWhereItCannotBeUsed) {
  auto echo =
      tf::host_function("echo", [](Tensor x) { return x; }, {tf::float32});
  EXPECT_ERROR(echo(constant(1)), "`echo`");
  EXPECT_ERROR(tf::function(echo, {.jit_compile = true})(constant(1.f)),
               "`echo`");
  EXPECT_ERROR(tf::export_graph_def(
                   tf::function(echo).get_concrete_function(constant(1.f)),
                   testing::TempDir() + "/echo.pb"),
               "`echo` (" __FILE__);
}

TEST(VectorizedMapTest, EachRowEndsItsOwnLoop) {
  const auto doublings = [](Tensor start) {
    return std::get<0>(tf::while_loop(
        [](Tensor, Tensor n) { return n < 20; },
        [](Tensor count, Tensor n) { return std::tuple(count + 1, n * 2); },
        std::tuple(0, start)));
  };
  const auto all = [&](Tensor x) {
    return tf::vectorized_map(doublings, x, false);
  };
  EXPECT_EQ(BothWays(all, constant({1, 30, 7})), "[5 0 2]");
}

TEST(VectorizedMapTest, GivesAGradientForEachExample) {
  tf::Variable w(constant(2.f));
  const auto one = [&](std::tuple<Tensor, Tensor> example) {
    const auto& [x, y] = example;
    tf::GradientTape tape;
    const Tensor loss = tf::square(w * x - y);
    return std::tuple(loss, tape.gradient(loss, w));
  };
  const auto [losses, slopes] = tf::vectorized_map(
      one, std::tuple(constant({1.f, 3.f}), constant({1.f})));
  EXPECT_EQ(Text(tf::cast(losses, tf::int32)), "[1 25]");
  EXPECT_EQ(Text(tf::cast(slopes, tf::int32)), "[2 30]");
}

TEST(VectorizedMapTest, CallsTheHostForEachRow) {
  std::vector<std::string> seen;
  auto note =
      tf::host_function("note", [&](Tensor x) { seen.push_back(Text(x)); });
  const auto each = [&](Tensor x) { note(x); };
  tf::vectorized_map(each, constant({4, 5}));
  EXPECT_THAT(seen, ElementsAre("4", "5"));
  EXPECT_ERROR(tf::vectorized_map(each, constant({4, 5}), false), "callback");
  EXPECT_ERROR(tf::vectorized_map(each, constant(4)), "needs a first axis");
}

TEST(CaseOfTest, RunsTheFirstBranchWhoseConditionHolds) {
  const auto classify = [](tf::Tensor x) {
    return tf::case_of(
        {x < 0, x < 10}, [&] { return -x; }, [&] { return x * 2; },
        [&] { return x + 100; });
  };
  auto traced = tf::function(classify);
  for (const auto& [x, want] : {std::pair{-3, "3"}, {4, "8"}, {10, "110"}}) {
    EXPECT_EQ(Text(classify(tf::constant(x))), want);
    EXPECT_EQ(Text(traced(tf::constant(x))), want);
  }
  EXPECT_EQ(traced.tracing_count(), 1);
  EXPECT_ERROR(tf::case_of({tf::constant(true)}, [] {}), "needs 2 branches");
}

}  // namespace
