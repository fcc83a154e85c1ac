#include <cmath>
#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "frontends/cpp/test_util.h"

namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using tf::constant;
using tf::Tensor;
using tf::TensorSpec;
using tf::unknown;

Tensor Twice(Tensor x) { return x + x; }

TEST(FunctionTest, TracesOnceForEachDTypeAndShape) {
  auto f = tf::function([](auto x) {
    EXPECT_FALSE(tf::executing_eagerly());
    return x + x;
  });
  EXPECT_EQ(Text(f(constant(1))), "2");
  EXPECT_EQ(Text(f(constant(2))), "4");
  EXPECT_EQ(f.tracing_count(), 1);
  EXPECT_EQ(Text(f(constant({1, 2}))), "[2 4]");
  EXPECT_EQ(Text(f(constant("ab"))), "abab");
  EXPECT_EQ(Text(f(constant(3))), "6");
  EXPECT_EQ(f.tracing_count(), 3);
  f.clear_cache();
  f(constant(3));
  EXPECT_EQ(f.tracing_count(), 4);
}

TEST(FunctionTest, PlainValuesAreToldApartByTypeAndValue) {
  auto f = tf::function([](auto value) { return value; });
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_EQ(f(1), 1);
    EXPECT_EQ(f(1u), 1u);
    EXPECT_EQ(f(2), 2);
    EXPECT_FALSE(std::signbit(f(0.0)));
    EXPECT_TRUE(std::signbit(f(-0.0)));
    EXPECT_TRUE(std::isnan(f(pass == 0 ? NAN : -NAN)));
    EXPECT_EQ(pass == 0 ? f("text") : f(std::string("text")), "text");
    EXPECT_EQ(f(tf::int8), tf::int8);
    EXPECT_EQ(f(tf::Shape{2, 3}), (tf::Shape{2, 3}));
    EXPECT_EQ(f(std::string(999, 'a') + "b").back(), 'b');
    EXPECT_EQ(f(std::string(999, 'a') + "c").back(), 'c');
    EXPECT_EQ(f.tracing_count(), 11);
  }
}

TEST(FunctionTest, TakesAndGivesNests) {
  using Named = std::map<std::string, Tensor>;
  auto f = tf::function([](const std::vector<Tensor>& terms, Named named,
                           std::optional<Tensor> bias) {
    named["sum"] = tf::add_n(terms) + bias.value_or(constant(0));
    return std::pair(named, std::array{terms.front(), terms.back()});
  });
  std::vector<Tensor> terms;
  for (int i = 1; i <= 20; ++i) terms.push_back(constant(i));
  for (int z : {7, 8}) {
    auto [named, ends] =
        f(terms, Named{{"z", constant(z)}}, std::optional<Tensor>());
    EXPECT_EQ(named["sum"].item<int>(), 210);
    EXPECT_EQ(named["z"].item<int>(), z);
    EXPECT_EQ(Text(tf::stack({ends[0], ends[1]})), "[1 20]");
  }
  EXPECT_EQ(f.tracing_count(), 1);
  terms.resize(2);
  EXPECT_EQ(Text(f(terms, Named(), std::optional(constant(4))).first["sum"]),
            "7");
}

TEST(FunctionTest, AnInputSignatureGivesOneTrace) {
  auto f = tf::function(
      Twice, {.name = "twice",
              .input_signature = {{TensorSpec({unknown}, tf::int32, "x")}}});
  EXPECT_EQ(Text(f(constant({1, 2}))), "[2 4]");
  EXPECT_EQ(Text(f.get_concrete_function()(constant({1, 2, 3}))), "[2 4 6]");
  EXPECT_EQ(f.tracing_count(), 1);
  EXPECT_ERROR(f(constant(1)), "argument `x` of `twice` is int32[]");
  EXPECT_ERROR(f(Tensor()), "is null");
  EXPECT_ERROR(tf::function(Twice).get_concrete_function(),
               "no input signature");
}

TEST(FunctionTest, ReduceRetracingWidensShapes) {
  auto f = tf::function(Twice, {.reduce_retracing = true});
  for (int size = 1; size < 6; ++size) {
    EXPECT_EQ(f(tf::ones({size, 2})).shape(), (tf::Shape{size, 2}));
  }
  EXPECT_EQ(f.tracing_count(), 2);
}

