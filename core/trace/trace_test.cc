#include "core/trace/trace.h"

#include <cmath>
#include <string>
#include <thread>
#include <vector>

#include "core/ops/array/array.h"
#include "core/ops/control/row_loop.h"
#include "core/ops/list/tensor_array.h"
#include "core/ops/math/math.h"
#include "core/ops/nn/nn.h"
#include "core/ops/state/effects.h"
#include "core/threads/cancel.h"
#include "core/trace/check_mode.h"
#include "core/trace/control_flow.h"
#include "core/trace/function.h"
#include "core/trace/retracing.h"
#include "core/trace/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tfn {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

const TensorSpec kFloat = {DType::kFloat32, PartialShape::Scalar()};
const TensorSpec kInt = {DType::kInt32, PartialShape::Scalar()};
const TensorSpec kVector = {DType::kFloat32, PartialShape::OfRank(1)};

// The state after `count` turns of `body`.
Values Repeat(const Value& count, Values state,
              const std::function<Values(const Value&, ValueSpan)>& body) {
  state.insert(state.begin(), IntConstant(0));
  state = While([&](ValueSpan s) { return Less(s[0], count); },
                [&](ValueSpan s) {
                  Values next = body(s[0], s.subspan(1));
                  next.insert(next.begin(), s[0] + 1);
                  return next;
                },
                state)
              .value();
  state.erase(state.begin());
  return state;
}

TEST(Eager, RunsOpsAndNamesMistakes) {
  EXPECT_EQ(Text(Floats({1, 2}) * Floats({3, 4}) + 1), "[4 9]");
  EXPECT_THAT(Text(Floats({1, 2}) + Floats({1, 2, 3})),
              HasSubstr("[2] and [3]"));
  EXPECT_THAT(Text(Floats({1}) + IntConstant(1)),
              HasSubstr("dtypes must match"));
}

TEST(Eager, EachResultHasAnIdentityOfItsOwn) {
  const Value x = Floats({1});
  EXPECT_NE(StopGradient(x).identity(), x.identity());
}

TEST(Function, TracesOnceForEachDTypeAndShape) {
  Function function({.name = "twice"});
  const auto call = [&](const Value& x) {
    const auto body = [](ValueSpan a) {
      return Function::Traced{{a[0] + a[0]}};
    };
    return Text(function.FindOrTrace("", {{x.spec(), "x", x}}, body)
                    .value()
                    ->Call({x}));
  };
  EXPECT_EQ(call(Floats({1, 2})), "[2 4]");
  EXPECT_EQ(call(Floats({3, 4})), "[6 8]");
  EXPECT_EQ(function.tracing_count(), 1);
  EXPECT_EQ(call(Floats({3})), "[6]");
  EXPECT_EQ(call(IntsConstant({3})), "[6]");
  EXPECT_EQ(function.tracing_count(), 3);
}

TEST(Function, FindsTheMostSpecificTrace) {
  Function function({.name = "f"});
  const auto trace = [&](const PartialShape& shape) {
    const auto body = [](ValueSpan a) { return Function::Traced{{a[0]}}; };
    return function.FindOrTrace("", {{{DType::kFloat32, shape}}}, body, true)
        .value();
  };
  const Value pair = Floats({1, 2});
  const ConcreteFunctionPtr any = trace({});
  EXPECT_EQ(function.Find("", {&pair}), any);
  const ConcreteFunctionPtr vector = trace(PartialShape::OfRank(1));
  EXPECT_EQ(function.Find("", {&pair}), vector);
  EXPECT_EQ(function.Find("other", {&pair}), nullptr);
  function.Forget("");
  EXPECT_EQ(function.Find("", {&pair}), nullptr);
}

TEST(Function, FindsATraceAmongManyWithOpenSizes) {
  Function function({.name = "f"});
  const auto body = [](ValueSpan a) { return Function::Traced{{a[0]}}; };
  const auto trace = [&](int64_t rows, int64_t columns, bool exact) {
    const TensorSpec spec = {DType::kFloat32, Dims{rows, columns}};
    return function.FindOrTrace("", {{spec}}, body, exact).value();
  };
  std::vector<ConcreteFunctionPtr> traces = {trace(kUnknown, kUnknown, true)};
  for (int64_t n = 1; n < 20; ++n) traces.push_back(trace(kUnknown, n, true));
  EXPECT_EQ(trace(5, 7, false), traces[7]);
  EXPECT_EQ(trace(5, 20, false), traces[0]);
  EXPECT_EQ(trace(5, kUnknown, false), traces[0]);
  EXPECT_EQ(function.traces(), traces);
  function.Forget("");
  EXPECT_FALSE(function.Keeps(*traces[0]));
}

