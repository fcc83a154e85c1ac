#include "core/compile/passes/passes.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <random>
#include <string>

#include "absl/strings/str_join.h"
#include "core/program/program_builder.h"
#include "core/program/reference/reference.h"
#include "core/tensor/elements.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tfn {
namespace {

using ::testing::HasSubstr;
constexpr DType kFloat = DType::kFloat32;

// Distinct small numbers, whose sums and products are exact.
Tensor Counting(DType dtype, const Dims& shape) {
  Dims values(NumElements(shape));
  std::iota(values.begin(), values.end(), 1);
  return TensorOfInts(dtype, shape, values);
}

using Tensors = std::vector<Tensor>;
using Terms = std::vector<Term>;

// Runs a program with no branch on the reference kernels.
Tensors Interpret(const Program& program, const Tensors& inputs) {
  Tensors values;
  for (const Program::Value& value : program.values)
    values.push_back(value.constant);
  const auto read = [&](absl::Span<const ValueId> ids) {
    Tensors tensors;
    for (ValueId id : ids) tensors.push_back(values[id]);
    return tensors;
  };
  for (size_t i = 0; i < inputs.size(); ++i)
    values[program.inputs[i]] = inputs[i];
  for (const Instruction& each : program.instructions) {
    Tensors results = read(each.inputs);
    if (each.op == TFN_OP_WHILE) {
      while (Interpret(each.regions[0], results)[0].elements<bool>()[0])
        std::ranges::copy(Interpret(each.regions[1], results), results.begin());
    } else if (each.definition() != nullptr) {
      results = Interpret(*each.definition(), results);
    } else {
      std::vector<const Tensor*> operands;
      for (const Tensor& operand : results) operands.push_back(&operand);
      Tensor result = AllocateValue(program.type(each.outputs[0])).value();
      EXPECT_TRUE(RunReference(each, operands, {&result}).ok());
      results = {result};
    }
    for (size_t k = 0; k < each.outputs.size(); ++k) {
      EXPECT_EQ(TypeOf(results[k]), program.type(each.outputs[k]));
      values[each.outputs[k]] = results[k];
    }
  }
  return read(program.outputs);
}

std::string Results(const Program& program) {
  Tensors inputs;
  for (ValueId id : program.inputs)
    inputs.push_back(Counting(program.type(id).dtype, program.type(id).shape));
  const Tensors outputs = Interpret(program, inputs);
  return absl::StrJoin(outputs, ";", [](std::string* out, const Tensor& t) {
    *out += FormatElements(t, -1);
  });
}

std::string Ops(const Program& program) {
  return absl::StrJoin(program.instructions, " ",
                       [](std::string* out, const Instruction& instruction) {
                         *out += instruction.name();
                       });
}

// The ops that are left, once the results are seen to be the same.
std::string Optimized(Program program, std::string_view disabled = "") {
  const std::string before = Results(program);
  FoldedConstants folded;
  EXPECT_TRUE(Optimize(program, folded, disabled).ok());
  EXPECT_EQ(Results(program), before) << program.ToString();
  return Ops(program);
}

TEST(Views, AChainBecomesOneViewOrNone) {
  ProgramBuilder b;
  const Term x = b.Input({kFloat, {2, 3, 4}});
  const Term back = prim::Transpose(prim::Transpose(x, {1, 2, 0}), {2, 0, 1});
  const Term part = prim::SliceAxis(
      prim::Transpose(prim::Reshape(back, {6, 4}), {1, 0}), 1, 2, 3);
  EXPECT_EQ(Optimized(b.Finish({back, part})), "strided");
}

TEST(Views, RandomChainsKeepTheirResults) {
  std::mt19937 random(3);
  for (int round = 0; round < 500; ++round) {
    ProgramBuilder b;
    Term x = b.Input({kFloat, {4, 6, 2}});
    for (int step = 0; step < 4; ++step) {
      Dims shape = x.shape();
      Dims axes = {0, 1, 2};
      std::ranges::shuffle(axes, random);
      const int64_t size = shape[axes[0]];
      Dims start(3, 0);
      Dims steps(3, 1);
      switch (random() % 4) {
        case 0:
          x = prim::Transpose(x, axes);
          break;
        case 1:
          std::ranges::shuffle(shape, random);
          x = prim::Reshape(x, shape);
          break;
        case 2:
          x = prim::BroadcastTo(prim::SliceAxis(x, axes[0], size - 1, 1),
                                shape);
          break;
        default:
          start[axes[0]] = size - 1;
          steps[axes[0]] = -1 - static_cast<int64_t>(random() % 2);
          shape[axes[0]] = (size - 1) / -steps[axes[0]] + 1;
          x = prim::Slice(x, start, shape, steps);
      }
    }
    Optimized(b.Finish({x}));
  }
}

TEST(Transpose, GoesIntoTheMatmul) {
  ProgramBuilder b;
  const Term x = b.Input({kFloat, {2, 3, 4}});
  const Program program =
      b.Finish({prim::MatMul(prim::Transpose(x, {0, 2, 1}), x)});
  EXPECT_EQ(Optimized(program), "matmul");
  EXPECT_EQ(Optimized(program, "transpose"), "strided matmul");
}

TEST(Pad, OnlyZerosGoIntoTheConvolution) {
  for (const double fill : {0, 1}) {
    ProgramBuilder b;
    const Term x = b.Input({kFloat, {1, 2, 2, 1}});
    const Term padded =
        prim::Pad(x, prim::Like(x, fill), {0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 0});
    const Term y = b.Emit(
        TFN_OP_CONV, {padded, b.Constant(Counting(kFloat, {2, 2, 1, 1}))},
        {2, 2, 1, 1, 1, 1, 0, 0, 0, 0, 1}, {kFloat, {1, 2, 3, 1}});
    EXPECT_EQ(Optimized(b.Finish({y})), fill == 0 ? "conv" : "pad conv");
  }
}

TEST(Fold, SharesItsResultsAndLeavesBroadcasts) {
  const Tensor weights = Counting(kFloat, {40});
  const auto fold = [&](FoldedConstants& folded) {
    ProgramBuilder b;
    const Term w = b.Constant(weights);
    Program program = b.Finish({w * 2 + w, prim::BroadcastTo(w, {100, 40})});
    EXPECT_EQ(Optimized(program, "fold"), "mul add strided");
    EXPECT_TRUE(Optimize(program, folded, "").ok());
    EXPECT_EQ(Ops(program), "strided");
    return program.values[program.outputs[0]].constant.weight_key().id;
  };
  FoldedConstants first;
  FoldedConstants second;
  const uint64_t id = fold(first);
  EXPECT_EQ(fold(second), id);
}

TEST(Fold, DropsAChoiceThatIsAlwaysTheSame) {
  const auto above = [](double bound) {
    ProgramBuilder b;
    const Term x = b.Input({kFloat, {4}});
    const Term numbers = b.Constant(Counting(kFloat, {4}));
    const Term holds = prim::Less(prim::Like(x, bound), numbers);
    return Optimized(b.Finish({prim::Select(holds, x * x, -x)}));
  };
  EXPECT_EQ(above(0), "mul");
  EXPECT_EQ(above(4), "neg");
  EXPECT_THAT(above(2), HasSubstr("select"));
}

TEST(Fold, LeavesAPoolOfLargeWindows) {
  const auto folded = [](int64_t size) {
    ProgramBuilder b;
    const Term x = b.Constant(Counting(kFloat, {1, 64, 64, 1}));
    const int64_t pad = size / 2;
    const Dims window = {size, size, 1, 1, 1, 1, pad, pad, pad, pad, 1};
    return Optimized(
        b.Finish({b.Emit(TFN_OP_MAX_POOL, {x}, window, x.type())}));
  };
  EXPECT_EQ(folded(3), "");
  EXPECT_EQ(folded(63), "max_pool");
}

TEST(Fold, LeavesWhatFailsForTheRun) {
  ProgramBuilder b;
  Program program =
      b.Finish({b.Scalar(DType::kInt32, 1) / b.Scalar(DType::kInt32, 0)});
  FoldedConstants folded;
  ASSERT_TRUE(Optimize(program, folded, "").ok());
  EXPECT_EQ(Ops(program), "div");
}

TEST(Scale, SpreadsScalarsOverChannelsAndLeavesTheWeights) {
  ProgramBuilder b;
  const Tensor weights = Counting(kFloat, {4, 5});
  const Term product =
      prim::MatMul(b.Input({kFloat, {2, 4}}), b.Constant(weights));
  Program program = b.Finish({(product - 1e6) * 0.3});
  FoldedConstants folded;
  ASSERT_TRUE(Optimize(program, folded, "").ok());
  ASSERT_EQ(Ops(program), "matmul sub mul");
  const auto operand = [&](int i) {
    return program.values[program.instructions[i].inputs[1]].constant;
  };
  EXPECT_EQ(operand(0).raw(), weights.raw());
  EXPECT_EQ(operand(1).shape(), Dims{5});
  EXPECT_EQ(operand(2).shape(), Dims{5});
}

TEST(Cse, TellsSignedZerosApart) {
  ProgramBuilder b;
  const Term x = b.Input({kFloat, {2}});
  EXPECT_EQ(Optimized(b.Finish({x * 0.0, x * 0.0, x * -0.0})), "mul mul");
}

TEST(Dce, DropsLoopStateThatNothingNeeds) {
  const Type scalar = {DType::kInt32};
  const auto region = [&](bool is_body) {
    ProgramBuilder b;
    std::vector<Term> in(5);
    for (Term& term : in) term = b.Input(scalar);
    if (!is_body) return b.Finish({prim::Less(in[0], prim::Like(in[0], 4))});
    return b.Finish({in[0] + 1, in[1] + in[2], in[2] * 2, in[3] * in[4]});
  };
  ProgramBuilder b;
  const Term x = b.Input(scalar);
  const std::vector<Term> last =
      b.EmitWithRegions(TFN_OP_WHILE, {x, x, x, x, -x},
                        {region(false), region(true)}, std::vector(4, scalar));
  Program program = b.Finish({last[1]});
  EXPECT_EQ(Optimized(program), "while");
  RemoveDeadCode(program);
  EXPECT_EQ(Ops(program.instructions[0].regions[1]), "add add mul");
  EXPECT_EQ(program.instructions[0].inputs.size(), 3);
}

TEST(Passes, AnUnknownNameIsAnError) {
  Program program;
  FoldedConstants folded;
  EXPECT_THAT(Optimize(program, folded, "fold,flod").message(),
              HasSubstr("`flod`"));
}

// The rows of each product, once the results are seen to be the same.
Dims RowsOfProducts(Program program) {
  const std::string before = Results(program);
  SkipUnreadRows(program);
  EXPECT_EQ(Results(program), before) << program.ToString();
  Dims rows;
  for (const Instruction& instruction : program.instructions) {
    const Type& type = program.type(instruction.outputs[0]);
    if (instruction.op == TFN_OP_MATMUL)
      rows.push_back(type.num_elements() / type.shape.back());
  }
  return rows;
}

TEST(Rows, OnlyTheTokensThatAreReadGoThroughTheLastLayers) {
  enum Variant { kPlain, kReadTwice, kMixesTokens, kCanFail };
  const auto rows = [](Variant variant) {
    ProgramBuilder b;
    const Term w = b.Input({DType::kInt32, {3, 3}});
    const auto dense = [&](Term x) {
      return prim::Reshape(prim::MatMul(prim::Reshape(x, {10, 3}), w),
                           {2, 5, 3});
    };
    const Term x = dense(b.Input({DType::kInt32, {2, 5, 3}}));
    Term y = x - prim::Reduce(TFN_OP_MAX, x, {variant == kMixesTokens ? 1 : 2});
    if (variant == kCanFail) y = y / x;
    const Term last = prim::SliceAxis(y + dense(y), 1, 4, 1);
    return RowsOfProducts(b.Finish(
        {last, variant == kReadTwice ? prim::SliceAxis(x, 1, 0, 1) : last}));
  };
  EXPECT_EQ(rows(kPlain), (Dims{2, 2}));
  for (const Variant variant : {kReadTwice, kMixesTokens, kCanFail})
    EXPECT_EQ(rows(variant), (Dims{10, 2})) << variant;
}

TEST(Rows, RandomProgramsKeepTheirResults) {
  std::mt19937 random(5);
  const auto below = [&](int64_t n) {
    return static_cast<int64_t>(random() % n);
  };
  int narrowed = 0;
  for (int round = 0; round < 400; ++round) {
    ProgramBuilder b;
    const auto input = [&](const Dims& shape) {
      return b.Input({DType::kInt32, shape});
    };
    const auto product = [&](Term x) {
      const bool turns = below(4) == 0;
      const int64_t size = x.dim(turns ? 1 : 2);
      const Term y = input({below(2) == 0 ? 1 : x.dim(0), size, size});
      return prim::MatMul(x, y, turns, below(2) == 0);
    };
    Term x = product(input({4, 6, 2}));
    for (int step = 0; step < 3; ++step) {
      Dims shape = x.shape();
      const int64_t choice = below(4);
      if (choice == 0) std::ranges::shuffle(shape, random);
      if (choice == 1) shape[below(3)] = 1;
      if (choice == 1) shape.erase(shape.begin(), shape.begin() + below(2));
      x = choice == 0   ? prim::Reshape(x, shape)
          : choice == 1 ? input(shape) * x
          : choice == 2 ? x + prim::Reduce(TFN_OP_ADD, x, {below(3)})
                        : product(x);
    }
    Dims start(3, 0);
    Dims shape = x.shape();
    Dims steps(3, 1);
    for (int64_t cuts = 1 + below(5) / 4; cuts > 0; --cuts) {
      const int64_t axis = below(3);
      steps[axis] = 1 + below(2);
      start[axis] = below(x.dim(axis));
      shape[axis] = 1 + below(x.dim(axis) - start[axis]) / steps[axis];
    }
    const Program program = b.Finish({prim::Slice(x, start, shape, steps)});
    narrowed += RowsOfProducts(program)[0] < 24 ? 1 : 0;
    Optimized(program);
  }
  EXPECT_GT(narrowed, 20);
}

Terms Centre(absl::Span<const Term> x) {
  return {x[0] - prim::Reduce(TFN_OP_MAX, x[0], {x[0].rank() - 1})};
}

Term Centred(Term x) {
  return x.builder().EmitComposite("centre", {x}, {}, Centre)[0];
}

// Like attention: a composite with products and another composite in it.
Term Attend(Term q, Term k) {
  return q.builder().EmitComposite(
      "attend", {q, k}, {}, [](absl::Span<const Term> v) {
        return Terms{
            prim::MatMul(Centred(prim::MatMul(v[0], v[1], false, true)), v[1])};
      })[0];
}

Terms SumAndProduct(const char* name, Term x, Term y) {
  return x.builder().EmitComposite(
      name, {x, y}, {},
      [](absl::Span<const Term> v) { return Terms{v[0] + v[1], v[0] * v[1]}; });
}

class ClaimsOne : public Target {
 public:
  explicit ClaimsOne(std::string_view name) : name_(name) {}
  std::vector<const char*> Claim(const Program& program) const override {
    return {program.instructions[0].name() == name_ ? nullptr : "no"};
  }