TEST(FunctionTest, AConcreteFunctionChecksAndDescribesItself) {
  const tf::Variable bias(1.f);
  auto f = tf::function([&](Tensor x, int n) { return tf::exp(x) * n + bias; });
  const TensorSpec spec({unknown}, tf::float32, "x");
  const auto concrete = f.get_concrete_function(spec, 2);
  EXPECT_EQ(Text(concrete(tf::zeros({2}))), "[3 3]");
  EXPECT_EQ(Text(concrete(tf::zeros({1}), 2)), "[3]");
  EXPECT_EQ(Text(f(tf::zeros({1}), 2)), "[3]");
  EXPECT_EQ(f.tracing_count(), 1);
  EXPECT_ERROR(concrete(tf::zeros({1}), 3), "made for other arguments");
  EXPECT_ERROR(concrete(constant(1)), "must be float32[None]");
  EXPECT_ERROR(f(spec, 2), "only get_concrete_function");
  EXPECT_THAT(concrete.inputs(), ElementsAre(spec));
  EXPECT_THAT(concrete.outputs(),
              ElementsAre(TensorSpec({unknown}, tf::float32)));
  EXPECT_EQ(concrete.variables().at(0).id(), bias.id());
  EXPECT_THAT(concrete.graph(), HasSubstr("Exp(x)  # " __FILE__));
}

TEST(FunctionTest, ErrorsGiveTheLineThatMadeTheOp) {
  std::string line;
  auto f = tf::function(
      [&](Tensor x) { return line = THIS_LINE, tf::reshape(x, {3}); });
  const auto concrete = f.get_concrete_function(TensorSpec(tf::float32));
  EXPECT_ERROR(concrete(tf::ones({2})), line + ": Reshape");
}

TEST(FunctionTest, ASymbolicTensorHasNoValue) {
  Tensor leaked;
  tf::function([&](Tensor x) {
    EXPECT_ERROR((void)bool(x > 0), THIS_LINE);
    leaked = -x;
    const tf::InitScope eager;
    EXPECT_EQ(Text(Twice(constant(2))), "4");
  })(constant(1));
  EXPECT_ERROR(leaked + 1, "symbolic");
}

TEST(FunctionTest, AnExceptionWhileTracingArrivesAsItself) {
  bool fail = true;
  auto inner = tf::function(
      [&](Tensor x) { return fail ? throw std::domain_error("no") : x; });
  auto outer = tf::function([&](Tensor x) { return inner(x) + 1; });
  EXPECT_THROW(outer(constant(1)), std::domain_error);
  EXPECT_TRUE(tf::executing_eagerly());
  fail = false;
  EXPECT_EQ(Text(outer(constant(1))), "2");
}

TEST(VariableTest, IsReadAndWrittenOnEveryCallInOrder) {
  auto bump = tf::function([](tf::Variable v, const tf::Variable& by) {
    const Tensor before = v;
    v.assign_add(by);
    return std::tuple(before, v.read());
  });
  const tf::Variable a(1);
  const tf::Variable b(10);
  bump(a, b);
  const auto [before, after] = bump(a, b);
  EXPECT_EQ(Text(before) + " " + Text(after), "11 21");
  EXPECT_EQ(bump.tracing_count(), 1);
  bump(b, b);
  EXPECT_EQ(Text(b.read()), "20");
  EXPECT_ERROR(a.assign({1, 2}), THIS_LINE);
  EXPECT_ERROR(a.assign(constant(1.f)), "expected int32, but got float32");
}

TEST(VariableTest, MayBeCreatedOnTheFirstCallOnly) {
  std::optional<tf::Variable> total;
  auto add = tf::function([&](Tensor x) {
    if (!total) total.emplace(x * 100);
    total->assign_add(x);
  });
  add(constant(1));
  add(constant(2));
  EXPECT_EQ(Text(total->read()), "103");
  auto make = tf::function([] { return tf::Variable(1).read(); });
  EXPECT_ERROR(make(), "only on its first call");
}

