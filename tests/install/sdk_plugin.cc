// The smallest plugin that uses the C++ SDK: its device takes no work.

#include <memory>
#include <span>

#include "core/plugin/sdk.h"

namespace {

namespace sdk = tracefn::sdk;

class Idle : public sdk::Device {
 public:
  Idle() : Device({"IDLE", "Takes no work", TFN_DEVICE_HOST_MEMORY}) {}

  const char* Refusal(const sdk::Program&, const sdk::Node&) const override {
    return "it is idle";
  }
  std::unique_ptr<sdk::Executable> Compile(sdk::Program,
                                           std::span<int32_t>) override {
    throw sdk::Error(TFN_INTERNAL, "nothing was claimed");
  }
};

}  // namespace

const tfn_plugin* tfn_plugin_init(const tfn_host* host) {
  return sdk::MakePlugin(host, "idle", [] {
    sdk::Devices devices;
    devices.push_back(std::make_unique<Idle>());
    return devices;
  });
}
