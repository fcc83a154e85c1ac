#include <functional>
#include <memory>
#include <string>

#include "absl/strings/str_join.h"
#include "core/files/file.h"
#include "core/ops/array/array.h"
#include "core/ops/list/tensor_array.h"
#include "core/ops/math/math.h"
#include "core/ops/state/effects.h"
#include "core/serialize/graph_def.h"
#include "core/tensor/elements.h"
#include "core/trace/control_flow.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tfn {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Body = std::function<Values(const Value&)>;

// Of one float vector, `x`.
Closure TraceOf(std::string name, const Body& body,
                std::string implements = "") {
  Trace trace(std::move(name));
  trace.graph()->set_implements(std::move(implements));
  const Trace::Scope scope(&trace);
  const Value x =
      trace.AddArgument({DType::kFloat32, PartialShape::OfRank(1)}, "x");
  return trace.Finish(body(x)).value();
}

ConcreteFunction FunctionOf(const Body& body) {
  return ConcreteFunction(TraceOf("main", body));
}

std::string Outcome(const ConcreteFunction& function) {
  const absl::StatusOr<Values> results =
      function.Call(Values{Tensor::Vector<float>({1, 2})});
  if (!results.ok()) return results.status().ToString();
  return absl::StrJoin(*results, " ", [](std::string* out, const Value& value) {
    *out += FormatElements(value.tensor(), -1);
  });
}

// What the function gives after a trip through each form of file.
std::string AfterTrip(const ConcreteFunction& function) {
  std::string outcomes[2];
  for (bool text : {false, true}) {
    const std::string bytes = SerializeGraphDef(function, {text}).value();
    const absl::StatusOr<LoadedGraph> loaded = ParseGraphDef(bytes);
    outcomes[text] =
        loaded.ok() ? Outcome(*loaded->function) : loaded.status().ToString();
  }
  EXPECT_EQ(outcomes[0], outcomes[1]);
  return outcomes[0];
}

Value Below(const Value& x, double limit) {
  return Apply("Less", {ReduceSum(x), Like(x, limit)});
}

// Reads the variable in a call, in a branch, in a loop whose state grows.
Values Grow(const Value& x, const Tensor& rate) {
  const Closure scale = TraceOf(
      "scale",
      [&](const Value& y) { return Values{y * ReadVariable(Value(rate))}; },
      "acme.scale");
  const auto body = [&](ValueSpan state) {
    return Cond(
        Below(state[0], 7), [&] { return CallClosure(scale, state); },
        [&] { return Values{Concat({state[0], state[0]}, 0)}; });
  };
  return While([](ValueSpan state) { return Below(state[0], 20); }, body, {x})
      .value();
}

TEST(ExportTest, FreezesVariablesAtAnyDepth) {
  const Tensor rate = NewVariable(Tensor::Scalar(2.f)).value();
  const ConcreteFunction function =
      FunctionOf([&](const Value& x) { return Grow(x, rate); });
  EXPECT_EQ(AfterTrip(function), "[4 8 4 8]");
  ASSERT_TRUE(AssignVariable(Value(rate), Tensor::Scalar(3.f)).ok());
  EXPECT_EQ(AfterTrip(function), "[3 6 3 6 3 6 3 6]");

  EXPECT_THAT(
      SerializeGraphDef(function, {.text = true}).value(),
      AllOf(HasSubstr("\"StatelessWhile\""), HasSubstr("\"StatelessIf\""),
            HasSubstr("\"PartitionedCall\""), HasSubstr("acme.scale"),
            Not(HasSubstr("DT_RESOURCE"))));
  EXPECT_THAT(SerializeGraphDef(function, {true, /*freeze=*/false}).value(),
              AllOf(HasSubstr("\"While\""), HasSubstr("ReadVariableOp")));
}

TEST(ExportTest, TwoTracesGiveTheSameBytes) {
  const auto bytes = [] {
    const Tensor rate = NewVariable(Tensor::Scalar(2.f)).value();
    return SerializeGraphDef(
               FunctionOf([&](const Value& x) { return Grow(x, rate); }))
        .value();
  };
  EXPECT_EQ(bytes(), bytes());
}

