// The CPU plugin as it runs on a processor without AVX2, for tests.

#include "backends/xnnpack/device.h"
#include "backends/xnnpack/simd/isa.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk.h"

const tfn_plugin* tfn_plugin_init(const tfn_host* host) {
  tfn::cpu::LimitIsa(tfn::cpu::Isa::kPortable);
  return tracefn::sdk::MakePlugin(host, "xnnpack_portable",
                                  tfn::cpu::MakeDevices);
}
