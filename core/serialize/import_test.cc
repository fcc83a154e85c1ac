#include <string>
#include <string_view>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "core/serialize/graph_def.h"
#include "core/tensor/elements.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tfn {
namespace {

using absl::StrCat;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Names = std::vector<std::string>;

std::string Attr(std::string_view key, std::string_view value) {
  return absl::Substitute("attr { key: '$0' value { $1 } } ", key, value);
}

std::string Def(std::string_view name, std::string_view op,
                const Names& inputs = {}, std::string_view attrs = "") {
  std::string text = absl::Substitute("node { name: '$0' op: '$1' ", name, op);
  for (const auto& input : inputs) text += StrCat("input: '", input, "' ");
  return StrCat(text, attrs, "}\n");
}

std::string Input(std::string_view name) {
  return Def(name, "Placeholder", {}, Attr("dtype", "type: DT_FLOAT"));
}

std::string Const(std::string_view name, std::string_view dtype,
                  std::string_view rest) {
  return Def(
      name, "Const", {},
      Attr("dtype", StrCat("type: ", dtype)) +
          Attr("value", StrCat("tensor { dtype: ", dtype, " ", rest, "}")));
}

// A function from a float `x` to a float, with one node `n`.
std::string Fn(std::string_view name, const std::string& node,
               std::string_view result = "n:output:0") {
  return absl::Substitute(
      "function { signature { name: '$0' input_arg { name: 'x' type: DT_FLOAT }"
      " output_arg { name: 'y' type: DT_FLOAT } } node_def $1"
      " ret { key: 'y' value: '$2' } }\n",
      name, node.substr(4), result);
}

std::string CallOf(std::string_view function) {
  return Def("n", "PartitionedCall", {"x"},
             Attr("Tout", "list { type: DT_FLOAT }") +
                 Attr("f", StrCat("func { name: '", function, "' }")));
}

// The results as text, or the error. Each input is the scalar 3.
std::string Outcome(std::string_view text, const LoadOptions& options = {}) {
  const absl::StatusOr<LoadedGraph> graph = ParseGraphDef(text, options);
  if (!graph.ok()) return graph.status().ToString();
  const absl::StatusOr<Values> results =
      graph->function->Call(Values(graph->inputs.size(), Tensor::Scalar(3.f)));
  if (!results.ok()) return results.status().ToString();
  return absl::StrJoin(*results, " ", [](std::string* out, const Value& value) {
    *out += FormatElements(value.tensor());
  });
}

TEST(ImportTest, FindsInputsAndOutputsInAnyOrderOfNodes) {
  const std::string text = Def("y", "Mul", {"m:0", "a"}) + Input("b") +
                           Def("m", "Neg", {"a"}) + Input("a") +
                           Def("z", "Square", {"b"}) + Def("init", "NoOp");
  const LoadedGraph graph = ParseGraphDef(text).value();
  EXPECT_THAT(graph.inputs, ElementsAre("b:0", "a:0"));
  EXPECT_THAT(graph.outputs, ElementsAre("y:0", "z:0"));
  EXPECT_EQ(Outcome(text), "-9 9");
  EXPECT_THAT(ParseGraphDef(text, {.outputs = Names{"m"}})->inputs,
              ElementsAre("a:0"));
}

TEST(ImportTest, AsksForOutputsThatAreNotClear) {
  EXPECT_THAT(Outcome(Input("x") + Def("y", "Neg", {"x"}) +
                      Def("train", "NoSuchOp", {"x"})),
              AllOf(HasSubstr("name the outputs"), HasSubstr("`y`, `train`")));
}

TEST(ImportTest, FeedsTheResultOfAnOpThatItLacks) {
  const std::string text =
      Def("audio", "NoSuchOp", {"dangling"}) +
      Def("y", "Neg", {"audio"}, Attr("T", "type: DT_FLOAT"));
  EXPECT_EQ(Outcome(text, {.inputs = Names{"audio:0"}}), "-3");
  EXPECT_THAT(Outcome(text, {Names{"audio:1"}, Names{"audio:1"}}),
              HasSubstr("tells its dtype"));
}

TEST(ImportTest, APlaceholderWithADefaultMayBeFed) {
  const std::string text = Const("one", "DT_FLOAT", "float_val: 1") +
                           Def("rate", "PlaceholderWithDefault", {"one"},
                               Attr("dtype", "type: DT_FLOAT"));
  EXPECT_EQ(Outcome(text), "1");
  EXPECT_EQ(Outcome(text, {.inputs = Names{"rate"}}), "3");
}

TEST(ImportTest, OldOpsBecomeOthers) {
  const std::string text =
      Const("rows", "DT_BOOL",
            "tensor_shape { dim { size: 2 } } bool_val: [true, false]") +
      Const("m", "DT_INT32",
            "tensor_shape { dim { size: 2 } dim { size: 2 } } int_val: 7") +
      Def("ones", "OnesLike", {"m"}) +
      Def("s", "Select", {"rows", "m", "ones"}) +
      Def("n", "ShapeN", {"ones", "m"});
  EXPECT_EQ(Outcome(text, {.outputs = Names{"s", "n:1"}}),
            "[[7 7]\n [1 1]] [2 2]");
}

TEST(ImportTest, ListsAllThatIsMissingOnThePathOnly) {
  const std::string text =
      Input("x") + Def("a", "Frobnicate", {"x"}) +
      Def("b", "Frobnicate", {"a"}) +
      Def("c", "Neg", {"b"}, Attr("T", "type: DT_QINT8")) +
      Def("d", "Neg", {"c"}, Attr("twice", "b: true")) +
      Def("e", "PyFunc", {"d"}, Attr("token", "s: 'pyfunc_0'")) + CallOf("f") +
      Def("y", "AddV2", {"e", "n"}) + Def("unused", "Twiddle", {"x"}) +
      "library {" + Fn("f", Def("n", "Inner", {"x"})) + "}";
  EXPECT_THAT(Outcome(text, {.outputs = Names{"y"}}),
              AllOf(HasSubstr("UNIMPLEMENTED"),
                    HasSubstr("op `Frobnicate` (node `a` and 1 more)"),
                    HasSubstr("dtype qint8 (node `c`)"),
                    HasSubstr("attribute `twice` of `Neg` (node `d`)"),
                    HasSubstr("op `PyFunc`, a call of host code"),
                    HasSubstr("op `Inner` (node `n` in `f`)"),
                    Not(HasSubstr("Twiddle"))));
}

TEST(ImportTest, IgnoresWhatCannotChangeAResult) {
  EXPECT_EQ(
      Outcome("\xef\xbb\xbf# A comment.\r\n" + Input("x") +
              Def("y", "Neg", {"x"},
                  "device: '/gpu:3' experimental_type { type_id: TFT_ANY }" +
                      Attr("_class", "list { s: 'loc:@x' }") +
                      Attr("use_cudnn_on_gpu", "b: true"))),
      "-3");
}

TEST(ImportTest, RunsEffectsThatOnlyAControlEdgeReaches) {
  const std::string text = Input("x") + Def("y", "Neg", {"x", "^check"}) +
                           Def("check", "Assert", {"no", "x"}) +
                           Const("no", "DT_BOOL", "bool_val: false");
  EXPECT_THAT(Outcome(text), HasSubstr("Assert `check`"));
  EXPECT_EQ(Outcome(text, {.outputs = Names{"x"}}), "3");
}

TEST(ImportTest, ReadsEverySpellingOfAConstant) {
  const std::string three = "tensor_shape { dim { size: 3 } } ";
  EXPECT_EQ(
      Outcome(Const("a", "DT_INT8", three + "int_val: [1, -2]") +
                  Const("b", "DT_DOUBLE", three) +
                  Const("c", "DT_HALF", "half_val: 15872") +
                  Const("d", "DT_UINT8", three + "tensor_content: 'abc'") +
                  Const("e", "DT_STRING", "tensor_content: '\\002hi'"),
              {.outputs = Names{"a", "b", "c", "d", "e"}}),
      "[1 -2 -2] [0 0 0] 1.5 [97 98 99] hi");
}

TEST(ImportTest, CallsFunctionsByAttributeAndByName) {
  const std::string library = "library {" +
                              Fn("f", Def("n", "Square", {"x"}), "n:y:0") +
                              Fn("g", Def("n", "f", {"x"}), "n:y:0") + "}";
  EXPECT_EQ(Outcome(Input("x") + CallOf("g") + library), "9");
}

TEST(ImportTest, AFunctionMayNameAWholePortAndBeThereTwice) {
  const std::string nodes =
      Def("both", "IdentityN", {"x", "x"},
          Attr("T", "list { type: [DT_FLOAT, DT_FLOAT] }")) +
      "node_def" + Def("n", "AddN", {"both:output"}).substr(4);
  const std::string f = Fn("f", nodes, "n:sum");
  EXPECT_EQ(Outcome(Input("x") + CallOf("f") + "library {" + f + f + "}"), "6");
}

TEST(ImportTest, AVariableWithNoSharedNameGoesByItsOwn) {
  const std::string dtype = Attr("dtype", "type: DT_FLOAT");
  const std::string text =
      Input("x") + Def("v", "VariableV2", {}, dtype) +
      Def("set", "Assign", {"v", "x"}) +
      Def("y", "Neg", {"w", "^set"}, Attr("T", "type: DT_FLOAT"));
  const std::string shared = Attr("shared_name", "s: 'v'");
  EXPECT_EQ(Outcome(text + Def("w", "VariableV2", {}, dtype + shared)), "-3");
  EXPECT_THAT(Outcome(text + Def("w", "VariableV2", {},
                                 Attr("dtype", "type: DT_INT32") + shared)),
              HasSubstr("shares the variable `v`"));
}

TEST(ImportTest, ALongChainNeedsNoDeepStack) {
  constexpr int kLength = 50'000;
  std::string text;
  for (int i = kLength; i > 0; --i) {
    text += Def(StrCat("n", i), "Neg", {StrCat("n", i - 1)});
  }
  const LoadedGraph graph = ParseGraphDef(text + Input("n0")).value();
  const std::string bytes = SerializeGraphDef(*graph.function).value();
  EXPECT_GT(ParseGraphDef(bytes)->function->graph().nodes().size(), kLength);
}

TEST(ImportTest, NamesEachFault) {
  const std::string x = Input("x");
  const std::string y = Def("y", "Neg", {"c"});
  const auto sized = [](std::string_view size) {
    return StrCat("tensor_shape { dim { size: ", size, " } } ");
  };
  const std::pair<std::string, std::string_view> cases[] = {
      {"", "it is empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {std::string("\x1c\0\0\0TFL3", 8), "TFLite"},
      {"\x0a\x7f\x12", "cut short, in the part that starts at byte 0 of 3"},
      {"\x0a\x02\x18\x01\x0a\x01\x12", "starts at byte 4 of 7"},
      {x + "versions { min_consumer: 9999 }", "a reader of version 9999"},
      {x + "versions { bad_consumers: [3, 1882] }", "rules out readers"},
      {x + "library {" + Fn("Neg", CallOf("f")) + "}",
       "`Neg` has the name of an op"},
      {x + "library {" + Fn("f", CallOf("g")) + Fn("f", CallOf("h")) + "}",
       "two different functions are called `f`"},
      {x + CallOf("f") +
           "library { function { signature { name: 'f' input_arg: [{ name: 'a' "
           "}, { name: 'a' }] } } }",
       "function `f`: two arguments are called `a`"},
      {y + Const("c", "DT_FLOAT", sized("-2")),
       "node `c`: attribute value: shape [-2] has a negative size"},
      {y + Const("c", "DT_FLOAT",
                 "tensor_shape { dim: [{ size: 4294967296 }, { size: "
                 "4294967296 }] }"),
       "node `c`: attribute value: shape [4294967296, 4294967296] is too "
       "large"},
      {x + "node { inptu: 'x' }", "line 2"},
      {"versions { producer: 1 }", "no nodes"},
      {x + x, "two nodes are called `x`"},
      {y, "node `y`: there is no node `c`"},
      {x + Def("y", "Neg", {"x:1"}), "node `x` has no output `1`"},
      {x + Def("y", "Neg", {"x:-1"}), "no name of a tensor"},
      {x + Def("y", "Neg", {"x", "x"}), "expected 1 tensors, but got 2"},
      {Def("c", "Neg", {"c"}) + y, "`c` depends on itself"},
      {x + Def("y", "Neg", {"x"}, Attr("T", "type: DT_INT32")),
       "T does not fit"},
      {x + Def("y", "AddN", {"x"}, Attr("N", "i: 2")), "attribute N is 2"},
      {x + Def("y", "Pack", {"x"}, Attr("axis", "s: '0'")), "an integer"},
      {x + Def("y", "Squeeze", {"x"}, Attr("squeeze_dims", "i: 0")), "a list"},
      {x + Def("y", "Cast", {"x"}), "DstT is missing"},
      {y + Const("c", "DT_FLOAT", sized("-1")), "cannot have the shape"},
      {y + Const("c", "DT_FLOAT", sized("2") + "tensor_content: 'a'"),
       "needs 8"},
      {y + Const("c", "DT_FLOAT", sized("100000000000")), "max_expanded_bytes"},
      {x + CallOf("f"), "there is no function `f`"},
      {x + CallOf("f") + "library {" + Fn("f", CallOf("g")) +
           Fn("g", CallOf("f")) + "}",
       "`f` calls itself"},
      {x + CallOf("f") + "library {" + Fn("f", Def("n", "Neg", {"x"})) + "}",
       "no output `output:0`"},
      {Const("s", "DT_STRING", "") + Def("y", "Identity", {"s", "^p"}) +
           Def("p", "PrintV2", {"s"}, Attr("output_stream", "s: 'file://log'")),
       "may not write"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(Outcome(text), HasSubstr(message)) << text;
  }
}

TEST(ImportTest, BoundsNestingAndCallsThatMultiply) {
  std::string functions = Fn("f0", Def("n", "Identity", {"x"}));
  for (int i = 1; i <= 60; ++i) {
    const std::string callee = StrCat("func { name: 'f", i - 1, "' }");
    functions += Fn(StrCat("f", i), Def("n", "If", {"x", "x"},
                                        Attr("then_branch", callee) +
                                            Attr("else_branch", callee)));
  }
  const std::string library = "library {" + functions + "}";
  EXPECT_EQ(Outcome(Input("x") + CallOf("f2") + library), "3");
  EXPECT_THAT(Outcome(Input("x") + CallOf("f2") + library,
                      {.limits = {.max_nesting = 2}}),
              HasSubstr("max_nesting"));
  EXPECT_THAT(Outcome(Input("x") + CallOf("f60") + library),
              HasSubstr("max_nodes"));
}

std::string Float(std::string_view name, std::string_view value) {
  return Const(name, "DT_FLOAT", StrCat("float_val: ", value));
}

// `p` is x > `bound`; `s` switches x on it.
std::string SwitchOnX(std::string_view bound) {
  return Input("x") + Float("bound", bound) +
         Def("p", "Greater", {"x", "bound"}) + Def("s", "Switch", {"x", "p"});
}

// Squares x until it passes 50, with the result at `exit`.
std::string SquaringLoop() {
  const std::string frame = Attr("frame_name", "s: 'f'");
  return Input("x") + Float("fifty", "50") +
         Def("enter", "Enter", {"x"}, frame) +
         Def("limit", "Enter", {"fifty"}, frame) +
         Def("merge", "Merge", {"enter", "next"}) +
         Def("less", "Less", {"merge", "limit"}) +
         Def("holds", "LoopCond", {"less"}) +
         Def("switch", "Switch", {"merge", "holds"}) +
         Def("square", "Square", {"switch:1"}) +
         Def("next", "NextIteration", {"square"}) +
         Def("exit", "Exit", {"switch"});
}

Names OpsOf(std::string_view text) {
  const LoadedGraph loaded = ParseGraphDef(text).value();
  Names ops;
  for (const Node& node : loaded.function->graph().nodes()) {
    if (node.op->name != "Const") ops.emplace_back(node.op->name);
  }
  return ops;
}

TEST(DataflowTest, ASwitchAndAMergeBecomeABranch) {
  const std::string arms = Def("no", "Neg", {"s"}) +
                           Def("yes", "Square", {"s:1"}) +
                           Def("m", "Merge", {"no", "yes"});
  EXPECT_EQ(Outcome(SwitchOnX("0") + arms, {.outputs = Names{"m", "m:1"}}),
            "9 1");
  EXPECT_EQ(Outcome(SwitchOnX("5") + arms), "-3");
  EXPECT_THAT(OpsOf(SwitchOnX("5") + arms),
              AllOf(testing::Contains("If"), Not(testing::Contains("Square"))));
}

TEST(DataflowTest, AFrameBecomesALoop) {
  EXPECT_EQ(Outcome(SquaringLoop()), "81");
  EXPECT_THAT(OpsOf(SquaringLoop()), ElementsAre("Placeholder", "While"));
}

TEST(DataflowTest, AResultWithNoValueFailsTheCall) {
  EXPECT_EQ(Outcome(SwitchOnX("0"), {.outputs = Names{"s:1"}}), "3");
  EXPECT_THAT(Outcome(SwitchOnX("5"), {.outputs = Names{"s:1"}}),
              HasSubstr("output 1 of this Switch is needed"));
}

TEST(DataflowTest, NamesEachFault) {
  const std::string loop = SquaringLoop();
  const std::string draws_twice =
      SwitchOnX("0") + Def("shape", "Shape", {"s:1"}) +
      Def("draw", "RandomUniform", {"shape"}, Attr("dtype", "type: DT_FLOAT")) +
      Def("m", "Merge", {"s", "draw"}) + Def("t", "Switch", {"m", "p"}) +
      Def("sum", "AddV2", {"t:1", "draw"}) + Def("y", "Merge", {"t", "sum"});
  const std::pair<std::string, std::string_view> cases[] = {
      {Input("x") + Def("y", "Switch", {"x"}), "wrong number of inputs"},
      {Input("x") + Def("y", "Exit", {"x"}), "`y` is in no loop"},
      {Input("x") + Def("y", "Enter", {"x"}), "no frame_name"},
      {SwitchOnX("0") + Def("y", "Neg", {"s:2"}), "`s` has no output 2"},
      {SwitchOnX("0") + Def("y", "AddV2", {"s", "s:1"}), "leaves it no value"},
      {loop + Def("y", "Neg", {"square"}), "`y` is inside a loop"},
      {loop + Def("y", "AddV2", {"square", "x"}), "inside and outside a loop"},
      {loop + Def("y", "Neg", {"next"}), "follows a NextIteration"},
      {loop + Def("again", "Enter", {"exit"}, Attr("frame_name", "s: 'f'")) +
           Def("y", "Exit", {"again"}),
       "depends on itself"},
      {draws_twice, "`draw` has an effect"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(Outcome(text, {.outputs = Names{"y"}}), HasSubstr(message))
        << text;
  }
}

TEST(DataflowTest, BoundsBranchesInBranches) {
  std::string text = Input("v0") + Float("zero", "0");
  for (int i = 0; i < 200; ++i) {
    const std::string value = i == 0 ? "v0" : StrCat("v", i, ":1");
    text += Def(StrCat("p", i), "Greater", {value, "zero"}) +
            Def(StrCat("v", i + 1), "Switch", {value, StrCat("p", i)});
  }
  EXPECT_EQ(Outcome(text, {.outputs = Names{"v9:1"}}), "3");
  EXPECT_THAT(Outcome(text, {.outputs = Names{"v200:1"}}),
              HasSubstr("max_nesting"));
}

TEST(DataflowTest, AnOldFlowSeesALaterWrite) {
  const std::string dtype = Attr("dtype", "type: DT_FLOAT");
  EXPECT_EQ(
      Outcome(Input("x") + Const("zero", "DT_INT32", "") +
              Const("one", "DT_INT32", "int_val: 1") +
              Def("a", "TensorArrayV3", {"one"}, dtype) +
              Def("w", "TensorArrayWriteV3", {"a", "zero", "x", "a:1"}) +
              Def("y", "TensorArrayReadV3", {"a", "zero", "a:1", "^w"}, dtype)),
      "3");
}

TEST(ImportTest, AVariableMustBeWrittenBeforeItIsRead) {
  const std::string type = Attr("T", "type: DT_FLOAT");
  const std::string text =
      Input("x") + Def("v", "VariableV2", {}, Attr("dtype", "type: DT_FLOAT")) +
      Def("read", "Identity", {"v"}, type) +
      Def("set", "Assign", {"v", "x"}, type) +
      Def("add", "AssignAdd", {"set", "x"}, type);
  EXPECT_EQ(Outcome(text, {.outputs = Names{"add"}}), "6");
  EXPECT_EQ(Outcome(text, {Names{"v"}, Names{"read"}}), "3");
  EXPECT_THAT(Outcome(text, {.outputs = Names{"read"}}),
              HasSubstr("no GraphDef holds: `v`"));
}

}  // namespace
}  // namespace tfn
