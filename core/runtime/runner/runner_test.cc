#include "core/runtime/runner/runner.h"

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "core/ops/array/array.h"
#include "core/ops/math/math.h"
#include "core/ops/state/effects.h"
#include "core/runtime/fake_device.h"
#include "core/runtime/runner/device_scope.h"
#include "core/tensor/variable.h"
#include "core/threads/cancel.h"
#include "core/trace/control_flow.h"
#include "core/trace/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tfn {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const TensorSpec kInt = {DType::kInt32, PartialShape::Scalar()};
const TensorSpec kVector = {DType::kFloat32, PartialShape::OfRank(1)};

// Cached segments refer to their devices, so none is ever freed.
FakeDevice& NewDevice() {
  static auto* const devices = new std::deque<FakeDevice>;
  return devices->emplace_back();
}

Value Vector(int64_t size) {
  return Tensor::Zeros(DType::kFloat32, {size}).value();
}

Value VariableOf(const Value& value, PartialShape shape) {
  const Tensor handle = Variable::New(value.dtype(), std::move(shape), {});
  EXPECT_TRUE(handle.object<Variable>().Write(value.tensor()).ok());
  return handle;
}
Value VariableOf(const Value& value) {
  return VariableOf(value, value.shape());
}

Tensor ValueIn(const Value& handle) {
  return handle.tensor().object<Variable>().Read().value();
}

ConcreteFunction Doubling() {
  return Traced({kVector}, [](ValueSpan a) { return Values{a[0] + a[0]}; });
}

// Has the graph call `effect` at this point.
void CallBack(std::function<void()> effect) {
  auto function = std::make_shared<HostFunction>();
  function->call = [effect = std::move(effect)](absl::Span<const Tensor>) {
    effect();
    return std::vector<Tensor>();
  };
  EXPECT_TRUE(CallHost(function, {}).ok());
}

// Calls `body` with each number from 0 up to `count`, in a traced loop.
void ForEachBelow(const Value& count,
                  const std::function<void(const Value&)>& body) {
  const auto condition = [&](ValueSpan s) {
    return Apply("Less", {s[0], count});
  };
  const auto step = [&](ValueSpan s) {
    body(s[0]);
    return Values{s[0] + 1};
  };
  EXPECT_TRUE(While(condition, step, {IntConstant(0)}).ok());
}

struct Table : Tensor::Object {
  static constexpr Tag kTag = {"a table", DType::kResource};
  Table() : Object(kTag) {}
};

class Runner : public testing::Test {
 protected:
  ~Runner() override { Interrupts::SetHooks({}); }

  size_t compiles() const { return device_.compiled.size(); }

  FakeDevice& device_ = NewDevice();
  const DeviceScope scope_{&device_};
};

TEST_F(Runner, CompilesOnceForEachShapeAndDevice) {
  const ConcreteFunction f = Doubling();
  for (int pass = 0; pass < 4; ++pass) {
    EXPECT_EQ(Text(f.Call({Floats({1})})), "[2]");
    EXPECT_EQ(Text(f.Call({Floats({1, 2})})), "[2 4]");
  }
  EXPECT_EQ(compiles(), 2);
  EXPECT_EQ(device_.runs, 8);

  FakeDevice& other = NewDevice();
  const DeviceScope scope(&other);
  EXPECT_EQ(Text(f.Call({Floats({1, 2})})), "[2 4]");
  EXPECT_EQ(other.runs, 1);
}

TEST_F(Runner, KeysASegmentByJustTheValuesThatDecideShapes) {
  const auto f = Traced({kInt, kInt}, [](ValueSpan a) {
    return Values{Fill(Stack({a[0]}), a[1])};
  });
  for (int value = 1; value <= 4; ++value) {
    EXPECT_EQ(Text(f.Call({IntConstant(3), IntConstant(value)})),
              absl::StrCat("[", value, " ", value, " ", value, "]"));
    EXPECT_EQ(Text(f.Call({IntConstant(2), IntConstant(value)})),
              absl::StrCat("[", value, " ", value, "]"));
  }
  EXPECT_EQ(compiles(), 2);
}

