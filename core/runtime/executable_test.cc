#include "core/runtime/executable.h"

#include <functional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "core/program/program_builder.h"
#include "core/runtime/devices.h"
#include "core/runtime/fake_device.h"
#include "core/tensor/elements.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor_list.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tfn {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::StartsWith;

using Terms = std::vector<Term>;
using Tensors = std::vector<Tensor>;

Type Pair() { return {DType::kFloat32, {2}}; }
Type Int() { return {DType::kInt32}; }
Tensor Floats(float a, float b) { return Tensor::Vector<float>({a, b}); }

std::string Text(const Tensor& value) {
  const Tensor array = value.dtype() == DType::kVariant
                           ? value.object<TensorList>().Stack().value()
                           : value;
  return FormatElements(array.In(nullptr).value());
}

Program Build(const std::vector<Type>& types,
              const std::function<Terms(const Terms&)>& body) {
  ProgramBuilder builder(/*fold_shape_work=*/false);
  Terms inputs(types.size());
  for (size_t i = 0; i < types.size(); ++i) inputs[i] = builder.Input(types[i]);
  return builder.Finish(body(inputs));
}

// (count, state, invariant): applies `step` to the state `count` times.
Program Loop(const Type& state, const Type& invariant,
             const std::function<Term(const Terms&)>& step) {
  const std::vector<Type> types = {Int(), state, invariant};
  return Build(types, [&](const Terms& in) {
    return in[0].builder().EmitWithRegions(
        TFN_OP_WHILE, in,
        {Build(types,
               [](const Terms& v) {
                 return Terms{prim::Less(prim::Like(v[0], 0), v[0])};
               }),
         Build(types,
               [&](const Terms& v) { return Terms{v[0] - 1, step(v)}; })},
        {Int(), state});
  });
}

// Sets element `index` of a vector of two to 9.
Term SetToNine(Term x, Term index) {
  const Term nine = prim::Reshape(prim::Like(x, 9), {1, 1, 1, 1});
  return prim::Reshape(prim::Scatter(0, prim::Reshape(x, {1, 1, 2, 1}),
                                     prim::Reshape(index, {1, 1, 1}), nine),
                       {2});
}

class ExecutableTest : public ::testing::Test {
 protected:
  void Compile(Program program, std::vector<int32_t> sharing = {}) {
    output_count_ = program.outputs.size();
    executable_ =
        Executable::Compile(std::move(program),
                            {.device = &device_, .sharing = std::move(sharing)})
            .value();
  }

  absl::StatusOr<Tensors> Call(absl::Span<const Argument> arguments) const {
    Tensors outputs(output_count_);
    TFN_RETURN_IF_ERROR(
        executable_->Run(arguments, absl::MakeSpan(outputs), cancel_));
    return outputs;
  }

  // Lends the inputs, and gives the outputs as text, or else the error.
  std::vector<std::string> Show(const Tensors& inputs) const {
    std::vector<Argument> arguments;
    for (const Tensor& input : inputs)
      arguments.push_back(Argument::Lend(input));
    const absl::StatusOr<Tensors> outputs = Call(arguments);
    if (!outputs.ok()) return {outputs.status().ToString()};
    std::vector<std::string> texts;
    for (const Tensor& output : *outputs) texts.push_back(Text(output));
    return texts;
  }

  FakeDevice device_;
  CancelFlag cancel_ = 0;
  std::unique_ptr<Executable> executable_;
  size_t output_count_ = 0;
};

TEST_F(ExecutableTest, GroupsIntoAsFewKernelsAsDependenciesAllow) {
  device_.refused = {TFN_OP_NEG};
  Compile(Build({Pair()}, [](const Terms& v) {
    const Term a = -(v[0] + 1);
    const Term b = -(v[0] * 2);
    return Terms{a * b + 1};
  }));
  EXPECT_THAT(Show({Floats(1, 2)}), ElementsAre("[5 13]"));
  EXPECT_EQ(executable_->Explain(),
            "0: kernel of 2 instructions on /device:FAKE:0\n    fake work\n"
            "1: neg on the reference kernels: not today\n"
            "2: neg on the reference kernels: not today\n"
            "3: kernel of 2 instructions on /device:FAKE:0\n    fake work\n"
            "arena: 192 bytes\n");
}

