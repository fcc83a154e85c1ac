#include "core/serialize/saved_model/saved_model.h"

#include <filesystem>
#include <string>

#include "absl/strings/str_replace.h"
#include "core/files/file.h"
#include "core/ops/math/math.h"
#include "core/ops/state/effects.h"
#include "core/serialize/checkpoint/bundle.h"
#include "core/serialize/graph_def.h"
#include "core/trace/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tfn {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// `w` is the second half of the checkpoint's `whole`. The init op adds 100 to
// it, and gives `local` what only an unknown op could tell.
constexpr std::string_view kGraphModel = R"model(
  # Two graphs.
  meta_graphs { meta_info_def { tags: "train" } }
  meta_graphs {
    meta_info_def { tags: "serve" tags: "cpu" }
    graph_def {
      node { name: "x" op: "Placeholder" FLOAT }
      node { name: "w" op: "VariableV2" FLOAT ONE }
      node { name: "local" op: "VariableV2" FLOAT ONE }
      node { name: "y" op: "Mul" input: ["x", "w"] TYPE }
      node { name: "z" op: "Mul" input: ["x", "local"] TYPE }
      node { name: "lookup" op: "NoSuchLookup" }
      node { name: "keys" op: "Const" STRINGS("local", "whole") }
      node { name: "parts" op: "Const" STRINGS("", "2 1,1") }
      node { name: "read" op: "RestoreV2" input: ["x", "keys", "parts"] }
      node { name: "a" op: "Assign" input: ["local", "read"] }
      node { name: "b" op: "Assign" input: ["w", "read:1"] }
      node { name: "restore" op: "NoOp" input: ["^a", "^b"] }
      node {
        name: "hundred" op: "Const" FLOAT
        attr { key: "value" value { tensor {
          dtype: DT_FLOAT tensor_shape { dim { size: 1 } } float_val: 100 } } }
      }
      node { name: "c" op: "AssignAdd" input: ["w", "hundred"] }
      node { name: "d" op: "Assign" input: ["local", "lookup"] }
      node { name: "init" op: "NoOp" input: ["^c", "^d"] }
    }
    saver_def { restore_op_name: "restore" }
    collection_def { key: "legacy_init_op" value { node_list { value: "init" } } }
    asset_file_def { filename: "words.txt" }
    SIGNATURE("y") SIGNATURE("z") SIGNATURE("lookup")
  }
)model";

std::string GraphModelText() {
  const auto strings = [](std::string_view both) {
    return absl::StrCat(
        R"(attr { key: "dtype" value { type: DT_STRING } }
           attr { key: "value" value { tensor { dtype: DT_STRING
             tensor_shape { dim { size: 2 } } string_val: [)",
        both, "] } } }");
  };
  const auto signature = [](std::string_view name) {
    return absl::StrReplaceAll(
        R"(signature_def { key: "$" value {
             inputs { key: "in" value { name: "x:0" dtype: DT_FLOAT } }
             outputs { key: "out" value { name: "$:0" dtype: DT_FLOAT } } } })",
        {{"$", name}});
  };
  return absl::StrReplaceAll(
      kGraphModel,
      {{" FLOAT", R"( attr { key: "dtype" value { type: DT_FLOAT } })"},
       {" ONE",
        R"( attr { key: "shape" value { shape { dim { size: 1 } } } })"},
       {R"(STRINGS("local", "whole"))", strings(R"("local", "whole")")},
       {R"(STRINGS("", "2 1,1"))", strings(R"("", "2 1,1")")},
       {" TYPE", R"( attr { key: "T" value { type: DT_FLOAT } })"},
       {R"(SIGNATURE("y"))", signature("y")},
       {R"(SIGNATURE("z"))", signature("z")},
       {R"(SIGNATURE("lookup"))", signature("lookup")}});
}

class SavedModelTest : public testing::Test {
 protected:
  SavedModelTest() { std::filesystem::remove_all(folder_); }

  // Adds x - y to a variable, and gives that and its negative.
  absl::Status SaveCounter(const std::string& folder, float start) const {
    const Tensor total = NewVariable(Floats({start}), "total").value();
    const TensorSpec spec = {DType::kFloat32, PartialShape::Of({1})};
    const auto function = std::make_shared<const ConcreteFunction>(
        Traced({spec, spec}, [&](ValueSpan x) {
          AssignAddVariable(Value(total), x[0] - x[1]);
          const Value now = ReadVariable(Value(total));
          return Values{now, -now};
        }));
    return SaveModel(GraphOfVariables({{"state/total", total}}).value(),
                     {{"add", function, {"x", "less"}, {"total", "minus"}}},
                     folder);
  }

  static std::string Call(SavedModel& model, std::string_view name,
                          ValueSpan arguments) {
    const auto function = model.BuildSignature(name);
    return Text(function.ok() ? (*function)->Call(arguments)
                              : function.status());
  }

  const std::string folder_ = testing::TempDir() + "/model";
};