TEST(ConcreteFunction, ResultsHaveTheShapesThatArgumentsImply) {
  const ConcreteFunction twice = Traced(
      {{DType::kFloat32}}, [](ValueSpan a) { return Values{a[0] + a[0]}; });
  const ConcreteFunction outer =
      Traced({kVector}, [&](ValueSpan a) { return twice.Call(a).value(); });
  EXPECT_EQ(outer.graph().info(outer.graph().outputs()[0]).shape,
            kVector.shape);
}

TEST(Function, ThreadsShareOneTraceAndLoseNoUpdate) {
  const Value total = NewVariable(IntConstant(0));
  Function function({.name = "count"});
  const auto body = [&](ValueSpan) {
    AssignAddVariable(total, IntConstant(1));
    return Function::Traced();
  };
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 200; ++i) {
          EXPECT_TRUE(function.FindOrTrace("", {}, body)
                          .value()
                          ->Call(ValueSpan())
                          .ok());
        }
      });
    }
  }
  EXPECT_EQ(function.tracing_count(), 1);
  EXPECT_EQ(Text(ReadVariable(total)), "1600");
}

TEST(Trace, ASymbolicValueOutsideItsTraceSaysWhereItCameFrom) {
  Value leaked;
  Traced({kFloat}, [&](ValueSpan a) {
    const OriginScope origin({"model.cc", 7});
    return Values{leaked = -a[0]};
  });
  EXPECT_THAT(Text(leaked + 1), HasSubstr("model.cc:7: Neg"));
}

TEST(Segments, OneTraceServesManyShapes) {
  const auto f = Traced({kVector}, [](ValueSpan a) {
    return Values{Reshape(a[0], Stack({Size(a[0]) / 2, IntConstant(2)}))};
  });
  EXPECT_EQ(Text(f.Call({Floats({1, 2})})), "[[1 2]]");
  EXPECT_EQ(Text(f.Call({Floats({1, 2, 3, 4})})), "[[1 2]\n [3 4]]");
  EXPECT_THAT(Text(f.Call({Floats({1, 2, 3})})),
              HasSubstr("cannot reshape [3] to [1, 2]"));
}

TEST(Segments, AShapeMayDependOnAnArgumentOrOnData) {
  const auto f = Traced({kInt, kVector}, [](ValueSpan a) {
    return Values{Range(0, a[0], 1), Range(0, a[0] * 2, 1),
                  BooleanMask(a[1], Less(Like(a[1], 0), a[1])) * 2};
  });
  EXPECT_EQ(Text(f.Call({IntConstant(1), Floats({-1, 2})})), "[0]; [0 1]; [4]");
  EXPECT_EQ(Text(f.Call({IntConstant(2), Floats({1, 2})})),
            "[0 1]; [0 1 2 3]; [2 4]");
  EXPECT_EQ(Text(f.Call({IntConstant(1), Floats({-1, -2})})), "[0]; [0 1]; []");
}

TEST(Segments, MoreShapesThanTheCacheHoldsStayRight) {
  const auto f = Traced(
      {kInt}, [](ValueSpan a) { return Values{ReduceSum(Range(0, a[0], 1))}; });
  for (int round = 0; round < 2; ++round) {
    for (int n = 0; n < 600; ++n) {
      ASSERT_EQ(Text(f.Call({IntConstant(n)})),
                std::to_string(n * (n - 1) / 2));
    }
  }
}

TEST(Segments, ShapesThatTheTraceCouldNotCompareAreComparedLater) {
  const TensorSpec matrix = {DType::kFloat32, PartialShape::OfRank(2)};
  const auto mask = Traced({matrix, matrix}, [](ValueSpan a) {
    return Values{BooleanMask(a[0], Cast(a[1], DType::kBool))};
  });
  const auto loss = Traced({matrix, matrix}, [](ValueSpan a) {
    return Values{SparseSoftmaxCrossEntropyWithLogits(
        Cast(a[1], DType::kInt32) - 1, ExpandDims(a[0], -1))};
  });
  const Value wide = Ones(Dims{2, 3}, DType::kFloat32);
  for (const ConcreteFunction* f : {&mask, &loss}) {
    EXPECT_TRUE(f->Call({wide, wide}).ok());
    EXPECT_THAT(Text(f->Call({wide, Transpose(wide)})),
                HasSubstr("[3, 2] and [2, 3]"));
  }
}