TEST(VariableTest, ItsTracesGoWithIt) {
  auto witness = std::make_shared<int>();
  auto f = tf::function([&](tf::Variable v) {
    tf::host_function("hold", [witness](Tensor) {})(v.read());
  });
  {
    const tf::Variable v(1);
    f(v);
    EXPECT_EQ(witness.use_count(), 2);
  }
  EXPECT_EQ(witness.use_count(), 1);
}

TEST(VariableTest, ThreadsShareOneTraceAndLoseNoUpdate) {
  const tf::Variable count(0);
  auto add = tf::function([&](Tensor n) { count.assign_add(n); });
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 500; ++i) add(constant(1));
      });
    }
  }
  EXPECT_EQ(count.read().item<int>(), 2000);
  EXPECT_EQ(add.tracing_count(), 1);
}

TEST(FunctionTest, DrawsAnewOnEachCallAndRepeatsUnderASeed) {
  auto draw = tf::function([] { return tf::random_uniform({3}); });
  tf::set_random_seed(7);
  const std::string first = Text(draw());
  EXPECT_NE(Text(draw()), first);
  tf::set_random_seed(7);
  EXPECT_EQ(Text(draw.body()()), first);
}

TEST(DevicesTest, RunsOnALoadedPlugin) {
  const std::string name = tf::load_plugin(getenv("EXAMPLE_PLUGIN")).at(0).name;
  EXPECT_THAT(tf::list_devices(),
              testing::Contains(testing::Field(&tf::Device::name, name)));
  const Tensor x = tf::ones({100});
  const auto concrete = tf::function(Twice).get_concrete_function(x);
  concrete(x);
  const tf::DeviceScope scope(name);
  EXPECT_EQ(Text(tf::reduce_sum(concrete(x))), "200");
  EXPECT_THAT(concrete.explain(), HasSubstr(name));
  EXPECT_ERROR(tf::DeviceScope("/device:ABACUS:0"), "ABACUS");
}

TEST(GraphDefTest, ExportsAndLoads) {
  const tf::Variable scale(3);
  auto f = tf::function(
      [&](Tensor x, Tensor y) { return std::pair(x * scale, -y); });
  const std::string path = testing::TempDir() + "/f.pbtxt";
  tf::export_graph_def(
      f.get_concrete_function(TensorSpec({}, tf::int32, "x"), constant(0)),
      path);
  const tf::LoadedFunction loaded = tf::load_graph_def(path);
  EXPECT_THAT(loaded.input_names(), ElementsAre("x:0", "arg1:0"));
  EXPECT_EQ(Text(tf::stack(loaded(constant(2), constant(5)))), "[6 -5]");
  const auto part = tf::load_graph_def(path, {.outputs = {{"Identity_1"}}});
  EXPECT_EQ(Text(part(constant(4))[0]), "-4");
  EXPECT_THAT([&] { tf::load_graph_def(path + ".absent"); },
              testing::Throws<tf::Error>(testing::Property(
                  &tf::Error::code, tf::ErrorCode::kNotFound)));
}

// Keeps a mode on while it lives.
template <void (*kSwitch)(bool)>
struct Mode {
  Mode() { kSwitch(true); }
  ~Mode() { kSwitch(false); }
};

TEST(FunctionTest, RunsEagerlyWhenAsked) {
  auto f = tf::function([](Tensor x) { return constant(x.item<int>() + 1); });
  const Mode<tf::run_functions_eagerly> mode;
  EXPECT_EQ(Text(f(constant(1))), "2");
  EXPECT_EQ(Text(f(constant(5))), "6");
  EXPECT_EQ(f.tracing_count(), 0);
}

TEST(FunctionTest, RepeatedRetracingWarnsOnce) {
  auto f = tf::function([](Tensor x, double rate) { return x * rate; },
                        {.name = "step"});
  testing::internal::CaptureStderr();
  for (int i = 1; i < 9; ++i) f(constant(1.f), i / 4.0);
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "tracefn: `step` was traced 5 times in 5 calls: argument 1 is a "
            "plain value and changed from 1 to "
            "1.25. Pass a tensor instead.\n");

  auto often = tf::function(Twice);
  auto seldom = tf::function(Twice);
  testing::internal::CaptureStderr();
  for (int i = 0; i < 30; ++i) seldom(tf::zeros({i / 3}));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  testing::internal::CaptureStderr();
  for (int i = 0; i < 5; ++i) often(tf::zeros({i}));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("changed its shape from [3] to [4]"));
}