TEST_F(ExecutableTest, BroadcastsInTheKernelThatReadsIt) {
  device_.refused = {TFN_OP_NEG};
  Compile(Build({Pair()}, [](const Terms& v) {
    const Term wide = prim::BroadcastTo(v[0], {100, 2});
    return Terms{wide + -(v[0] + 1)};
  }));
  ASSERT_THAT(device_.compiled, SizeIs(2));
  EXPECT_EQ(device_.compiled[1].instructions[0].op, TFN_OP_STRIDED);
}

TEST_F(ExecutableTest, ReportsTheFirstFailure) {
  device_.refused = {TFN_OP_REM};
  Compile(Build({Int(), Int()}, [](const Terms& v) {
    const Term first = v[0] / v[1];
    return Terms{prim::Binary(TFN_OP_REM, v[0], v[1]), first};
  }));
  EXPECT_THAT(
      Show({Tensor::Scalar(7), Tensor::Scalar(0)}),
      ElementsAre("INVALID_ARGUMENT: div: Integer division by zero: 7 / 0"));
  EXPECT_THAT(Show({Tensor::Scalar(7), Tensor::Scalar(2)}),
              ElementsAre("1", "3"));
}

TEST_F(ExecutableTest, ReturnsInputsConstantsAndDuplicates) {
  Compile(Build({Pair()}, [](const Terms& v) {
    const Term sum = v[0] + v[0];
    return Terms{v[0], sum, prim::Like(sum, 5), sum};
  }));
  for (int call = 0; call < 2; ++call) {
    EXPECT_THAT(Show({Floats(1, 2)}),
                ElementsAre("[1 2]", "[2 4]", "5", "[2 4]"));
  }
}

TEST_F(ExecutableTest, ReshapesAreViews) {
  Compile(Build({Pair()}, [](const Terms& v) {
    return Terms{prim::Reshape(v[0], {2, 1})};
  }));
  const Tensor x = Floats(1, 2);
  const Tensor y = Call({Argument::Lend(x)}).value()[0];
  EXPECT_EQ(y.raw(), x.raw());
  EXPECT_THAT(y.shape(), ElementsAre(2, 1));
}

TEST_F(ExecutableTest, ViewsKeepArenaValuesAliveAndOutputsOutOfIt) {
  device_.refused = {TFN_OP_NEG, TFN_OP_ADD, TFN_OP_RESHAPE};
  Compile(Build({Pair()}, [](const Terms& v) {
    const Term view = prim::Reshape(-v[0], {1, 2});
    return Terms{prim::Reshape((v[0] + 10) + 20 + view + view, {2})};
  }));
  const Tensor x = Floats(1, 2);
  const Tensor first = Call({Argument::Lend(x)}).value()[0];
  EXPECT_THAT(Show({Floats(5, 6)}), ElementsAre("[25 24]"));
  EXPECT_EQ(Text(first), "[29 28]");
}

TEST_F(ExecutableTest, OverwritesOnlyWhatIsGivenAndHeldByNothingElse) {
  for (bool direct : {true, false}) {
    if (!direct) device_.refused = {TFN_OP_NEG};
    Compile(Build({Pair(), Pair()},
                  [](const Terms& v) { return Terms{v[0] + -v[1]}; }),
            {0});
    Tensor x = Floats(5, 6);
    const Tensor y = Floats(1, 2);
    const void* const place = x.raw();
    EXPECT_NE(Call({Argument::Lend(x), Argument::Lend(y)}).value()[0].raw(),
              place);
    Tensor snapshot = x;
    EXPECT_NE(
        Call({Argument::Give(snapshot), Argument::Lend(y)}).value()[0].raw(),
        place);
    snapshot = Tensor();
    const Tensor result =
        Call({Argument::Give(x), Argument::Lend(y)}).value()[0];
    EXPECT_EQ(result.raw(), place);
    EXPECT_EQ(Text(result), "[4 4]");
  }
}