TEST(Variables, AReadIsASnapshot) {
  const Value v = NewVariable(Floats({1, 2}));
  const auto f = Traced({}, [&](ValueSpan) {
    const Value before = ReadVariable(v);
    AssignAddVariable(v, before);
    return Values{before, ReadVariable(v)};
  });
  const Value held = ReadVariable(v);
  EXPECT_EQ(Text(f.Call(ValueSpan())), "[1 2]; [2 4]");
  EXPECT_EQ(Text(f.Call(ValueSpan())), "[2 4]; [4 8]");
  EXPECT_EQ(Text(held), "[1 2]");
}

TEST(Variables, TwoHandlesMayBeOfOneVariable) {
  const Value a = NewVariable(IntConstant(0));
  const Value b = NewVariable(IntConstant(0));
  const auto f = Traced({a.spec(), a.spec()}, [](ValueSpan v) {
    AssignAddVariable(v[0], IntConstant(1));
    AssignAddVariable(v[1], IntConstant(10));
    return Values{ReadVariable(v[0])};
  });
  EXPECT_EQ(Text(f.Call({a, b})), "1");
  EXPECT_EQ(Text(f.Call({a, a})), "12");
  EXPECT_EQ(Text(f.Call({b, a})), "11");
}

TEST(Variables, AFailedCallKeepsJustTheEarlierWrites) {
  const Value v = NewVariable(IntConstant(0));
  const auto inner = Traced({kInt, kVector, kVector}, [&](ValueSpan a) {
    AssignAddVariable(v, IntConstant(1));
    const Value quotient = IntConstant(6) / a[0];
    AssignAddVariable(v, IntConstant(10));
    const Value sum = a[1] + a[2];
    AssignAddVariable(v, IntConstant(100));
    return Values{quotient, sum};
  });
  const auto outer = Traced({kInt, kVector, kVector},
                            [&](ValueSpan a) { return inner.Call(a).value(); });
  for (const ConcreteFunction* f : {&inner, &outer}) {
    AssignVariable(v, IntConstant(0));
    EXPECT_THAT(Text(f->Call({IntConstant(0), Floats({1}), Floats({1})})),
                HasSubstr("zero"));
    EXPECT_EQ(Text(ReadVariable(v)), "1");
    EXPECT_THAT(
        Text(f->Call({IntConstant(1), Floats({1, 2}), Floats({1, 2, 3})})),
        HasSubstr("[3]"));
    EXPECT_EQ(Text(ReadVariable(v)), "12");
    EXPECT_EQ(Text(f->Call({IntConstant(2), Floats({1}), Floats({1})})),
              "3; [2]");
    EXPECT_EQ(Text(ReadVariable(v)), "123");
  }
}

TEST(ControlFlow, ABranchThatIsNotTakenMayHaveBadShapes) {
  const auto f = Traced({kInt, kVector, kVector}, [](ValueSpan a) {
    return Cond(
               a[0], [&] { return Values{a[1] + a[2]}; },
               [&] { return Values{a[1]}; })
        .value();
  });
  EXPECT_EQ(Text(f.Call({IntConstant(0), Floats({1, 2}), Floats({1, 2, 3})})),
            "[1 2]");
  EXPECT_THAT(Text(f.Call({IntConstant(1), Floats({1, 2}), Floats({1, 2, 3})})),
              HasSubstr("[2] and [3]"));
  EXPECT_EQ(Text(f.Call({IntConstant(1), Floats({1, 2}), Floats({1, 2})})),
            "[2 4]");
}

TEST(ControlFlow, ACaseFallsToItsLastBranch) {
  const auto f = Traced({kInt, kFloat}, [](ValueSpan a) {
    const auto times = [&](double n) -> Branch {
      return [&, n] { return Values{a[1] * n}; };
    };
    return Case(a[0], {times(1), times(2), times(3)}).value();
  });
  for (const auto& [index, want] :
       {std::pair{0, "5"}, {1, "10"}, {2, "15"}, {-1, "15"}, {9, "15"}}) {
    EXPECT_EQ(Text(f.Call({IntConstant(index), Tensor::Scalar(5.0f)})), want);
  }
}