TEST_F(Runner, KeepsMoreShapesOnlyOnceTheyComeBack) {
  const ConcreteFunction f = Doubling();
  const auto compiles_for_all_sizes = [&] {
    const size_t before = compiles();
    for (int size = 1; size <= 600; ++size)
      EXPECT_EQ(f.Call({Vector(size)}).value()[0].shape().dim(0), size);
    return compiles() - before;
  };
  EXPECT_EQ(compiles_for_all_sizes(), 600);
  EXPECT_THAT(f.Explain().value(), HasSubstr("of 512 versions"));
  EXPECT_EQ(compiles_for_all_sizes(), 88);
  EXPECT_EQ(compiles_for_all_sizes(), 0);
}

TEST_F(Runner, ExplainsTheSegmentThatWasUsedLast) {
  const ConcreteFunction f = Doubling();
  for (const int size : {3, 5, 3, 5, 3, 5, 7, 3}) {
    ASSERT_TRUE(f.Call({Vector(size)}).ok());
    EXPECT_THAT(f.Explain().value(), HasSubstr(absl::StrCat("[", size, "])")));
  }
}

TEST_F(Runner, SkipsTheCheckOnlyForTheInputsOfAResidentSegment) {
  const ConcreteFunction f = Doubling();
  int checks = 0;
  const auto run = [&](const Value& x) {
    const auto check = [&] {
      ++checks;
      return x.dtype() == DType::kFloat32 ? absl::OkStatus() : TypeError("no");
    };
    Tensor y;
    return RunGraph(f.graph(), {Argument::Lend(x.tensor())}, {&y, 1}, check);
  };
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(run(Vector(1)).ok());
  EXPECT_EQ(checks, 2);
  EXPECT_EQ(run(IntsConstant({1})).message(), "no");
  EXPECT_EQ(run(VariableOf(Vector(1))).message(), "no");
}

TEST_F(Runner, RefusesAnArrayWhereItHasSeenOnlyVariables) {
  const Value v = VariableOf(IntConstant(1));
  const auto f = Traced({v.spec(), v.spec()}, [](ValueSpan a) {
    return Values{ReadVariable(a[0]) + ReadVariable(a[1])};
  });
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Text(f.Call({v, v})), "2");
  EXPECT_THAT(Text(f.Call({v, IntConstant(1)})), HasSubstr("must be"));
}

TEST_F(Runner, GivesOutputsThatAreInputsConstantsOrRepeats) {
  for (const bool has_host_step : {false, true}) {
    const auto f = Traced({kInt, kInt, kInt}, [&](ValueSpan a) {
      const Value sum = a[0] + a[0];
      if (has_host_step) CallBack([] {});
      return Values{sum * sum, a[2], IntConstant(7), sum, Identity(a[0]), sum};
    });
    for (int i = 0; i < 3; ++i) {
      EXPECT_EQ(Text(f.Call({IntConstant(3), IntConstant(4), IntConstant(5)})),
                "36; 5; 7; 6; 3; 6");
    }
  }
}

TEST_F(Runner, PassesOnAHandleThatIsNoVariable) {
  const Value table = Tensor::Holding(std::make_unique<Table>());
  const auto f = Traced({kInt}, [&](ValueSpan a) {
    return Values{Identity(table), a[0] + a[0]};
  });
  for (int i = 0; i < 3; ++i) {
    const Values results = f.Call({IntConstant(2)}).value();
    EXPECT_EQ(results[0].identity(), table.identity());
    EXPECT_EQ(Text(results[1]), "4");
  }
}

