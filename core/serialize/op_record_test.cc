// What an op gets from its record alone: kinds, expansion, list attributes and
// handles of its own.

#include <string>
#include <vector>

#include "core/ops/kit/op_kit.h"
#include "core/ops/state/effects.h"
#include "core/serialize/graph_def.h"
#include "core/trace/control_flow.h"
#include "core/trace/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tfn {
namespace {

using testing::HasSubstr;
using Doubles = std::vector<double>;
using Strings = std::vector<std::string>;
using DTypes = std::vector<DType>;
using Shapes = std::vector<PartialShape>;

const TensorSpec kVector = {DType::kFloat32, PartialShape::OfRank(1)};

// Gives its attributes as text, and then a zero of each of `dtypes`.
const OpDef& kDescribe = RegisterOp({
    .name = "TestDescribe",
    .signature = "-> text: string, zeros: *dtypes",
    .attrs = {{"floats", Doubles()},
              {"strings", Strings()},
              {"dtypes", DTypes()},
              {"shapes", Shapes()}},
    .infer = InferScalars,
    .run_on_host =
        [](HostContext& c) {
          std::string text;
          for (const AttrValue& attr : c.node().attrs) text += attr.ToString();
          for (int i = 1; DType dtype : c.attr<DTypes>("dtypes"))
            c.outputs()[i++] = ScalarOf(dtype, 0);
          return c.Output(Tensor::Scalar(text));
        },
});

Values DescribeLists(ValueSpan) {
  return ApplyN(kDescribe, {},
                {{"floats", Doubles{0.5, -2}},
                 {"strings", Strings{"", "a\"b"}},
                 {"dtypes", DTypes{DType::kInt8, DType::kFloat64}},
                 {"shapes", Shapes{PartialShape(), PartialShape::Scalar(),
                                   PartialShape::Of({kUnknown, 3})}}})
      .value();
}

TEST(ListAttrTest, SurvivesBothFormsOfFile) {
  const std::string expected = Text(DescribeLists({}));
  EXPECT_EQ(
      expected,
      R"([0.5, -2]["", "a\"b"][int8, float64][<unknown>, [], [None, 3]]; 0; 0)");
  const ConcreteFunction function = Traced({}, DescribeLists);
  EXPECT_THAT(function.graph().ToString(), HasSubstr("floats=[0.5, -2]"));
  for (const bool text : {false, true}) {
    const LoadedGraph loaded =
        ParseGraphDef(SerializeGraphDef(function, {text}).value()).value();
    const Values results = loaded.function->Call({}).value();
    EXPECT_EQ(Text(results), expected);
    EXPECT_EQ(results[1].dtype(), DType::kInt8);
  }
}

TEST(ListAttrTest, AFileMustHaveTheRightKindOfList) {
  const auto load = [](std::string_view value) {
    const auto loaded = ParseGraphDef(absl::StrCat(
        "node { name: 'n' op: 'TestDescribe' attr { key: 'floats' value { ",
        value, " } } } node { name: 'Identity' op: 'Identity' input: 'n' }"));
    return Text(loaded.ok() ? loaded->function->Call({}) : loaded.status());
  };
  EXPECT_EQ(load("list { }"), "[][][][]");
  EXPECT_EQ(load("list { f: 1.5 }"), "[1.5][][][]");
  EXPECT_THAT(load("list { s: 'a' }"), HasSubstr("expected a list of floats"));
  EXPECT_THAT(load("f: 1.5"), HasSubstr("expected a list of floats"));
}

TEST(ListAttrTest, EagerCallsThatDifferShareNoGraph) {
  const auto describe = [](NamedAttrs attrs) {
    return Text(Apply(kDescribe, {}, attrs));
  };
  EXPECT_EQ(describe({{"strings", Strings{"ab", "c"}}}),
            R"([]["ab", "c"][][])");
  EXPECT_EQ(describe({{"strings", Strings{"a", "bc"}}}),
            R"([]["a", "bc"][][])");
  EXPECT_EQ(describe({{"floats", Doubles{0.0}}}), "[0][][][]");
  EXPECT_EQ(describe({{"floats", Doubles{-0.0}}}), "[-0][][][]");
  EXPECT_EQ(describe({{"shapes", Shapes(1)}}), "[][][][<unknown>]");
  EXPECT_EQ(describe({{"shapes", Shapes(2)}}), "[][][][<unknown>, <unknown>]");
}

TEST(ExpansionTest, IsAppliedLikeAnyOpButNeverBecomesANode) {
  EXPECT_EQ(Text(Apply("Inv", {Floats({2, 4})})), "[0.5 0.25]");
  EXPECT_THAT(Text(Apply("Inv", {IntConstant(2)})), HasSubstr("`x` is int32"));
  const ConcreteFunction function =
      Traced({kVector}, [](ValueSpan x) { return Values{Apply("Inv", x)}; });
  EXPECT_EQ(function.graph().nodes().back().op->name, "Reciprocal");
}

TEST(OpKindTest, AGraphKnowsTheKindsAtAnyDepth) {
  const ConcreteFunction inner = Traced(
      {kVector}, [](ValueSpan x) { return Values{Apply("RandomShuffle", x)}; });
  const ConcreteFunction outer =
      Traced({kVector}, [&](ValueSpan x) { return inner.Call(x).value(); });
  EXPECT_TRUE(outer.graph().Contains(OpKind::kRandom));
  EXPECT_TRUE(outer.graph().Contains(OpKind::kCall));
  EXPECT_FALSE(outer.graph().Contains(OpKind::kLoop));
  EXPECT_FALSE(inner.graph().Contains(OpKind::kCall));
}

// The code that handles a kind relies on the attributes that it documents.
TEST(OpKindTest, AgreesWithTheAttributes) {
  constexpr std::pair<OpKind, std::string_view> kTelling[] = {
      {OpKind::kCall, "f"},         {OpKind::kIf, "then_branch"},
      {OpKind::kCase, "branches"},  {OpKind::kLoop, "body"},
      {OpKind::kHostCode, "token"}, {OpKind::kRandom, "seed2"}};
  for (const OpDef* op : AllOps()) {
    EXPECT_NE(op->expand == nullptr, op->infer == nullptr) << op->name;
    if (op->expand || op->kind == OpKind::kDataset) continue;
    for (const auto& [kind, attr] : kTelling)
      EXPECT_EQ(op->kind == kind, op->FindAttr(attr) >= 0) << op->name;
  }
}

}  // namespace
}  // namespace tfn