TEST(ControlFlow, ALoopWithAListAndAVariableIsOneProgram) {
  const Value rate = NewVariable(Tensor::Scalar(2.0f));
  const auto f = Traced({kInt}, [&](ValueSpan a) {
    TensorArray array =
        TensorArray::New(DType::kFloat32, 0, {.dynamic_size = true}).value();
    const Values last = Repeat(
        a[0], {array.flow(), Constant(DType::kFloat32, 1)},
        [&](const Value& i, ValueSpan s) {
          return Values{array.WithFlow(s[0]).Write(i, s[1]).value().flow(),
                        s[1] * ReadVariable(rate)};
        });
    return Values{array.WithFlow(last[0]).Stack()};
  });
  EXPECT_EQ(Text(f.Call({IntConstant(4)})), "[1 2 4 8]");
  EXPECT_EQ(Text(f.Call({IntConstant(0)})), "[]");
  EXPECT_THAT(f.Explain().value(),
              AllOf(HasSubstr("while"), Not(HasSubstr("on the host: While"))));
}

TEST(Calls, TheFirstDecidesNothingForLaterOnes) {
  const TensorSpec any = {DType::kInt32};
  const Value pair = IntsConstant({1, 2});
  const auto f = Traced({any, any, any}, [](ValueSpan a) {
    const Value sum = a[2] + a[2];
    return Values{sum * Size(a[0]), sum};
  });
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_EQ(Text(f.Call({pair, pair, IntConstant(3)})), "12; 6");
    EXPECT_EQ(Text(f.Call({IntConstant(0), pair, IntConstant(3)})), "6; 6");
    EXPECT_EQ(Text(f.Call({pair, pair, pair})), "[4 8]; [2 4]");
  }
  const auto fill =
      Traced({kInt}, [](ValueSpan a) { return Values{Fill(Stack(a), a[0])}; });
  EXPECT_EQ(Text(fill.Call({IntConstant(1)})), "[1]");
  EXPECT_EQ(Text(fill.Call({IntConstant(2)})), "[2 2]");
}

TEST(ControlFlow, LoopStateMayGrow) {
  const auto f = Traced({kInt}, [](ValueSpan a) {
    return Repeat(a[0], {IntsConstant({7})}, [](const Value& i, ValueSpan s) {
      return Values{Concat({s[0], Stack({i})}, 0)};
    });
  });
  EXPECT_EQ(f.graph().info(f.graph().outputs()[0]).ToString(), "int32[None]");
  EXPECT_EQ(Text(f.Call({IntConstant(3)})), "[7 0 1 2]");
  EXPECT_THAT(f.Explain().value(),
              HasSubstr("its state changes between int32[1] and int32[2]"));
}

TEST(ControlFlow, ALoopCanBeCancelled) {
  const auto f = Traced({kInt}, [](ValueSpan a) {
    return While([](ValueSpan s) { return Less(s[0], IntConstant(1)); },
                 [](ValueSpan s) { return Values{s[0] * 2}; }, a)
        .value();
  });
  CancelScope scope;
  scope.Cancel();
  EXPECT_TRUE(absl::IsCancelled(f.Call({IntConstant(0)}).status()));
}

TEST(ControlFlow, ACancelledLoopKeepsItsWrites) {
  const Value up = NewVariable(Tensor::Scalar<int64_t>(0));
  const Value down = NewVariable(Tensor::Scalar<int64_t>(0));
  const auto f = Traced({kInt}, [&](ValueSpan a) {
    return While([](ValueSpan s) { return Less(s[0], IntConstant(1)); },
                 [&](ValueSpan s) {
                   AssignAddVariable(up, Constant(DType::kInt64, 1));
                   AssignSubVariable(down, Constant(DType::kInt64, 1));
                   return Values{s[0] * 2};
                 },
                 a)
        .value();
  });
  const auto now = [](const Value& v) {
    return IntAt(ReadVariable(v).tensor(), 0);
  };
  {
    CancelScope scope;
    const std::jthread watcher([&] {
      while (now(up) < 100) std::this_thread::yield();
      scope.Cancel();
    });
    EXPECT_TRUE(absl::IsCancelled(f.Call({IntConstant(0)}).status()));
  }
  EXPECT_GE(now(up), 100);
  EXPECT_EQ(now(down), -now(up));
  EXPECT_THAT(f.Explain().value(), HasSubstr("in bursts"));
}