TEST_F(ExecutableTest, DoesNotOverwriteWhatIsReadLater) {
  device_.refused = {TFN_OP_SUB};
  Compile(Build({Pair()},
                [](const Terms& v) {
                  const Term next = v[0] * 3;
                  return Terms{next, next - v[0]};
                }),
          {0, -1});
  Tensor x = Floats(1, 2);
  EXPECT_EQ(Text(Call({Argument::Give(x)}).value()[1]), "[2 4]");
}

TEST_F(ExecutableTest, AnOverwrittenInputIsNoWeight) {
  Program program = Build({Pair(), Pair()},
                          [](const Terms& v) { return Terms{v[0] + v[1]}; });
  program.values[0].weight = program.values[1].weight = true;
  Compile(std::move(program), {0});
  EXPECT_FALSE(device_.compiled[0].values[0].weight);
  EXPECT_TRUE(device_.compiled[0].values[1].weight);
}

TEST_F(ExecutableTest, GivenTensorsOutlastAFailure) {
  device_.refused = {TFN_OP_NEG};
  Compile(Build({Pair()},
                [](const Terms& v) {
                  const Term next = v[0] + 1;
                  return Terms{next, -next * 2};
                }),
          {0, -1});
  for (int failing : {0, 1}) {
    device_.runs = 0;
    device_.failing_run = failing;
    Tensor x = Floats(1, 2);
    EXPECT_TRUE(absl::IsResourceExhausted(Call({Argument::Give(x)}).status()));
    ASSERT_TRUE(x);
    EXPECT_EQ(Text(x), "[1 2]");
  }
}

TEST_F(ExecutableTest, ScattersInPlaceWithoutAHint) {
  for (bool claimed : {true, false}) {
    if (!claimed) device_.refused = {TFN_OP_SCATTER, TFN_OP_RESHAPE};
    Compile(Build({Pair(), Int()},
                  [](const Terms& v) { return Terms{SetToNine(v[0], v[1])}; }));
    Tensor x = Floats(1, 2);
    const void* const place = x.raw();
    const Tensor one = Tensor::Scalar(1);
    const Tensor result =
        Call({Argument::Give(x), Argument::Lend(one)}).value()[0];
    EXPECT_EQ(result.raw(), place);
    EXPECT_EQ(Text(result), "[1 9]");
  }
}

TEST_F(ExecutableTest, ALoopCopiesLentStateOnceAndThenUpdatesIt) {
  device_.refused = {TFN_OP_WHILE};
  Compile(Loop(Pair(), Pair(), [](const Terms& v) { return v[1] + v[2]; }));
  const Tensor x = Floats(1, 2);
  EXPECT_THAT(Show({Tensor::Scalar(5), x, x}), ElementsAre("0", "[6 12]"));
  EXPECT_EQ(Text(x), "[1 2]");
  EXPECT_EQ(device_.shared_outputs, 2 * 4);
  EXPECT_THAT(
      executable_->Explain(),
      HasSubstr("while in the core: not today\n  condition:\n    0: kernel"));
}

