#include "core/serialize/checkpoint/checkpoint.h"

#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <string>

#include "core/autodiff/optimizer.h"
#include "core/files/file.h"
#include "core/files/folder.h"
#include "core/serialize/checkpoint/checkpoint_state.h"
#include "core/serialize/checkpoint/optimizer_state.h"
#include "core/serialize/wire/coding.h"
#include "core/serialize/wire/table.h"
#include "core/tensor/variable.h"
#include "core/trace/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tfn {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class CheckpointTest : public testing::Test {
 protected:
  CheckpointTest() {
    fs::remove_all(folder_);
    fs::create_directories(folder_);
  }

  std::vector<std::string> Files() const {
    std::vector<std::string> names;
    for (const auto& entry : fs::recursive_directory_iterator(folder_)) {
      names.push_back(entry.path().lexically_relative(folder_));
    }
    std::ranges::sort(names);
    return names;
  }

  std::string Stored(std::string_view key) const {
    return Text(Bundle::Open(prefix_).value()->Read(key));
  }
  static std::string Text(const absl::StatusOr<Tensor>& tensor) {
    return tfn::Text(Value(tensor));
  }
  static std::string Held(const Tensor& handle) {
    return Text(handle.object<Variable>().Read());
  }

  const std::string folder_ = testing::TempDir() + "/checkpoints";
  const std::string prefix_ = folder_ + "/c";
};

