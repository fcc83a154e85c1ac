// What the CPU plugin promises beyond right answers, which the conformance
// suite checks.

#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <map>
#include <optional>
#include <thread>
#include <vector>

#include "core/runtime/devices.h"
#include "core/runtime/inspect/profiler.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/cpu/test_programs.h"

namespace tfn::conformance {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;

using ::testing::HasSubstr;
using ::testing::Not;

// More than one, whatever the machine has.
[[maybe_unused]] const bool kThreadsSet = SetThreadCount(3).ok();

std::string Plan(CaseBuilder& c, absl::Span<const Term> outputs) {
  return Compiled(c.Finish(outputs)).Describe();
}

// The plugin keeps to its own kernels on a processor without AVX2.
std::string WeightedMethod() {
  return Cpu().description().ends_with("portable") ? "(GEMM, packed weights)"
                                                   : "(XNNPACK)";
}

std::vector<float> FloatsOf(const Tensor& tensor) {
  const auto* first = static_cast<const float*>(tensor.raw());
  return {first, first + tensor.num_elements()};
}

std::vector<float> ResultOf(Compiled& compiled) {
  EXPECT_TRUE(compiled.Run().ok());
  return FloatsOf(compiled.output());
}

TEST(CpuPlugin, FusesLayerNormAndSoftmaxIntoOneLoopWithNoTemporaries) {
  CaseBuilder c("norm");
  const std::string tile =
      Cpu().description().ends_with("portable") ? "512" : "1024";
  EXPECT_EQ(
      Plan(c, {Softmax(LayerNorm(c.Floats({64, 512})) * Weights(c, {512}))}),
      "fused [64, (512)] reduce_add div sub mul reduce_add div add rsqrt mul "
      "mul reduce_max sub exp reduce_add div (tiles of " +
          tile + ")\narena: 64 bytes\n");
}

TEST(CpuPlugin, ClaimsTheSoftmaxOfManyLongRows) {
  const auto softmax = [](const Dims& shape) {
    CaseBuilder c("softmax");
    return c.Finish({SoftmaxComposite(c.Floats(shape))});
  };
  for (const Dims& shape : {Dims{64, 512}, {1, 20000}, {16, 0}})
    EXPECT_NE(Cpu().Claim(softmax(shape).program)[0], nullptr);
  const Case vocabulary = softmax({16, 20000});
  EXPECT_EQ(Cpu().Claim(vocabulary.program)[0], nullptr);
  EXPECT_THAT(Compiled(vocabulary).Describe(),
              testing::StartsWith("softmax float32[16, 20000]\narena: "));
}

TEST(CpuPlugin, ChoosesAKernelForEachKindOfProduct) {
  const auto dense = [](int64_t rows, bool weights) {
    CaseBuilder c("dense");
    const Term w = weights ? Weights(c, {32, 48}) : c.Floats({32, 48});
    return Plan(
        c, {Relu(prim::MatMul(c.Floats({rows, 32}), w) + Weights(c, {48}))});
  };
  EXPECT_THAT(
      dense(8, true),
      HasSubstr("matmul float32[8, 48] + bias + clamp (GEMM, packed weights)"));
  EXPECT_THAT(dense(8, false), HasSubstr("+ bias + clamp (GEMM)"));
  EXPECT_THAT(dense(1, true), HasSubstr("+ bias + clamp (mat-vec)"));

  const auto convolution = [](int64_t stride) {
    CaseBuilder c("convolution");
    const Window w = SameWindow({1, 16, 16, 16}, 32, 3, stride);
    return Plan(c, {Convolve(c.Floats(w.image), Weights(c, w.filter()), w)});
  };
  EXPECT_THAT(convolution(1), HasSubstr("(Winograd)"));
  EXPECT_THAT(convolution(2), HasSubstr(WeightedMethod()));
}

TEST(CpuPlugin, ReadsTransposedOperandsOfAProductInPlace) {
  CaseBuilder c("attention");
  const Term q = prim::Transpose(c.Floats({20, 4, 8}), {1, 0, 2});
  const Term k = prim::Transpose(c.Floats({20, 4, 8}), {1, 2, 0});
  EXPECT_THAT(Plan(c, {prim::MatMul(q, k)}), Not(HasSubstr("copy")));
}

// The weight is changed behind the host's back, so a result of the old weight
// shows that its packed copy was used.
TEST(CpuPlugin, PacksAWeightOnceForAllBatchSizes) {
  const Tensor weight = CaseBuilder("weight").Fill(DType::kFloat32, {32, 48});
  const auto first_row = [&](int64_t rows) {
    CaseBuilder c("dense");
    const Tensor ones =
        Tensor::Of<float>({rows, 32}, std::vector<float>(rows * 32, 1));
    // Each program has a bias of its own, with the same contents.
    const Term bias = Weights(c, {48});
    Compiled compiled(c.Finish(
        {prim::MatMul(c.Input(ones), c.builder().Constant(weight)) + bias}));
    std::vector<float> result = ResultOf(compiled);
    result.resize(48);
    return result;
  };
  const std::vector<float> before = first_row(2);
  std::fill_n(static_cast<float*>(const_cast<void*>(weight.raw())), 32 * 48, 0);
  EXPECT_EQ(first_row(9), before);
  EXPECT_NE(first_row(1), before);  // A mat-vec reads the weight itself.
}

TEST(CpuPlugin, OverwritesAnInputOnlyWhereThatIsSafe) {
  CaseBuilder c("update");
  const Term w = c.Floats({40, 40});
  const Term m = c.Floats({40, 40});
  const Term v = c.Floats({40, 40});
  const Term next = m * 0.5 + w;
  const Compiled compiled(
      c.Finish({w - next * m, next, v + prim::Transpose(v, {1, 0})}),
      {0, 1, 2});
  EXPECT_THAT(compiled.sharing(), ElementsAre(0, 1, -1));
}

TEST(CpuPlugin, ComputesALoopsInvariantsBeforeIt) {
  CaseBuilder c("loop");
  const Terms out =
      Counted({c.Int(0), c.Floats({4}), c.Floats({4}), c.Int(3)},
              [](const Terms& v) { return Terms{v[1] * prim::Exp(v[2])}; });
  EXPECT_THAT(Plan(c, out), AllOf(testing::StartsWith("fused [4] exp\nloop:\n"),
                                  HasSubstr("  fused [4] mul\n")));
}

TEST(CpuPlugin, LeavesOutWhatOnlyAnEmptyResultReads) {
  CaseBuilder c("empty rows");
  EXPECT_THAT(Plan(c, {Softmax(c.Floats({int64_t{1} << 45, 0}))}),
              Not(HasSubstr("fused")));
}

Case CountTo(int32_t limit) {
  CaseBuilder c("count");
  return c.Finish(
      Counted({c.Int(0), c.Int(limit)}, [](const Terms&) { return Terms{}; }));
}

TEST(CpuPlugin, GeneratesCodeOnlyOnceALoopIsHot) {
  Compiled compiled(CountTo(300));
  ASSERT_TRUE(compiled.Run().ok());
  EXPECT_THAT(compiled.Describe(), Not(HasSubstr("native")));
  for (int i = 0; i < 20; ++i) {
    ASSERT_TRUE(compiled.Run().ok());
    ASSERT_EQ(*static_cast<const int32_t*>(compiled.output().raw()), 300);
  }
  EXPECT_THAT(compiled.Describe(), HasSubstr("native"));
}

TEST(CpuPlugin, TimesEachTaskInEachIteration) {
  CaseBuilder c("timed");
  Compiled compiled(c.Finish(
      Counted({c.Int(0), c.Floats({8, 8}), c.Int(5)}, [](const Terms& v) {
        return Terms{prim::Exp(prim::MatMul(v[1], v[1]) * 0.01)};
      })));
  ASSERT_TRUE(compiled.Run().ok());
  const std::vector<float> want = FloatsOf(compiled.TakeOutput(1));
  const auto profiler = Profiler::Start({}).value();
  ASSERT_TRUE(compiled.Run().ok());
  EXPECT_EQ(FloatsOf(compiled.output(1)), want);
  const Profile profile = profiler->Snapshot();
  std::map<std::string, int64_t> counts;
  for (const Profile::Item& item : profile.items) {
    counts[item.name] = item.count;
    EXPECT_GT(item.own_ns, 0);
  }
  const decltype(counts) want_counts = {{"matmul float32[8, 8] (GEMM)", 5},
                                        {"fused [64] mul exp", 5},
                                        {"fused [] add", 5},
                                        {"fused [] lt", 6}};
  EXPECT_EQ(counts, want_counts);
}

TEST(CpuPlugin, CancelsAnEndlessLoopInEitherTier) {
  CaseBuilder c("endless");
  Compiled compiled(c.Finish(While(
      {c.Int(0)}, [](const Terms& v) { return Terms{prim::Equal(v[0], v[0])}; },
      [](const Terms& v) { return Terms{v[0] + 1}; })));
  CancelFlag cancel = 1;
  EXPECT_EQ(compiled.Run(cancel).code(), absl::StatusCode::kCancelled);
  cancel = 0;
  std::jthread canceller([&] {
    while (compiled.Describe().find("native") == std::string::npos)
      std::this_thread::yield();
    cancel = 1;
  });
  EXPECT_EQ(compiled.Run(cancel).code(), absl::StatusCode::kCancelled);
}

// A sanitizer has threads and a heap of its own, which these tests would trip
// over.
#if !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)

Case LargeProduct() {
  CaseBuilder c("large");
  return c.Finish(
      {prim::Exp(prim::MatMul(c.Floats({300, 200}), Weights(c, {200, 300})))});
}

int64_t ThreadsOfThisProcess() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"),
                       {});
}

