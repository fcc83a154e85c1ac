#include "core/plugin/sdk.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

struct tfn_error {
  std::string message;
  std::vector<int32_t> path;
};

namespace tracefn::sdk {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsNull;
using ::testing::StrEq;

std::function<void(const Call&)>& RunBody() {
  static std::function<void(const Call&)> body;
  return body;
}

class FakeExecutable : public Executable {
  uint64_t Run(const Call& call) const override {
    RunBody()(call);
    return 7;
  }
  std::string Describe() const override { return ""; }
};

class FakeDevice : public Device {
 public:
  FakeDevice() : Device({"FAKE", "for tests", TFN_DEVICE_HOST_MEMORY}) {}

  const char* Refusal(const Program&, const Node& node) const override {
    return node.op == TFN_OP_SIN ? "no sines" : nullptr;
  }
  std::unique_ptr<Executable> Compile(Program, std::span<int32_t>) override {
    return std::make_unique<FakeExecutable>();
  }
};

constexpr tfn_host kHost = {
    .struct_size = sizeof(tfn_host),
    .set_error =
        [](tfn_error* error, const char* message, const int32_t* path,
           size_t length) { *error = {message, {path, path + length}}; },
    .reserve_list = [](tfn_list*, int64_t, tfn_error* error) -> tfn_status {
      error->message = "the host's words";
      return TFN_RESOURCE_EXHAUSTED;
    }};

constexpr int64_t kDims[] = {2, 3};
constexpr int32_t kIds[] = {0, 1};
constexpr tfn_value kValues[] = {{TFN_FLOAT32, 0, 2, kDims}, {/*dtype=*/99}};

tfn_program ProgramOf(std::span<const tfn_node> nodes) {
  return {sizeof(tfn_program), 2,
          sizeof(tfn_value),   kValues,
          nodes.size(),        sizeof(tfn_node),
          nodes.data()};
}

class SdkTest : public testing::Test {
 protected:
  SdkTest() { EXPECT_EQ(plugin_.get_device(0, &info_, &error_), TFN_OK); }

  tfn_status Run(std::function<void(const Call&)> body,
                 const tfn_call& call = {}) {
    RunBody() = std::move(body);
    const tfn_program program = ProgramOf({});
    tfn_executable* executable = nullptr;
    EXPECT_EQ(
        plugin_.compile(info_.device, &program, nullptr, &executable, &error_),
        TFN_OK);
    const tfn_status status = plugin_.run(executable, &call, &ticket_, &error_);
    plugin_.destroy_executable(executable);
    return status;
  }

  const tfn_plugin& plugin_ = *MakePlugin(&kHost, "fake", [] {
    Devices devices;
    devices.push_back(std::make_unique<FakeDevice>());
    return devices;
  });
  tfn_device_info info_ = {sizeof(tfn_device_info)};
  tfn_error error_;
  uint64_t ticket_ = 0;
};

TEST_F(SdkTest, RefusesWhatItDoesNotKnowAndWhatHoldsARefusedNode) {
  const tfn_node sine[] = {{TFN_OP_SIN, 1, kIds}};
  const tfn_program region = ProgramOf(sine);
  const tfn_program* regions[] = {&region};
  const tfn_node nodes[] = {
      {TFN_OP_EXP, 1, kIds},
      {kPrimitiveLimit},
      {TFN_OP_ADD, 2, kIds},
      {.op = TFN_OP_IF, .region_count = 1, .regions = regions}};
  const tfn_program program = ProgramOf(nodes);
  const char* refusals[4] = {};
  plugin_.claim(info_.device, &program, refusals);
  EXPECT_THAT(refusals, ElementsAre(IsNull(), HasSubstr("primitive"),
                                    HasSubstr("dtype"), StrEq("no sines")));
}

TEST_F(SdkTest, RefusesCompositesUnlessTheDeviceAsksForThem) {
  const tfn_node sine[] = {{TFN_OP_SIN, 1, kIds, 1, kIds}};
  const tfn_program region = ProgramOf(sine);
  const tfn_program* regions[] = {&region};
  const tfn_node nodes[] = {{.op = TFN_OP_COMPOSITE,
                             .region_count = 1,
                             .regions = regions,
                             .name = "wave"},
                            {.op = TFN_OP_COMPOSITE, .name = "opaque"}};
  const tfn_program program = ProgramOf(nodes);
  const char* refusals[2] = {};
  plugin_.claim(info_.device, &program, refusals);
  EXPECT_THAT(refusals, testing::Each(HasSubstr("composite")));

  const Program copy = Program::Copy(program);
  EXPECT_EQ(copy.nodes[0].name, "wave");
  EXPECT_EQ(copy.nodes[0].definition->nodes[0].op, TFN_OP_SIN);
  EXPECT_TRUE(copy.nodes[0].regions.empty());
  EXPECT_FALSE(CanFail(copy, copy.nodes[0]));
  EXPECT_TRUE(CanFail(copy, copy.nodes[1]));
}

TEST(Primitives, ALaterOneHasNoClass) {
  EXPECT_FALSE(Is(kPrimitiveLimit, ~0u));
  EXPECT_EQ(OpName(kPrimitiveLimit), "");
}

TEST_F(SdkTest, TurnsExceptionsIntoStatuses) {
  EXPECT_EQ(Run([](const Call&) {
              Error error(TFN_INVALID_ARGUMENT, "bad index", {4});
              error.Nest(NodePath{2, 1});
              throw error;
            }),
            TFN_INVALID_ARGUMENT);
  EXPECT_EQ(error_.message, "bad index");
  EXPECT_THAT(error_.path, ElementsAre(2, 1, 4));
  EXPECT_EQ(Run([](const Call&) { throw std::bad_alloc(); }),
            TFN_RESOURCE_EXHAUSTED);
  EXPECT_EQ(Run([](const Call&) { throw std::logic_error("a bug"); }),
            TFN_INTERNAL);
  EXPECT_EQ(error_.message, "a bug");
  EXPECT_EQ(Run([](const Call&) { throw 1; }), TFN_INTERNAL);
}

TEST_F(SdkTest, KeepsTheHostsOwnError) {
  EXPECT_EQ(Run([](const Call& call) { call.ReserveList(nullptr, 1); }),
            TFN_RESOURCE_EXHAUSTED);
  EXPECT_EQ(error_.message, "the host's words");
}

TEST_F(SdkTest, ReadsTheLongerArgumentsOfANewerHost) {
  struct Longer {
    tfn_argument argument;
    int64_t added;
  };
  const Longer inputs[] = {{{.weight_id = 5}, -1}, {{.weight_id = 6}, -1}};
  uint64_t seen = 0;
  EXPECT_EQ(Run([&](const Call& call) { seen = call.input(1).weight_id; },
                {sizeof(tfn_call), sizeof(Longer), &inputs[0].argument}),
            TFN_OK);
  EXPECT_EQ(seen, 6);
  EXPECT_EQ(ticket_, 7);
}

TEST(SdkProgram, ReadsFieldsBeyondTheStrideAsZero) {
  const tfn_value value = {TFN_INT64, 0, 2, kDims, kDims, /*weight_id=*/5};
  const Program copy = Program::Copy(
      {sizeof(tfn_program), 1, offsetof(tfn_value, weight_id), &value});
  EXPECT_EQ(TypeName(copy.values[0].dtype, copy.values[0].dims), "int64[2, 3]");
  EXPECT_EQ(copy.values[0].bytes(), 48);
  EXPECT_EQ(copy.values[0].weight_id, 0);
}

}  // namespace
}  // namespace tracefn::sdk
