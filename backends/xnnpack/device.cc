#include "backends/xnnpack/device.h"

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "backends/xnnpack/executable.h"
#include "backends/xnnpack/runtime/weight_cache.h"
#include "backends/xnnpack/simd/isa.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk.h"
#include "core/plugin/sdk_program.h"

namespace tfn::cpu {
namespace {

namespace sdk = tracefn::sdk;

class Device final : public sdk::Device {
 public:
  Device()
      : sdk::Device(
            {"CPU",
             std::string("XNNPACK and Highway, ") + IsaName(CurrentIsa()),
             TFN_DEVICE_HOST_MEMORY}) {}

  // It has every primitive, for every dtype.
  const char* Refusal(const sdk::Program&, const sdk::Node&) const override {
    return nullptr;
  }

  std::unique_ptr<sdk::Executable> Compile(
      sdk::Program program, std::span<int32_t> sharing) override {
    return MakeExecutable(std::move(program), sharing);
  }

  void ForgetWeight(uint64_t weight_id) noexcept override {
    cpu::ForgetWeight(weight_id);
  }
};

}  // namespace

sdk::Devices MakeDevices() {
  sdk::Devices devices;
  devices.push_back(std::make_unique<Device>());
  return devices;
}

}  // namespace tfn::cpu