TEST_F(ExecutableTest, ALoopWritesItsListInPlace) {
  device_.refused = {TFN_OP_WHILE, TFN_OP_LIST_SET};
  const Type list = {DType::kInt32, {}, Type::Kind::kList};
  Compile(Loop(list, Int(), [&](const Terms& v) {
    return v[0].builder().Emit(TFN_OP_LIST_SET, {v[1], v[0] - 1, v[0] * v[2]},
                               {}, list);
  }));
  Tensor state = TensorList::OfRows(Tensor::Vector<int32_t>({0, 0, 0}));
  const void* const place = state.object<TensorList>().address().handle;
  const Tensor three = Tensor::Scalar(3);
  EXPECT_THAT(Show({three, state, three}), ElementsAre("0", "[3 6 9]"));
  EXPECT_EQ(Text(state), "[0 0 0]");
  const Tensors outputs = Call({Argument::Lend(three), Argument::Give(state),
                                Argument::Lend(three)})
                              .value();
  EXPECT_EQ(outputs[1].object<TensorList>().address().handle, place);
}

TEST_F(ExecutableTest, ALoopCanBeCancelled) {
  device_.refused = {TFN_OP_WHILE};
  Compile(Loop(Pair(), Pair(), [](const Terms& v) { return v[1]; }));
  std::thread canceller([&] {
    while (device_.runs < 10) std::this_thread::yield();
    cancel_ = 1;
  });
  EXPECT_THAT(Show({Tensor::Scalar(1 << 30), Floats(1, 2), Floats(1, 2)}),
              ElementsAre(StartsWith("CANCELLED")));
  canceller.join();
}

TEST_F(ExecutableTest, RunsOneBranch) {
  device_.refused = {TFN_OP_IF};
  Compile(Build({{DType::kBool}, Pair()}, [](const Terms& in) {
    return in[0].builder().EmitWithRegions(
        TFN_OP_IF, {in[0], in[1] + 1},
        {Build({Pair()}, [](const Terms& v) { return v; }),
         Build({Pair()}, [](const Terms& v) { return Terms{-v[0]}; })},
        {Pair()});
  }));
  EXPECT_THAT(Show({Tensor::Scalar(true), Floats(1, 2)}), ElementsAre("[2 3]"));
  EXPECT_THAT(Show({Tensor::Scalar(false), Floats(1, 2)}),
              ElementsAre("[-2 -3]"));
}

TEST_F(ExecutableTest, CopiesEachValueOnceAndFreesIt) {
  device_.own_memory = true;
  device_.refused = {TFN_OP_SUB};
  Compile(Build({Pair()}, [](const Terms& v) {
    const Term square = v[0] * v[0];
    return Terms{(square - 1) * (square - 2) + v[0]};
  }));
  Tensor x = Floats(2, 3);
  Tensor result = Call({Argument::Lend(x)}).value()[0];
  EXPECT_EQ(result.memory(), device_.memory());
  EXPECT_EQ(device_.uploads, 3);
  EXPECT_EQ(device_.downloads, 1);
  EXPECT_EQ(device_.live_blocks, 1);
  EXPECT_EQ(Text(result), "[8 59]");

  x = x.In(device_.memory()).value();
  device_.uploads = 0;
  EXPECT_THAT(Show({x}), ElementsAre("[8 59]"));
  EXPECT_EQ(device_.uploads, 2);
}

TEST_F(ExecutableTest, TakesInputsFromAnotherDevice) {
  FakeDevice other;
  other.own_memory = true;
  for (bool own_memory : {false, true}) {
    device_.own_memory = own_memory;
    Compile(Build({Pair()}, [](const Terms& v) { return Terms{-v[0]}; }));
    EXPECT_THAT(Show({Floats(1, 2).In(other.memory()).value()}),
                ElementsAre("[-1 -2]"));
  }
}

TEST_F(ExecutableTest, CountsALoopOnTheHost) {
  device_.own_memory = true;
  device_.refused = {TFN_OP_WHILE};
  Compile(Loop(Pair(), Pair(), [](const Terms& v) { return v[1] + v[2]; }));
  EXPECT_THAT(Show({Tensor::Scalar(9), Floats(0, 0), Floats(1, 2)}),
              ElementsAre("0", "[9 18]"));
  EXPECT_EQ(device_.uploads, 2);
  EXPECT_EQ(device_.downloads, 1);  // To show the result.
}