TEST(InspectTest, ANameOfAnyBytesIsDrawnAsText) {
  using std::string_literals::operator""s;
  auto f = tf::function([](Tensor x) { return tf::tanh(x); },
                        {.name = "<é>&\"\\N\n\0\xff\xc0\x80\xef\xbf\xbf"s});
  const std::string dot = f.get_concrete_function(tf::zeros({2, 3})).to_dot();
  EXPECT_THAT(dot, HasSubstr(R"(<b>&lt;é&gt;&amp;&quot;\\N\\n\\x00\\xff)"
                             R"(\\xc0\\x80\\xef\\xbf\\xbf</b>)"));
  EXPECT_THAT(dot, HasSubstr(">Tanh<"));
  EXPECT_THAT(dot, HasSubstr(">float32[2, 3]<"));
}

TEST(InspectTest, AProfileCoversAllThreads) {
  auto f = tf::function([](Tensor x) { return tf::matmul(x, x); });
  const std::string line = __FILE__ ":" + std::to_string(__LINE__ - 1);
  const Tensor x = tf::ones({8, 8});
  tf::profiler::Profile profile;
  EXPECT_ERROR(tf::profiler::Profile(), "another profiler is running");
  {
    const tf::profiler::Trace mark("both", {{"step", "7"}});
    const std::jthread other([&] { f(x); });
    f(x);
  }
  profile.stop();
  f(x);
  std::string kinds;
  std::vector<tf::profiler::Event> kernels;
  for (const tf::profiler::Event& event : profile.events()) {
    if (event.kind == "kernel") kernels.push_back(event);
    kinds += event.kind + " ";
  }
  EXPECT_THAT(kinds, testing::StartsWith("mark trace call "));
  ASSERT_EQ(kernels.size(), 2);
  EXPECT_NE(kernels[0].thread, kernels[1].thread);
  EXPECT_EQ(kernels[0].source, line);
  EXPECT_EQ(kernels[0].op, "MatMul");
  EXPECT_THAT(profile.table(), HasSubstr("matmul float32[8, 8]"));
  const std::string path = testing::TempDir() + "/trace.json";
  profile.save(path);
  EXPECT_THAT(Text(std::ifstream(path).rdbuf()), HasSubstr(R"("step": "7")"));
}

TEST(CheckModeTest, ARightFunctionPassesAndWritesOnce) {
  const tf::Variable total(0.f);
  auto inner = tf::function([&](Tensor x) { total.assign_add(x); });
  auto f = tf::function([&](Tensor x) {
    inner(x);
    return tf::random_truncated_normal({3}) + total;
  });
  const Mode<tf::check_functions> mode;
  f(constant(2.f));
  f(constant(3.f));
  EXPECT_EQ(Text(total.read()), "5");
}

TEST(CheckModeTest, FindsStaleState) {
  const tf::Variable first(0, {.name = "first"});
  const tf::Variable second(0, {.name = "second"});
  int rate = 2;
  bool both = false;
  auto f = tf::function([&](Tensor x) {
    first.assign_add(1);
    if (both) second.assign_add(1);
    return x * rate;
  });
  const Mode<tf::check_functions> mode;
  EXPECT_EQ(Text(f(constant(5))), "10");
  rate = 3;
  EXPECT_ERROR(f(constant(5)), "result 0 is 15 eagerly but 10 when traced");
  rate = 2;
  both = true;
  EXPECT_ERROR(f(constant(5)),
               "the variable `second` is 1 eagerly but 0 when traced");
  EXPECT_EQ(Text(tf::stack({first, second})), "[3 0]");
}

TEST(CheckModeTest, ComparesErrors) {
  bool refuses = false;
  auto f = tf::function([&](Tensor x) {
    if (refuses) throw std::runtime_error("refused");
    tf::assert_that(x > 0);
    return x;
  });
  const Mode<tf::check_functions> mode;
  EXPECT_ERROR(f(constant(0)), "assertion failed");
  refuses = true;
  EXPECT_ERROR(f(constant(1)), "only the eager call raised refused");
}

}  // namespace
