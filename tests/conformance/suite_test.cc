// Proves that the suite can fail, and that its cases are sound.

#include "tests/conformance/suite.h"

#include <string>
#include <utility>

#include "core/runtime/devices.h"
#include "core/runtime/fake_device.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tfn::conformance {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

const Device& Faulty(const std::string& type) {
  EXPECT_TRUE(LoadPlugin("tests/conformance/libfaulty.so").ok());
  return *FindDevice(type).value();
}

// The element-wise cases that the faulty devices claim, made only once.
void NegationCases(const Check& check) {
  static const std::vector<Case> cases = [] {
    std::vector<Case> kept;
    ElementwiseCases([&](const Case& each) {
      if (each.name.starts_with("neg float32")) kept.push_back(each);
    });
    return kept;
  }();
  for (const Case& each : cases) check(each);
}

TEST(Suite, PassesASoundDeviceAndReportsItsClaims) {
  const Report report = RunSuite(Faulty("SOUND"), {});
  EXPECT_THAT(report.failures, IsEmpty());
  EXPECT_THAT(report.claims, HasSubstr("neg               float32 (some)\n"));
  EXPECT_THAT(report.claims, HasSubstr("matmul            refused\n"));
}

TEST(Suite, PassesADeviceThatClaimsEverything) {
  const FakeDevice device;
  EXPECT_THAT(RunSuite(device, {.require_float32 = true}).failures, IsEmpty());
}

void ExpectRowsFit(const Program& program) {
  for (const Instruction& instruction : program.instructions) {
    const sdk::Primitive& row = sdk::PrimitiveOf(instruction.op);
    if (row.arity != sdk::Primitive::kVariadic)
      EXPECT_EQ(instruction.inputs.size(), row.arity) << row.name;
    const auto is_data = [&](ValueId id) {
      return IsIn(program.type(id).dtype, row.dtypes);
    };
    if (row.dtypes != kReals) {
      EXPECT_TRUE(is_data(instruction.inputs.empty() ? instruction.outputs[0]
                                                     : instruction.inputs[0]))
          << row.name;
    }
    for (const Program& region : instruction.regions) ExpectRowsFit(region);
  }
}

TEST(Suite, AgreesWithTheTableOfPrimitives) {
  for (Family family : Options().families)
    family([](const Case& each) { ExpectRowsFit(each.program); });
}

// This is mostly a test of the executor.
TEST(Suite, PassesADeviceThatClaimsSomeThings) {
  for (tfn_op parity : {0, 1}) {
    FakeDevice device;
    device.own_memory = parity == 0;
    for (tfn_op op = parity; op < sdk::kPrimitiveLimit; op += 2) {
      device.refused.insert(op);
    }
    device.refused.insert(TFN_OP_WHILE);
    const Options options = {.families = {ControlCases, RandomCases}};
    EXPECT_THAT(RunSuite(device, options).failures,
                Each(StartsWith("the suite has no case")));
    EXPECT_EQ(device.live_blocks, 0);
  }
}

TEST(Suite, CatchesEachFault) {
  for (const auto& [type, complaint] : {
           std::pair{"IDLE", "nothing ran on the plugin"},
           {"ZERO_SIGN", "is 0, not -0"},
           {"LOSES_NAN", "nan ("},
           {"SKIPS_TAIL", "[67]: output 0: element 64 is"},
           {"OVERRUNS", "wrote outside an output"},
           {"UNDERRUNS", "wrote outside an output"},
           {"CHANGES_INPUT", "changed an input"},
           {"STALE_WEIGHT", "after they were rewritten in place"},
           {"BAD_IN_PLACE", "]: in place: output 0"},
           {"DRIFTS", "a second run differs"},
       }) {
    EXPECT_THAT(RunSuite(Faulty(type), {.families = {NegationCases}}).failures,
                Contains(HasSubstr(complaint)))
        << type;
  }
}

TEST(Suite, FailsWhenAPrimitiveHasNoCase) {
  const Report report =
      RunSuite(Faulty("SOUND"), {.families = {NegationCases}});
  EXPECT_THAT(report.failures, Contains("the suite has no case for conv"));
  EXPECT_THAT(report.failures, Not(Contains("the suite has no case for neg")));
  EXPECT_THAT(report.failures, Not(Contains(StartsWith("refused"))));
}

TEST(Suite, CanRequireFloat32) {
  const Options options = {.families = {NegationCases},
                           .require_float32 = true};
  EXPECT_THAT(RunSuite(Faulty("SOUND"), options).failures,
              Contains("refused on float32: neg: not a lone negation"));
}

}  // namespace
}  // namespace tfn::conformance