TEST(HostFunctions, RunInProgramOrderEvenIfUnused) {
  std::vector<std::string> log;
  const auto note = [&](const Value& value) {
    const auto call = [&](absl::Span<const Tensor> inputs) {
      log.push_back(Text(inputs[0]));
      return std::vector<Tensor>();
    };
    EXPECT_TRUE(CallHost(std::make_shared<HostFunction>(
                             HostFunction{"note", {}, {}, call}),
                         {value})
                    .ok());
  };
  const Value v = NewVariable(IntConstant(5));
  const auto f = Traced({kInt}, [&](ValueSpan a) {
    note(ReadVariable(v));
    Repeat(a[0], {}, [&](const Value& i, ValueSpan) {
      AssignAddVariable(v, IntConstant(1));
      note(i);
      return Values();
    });
    note(ReadVariable(v));
    return Values();
  });
  EXPECT_EQ(Text(f.Call({IntConstant(2)})), "");
  EXPECT_THAT(log, ElementsAre("5", "0", "1", "7"));
  EXPECT_EQ(FindHostCalls(f.graph())[1].path, "a loop body in `f`");
}

TEST(Random, TracedDrawsAreTheEagerOnes) {
  const auto draw = [](ValueSpan a) {
    const auto next = [] {
      return RandomUniform(Dims{2}, Tensor::Scalar(0.0f), Tensor::Scalar(1.0f),
                           {});
    };
    next();
    return Repeat(a[0], {next()}, [&](const Value&, ValueSpan s) {
      return Values{s[0] + next()};
    });
  };
  const auto f = Traced({kInt}, draw);
  SetRandomSeed(3);
  const std::string eager = Text(draw({IntConstant(2)}));
  SetRandomSeed(3);
  EXPECT_EQ(Text(f.Call({IntConstant(2)})), eager);
  EXPECT_NE(Text(f.Call({IntConstant(2)})), eager);
}

TEST(RowLoop, AnyLoopCanRunIt) {
  RowLoop loop = RowLoop::New({Floats({1, 2, 3})}, /*reverse=*/true).value();
  Value total = loop.TakeFirstRows().value()[0];
  ASSERT_TRUE(loop.DeclareResults({kFloat}).ok());
  Values state = loop.InitialState();
  while (Text(loop.HasNext(state)) == "1") {
    total = total * 10 + loop.Rows(state).value()[0];
    state = loop.NextState(state, {total}).value();
  }
  EXPECT_EQ(Text(loop.StackResults(state)), "[321 32 3]");
  EXPECT_THAT(Text(loop.NextState(state, {})), HasSubstr("must give 1"));
}

TEST(RowLoop, LengthsMustAgreeEvenIfUnknown) {
  const auto add = [](ValueSpan a) {
    const auto sum = [](ValueSpan rows) { return Values{rows[0] + rows[1]}; };
    return MapFn(sum, a, {kFloat});
  };
  const auto f =
      Traced({kVector, kVector}, [&](ValueSpan a) { return add(a).value(); });
  EXPECT_EQ(Text(f.Call({Floats({1, 2}), Floats({3, 4})})), "[4 6]");
  const Values unlike = {Floats({1}), Floats({3, 4})};
  EXPECT_THAT(Text(f.Call(unlike)), HasSubstr("differ in length"));
  EXPECT_THAT(Text(add(unlike)), HasSubstr("differ in length: 1 and 2"));
  EXPECT_THAT(Text(add({IntConstant(1)})), HasSubstr("rank 1 or more"));
}

// What a check of `f` reports if `eager` is its code, or "" if they agree.
std::string Checked(const ConcreteFunction& f,
                    const std::function<Value()>& eager) {
  Value want;
  Values got;
  const auto run_eagerly = [&] { return (want = eager()).status(); };
  const auto run_traced = [&]() -> absl::Status {
    EXPECT_FALSE(IsInEagerRunOfCheck());
    TFN_ASSIGN_OR_RETURN(got, f.Call(ValueSpan()));
    return absl::OkStatus();
  };
  const auto compare = [&] {
    return DescribeDifference("it", want.tensor(), got[0].tensor());
  };
  const auto outcome = CheckCall(f, {run_eagerly, run_traced, compare});
  if (!outcome.ok()) return outcome.status().ToString();
  return *outcome ? (*outcome)->message : "";
}