TEST_F(SavedModelTest, ASignatureGoesByItsKeysAndWritesItsVariables) {
  ASSERT_TRUE(SaveCounter(folder_, 10).ok());
  const auto model = SavedModel::Open(folder_).value();
  const SignatureInfo& info = *model->FindSignature("add").value();
  EXPECT_EQ(info.inputs[0].key + " " + info.inputs[0].tensor,
            "less add_less:0");
  EXPECT_EQ(info.outputs[0].key, "minus");
  EXPECT_EQ(Call(*model, "add", {Floats({1}), Floats({3})}), "[-12]; [12]");
  EXPECT_EQ(Call(*model, "add", {Floats({1}), Floats({3})}), "[-14]; [14]");
  EXPECT_THAT(Call(*model, "other", {}), HasSubstr("It has `add`"));
}

TEST_F(SavedModelTest, IsFoundByItsFileOrAsTheHighestVersion) {
  ASSERT_TRUE(SaveCounter(folder_ + "/9", 9).ok());
  ASSERT_TRUE(SaveCounter(folder_ + "/010", 10).ok());
  std::filesystem::create_directory(folder_ + "/11");
  for (const std::string& path : {folder_, folder_ + "/010/saved_model.pb"}) {
    EXPECT_TRUE(SavedModel::MayBeAt(path));
    EXPECT_EQ(Call(*SavedModel::Open(path).value(), "add",
                   {Floats({0}), Floats({0})}),
              "[-10]; [10]");
  }
  EXPECT_FALSE(SavedModel::MayBeAt(folder_ + "/9/variables/variables.index"));
  EXPECT_TRUE(absl::IsNotFound(SavedModel::Open(folder_ + "/11").status()));
}

TEST_F(SavedModelTest, ReadsAGraphWithItsSaverAndInitOp) {
  ASSERT_TRUE(WriteBundle(folder_ + "/variables/variables",
                          {{"whole", Tensor::Vector<float>({1, 2})},
                           {"local", Tensor::Vector<float>({7})}})
                  .ok());
  ASSERT_TRUE(WriteFileAtomically(folder_ + "/saved_model.pbtxt",
                                  "\xef\xbb\xbf" + GraphModelText())
                  .ok());
  EXPECT_TRUE(SavedModel::MayBeAt(folder_ + "/saved_model.pbtxt"));
  EXPECT_THAT(SavedModel::Open(folder_).status().message(),
              AllOf(HasSubstr("several graphs"), HasSubstr("`train`")));

  const std::vector<std::string> tags = {"cpu", "serve"};
  const auto model = SavedModel::Open(folder_, {tags}).value();
  EXPECT_THAT(model->tag_sets(),
              ElementsAre(ElementsAre("train"), ElementsAre("serve", "cpu")));
  EXPECT_THAT(Call(*model, "lookup", {}), HasSubstr("`NoSuchLookup`"));
  EXPECT_EQ(Call(*model, "y", {Floats({2})}), "[204]");
  EXPECT_THAT(Call(*model, "z", {Floats({2})}),
              HasSubstr("`local` is read before it has a value"));

  for (const char* name : {"../../secret", "/secret"}) {
    const std::string text =
        absl::StrReplaceAll(GraphModelText(), {{"words.txt", name}});
    EXPECT_THAT(SavedModel::Parse(text, "", {}, {tags}).status().message(),
                HasSubstr("no file inside the model's folder"));
  }
}

TEST_F(SavedModelTest, NamesWhatIsNoModel) {
  const ConcreteFunction function =
      Traced({}, [](ValueSpan) { return Values{IntConstant(1)}; });
  const std::pair<std::string, std::string> cases[] = {
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1", "Git LFS"},
      {SerializeGraphDef(function).value(), "a GraphDef"}};
  for (const auto& [bytes, words] : cases) {
    EXPECT_THAT(SavedModel::Parse(bytes, "", {}).status().message(),
                HasSubstr(words));
  }
}

TEST_F(SavedModelTest, NoDamageCanCrashTheReader) {
  ASSERT_TRUE(SaveCounter(folder_, 0).ok());
  const std::string prefix = folder_ + "/variables/variables";
  const std::string bytes = ReadFile(folder_ + "/saved_model.pb").value();
  const std::string index = ReadFile(IndexPath(prefix)).value();
  const std::string shard = ReadFile(ShardPath(prefix, 0, 1)).value();
  const auto builds = [&](const std::string& damaged) {
    const auto model = SavedModel::Parse(damaged, index, {shard});
    return model.ok() && (*model)->BuildSignature("add").ok();
  };
  EXPECT_TRUE(builds(bytes));
  size_t refused = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    for (const char bit : {1, 4}) {
      std::string damaged = bytes;
      damaged[i] ^= bit;
      refused += builds(damaged) ? 0 : 1;
    }
  }
  EXPECT_GT(refused, bytes.size() / 2);
}

}  // namespace
}  // namespace tfn