TEST(CpuPlugin, AForkedChildStartsItsOwnThreadsAndOnlyForLargeWork) {
  ASSERT_TRUE(kThreadsSet);
  Compiled large(LargeProduct());
  const std::vector<float> want = ResultOf(large);
  const auto child = [&] {
    Compiled small(CountTo(10));
    if (!small.Run().ok() || ThreadsOfThisProcess() != 1) _exit(1);
    if (ResultOf(large) != want) _exit(2);
    _exit(ThreadsOfThisProcess() == 3 ? 0 : 3);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

int64_t HeapInUse() {
  const struct mallinfo2 info = mallinfo2();
  return static_cast<int64_t>(info.uordblks + info.hblkhd);
}

TEST(CpuPlugin, DropsAPackedCopyWithItsWeight) {
  // Winograd's copy is four times the size of the weight itself.
  const Window w = SameWindow({1, 12, 12, 64}, 64, 3);
  std::optional<Tensor> weight =
      CaseBuilder("weight").Fill(DType::kFloat32, w.filter());
  {
    CaseBuilder c("convolution");
    Compiled compiled(c.Finish(
        {Convolve(c.Floats(w.image), c.builder().Constant(*weight), w)}));
    ASSERT_TRUE(compiled.Run().ok());
  }
  const int64_t before = HeapInUse();
  weight.reset();
  EXPECT_GE(before - HeapInUse(), 3 * NumElements(w.filter()) * 4);
}

TEST(CpuPlugin, ReportsAnArenaThatCannotBeHad) {
  CaseBuilder c("huge");
  const Term everywhere = prim::BroadcastTo(c.Floats({}), {int64_t{1} << 46});
  const Term where = c.builder().Emit(TFN_OP_ARG_REDUCE, {everywhere},
                                      {TFN_OP_MAX, 0}, {DType::kInt64, {1}});
  EXPECT_EQ(Compiled(c.Finish({where})).Run().code(),
            absl::StatusCode::kResourceExhausted);
}

#endif

}  // namespace
}  // namespace tfn::conformance