TEST(ExportTest, NamesInputsAndOutputs) {
  const ConcreteFunction function =
      FunctionOf([](const Value& x) { return Values{Identity(-x), x, x}; });
  const LoadedGraph loaded =
      ParseGraphDef(SerializeGraphDef(function).value()).value();
  EXPECT_THAT(loaded.inputs, ElementsAre("x:0"));
  EXPECT_THAT(loaded.outputs,
              ElementsAre("Identity:0", "Identity_1:0", "Identity_2:0"));
  EXPECT_EQ(loaded.function->argument_specs(), function.argument_specs());
  EXPECT_EQ(Outcome(*loaded.function), "[-1 -2] [1 2] [1 2]");
}

TEST(ExportTest, ConstantsKeepTheirBits) {
  Values constants = {
      Tensor::Vector<std::string>({"", std::string("\0\xff", 2)}),
      Tensor::Scalar(-0.f), Tensor::Scalar(1e-45f),
      Tensor::Scalar(std::bit_cast<float>(0xffc00123))};
  for (DType dtype : AllDTypes()) {
    if (!IsPlain(dtype)) continue;
    constants.emplace_back(TensorOfInts(dtype, {2, 1}, {0, 100}));
    constants.emplace_back(TensorOfInts(dtype, {}, {1}));
    constants.emplace_back(TensorOfInts(dtype, {0, 3}, {}));
  }
  const auto function = FunctionOf([&](const Value&) { return constants; });
  for (bool text : {false, true}) {
    const Values results =
        ParseGraphDef(SerializeGraphDef(function, {text}).value())
            .value()
            .function->Call(Values{Tensor::Vector<float>({1})})
            .value();
    ASSERT_EQ(results.size(), constants.size());
    for (size_t i = 0; i < results.size(); ++i) {
      EXPECT_TRUE(SameBits(results[i].tensor(), constants[i].tensor())) << i;
    }
  }
}

TEST(ExportTest, FreezesCapturedLists) {
  for (int64_t second_size : {1, 2}) {
    TensorArray array =
        TensorArray::New(DType::kFloat32, 3, {.infer_shape = false}).value();
    array = array.Write(0, Ones(Dims{1}, DType::kFloat32) * 5).value();
    array = array.Write(2, Ones(Dims{second_size}, DType::kFloat32)).value();
    EXPECT_EQ(AfterTrip(FunctionOf([&](const Value& x) {
                return Values{array.Read(0), x + array.Read(Size(x))};
              })),
              "[5] [2 3]");
  }
}

TEST(ExportTest, EffectsRunInOrderThoughNothingUsesThem) {
  const auto check = [](const Value& x, const char* label) {
    return Assert(Below(x, 0), {Tensor::Scalar<std::string>(label)});
  };
  const ConcreteFunction function = FunctionOf([&](const Value& x) {
    const Branch nothing = [] { return Values(); };
    const Branch checks = [&] {
      check(x, "first");
      check(x, "second");
      return Values();
    };
    EXPECT_TRUE(Case(Size(x), {nothing, checks}).ok());
    check(x, "third");
    return Values{x};
  });
  const std::string bytes = SerializeGraphDef(function).value();
  EXPECT_THAT(Outcome(*ParseGraphDef(bytes).value().function),
              HasSubstr("first"));
}

TEST(ExportTest, RefusesAWriteToAVariable) {
  const Tensor total = NewVariable(Tensor::Scalar(0.f)).value();
  const ConcreteFunction function = FunctionOf([&](const Value& x) {
    const OriginScope origin({"train.py", 7});
    AssignAddVariable(Value(total), ReduceSum(x));
    return Values{x};
  });
  const absl::Status status = SerializeGraphDef(function).status();
  EXPECT_TRUE(absl::IsFailedPrecondition(status));
  EXPECT_THAT(status.message(),
              AllOf(HasSubstr("writes to a variable (train.py:7"),
                    HasSubstr("SavedModel")));
  EXPECT_TRUE(SerializeGraphDef(function, {.freeze = false}).ok());
}