TEST_F(Runner, ACallbackCannotChangeTheInputsOfTheCallThatMadeIt) {
  Value x = Floats({1});
  const auto f = Traced({kVector}, [&](ValueSpan a) {
    CallBack([&] { x = Floats({5, 5}); });
    return Values{a[0] + a[0]};
  });
  EXPECT_EQ(Text(f.Call(ValueSpan(&x, 1))), "[2]");
}

TEST_F(Runner, OverwritesAVariableOnlyIfNothingElseHoldsItsValue) {
  const Value v = VariableOf(Floats({0, 0}));
  const auto f = Traced({kVector}, [&](ValueSpan a) {
    AssignAddVariable(v, a[0]);
    return Values();
  });
  for (int i = 1; i <= 3; ++i) {
    ASSERT_TRUE(f.Call({Floats({1, 2})}).ok());
    EXPECT_EQ(device_.shared_outputs, i);
  }
  const Value snapshot = ValueIn(v);
  ASSERT_TRUE(f.Call({Floats({1, 2})}).ok());
  EXPECT_EQ(device_.shared_outputs, 3);
  EXPECT_EQ(Text(snapshot), "[3 6]");
  EXPECT_EQ(Text(ValueIn(v)), "[4 8]");
}

TEST_F(Runner, KeysVariablesByWhichAreTheSameAndNotByTheirOrder) {
  const Value a = VariableOf(IntConstant(0));
  const Value b = VariableOf(IntConstant(0));
  const auto f = Traced({a.spec(), a.spec(), a.spec()}, [](ValueSpan v) {
    for (const Value& each : v) AssignAddVariable(each, IntConstant(1));
    return Values{ReadVariable(v[0]) * 10 + ReadVariable(v[1])};
  });
  const auto from_zero = [&](ValueSpan variables) {
    for (const Value& v : variables)
      EXPECT_TRUE(v.tensor().object<Variable>().Write(Tensor::Scalar(0)).ok());
    return Text(f.Call(variables));
  };
  for (int pass = 0; pass < 3; ++pass) {
    EXPECT_EQ(from_zero({a, a, b}), "22");
    EXPECT_EQ(from_zero({b, b, a}), "22");
    EXPECT_EQ(from_zero({a, b, a}), "21");
    EXPECT_EQ(from_zero({b, b, b}), "33");
  }
  EXPECT_EQ(compiles(), 3);
}

TEST_F(Runner, FollowsAVariableThatHasNoValueYetOrChangesShape) {
  const Value v = Variable::New(DType::kFloat32, PartialShape(), {});
  const auto f =
      Traced({}, [&](ValueSpan) { return Values{ReadVariable(v) * 2}; });
  for (int i = 0; i < 3; ++i) EXPECT_FALSE(f.Call(ValueSpan()).ok());
  for (int pass = 0; pass < 3; ++pass) {
    AssignVariable(v, Floats({1}));
    EXPECT_EQ(Text(f.Call(ValueSpan())), "[2]");
    AssignVariable(v, Floats({1, 2}));
    EXPECT_EQ(Text(f.Call(ValueSpan())), "[2 4]");
  }
}

TEST_F(Runner, LeavesAVariableInTheMemoryOfTheDeviceThatUsesIt) {
  device_.own_memory = true;
  const Value v = VariableOf(Floats({1, 2}));
  const auto f =
      Traced({}, [&](ValueSpan) { return Values{-ReadVariable(v)}; });
  for (int i = 0; i < 4; ++i) EXPECT_EQ(Text(f.Call(ValueSpan())), "[-1 -2]");
  EXPECT_EQ(device_.uploads, 1);
}

TEST_F(Runner, AFailedKernelLeavesItsVariablesWholeAndUnlocked) {
  const Value v = VariableOf(Floats({0}));
  const auto f = Traced({}, [&](ValueSpan) {
    AssignAddVariable(v, Floats({1}));
    return Values();
  });
  device_.failing_run = 3;
  for (int i = 0; i < 5; ++i) EXPECT_EQ(f.Call(ValueSpan()).ok(), i != 3);
  EXPECT_EQ(Text(ValueIn(v)), "[4]");
}