 private:
  std::string_view name_;
};

TEST(Composites, OneThatIsRefusedLeavesNoTrace) {
  const auto optimized = [](bool composite) {
    ProgramBuilder b;
    const Term x = b.Input({kFloat, {4, 3}});
    const Term scores = prim::MatMul(x, x, false, true) * 0.5;
    const Term y = composite ? Centred(scores) : Centre({scores})[0];
    const Term top = prim::Reduce(TFN_OP_MAX, scores, {1});
    Program program =
        b.Finish({prim::SliceAxis(y, 0, 3, 1), prim::SliceAxis(top, 0, 3, 1)});
    const ClaimsOne target("another");
    InlineComposites(program, &target);
    FoldedConstants folded;
    EXPECT_TRUE(Optimize(program, folded, "").ok());
    RemoveUnusedInputs(program);
    return program.ToString();
  };
  EXPECT_EQ(optimized(true), optimized(false));
}

TEST(Composites, AreOfferedFromTheOutsideInAndInsideLoops) {
  const Type type = {DType::kInt32, {2, 2}};
  const auto region = [&](bool is_body) {
    ProgramBuilder b;
    const Term count = b.Input({DType::kInt32});
    const Term x = b.Input(type);
    if (!is_body) return b.Finish({prim::Less(count, prim::Like(count, 2))});
    return b.Finish({count + 1, Attend(x, x)});
  };
  ProgramBuilder b;
  const Program whole = b.Finish(b.EmitWithRegions(
      TFN_OP_WHILE, {b.Input({DType::kInt32}), b.Input(type)},
      {region(false), region(true)}, {{DType::kInt32}, type}));
  for (const auto& [claimed, ops] : {std::pair{"attend", "add attend"},
                                     {"centre", "add matmul centre matmul"},
                                     {"", "add matmul reduce sub matmul"}}) {
    Program program = whole;
    const ClaimsOne target(claimed);
    InlineComposites(program, &target);
    EXPECT_EQ(Ops(program.instructions[0].regions[1]), ops);
    EXPECT_EQ(Results(program), Results(whole));
  }
}

TEST(Composites, AreSharedByNameAndDroppedIfUnused) {
  ProgramBuilder b;
  const Term x = b.Input({kFloat, {3}});
  SumAndProduct("unused", x, x);
  EXPECT_EQ(Optimized(b.Finish({SumAndProduct("one", x, x)[0],
                                SumAndProduct("one", x, x)[1],
                                SumAndProduct("other", x, x)[1]})),
            "one other");
}

TEST(Composites, AreFoldedOnlyAsAWhole) {
  ProgramBuilder b;
  const Term w = b.Constant(Counting(kFloat, {40}));
  const Terms folded = SumAndProduct("folded", w * 2, w);
  EXPECT_EQ(
      Optimized(b.Finish({folded[0] + folded[1],
                          SumAndProduct("kept", b.Input(w.type()), w)[0]})),
      "kept");
}

TEST(Composites, ComputeOnlyTheRowsThatAreRead) {
  const auto attended = [](int64_t axis) {
    ProgramBuilder b;
    const Term x = b.Input({DType::kInt32, {2, 6, 4}});
    const Term q = prim::MatMul(x, b.Input({DType::kInt32, {4, 4}}));
    Program program = b.Finish({prim::SliceAxis(Attend(q, x), axis, 1, 1)});
    Optimized(program);
    SkipUnreadRows(program);
    const auto attend =
        std::ranges::find(program.instructions, "attend", &Instruction::name);
    return program.type(attend->inputs[0]).ToString() + " " +
           program.type(attend->inputs[1]).ToString();
  };
  EXPECT_EQ(attended(0), "int32[1, 6, 4] int32[1, 6, 4]");
  EXPECT_EQ(attended(1), "int32[2, 1, 4] int32[2, 6, 4]");
  EXPECT_EQ(attended(2), "int32[2, 6, 4] int32[2, 6, 4]");
}

TEST(Composites, StayWholeIfARowDependsOnItsPlace) {
  ProgramBuilder b;
  const Term y = b.EmitComposite(
      "ramp", {b.Input({DType::kInt32, {40}})}, {},
      [](absl::Span<const Term> v) {
        return Terms{v[0] + prim::Iota(v[0].builder(), DType::kInt32, 40)};
      })[0];
  EXPECT_EQ(Optimized(b.Finish({prim::SliceAxis(y, 0, 3, 1)})), "ramp strided");
}

}  // namespace
}  // namespace tfn