TEST_F(ExecutableTest, StrictPlacementRefusesFallbackOfFloatArrays) {
  device_.refused = {TFN_OP_NEG, TFN_OP_RESHAPE, TFN_OP_WHILE};
  const Origin origin = {"Neg", "", {"model.py", 31}};
  const auto negate = [&](const Type& type) {
    return Build({type}, [&](const Terms& v) {
      v[0].builder().set_origin(&origin);
      return Terms{-prim::Reshape(v[0], {1, v[0].num_elements()})};
    });
  };
  const auto compile = [](Program program, const Device& device) {
    return Executable::Compile(std::move(program),
                               {.device = &device, .strict = true})
        .status();
  };
  EXPECT_THAT(
      compile(negate(Pair()), device_).message(),
      AllOf(StartsWith("model.py:31: Neg: /device:FAKE:0 does not run neg"),
            HasSubstr("not today")));
  EXPECT_TRUE(compile(negate(Pair()), ReferenceDevice()).ok());
  EXPECT_TRUE(compile(negate({DType::kFloat32}), device_).ok());
  EXPECT_TRUE(compile(negate({DType::kInt32, {2}}), device_).ok());
  EXPECT_TRUE(
      compile(Loop(Pair(), Pair(), [](const Terms& v) { return v[1] + 1; }),
              device_)
          .ok());
  EXPECT_FALSE(
      compile(Loop(Pair(), Pair(), [](const Terms& v) { return -v[1]; }),
              device_)
          .ok());
}

class ChainTest : public ExecutableTest {
 protected:
  ChainTest() { device_.next = &cpu_; }

  FakeDevice cpu_{"/device:CPU:0"};
};

TEST_F(ChainTest, WhatIsRefusedGoesToTheFallbackAndThenToTheCore) {
  device_.refused = {TFN_OP_NEG, TFN_OP_ABS, TFN_OP_RESHAPE};
  cpu_.refused = {TFN_OP_ABS};
  Compile(Build({Pair()}, [](const Terms& v) {
    const Term twice = -prim::Reshape(-(v[0] - 2), {1, 2});
    return Terms{prim::Unary(TFN_OP_ABS, twice) * 3};
  }));
  EXPECT_THAT(Show({Floats(1, 4)}), ElementsAre("[[3 6]]"));
  EXPECT_EQ(device_.runs, 2);
  EXPECT_EQ(cpu_.runs, 1);
  EXPECT_THAT(executable_->Explain(),
              HasSubstr("1: kernel of 3 instructions on /device:CPU:0\n"
                        "    neg falls back: not today\n"
                        "    reshape falls back: not today\n"
                        "    fake work\n"
                        "2: abs on the reference kernels: not today\n"));
}

TEST_F(ChainTest, ARefusalToCompileMovesOnlyThatKernel) {
  device_.own_memory = true;
  device_.refused = {TFN_OP_NEG};
  device_.refused_late = {TFN_OP_MUL};
  const Program program =
      Build({Pair()}, [](const Terms& v) { return Terms{-(v[0] + 1) * 2}; });
  Compile(program);
  EXPECT_THAT(Show({Floats(1, 2)}), ElementsAre("[-4 -6]"));
  EXPECT_EQ(device_.runs, 1);
  EXPECT_EQ(cpu_.runs, 1);
  EXPECT_EQ(device_.downloads, 1);
  EXPECT_THAT(executable_->Explain(),
              HasSubstr("mul falls back: on second thoughts"));

  cpu_.refused_late = {TFN_OP_MUL};
  Compile(program);
  EXPECT_THAT(Show({Floats(1, 2)}), ElementsAre("[-4 -6]"));
  EXPECT_EQ(cpu_.runs, 1);
  EXPECT_THAT(executable_->Explain(),
              HasSubstr("neg on the reference kernels: not today; and on "
                        "/device:CPU:0: on second thoughts"));
}