TEST_F(Runner, EffectsAndErrorsComeInProgramOrder) {
  const Value v = VariableOf(IntConstant(0));
  std::vector<std::string> seen;
  const auto f = Traced({kInt}, [&](ValueSpan a) {
    AssignAddVariable(v, IntConstant(1));
    CallBack([&] { seen.push_back(Text(ValueIn(v))); });
    AssignAddVariable(v, IntConstant(10));
    const Value quotient = IntConstant(6) / a[0];
    AssignAddVariable(v, IntConstant(100));
    return Values{quotient};
  });
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_EQ(Text(f.Call({IntConstant(2)})), "3");
    EXPECT_THAT(Text(f.Call({IntConstant(0)})), HasSubstr("zero"));
  }
  EXPECT_THAT(seen, ElementsAre("1", "112", "123", "234"));
  EXPECT_EQ(Text(ValueIn(v)), "244");
}

TEST_F(Runner, ChecksFirstAndThenUpdatesALargeVariableInPlace) {
  const Value v = VariableOf(Vector(1 << 14));
  const auto f = Traced({kInt}, [&](ValueSpan a) {
    const Value step = Cast(IntConstant(6) / a[0], DType::kFloat32);
    AssignVariable(v, ReadVariable(v) + step);
    return Values();
  });
  EXPECT_TRUE(f.Call({IntConstant(2)}).ok());
  EXPECT_THAT(f.Explain().value(), HasSubstr("first what can fail"));
  EXPECT_FALSE(f.Call({IntConstant(0)}).ok());
  EXPECT_TRUE(f.Call({IntConstant(3)}).ok());
  EXPECT_EQ(device_.shared_outputs, 2);
  EXPECT_EQ(ValueIn(v).elements<float>().back(), 5);
}

TEST_F(Runner, RunsALoopInBurstsAndFailsAtTheRightIteration) {
  const Value v = VariableOf(IntConstant(0));
  const auto f = Traced({kInt}, [&](ValueSpan a) {
    ForEachBelow(IntConstant(1000), [&](const Value& i) {
      AssignAddVariable(v, IntConstant(1));
      Assert(Apply("Less", {i, a[0]}), {i});
      AssignAddVariable(v, IntConstant(10000));
    });
    return Values();
  });
  EXPECT_TRUE(f.Call({IntConstant(1000)}).ok());
  EXPECT_EQ(Text(ValueIn(v)), "10001000");
  EXPECT_THAT(f.Explain().value(), HasSubstr("in bursts"));
  for (int pass = 0; pass < 2; ++pass) {
    AssignVariable(v, IntConstant(0));
    EXPECT_THAT(Text(f.Call({IntConstant(617)})), HasSubstr("617"));
    EXPECT_EQ(Text(ValueIn(v)), "6170618");
  }
}

TEST_F(Runner, AWaitForAVariableCanBeCancelled) {
  const Value v = VariableOf(IntConstant(1));
  const auto f =
      Traced({}, [&](ValueSpan) { return Values{-ReadVariable(v)}; });
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Text(f.Call(ValueSpan())), "-1");
  // A thread that has to wait for a variable begins LongWork.
  static thread_local CancelScope* scope = nullptr;
  LongWork::SetHooks({.begin = []() -> void* {
    scope->Cancel();
    return nullptr;
  }});
  const std::scoped_lock lock(v.tensor().object<Variable>().mutex());
  std::jthread([&] {
    CancelScope cancel(absl::AbortedError("enough"));
    scope = &cancel;
    EXPECT_EQ(Text(f.Call(ValueSpan())), "enough");
  }).join();
  LongWork::SetHooks({});
}

