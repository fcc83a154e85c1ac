// The GPU plugin.

#include "backends/vulkan/device.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk.h"

const tfn_plugin* tfn_plugin_init(const tfn_host* host) {
  return tracefn::sdk::MakePlugin(host, "vulkan", tfn::vulkan::MakeDevices);
}
