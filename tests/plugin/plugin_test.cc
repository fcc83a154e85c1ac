// The loader, the registry and the ABI, with real libraries.

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>

#include "core/program/program_builder.h"
#include "core/runtime/devices.h"
#include "core/runtime/executable.h"
#include "core/runtime/thread_count.h"
#include "core/tensor/cgroup.h"
#include "core/tensor/elements.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor_list.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

// NOLINTBEGIN(concurrency-mt-unsafe): these tests have one thread.

namespace tfn {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

std::string PathOf(const std::string& variant) {
  return "tests/plugin/lib" + variant + ".so";
}

const Device& Load(const std::string& variant) {
  return *LoadPlugin(PathOf(variant)).value()[0];
}

fs::path NewFolder(const std::string& name) {
  const fs::path folder = fs::path(::testing::TempDir()) / name;
  fs::create_directories(folder);
  return folder;
}

bool IsLoaded(const fs::path& file) {
  return dlopen(file.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr;
}

const Origin* Line(int number) {
  static const Origin first = {"Outer", "", {"model.py", 1}};
  static const Origin second = {"Inner", "", {"model.py", 2}};
  return number == 1 ? &first : &second;
}

Program OneOp(tfn_op op, int line = 1, bool weight = false) {
  ProgramBuilder builder;
  builder.set_origin(Line(line));
  return builder.Finish(
      {prim::Unary(op, builder.Input({DType::kFloat32}, weight))});
}

std::unique_ptr<Executable> Compile(Program program, const Device& device) {
  return Executable::Compile(std::move(program), {.device = &device}).value();
}

absl::StatusOr<Tensor> Call(const Executable& executable,
                            const std::vector<Tensor>& inputs) {
  std::vector<Argument> arguments;
  for (const Tensor& input : inputs) arguments.push_back(Argument::Lend(input));
  Tensor output;
  TFN_RETURN_IF_ERROR(executable.Run(arguments, {&output, 1}, CancelFlag(0)));
  if (output.dtype() == DType::kVariant)
    return output.object<TensorList>().Stack();
  return output;
}

// The result as text, or else the error.
std::string Show(Program program, const Device& device,
                 const std::vector<Tensor>& inputs = {Tensor::Scalar(2.0f)}) {
  absl::StatusOr<Tensor> result =
      Call(*Compile(std::move(program), device), inputs);
  if (result.ok()) result = result->In(nullptr);
  return result.ok() ? FormatElements(*result) : result.status().ToString();
}

TEST(Loader, SaysWhatIsWrongWithAFile) {
  for (const auto& [variant, reason] : {
           std::pair{"Absent", "No such file"},
           {"NoPlugin", "does not export tfn_plugin_init"},
           {"NextMajor",
            "built for version 2.0 of the plugin ABI, and this is version 1."},
           {"NoTable", "gave no table"},
           {"NoRun", "no `run` function"},
           {"NoMemoryFunctions", "no `upload` function"},
           {"NoDevice", "no driver is installed"},
           {"BadType", "device type \"tiny/0\""},
       }) {
    for (int attempt = 0; attempt < 2; ++attempt) {
      EXPECT_THAT(LoadPlugin(PathOf(variant)).status().message(),
                  AllOf(HasSubstr(PathOf(variant)), HasSubstr(reason)));
    }
  }
  const fs::path text = NewFolder("text") / "notes.so";
  std::ofstream(text) << "not a library";
  EXPECT_THAT(LoadPlugin(text.string()).status().message(),
              HasSubstr("does not load as a library"));
}

TEST(Loader, LoadsAFileOnceAndNumbersDevicesOn) {
  const Device& sound = Load("Sound");
  EXPECT_THAT(LoadPlugin(fs::canonical(PathOf("Sound")).string()).value(),
              ElementsAre(&sound));
  const Device& other = Load("ShortTable");
  EXPECT_THAT(other.name(),
              AllOf(StartsWith("/device:TINY:"), Not(sound.name())));
  EXPECT_EQ(FindDevice(other.name()).value(), &other);
}

TEST(Loader, IgnoresWhatLiesBeyondAShortTable) {
  const Device& device = Load("ShortTable");
  EXPECT_EQ(Show(OneOp(TFN_OP_NEG), device), "-2");
  EXPECT_THAT(Compile(OneOp(TFN_OP_NEG), device)->Explain(),
              AllOf(HasSubstr(device.name()), Not(HasSubstr("values"))));
}

TEST(Registry, LoadsOnlyThePluginThatItNeeds) {
  const fs::path folder = NewFolder("two plugins");
  fs::copy_file(PathOf("LongTable"), folder / "libtracefn_xnnpack.so");
  fs::copy_file(PathOf("NoDevice"), folder / "libtracefn_vulkan.so");
  setenv("TRACEFN_PLUGIN_PATH", ("/no/such/folder::" + folder.string()).c_str(),
         1);
  setenv("TRACEFN_DEVICE", "a:b", 1);
  EXPECT_THAT(DefaultDevice().status().message(),
              StartsWith("TRACEFN_DEVICE: \"a:b\""));
  unsetenv("TRACEFN_DEVICE");
  const Device* const cpu = DefaultDevice().value();
  for (const char* name :
       {"/CPU:0", "cpu:0", "CPU", "/device:CPU:0", "/device:cpu:*",
        "/job:localhost/replica:0/task:0/device:CPU:0"}) {
    EXPECT_EQ(FindDevice(name).value(), cpu) << name;
  }
  EXPECT_EQ(Show(OneOp(TFN_OP_NEG), *cpu), "-2");
  EXPECT_FALSE(IsLoaded(folder / "libtracefn_vulkan.so"));

  EXPECT_THAT(
      FindDevice("/GPU:0").status().message(),
      AllOf(HasSubstr("no device /device:GPU:0"), HasSubstr("/device:CPU:0"),
            HasSubstr(folder.string()), HasSubstr("no driver is installed")));
  std::vector<absl::Status> problems;
  EXPECT_THAT(ListDevices(&problems), ::testing::Contains(cpu));
  EXPECT_EQ(problems.size(), 1);
  unsetenv("TRACEFN_PLUGIN_PATH");
}

TEST(Registry, NeverSearchesTheWorkingDirectory) {
  const fs::path folder = NewFolder("here");
  fs::copy_file(PathOf("Sound"), folder / "libtracefn_here.so");
  const fs::path before = fs::current_path();
  fs::current_path(folder);
  setenv("TRACEFN_PLUGIN_PATH", ":.:", 1);
  EXPECT_THAT(FindDevice("HERE").status().message(),
              HasSubstr("relative folder"));
  EXPECT_FALSE(IsLoaded(folder / "libtracefn_here.so"));
  unsetenv("TRACEFN_PLUGIN_PATH");
  fs::current_path(before);
}

TEST(Registry, FindsAPluginBesideTheProgram) {
  EXPECT_EQ(Show(OneOp(TFN_OP_NEG), *FindDevice("/device:EXAMPLE:0").value()),
            "-2");
  EXPECT_EQ(FindDevice("reference").value(), &ReferenceDevice());
}

TEST(Registry, RefusesMalformedNames) {
  for (const char* name :
       {"", "/", "CPU:x", "CPU:-1", "/job:worker/CPU:0", "/CPU:0/GPU:0"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(FindDevice(name).status())) << name;
  }
}

TEST(Abi, ReportsFailuresAtTheUsersLine) {
  const Device& device = Load("Sound");
  EXPECT_EQ(Executable::Compile(OneOp(TFN_OP_SIN), {.device = &device})
                .status()
                .ToString(),
            "INTERNAL: model.py:1: Outer: " + device.name() +
                " failed to compile: the compiler broke");
  EXPECT_EQ(Show(OneOp(TFN_OP_LOG), device),
            "UNAVAILABLE: " + device.name() + ": the device is lost");
  EXPECT_THAT(Show(OneOp(TFN_OP_COS), device),
              AllOf(StartsWith("INTERNAL"),
                    HasSubstr("status 1234 and gave no reason")));

  ProgramBuilder builder;
  builder.set_origin(Line(1));
  const Term condition = builder.Input({DType::kBool});
  const Term x = builder.Input({DType::kFloat32});
  const auto outputs = builder.EmitWithRegions(
      TFN_OP_IF, {condition, x}, {OneOp(TFN_OP_NEG), OneOp(TFN_OP_NEG, 2)},
      {x.type()});
  EXPECT_EQ(Show(builder.Finish(outputs), device,
                 {Tensor::Scalar(false), Tensor::Scalar(2.0f)}),
            "INVALID_ARGUMENT: model.py:2: Inner: bad data");
}

TEST(Abi, HidesStringsAndUnusedValues) {
  ProgramBuilder builder;
  const Term text = builder.Input({DType::kString});
  builder.Scalar(DType::kFloat32, 1);
  const Term result =
      -prim::Cast(prim::Equal(text + text, text), DType::kFloat32);
  const Program program = builder.Finish({result});
  const Device& device = Load("Sound");
  const std::vector<const char*> refusals = device.Claim(program);
  EXPECT_THAT(refusals[0], HasSubstr("strings"));
  EXPECT_THAT(refusals[1], HasSubstr("strings"));
  EXPECT_STREQ(refusals[2], "no casts");
  EXPECT_EQ(refusals[3], nullptr);
  EXPECT_EQ(Show(program, device, {Tensor::Scalar(std::string())}), "-1");

  Program untidy = OneOp(TFN_OP_NEG);
  untidy.AddValue({DType::kString});
  EXPECT_THAT(Compile(untidy, device)->Explain(), HasSubstr("2 values"));
}

TEST(Abi, ShowsCompositesOnlyToPluginsThatHaveThem) {
  const auto negation = [] {
    ProgramBuilder builder;
    return builder.Finish(builder.EmitComposite(
        "negation", {builder.Input({DType::kFloat32})}, {},
        [](absl::Span<const Term> x) { return std::vector{-x[0]}; }));
  };
  ProgramBuilder builder;
  const Program branch = builder.Finish(builder.EmitWithRegions(
      TFN_OP_IF,
      {builder.Input({DType::kBool}), builder.Input({DType::kFloat32})},
      {negation(), negation()}, {{DType::kFloat32}}));
  // Both plugins claim whatever they are shown. The first is of version 1.0.
  for (const Program& program : {negation(), branch}) {
    EXPECT_THAT(Load("Sound").Claim(program)[0], HasSubstr("no composites"));
    EXPECT_EQ(Load("LongTable").Claim(program)[0], nullptr);
  }
  EXPECT_THAT(Compile(negation(), Load("Sound"))->Explain(),
              HasSubstr("kernel of 1 instruction on /device:TINY"));
}

TEST(Abi, LetsAPluginRefuseWhenItCompiles) {
  const Device& device = Load("Sound");
  EXPECT_EQ(Show(OneOp(TFN_OP_FLOOR), device, {Tensor::Scalar(2.5f)}), "2");
  EXPECT_THAT(Compile(OneOp(TFN_OP_FLOOR), device)->Explain(),
              HasSubstr("no floors after all"));
}

TEST(Abi, HidesConstantLists) {
  ProgramBuilder builder(/*fold_shape_work=*/false);
  const Term list =
      builder.Constant(TensorList::OfRows(Tensor::Vector<float>({1, 2, 3})));
  const Term length =
      builder.Emit(TFN_OP_LIST_LENGTH, {list}, {}, {DType::kInt32});
  EXPECT_EQ(Show(builder.Finish({length}), Load("Sound"), {}), "3");
}

TEST(Abi, NamesWeightsAndForgetsThem) {
  const auto executable =
      Compile(OneOp(TFN_OP_NEG, 1, /*weight=*/true), Load("Sound"));
  Tensor weight = Tensor::Scalar(2.0f);
  const uint64_t id = weight.weight_key().id;
  ASSERT_TRUE(weight.Reclaim());
  ASSERT_TRUE(Call(*executable, {weight}).ok());
  EXPECT_THAT(executable->Explain(),
              HasSubstr(absl::StrCat("weight ", id, " version 1;")));
  weight = Tensor();
  EXPECT_THAT(executable->Explain(),
              HasSubstr(absl::StrCat("forgot ", id, ";")));
}

TEST(Abi, KernelsKeepTheirConstants) {
  ProgramBuilder builder(/*fold_shape_work=*/false);
  const Term constant = builder.Scalar(DType::kFloat32, 5);
  const uint64_t id = constant.constant().weight_key().id;
  auto executable = Compile(builder.Finish({-constant}), Load("Sound"));
  const auto witness = Compile(OneOp(TFN_OP_NEG), Load("Sound"));
  const std::string forgot = absl::StrCat("forgot ", id, ";");
  EXPECT_EQ(FormatElements(Call(*executable, {}).value()), "-5");
  EXPECT_THAT(executable->Explain(),
              AllOf(HasSubstr(absl::StrCat("weight ", id, " ")),
                    Not(HasSubstr(forgot))));
  executable.reset();
  EXPECT_THAT(witness->Explain(), HasSubstr(forgot));
}

TEST(Abi, GrowsListsAndChecksTheirLength) {
  const Type type = {DType::kInt32, {}, Type::Kind::kList};
  ProgramBuilder grow;
  const Term list =
      grow.Emit(TFN_OP_LIST_NEW, {grow.Input({DType::kInt32})}, {}, type);
  EXPECT_EQ(Show(grow.Finish({list}), Load("Sound"), {Tensor::Scalar(100)}),
            "[0 1 2 ... 97 98 99]");

  ProgramBuilder lie;
  const Term resized =
      lie.Emit(TFN_OP_LIST_RESIZE,
               {lie.Input(type), lie.Scalar(DType::kInt32, 1)}, {}, type);
  EXPECT_THAT(
      Show(lie.Finish({resized}), Load("Sound"), {AllocateValue(type).value()}),
      HasSubstr("a list of length 1000"));
}

TEST(Abi, ReportsALateErrorOnceWhenAResultIsRead) {
  const Device& device = Load("Queued");
  EXPECT_THAT(Show(OneOp(TFN_OP_EXP), device),
              HasSubstr("a queued run failed"));
  EXPECT_EQ(Show(OneOp(TFN_OP_NEG), device), "-2");
  EXPECT_TRUE(absl::IsResourceExhausted(
      Tensor::Allocate(DType::kFloat32, {100}, device.memory()).status()));
}

TEST(Threads, AreFixedOnceADeviceHasAsked) {
  setenv("TRACEFN_NUM_THREADS", "many", 1);
  EXPECT_THAT(ThreadCount().status().message(), HasSubstr("is \"many\""));
  setenv("TRACEFN_NUM_THREADS", "5", 1);
  EXPECT_EQ(ThreadCount().value(), 5);
  EXPECT_FALSE(SetThreadCount(-1).ok());
  ASSERT_TRUE(SetThreadCount(3).ok());
  EXPECT_EQ(Show(OneOp(TFN_OP_ABS), Load("Sound")), "3");
  EXPECT_TRUE(SetThreadCount(3).ok());
  EXPECT_TRUE(absl::IsFailedPrecondition(SetThreadCount(0)));
  EXPECT_EQ(ThreadCount().value(), 3);
  unsetenv("TRACEFN_NUM_THREADS");
}

TEST(Threads, ObeyTheTightestQuotaAboveThem) {
  const fs::path root = NewFolder("cgroup");
  std::ofstream(root / "own") << "3:cpuset:/c\n2:cpu,cpuacct:/\n0::/a/b\n";
  const auto folders = CgroupFolders("cpu", root / "own", root);
  std::ofstream(NewFolder("cgroup/a/b") / "cpu.max") << "max 100000\n";
  EXPECT_EQ(runtime::CpuQuota(folders), std::nullopt);
  std::ofstream(root / "a/cpu.max") << "250000 100000\n";
  EXPECT_EQ(runtime::CpuQuota(folders), 3);
  std::ofstream(NewFolder("cgroup/cpu") / "cpu.cfs_quota_us") << "200000\n";
  std::ofstream(root / "cpu/cpu.cfs_period_us") << "100000\n";
  EXPECT_EQ(runtime::CpuQuota(folders), 2);
}

}  // namespace
}  // namespace tfn

// NOLINTEND(concurrency-mt-unsafe)