TEST(CheckMode, BothRunsStartFromOneState) {
  const Value v = NewVariable(Tensor::Scalar(0.0f)).value();
  const auto step = [&] {
    AssignAddVariable(v, Tensor::Scalar(1.0f));
    return ReadVariable(v) + RandomUniform(Dims{2}, Tensor::Scalar(0.0f),
                                           Tensor::Scalar(1.0f), {});
  };
  const auto f = Traced({}, [&](ValueSpan) { return Values{step()}; });
  EXPECT_EQ(Checked(f, step), "");
  EXPECT_EQ(Text(ReadVariable(v)), "1");
}

TEST(CheckMode, UndoesAndReportsWritesThatTheTraceLacks) {
  const Value v = NewVariable(IntConstant(0), "v").value();
  const auto f = Traced({}, [](ValueSpan) { return Values{IntConstant(1)}; });
  const auto bump = Traced({}, [&](ValueSpan) {
    AssignAddVariable(v, IntConstant(1));
    return Values{IntConstant(1)};
  });
  EXPECT_THAT(Checked(f, [&] { return bump.Call(ValueSpan()).value()[0]; }),
              HasSubstr("the variable `v` is 1 eagerly but 0 when traced"));
  EXPECT_EQ(Text(ReadVariable(v)), "0");

  const auto uses_own_variable = [] {
    EXPECT_TRUE(IsInEagerRunOfCheck());
    const Value own = NewVariable(IntConstant(0)).value();
    AssignVariable(own, IntConstant(1));
    return ReadVariable(own);
  };
  EXPECT_EQ(Checked(f, uses_own_variable), "");
}

TEST(CheckMode, LeavesTheWritesOfOtherThreads) {
  const Value v = NewVariable(IntConstant(0)).value();
  const auto f = Traced({}, [](ValueSpan) { return Values{IntConstant(1)}; });
  const auto eager = [&] {
    std::thread([&] { AssignVariable(v, IntConstant(7)); }).join();
    return IntConstant(1);
  };
  EXPECT_EQ(Checked(f, eager), "");
  EXPECT_EQ(Text(ReadVariable(v)), "7");
}

TEST(CheckMode, AnErrorIsADifferenceButACancelIsNot) {
  const auto f = Traced({}, [](ValueSpan) { return Values{IntConstant(1)}; });
  EXPECT_THAT(Checked(f, [] { return InvalidArgument("no"); }),
              HasSubstr("only the eager call raised no"));
  EXPECT_EQ(Checked(f, [] { return absl::CancelledError("stop"); }),
            "CANCELLED: stop");
}

TEST(CheckMode, FloatsMayDifferByRounding) {
  const auto compare = [](const Value& eager, const Value& traced) {
    return DescribeDifference("x", eager.tensor(), traced.tensor()).value();
  };
  EXPECT_EQ(compare(Floats({100, 0, NAN}), Floats({100.01, 0.01, NAN})), "");
  EXPECT_EQ(compare(Floats({100, 0}), Floats({100, 1})),
            "x at [1] is 0 eagerly but 1 when traced");
  EXPECT_EQ(compare(Floats({INFINITY}), Floats({1})),
            "x at [0] is inf eagerly but 1 when traced");
  EXPECT_EQ(compare(Floats({1}), Floats({1, 1})),
            "x is float32[1] eagerly but float32[2] when traced");
}

TEST(Retracing, WarnsOnceWhenHalfOfTheLastCallsTraced) {
  using enum ArgumentFact::Kind;
  int described = 0;
  const auto describe = [&] {
    ++described;
    const ArgumentFact same = {kValue, "`n`", "1", "1", "number"};
    return RetracingMonitor::Change{{same, {kShape, "`x`", "a", "[1]"}},
                                    {same, {kShape, "`x`", "b", "[2]"}}};
  };
  RetracingMonitor monitor;
  for (int call : {1, 4, 6, 8, 11})
    EXPECT_EQ(monitor.NoteTrace("f", call, describe), "");
  EXPECT_THAT(monitor.NoteTrace("f", 13, describe),
              HasSubstr("`f` was traced 5 times in 10 calls: argument `x` "
                        "changed its shape from [1] to [2]"));
  EXPECT_EQ(monitor.NoteTrace("f", 14, describe), "");
  EXPECT_EQ(described, 1);
}

}  // namespace
}  // namespace tfn
