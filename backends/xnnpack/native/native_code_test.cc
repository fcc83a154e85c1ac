#include "backends/xnnpack/native/native_code.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <random>
#include <utility>
#include <vector>

#include "backends/xnnpack/runtime/control_steps.h"
#include "backends/xnnpack/runtime/step.h"
#include "backends/xnnpack/simd/element_fn.h"
#include "backends/xnnpack/simd/scalar_ops.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"
#include "gtest/gtest.h"

namespace tfn::cpu {
namespace {

constexpr tfn_dtype kDTypes[] = {TFN_INT32, TFN_INT64, TFN_FLOAT32,
                                 TFN_FLOAT64};
constexpr int kCells = 4;  // Of each dtype, and of bools.
// Further than an instruction's own displacement reaches.
constexpr intptr_t kFar = intptr_t{1} << 33;

using Cells = std::array<std::array<int64_t, kCells>, 5>;

class RandomSteps {
 public:
  explicit RandomSteps(int seed) : random_(seed) {
    for (Cells* cells : {&start_, &constants_}) {
      for (int i = 0; i < kCells; ++i) {
        (*cells)[0][i] = static_cast<uint32_t>(Integer());
        (*cells)[1][i] = Integer();
        (*cells)[2][i] =
            std::bit_cast<uint32_t>(static_cast<float>(Below(99) - 50) / 7);
        (*cells)[3][i] = std::bit_cast<int64_t>((Below(99) - 50) / 7.0);
        (*cells)[4][i] = Below(2);
      }
    }
    constexpr int kCount = 30;
    for (int i = 0; i < kCount; ++i) {
      if (Below(5) > 0) {
        steps_.push_back(Arithmetic());
        continue;
      }
      const Step jumps[] = {JumpStep(), JumpUnlessStep(Cell(4)),
                            RepeatStep(Cell(4), Source(0))};
      steps_.push_back(jumps[Below(3)]);
      steps_.back().on_false = std::min(kCount, i + 1 + Below(4));
    }
  }

  const std::vector<Step>& steps() const { return steps_; }

  // Gives the cells afterwards, and the step that failed.
  template <typename Run>
  std::pair<Cells, const Step*> Outcome(Run run) const {
    Cells cells = start_;
    const auto base = reinterpret_cast<intptr_t>(&cells);
    const intptr_t slots[] = {0, base, base, base - kFar};
    const Step* failed = run(slots);
    // Which NaN comes of two is up to the order of the operands.
    for (int i = 0; i < kCells; ++i) {
      if (std::isnan(std::bit_cast<float>(static_cast<uint32_t>(cells[2][i]))))
        cells[2][i] = -1;
      if (std::isnan(std::bit_cast<double>(cells[3][i]))) cells[3][i] = -1;
    }
    return {cells, failed};
  }

 private:
  int Below(int limit) { return static_cast<int>(random_() % limit); }
  int64_t Integer() {
    return Below(2) == 0 ? Below(70) - 3 : static_cast<int64_t>(random_());
  }

  // Mostly through the fixed slot, but the same cell may be reached in three
  // ways.
  Address Cell(int type) {
    const int32_t slot = Below(3) > 0 ? 1 : 2 + Below(2);
    return {slot, intptr_t{8} * (type * kCells + Below(2) * Below(kCells)) +
                      (slot == 3 ? kFar : 0)};
  }

  Address Source(int type) {
    return Below(3) == 0 ? Address::Absolute(&constants_[type][Below(kCells)])
                         : Cell(type);
  }

  Step Arithmetic() {
    for (;;) {
      const int type = Below(4);
      const tfn_dtype dtype = kDTypes[type];
      if (Below(8) == 0)
        return CopyStep(Cell(type), Source(type),
                        tracefn::sdk::DTypeSize(dtype));
      if (Below(8) == 0) {
        return {FindElementFn({TFN_OP_SELECT, dtype, dtype, 0, true}),
                1,
                Cell(type),
                Source(4),
                Source(type),
                Source(type)};
      }
      if (Below(8) == 0) {
        const tfn_op logic = TFN_OP_AND + Below(3);
        return {FindElementFn({logic, TFN_BOOL, TFN_BOOL, 0, true}), 1, Cell(4),
                Source(4), Source(4)};
      }
      const tfn_op op = TFN_OP_ADD + Below(TFN_OP_LE - TFN_OP_ADD + 1);
      const bool compares = IsComparison(op);
      if (ElementFn fn = FindElementFn(
              {op, dtype, compares ? TFN_BOOL : dtype, 0, true})) {
        return {fn, 1, Cell(compares ? 4 : type), Source(type), Source(type)};
      }
    }
  }

  std::mt19937_64 random_;
  Cells start_, constants_;
  std::vector<Step> steps_;
};

TEST(NativeCode, GivesTheInterpretersBits) {
  int failures = 0;
  for (int seed = 0; seed < 3000; ++seed) {
    const RandomSteps random(seed);
    const auto native = NativeCode::Generate(random.steps(), 1);
    ASSERT_NE(native, nullptr);
    const auto want = random.Outcome(
        [&](const intptr_t* slots) { return RunSteps(random.steps(), slots); });
    ASSERT_EQ(random.Outcome(
                  [&](const intptr_t* slots) { return native->Run(0, slots); }),
              want)
        << seed;
    failures += want.second != nullptr ? 1 : 0;
  }
  // Both ways out were taken often.
  EXPECT_GT(failures, 300);
  EXPECT_LT(failures, 2700);
}

}  // namespace
}  // namespace tfn::cpu