TEST_F(ChainTest, AProgramOfOneKernelFallsBackUnlessPlacementIsStrict) {
  device_.refused_late = {TFN_OP_NEG};
  const Program program =
      Build({Pair()}, [](const Terms& v) { return Terms{-v[0]}; });
  Compile(program);
  EXPECT_THAT(Show({Floats(1, 2)}), ElementsAre("[-1 -2]"));
  EXPECT_EQ(cpu_.runs, 1);
  EXPECT_THAT(Executable::Compile(program, {.device = &device_, .strict = true})
                  .status()
                  .message(),
              AllOf(HasSubstr("on second thoughts"), HasSubstr("strict")));
}

TEST_F(ChainTest, TheRegionsOfARefusedLoopGoDownTheChain) {
  device_.refused = {TFN_OP_WHILE, TFN_OP_NEG};
  Compile(Loop(Pair(), Pair(), [](const Terms& v) { return -v[1]; }));
  EXPECT_THAT(Show({Tensor::Scalar(3), Floats(1, 2), Floats(0, 0)}),
              ElementsAre("0", "[-1 -2]"));
  EXPECT_EQ(cpu_.runs, 3);
}

TEST_F(ChainTest, TheDeviceIsOfferedTheDefinitionOfACompositeThatItRefuses) {
  const Program program = Build({Pair()}, [](const Terms& in) {
    return in[0].builder().EmitComposite(
        "twice", in, {},
        [](absl::Span<const Term> v) { return Terms{v[0] + v[0]}; });
  });
  const auto compiled_as = [&] {
    Compile(program);
    EXPECT_THAT(Show({Floats(1, 2)}), ElementsAre("[2 4]"));
    return device_.compiled.back().instructions[0].name();
  };
  EXPECT_EQ(compiled_as(), "twice");
  device_.refused_late = {TFN_OP_COMPOSITE};
  EXPECT_EQ(compiled_as(), "add");
  device_.refused = {TFN_OP_COMPOSITE};
  EXPECT_EQ(compiled_as(), "add");
  EXPECT_EQ(cpu_.runs, 0);
}

TEST_F(ChainTest, ACompositeWithNoDefinitionEndsAtItsOwnKernel) {
  const Composite::Kernel split = [](DimsView params,
                                     absl::Span<const Tensor* const> inputs,
                                     absl::Span<Tensor* const> outputs) {
    for (size_t k = 0; k < 2; ++k) {
      *static_cast<float*>(outputs[k]->mutable_raw()) =
          inputs[0]->elements<float>()[k] + static_cast<float>(params[0]);
    }
    return absl::OkStatus();
  };
  const Program program = Build({Pair()}, [&](const Terms& v) {
    const Type scalar = {DType::kFloat32};
    return v[0].builder().EmitComposite("split", v, {10}, split,
                                        {scalar, scalar});
  });
  device_.refused = {TFN_OP_COMPOSITE};
  for (const bool cpu_claims : {true, false}) {
    if (!cpu_claims) cpu_.refused = {TFN_OP_COMPOSITE};
    Compile(program);
    EXPECT_THAT(Show({Floats(1, 2)}), ElementsAre("11", "12"));
    EXPECT_EQ(cpu_.runs, 1);
  }
  EXPECT_THAT(executable_->Explain(),
              HasSubstr("split on the reference kernels: not today"));
}

TEST_F(ExecutableTest, ThreadsGetFramesOfTheirOwn) {
  device_.refused = {TFN_OP_NEG};
  Compile(Build({Pair()},
                [](const Terms& v) { return Terms{-(v[0] + 1) * v[0]}; }));
  std::vector<std::jthread> threads;
  for (int t = 1; t <= 20; ++t) {
    threads.emplace_back([this, t] {
      for (int call = 0; call < 200; ++call) {
        ASSERT_EQ(Show({Floats(static_cast<float>(t), 1)})[0],
                  absl::StrCat("[", -(t + 1) * t, " -2]"));
      }
    });
  }
}

}  // namespace
}  // namespace tfn