TEST(ExportTest, LeavesOutASeedOnlyIfNoResultNeedsIt) {
  const Value seed = NewVariable(Tensor::Scalar(int64_t{3})).value();
  const auto function = [&](bool uses_seed) {
    return FunctionOf([&](const Value& x) {
      const Value before = ReadVariable(seed);
      AssignVariable(seed, before + 1);
      return Values{uses_seed ? x * Cast(before, DType::kFloat32) : x};
    });
  };
  EXPECT_EQ(AfterTrip(function(false)), "[1 2]");
  const auto called = [&](bool uses_seed) {
    return FunctionOf([&](const Value& x) {
      return function(uses_seed).Call(Values{x + 1}).value();
    });
  };
  EXPECT_EQ(AfterTrip(called(false)), "[2 3]");
  for (const ConcreteFunction& each : {function(true), called(true)}) {
    EXPECT_THAT(SerializeGraphDef(each).status().message(),
                HasSubstr("writes to a variable"));
  }
}

TEST(ExportTest, KeepsTheNamesOfOutputs) {
  const ConcreteFunction function = FunctionOf(
      [](const Value& x) { return Values{x + 1, x + 2, x + 3, x + 4, x + 5}; });
  const std::vector<std::string> wanted = {"top:1", "top:0", "x", "a b", "top"};
  const std::vector<std::string> names = OutputTensors(function, wanted);
  EXPECT_THAT(names,
              ElementsAre("top:1", "top:0", "x_1:0", "a_b:0", "top_1:0"));
  const LoadedGraph loaded =
      ParseGraphDef(SerializeGraphDef(function, {.outputs = wanted}).value(),
                    {.outputs = names})
          .value();
  EXPECT_THAT(loaded.inputs, ElementsAre("x:0"));
  EXPECT_EQ(Outcome(*loaded.function), Outcome(function));
}

TEST(ExportTest, ListsEveryHostCallAndLeavesTheFile) {
  const auto call = [](const char* name, int line) {
    return CallHost(
        std::make_shared<HostFunction>(HostFunction{name, {"serve.py", line}}),
        {});
  };
  const Closure rank = TraceOf("rank", [&](const Value& x) {
    const auto body = [&](ValueSpan state) {
      EXPECT_TRUE(call("lookup", 40).ok());
      return Values{state[0] + 1};
    };
    return While([](ValueSpan s) { return Below(s[0], 9); }, body, {x}).value();
  });
  const ConcreteFunction function = FunctionOf([&](const Value& x) {
    EXPECT_TRUE(call("log", 12).ok());
    return CallClosure(rank, {x}).value();
  });
  const std::string path = testing::TempDir() + "/graph.pb";
  ASSERT_TRUE(WriteFileAtomically(path, "old").ok());
  EXPECT_EQ(ExportGraphDef(function, path),
            FailedPrecondition(
                "cannot export `main`: it calls the host functions `log` "
                "(serve.py:12, in `main`) and `lookup` (serve.py:40, in a loop "
                "body in `rank` in `main`), and a GraphDef cannot hold host "
                "code. Express them with tensor ops, or call them outside "
                "`main`."));
  EXPECT_EQ(ReadFile(path).value(), "old");
  EXPECT_FALSE(SerializeGraphDef(function, {.freeze = false}).ok());
}

TEST(ExportTest, NoDamageToAFileCanCrashTheReader) {
  const Tensor rate = NewVariable(Tensor::Scalar(2.f)).value();
  const std::string bytes = SerializeGraphDef(FunctionOf([&](const Value& x) {
                              return Grow(x, rate);
                            })).value();
  size_t refused = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    for (char bit : {1, 4, 32}) {
      std::string damaged = bytes;
      damaged[i] ^= bit;
      refused += !ParseGraphDef(damaged).ok();
    }
  }
  EXPECT_GT(refused, bytes.size());
}

}  // namespace
}  // namespace tfn