TEST_F(Runner, WatchesAHeavySegmentOnlyOnAThreadThatGetsInterrupts) {
  static bool is_recipient;
  static std::string events;
  Interrupts::SetHooks({.watch = [] { return !(events += "watch ").empty(); },
                        .unwatch = [] { events += "unwatch"; },
                        .serve =
                            [] {
                              events += "serve ";
                              return absl::OkStatus();
                            },
                        .is_recipient = [] { return is_recipient; }});
  const Value x = Tensor::Zeros(DType::kFloat32, {2048, 2048}).value();
  const auto f = Traced({x.spec()},
                        [](ValueSpan a) { return Values{Matmul(a[0], a[0])}; });
  for (const bool gets_interrupts : {false, true}) {
    is_recipient = gets_interrupts;
    events.clear();
    device_.failing_run = device_.runs;  // The product itself would take long.
    EXPECT_THAT(Text(f.Call({x})), HasSubstr("out of fake memory"));
    EXPECT_EQ(events, gets_interrupts ? "watch serve unwatch" : "");
  }
  EXPECT_EQ(device_.runs, 2);
}

TEST_F(Runner, ThreadsCompileEachSegmentOnceAndLoseNoUpdate) {
  const Value a = VariableOf(IntConstant(0));
  const Value b = VariableOf(IntConstant(0));
  const auto f = Traced({a.spec(), a.spec(), kInt}, [](ValueSpan x) {
    const Value sum = ReduceSum(Fill(Stack({x[2]}), ReadVariable(x[0])));
    AssignAddVariable(x[0], IntConstant(1));
    AssignAddVariable(x[1], IntConstant(1));
    return Values{sum};
  });
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int t = 0; t < 4; ++t) {
      threads.emplace_back([&, t] {
        const DeviceScope scope(&device_);
        for (int i = 0; i < 500; ++i) {
          const Value size = IntConstant(1 + (i + t) % 100);
          EXPECT_TRUE(f.Call({t % 2 ? a : b, t % 2 ? b : a, size}).ok());
        }
      });
    }
  }
  EXPECT_EQ(Text(ValueIn(a)), "2000");
  EXPECT_EQ(Text(ValueIn(b)), "2000");
  EXPECT_EQ(compiles(), 100);
}

TEST(OneOpGraph, IsSharedByCallsThatDifferOnlyInShapes) {
  std::vector<GraphPtr> owners;
  const auto graph = [&](std::string_view op, const Value& x,
                         NamedAttrs attrs) {
    return OneOpGraph(*FindOp(op), {Argument::Lend(x.tensor())}, attrs,
                      owners.emplace_back())
        .value();
  };
  const Graph* const cast = graph("Cast", Vector(1), {{"DstT", DType::kBool}});
  for (int size = 2; size < 5; ++size)
    EXPECT_EQ(graph("Cast", Vector(size), {{"DstT", DType::kBool}}), cast);
  EXPECT_EQ(owners.back(), nullptr);  // It has become resident.
  EXPECT_NE(graph("Cast", Vector(1), {{"DstT", DType::kInt32}}), cast);
  EXPECT_NE(graph("Cast", IntConstant(1), {{"DstT", DType::kBool}}), cast);

  const Graph* const check =
      graph("CheckNumerics", Vector(1), {{"message", "a"}});
  EXPECT_EQ(graph("CheckNumerics", Vector(2), {{"message", "a"}}), check);
  EXPECT_NE(graph("CheckNumerics", Vector(1), {{"message", "b"}}), check);
}

TEST(OneOpGraph, ThoseThatAreUsedOnceAreNotKeptForEver) {
  const Value x = Vector(1);
  std::weak_ptr<const Graph> first;
  for (int i = 0; i < 5000; ++i) {
    GraphPtr owner;
    ASSERT_TRUE(OneOpGraph(*FindOp("CheckNumerics"),
                           {Argument::Lend(x.tensor())},
                           {{"message", absl::StrCat(i)}}, owner)
                    .ok());
    if (i == 0) first = owner;
  }
  EXPECT_TRUE(first.expired());
}

}  // namespace
}  // namespace tfn