// Lets files have at most `bytes`, so that a write past that fails as on a full
// disk, or with SIG_DFL ends the process there.
class FileSizeLimit {
 public:
  FileSizeLimit(rlim_t bytes, void (*handler)(int))
      : handler_(std::signal(SIGXFSZ, handler)) {
    getrlimit(RLIMIT_FSIZE, &old_);
    const rlimit limit = {bytes, old_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &old_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit old_ = {};
};

TEST(TableTest, HoldsManyBlocks) {
  Table table;
  for (int i = 0; i < 3000; ++i) {
    table[absl::StrCat("layer/", i)] = std::string(i % 400, 'v');
  }
  EXPECT_EQ(DecodeTable(EncodeTable(table)).value(), table);
  EXPECT_THAT(DecodeTable(EncodeTable({})).value(), IsEmpty());
}

TEST(TableTest, ReadsASnappyBlock) {
  std::string file;
  const auto add = [&](std::string block, char form) {
    std::string handle = {static_cast<char>(file.size()),
                          static_cast<char>(block.size())};
    block += form;
    file.append(block).append(BytesOf(Masked(absl::ComputeCrc32c(block))));
    return handle;
  };
  using std::string_literals::operator""s;
  const std::string restarts = "\0\0\0\0\1\0\0\0"s;
  // 22 bytes: a literal of 6, a copy of 8 from 2 back, and a literal of 8.
  const std::string data = add("\x16\x14\0\1\x0akab\x11\2\x1c"s + restarts, 1);
  std::string footer = "\0\0"s + add("\0\1\2k"s + data + restarts, 0);
  footer.resize(40);
  file += footer + "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
  EXPECT_EQ(DecodeTable(file).value(), (Table{{"k", "ababababab"}}));
}

TEST_F(CheckpointTest, KeepsEveryDType) {
  std::map<std::string, Tensor> tensors = {
      {"text", Tensor::Vector<std::string>(
                   {"", std::string("\0\xff", 2), std::string(300, 'x')})},
      {"no text", Tensor::Vector<std::string>({})}};
  for (const DType dtype : AllDTypes()) {
    if (!IsPlain(dtype)) continue;
    tensors[absl::StrCat(dtype)] = TensorOfInts(dtype, {2, 1}, {0, 100});
    tensors[absl::StrCat("no ", dtype)] = TensorOfInts(dtype, {0, 3}, {});
  }
  ASSERT_TRUE(WriteBundle(prefix_, tensors).ok());
  const auto bundle = Bundle::Open(prefix_).value();
  for (const auto& [key, tensor] : tensors) {
    EXPECT_TRUE(SameBits(bundle->Read(key).value(), tensor)) << key;
  }
  EXPECT_TRUE(absl::IsNotFound(bundle->Read("absent").status()));
}

TEST_F(CheckpointTest, ReadsAPart) {
  const Tensor whole = TensorOfInts(DType::kInt32, {2, 3}, {0, 1, 2, 3, 4, 5});
  ASSERT_TRUE(WriteBundle(prefix_, {{"w", whole}}).ok());
  const auto bundle = Bundle::Open(prefix_).value();
  EXPECT_TRUE(SameBits(bundle->ReadPart("w", "2 3 -:1,2").value(),
                       TensorOfInts(DType::kInt32, {2, 2}, {1, 2, 4, 5})));
  for (const char* part :
       {"2 3 -:2,2", "2 4 -:-", "2 3 -", "2 3 -1,1:-", "x"}) {
    EXPECT_THAT(Text(bundle->ReadPart("w", part)), HasSubstr("is no part"));
  }
}

TEST_F(CheckpointTest, NoDamageGivesAWrongValue) {
  const std::map<std::string, Tensor> tensors = {
      {"numbers", Tensor::Vector<float>({1, 2})},
      {"words", Tensor::Vector<std::string>({"a", "bc"})}};
  ASSERT_TRUE(WriteBundle(prefix_, tensors).ok());
  const std::string index = ReadFile(IndexPath(prefix_)).value();
  const std::string shard = ReadFile(ShardPath(prefix_, 0, 1)).value();
  const auto is_refused = [&](const std::string& i, const std::string& s) {
    const auto bundle = Bundle::Parse(i, {s});
    bool refused = !bundle.ok();
    for (const auto& [key, tensor] : tensors) {
      if (refused) break;
      const absl::StatusOr<Tensor> read = (*bundle)->Read(key);
      refused = absl::IsDataLoss(read.status());
      EXPECT_TRUE(refused || SameBits(read.value(), tensor));
    }
    return refused;
  };
  EXPECT_FALSE(is_refused(index, shard));
  for (size_t i = 0; i < index.size(); ++i) {
    std::string damaged = index;
    damaged[i] ^= 4;
    is_refused(damaged, shard);  // Some bytes are only padding.
    EXPECT_TRUE(is_refused(index.substr(0, i), shard));
  }
  for (size_t i = 0; i < shard.size(); ++i) {
    std::string damaged = shard;
    damaged[i] ^= 4;
    EXPECT_TRUE(is_refused(index, damaged));
    EXPECT_TRUE(is_refused(index, shard.substr(0, i)));
  }
}

TEST_F(CheckpointTest, RefusesEntriesThatLie) {
  using std::string_literals::operator""s;
  const auto read = [](const std::string& a, const std::string& b = "") {
    Table table = {{"", "\x08\x01"}, {"a", a}};
    if (!b.empty()) table["b"] = b;
    const auto bundle = Bundle::Parse(EncodeTable(table), {"12345678"});
    return bundle.ok() ? Text((*bundle)->Read("a")) : Text(bundle.status());
  };
  const std::string floats = "\x08\x01";
  const std::string huge = "\x12\x09\x12\x07\x08\x80\x80\x80\x80\x80\x01";
  EXPECT_THAT(read(floats + huge + "\x28\x08"), HasSubstr("but has 8"));
  EXPECT_THAT(read("\x08\x07" + huge + "\x28\x08"), HasSubstr("do not fit"));
  EXPECT_THAT(read(floats + huge + "\x3a\x02\x0a\0"s), HasSubstr("its parts"));
  EXPECT_THAT(read(floats + "\x28\x7f"), HasSubstr("cut short"));
  EXPECT_THAT(read(floats + "\x18\x01"), HasSubstr("in shard 1 of 1"));
  EXPECT_THAT(read(floats + "\x28\x04", floats + "\x20\x02\x28\x04"),
              HasSubstr("share the bytes"));
  EXPECT_THAT(read("\x08\x0b\x28\x08"), HasSubstr("qint8"));
}

TEST_F(CheckpointTest, ReadsASingleFileOfTensorFlow1) {
  const auto field = [](char number, const std::string& bytes) {
    return std::string{static_cast<char>(number << 3 | 2),
                       static_cast<char>(bytes.size())} +
           bytes;
  };
  // `w` is an int32[3].
  const std::string meta = field(
      1, field(1, field(1, "w") + field(2, field(2, "\x08\x03")) + "\x18\x03"));
  const auto part = [&](char start, char length, const std::string& elements) {
    return field(2, field(1, "w") +
                        field(2, field(1, {'\x08', start, '\x10', length})) +
                        field(3, field(7, elements)));
  };
  const auto read = [&](const std::string& last) {
    const Table table = {{"", meta}, {"a", part(0, 1, "\7")}, {"b", last}};
    EXPECT_TRUE(WriteFileAtomically(prefix_, EncodeTable(table)).ok());
    const auto bundle = OpenCheckpoint(prefix_);
    return Text(bundle.ok() ? (*bundle)->Read("w") : bundle.status());
  };
  EXPECT_EQ(read(part(1, 2, "\5\6")), "[7 5 6]");
  EXPECT_THAT(read(part(1, 2, "\5")), HasSubstr("lacks elements"));
  EXPECT_THAT(read(part(2, 2, "\5\6")), HasSubstr("do not make up"));
  EXPECT_THAT(read(part(0, 2, "\5\6")), HasSubstr("do not make up"));
  EXPECT_THAT(read(""), HasSubstr("which it lacks"));
}

TEST_F(CheckpointTest, AFailedOrKilledSaveLeavesTheOldOne) {
  const auto write = [&](size_t key_bytes, int64_t count) {
    return WriteBundle(prefix_,
                       {{"x", Tensor::Scalar(static_cast<float>(count))},
                        {std::string(key_bytes, 'k'),
                         Tensor::Zeros(DType::kFloat32, {count}).value()}});
  };
  ASSERT_TRUE(write(1, 1).ok());
  const std::vector<std::string> files = Files();
  {
    const FileSizeLimit limit(1000, SIG_IGN);
    EXPECT_FALSE(write(1, 1000).ok());  // In the shard.
    EXPECT_FALSE(write(2000, 2).ok());  // In the index.
  }
  EXPECT_EQ(Stored("x"), "1");
  EXPECT_EQ(Files(), files);
  ASSERT_TRUE(write(1, 3).ok());
  EXPECT_EQ(Stored("x"), "3");
  EXPECT_EQ(Files(), files);

  const auto die_in_the_index = [&] {
    const rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    const FileSizeLimit limit(1000, SIG_DFL);
    write(2000, 4).IgnoreError();
  };
  EXPECT_EXIT(die_in_the_index(), testing::KilledBySignal(SIGXFSZ), "");
  EXPECT_EQ(Stored("x"), "3");
}

TEST_F(CheckpointTest, AFolderIsReplacedWholeAndKeepsWhatIsNotOurs) {
  const auto replace = [&](std::string_view contents, absl::Status outcome) {
    return ReplaceInFolder(
        folder_ + "/m", "last",
        [](std::string_view path) { return path == "old"; },
        [&](const std::string& draft) {
          outcome.Update(WriteFileAtomically(draft + "/last", contents));
          return outcome;
        });
  };
  EXPECT_FALSE(replace("1", absl::AbortedError("")).ok());
  EXPECT_THAT(Files(), IsEmpty());
  ASSERT_TRUE(replace("2", absl::OkStatus()).ok());
  fs::create_directory(folder_ + "/m/notes");
  ASSERT_TRUE(WriteFileAtomically(folder_ + "/m/notes/a", "mine").ok());
  const fs::path start = fs::current_path();
  for (const fs::path& here : {start, fs::path(folder_) / "m"}) {
    fs::current_path(here);
    ASSERT_TRUE(WriteFileAtomically(folder_ + "/m/old", "").ok());
    ASSERT_TRUE(replace(here.native(), absl::OkStatus()).ok());
    EXPECT_FALSE(replace("lost", absl::AbortedError("")).ok());
    EXPECT_EQ(ReadFile(folder_ + "/m/last").value(), here.native());
    EXPECT_THAT(Files(), ElementsAre("m", "m/last", "m/notes", "m/notes/a"));
  }
  EXPECT_TRUE(fs::exists("last"));
  fs::current_path(start);
}

TEST_F(CheckpointTest, ASeriesKeepsWhatIsNotItsOwn) {
  const auto write = [&](const std::string& name) {
    EXPECT_TRUE(WriteBundle(folder_ + "/" + name, {}).ok());
    return folder_ + "/" + name;
  };
  for (const char* name : {"c-1", "c-2", "best-1"}) write(name);
  ASSERT_TRUE(WriteFileAtomically(folder_ + "/checkpoint", R"(
      all_model_checkpoint_paths: ["c-1", "best-1", "c-2"]
      all_model_checkpoint_timestamps: [5, 6, 7]
      last_preserved_timestamp: 5)")
                  .ok());
  const CheckpointSeries series = {folder_, prefix_};
  const std::vector<std::string> kept = series.Read().value();
  EXPECT_THAT(kept, ElementsAre(prefix_ + "-2"));
  EXPECT_THAT(series.Add(kept, write("c-3"), 1).value(),
              ElementsAre(prefix_ + "-3"));
  EXPECT_EQ(LatestCheckpoint(folder_).value(), prefix_ + "-3");
  EXPECT_TRUE(fs::exists(IndexPath(prefix_ + "-1")));
  EXPECT_FALSE(fs::exists(IndexPath(prefix_ + "-2")));
  EXPECT_THAT((CheckpointSeries{folder_, folder_ + "/best"}.Read().value()),
              ElementsAre(folder_ + "/best-1"));
}

TEST_F(CheckpointTest, ARestoreThatDoesNotFitChangesNothing) {
  const auto make = [](const Value& value) {
    return NewVariable(value).value();
  };
  const NamedVariable saved[] = {{"a", make(Floats({1}))},
                                 {"list/0", make(Floats({2}))},
                                 {"list/1", make(Floats({3}))}};
  ASSERT_TRUE(WriteCheckpoint(GraphOfVariables(saved).value(), prefix_).ok());
  const auto restoration = Restoration::Open(IndexPath(prefix_)).value();
  const Restoration::Match fits = {restoration->Find("a"), make(Floats({0}))};
  EXPECT_THAT(
      restoration
          ->Restore({fits,
                     {restoration->Find("list/0"), make(Floats({0, 0}))},
                     {restoration->Find("list/1"), make(IntsConstant({0}))}})
          .message(),
      AllOf(HasSubstr("`list/0` is float32[1] in the checkpoint, but variable "
                      "`Variable` is float32[2]"),
            HasSubstr("is int32[1]")));
  EXPECT_EQ(Held(fits.handle), "[0]");
  ASSERT_TRUE(restoration->Restore({fits}).ok());
  EXPECT_EQ(Held(fits.handle), "[1]");
  EXPECT_THAT(restoration->Unused(),
              ElementsAre("list/0/.ATTRIBUTES/VARIABLE_VALUE",
                          "list/1/.ATTRIBUTES/VARIABLE_VALUE"));
}

TEST_F(CheckpointTest, AnOptimizerGetsItsSlotsWhenTheirVariableComes) {
  const auto adam = [] {
    return Optimizer::New({.rule = AdamRule{.amsgrad = true}}).value();
  };
  const auto step = [](Optimizer& optimizer, const Tensor& w, float gradient) {
    EXPECT_TRUE(optimizer.Apply({Floats({gradient})}, {w}).ok());
    return Held(w);
  };
  const auto first = adam();
  const Tensor w = NewVariable(Floats({1})).value();
  step(*first, w, 5);
  std::vector<NamedVariable> saved = VariablesToSave(*first).value();
  saved.push_back({"w", w});
  ASSERT_TRUE(WriteCheckpoint(GraphOfVariables(saved).value(), prefix_).ok());

  const auto restoration = Restoration::Open(prefix_).value();
  const auto second = adam();
  const Tensor late = NewVariable(Floats({0})).value();
  ASSERT_TRUE(restoration->Restore({}, {{0, second.get()}}).ok());
  ASSERT_TRUE(
      restoration
          ->Restore({{restoration->Find("w"), late}}, {{0, second.get()}})
          .ok());
  EXPECT_THAT(restoration->Unused(), IsEmpty());
  EXPECT_EQ(step(*second, late, -1), step(*first, w, -1));
}

}  // namespace
}  // namespace tfn
