// For tests: the CPU plugin as it runs on a processor with nothing above ISA.

#include "backends/xnnpack/device.h"
#include "backends/xnnpack/simd/isa.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk.h"
#include "xnnpack/hardware-config.h"

const tfn_plugin* tfn_plugin_init(const tfn_host* host) {
  tfn::cpu::LimitIsa(tfn::cpu::Isa::ISA);
  // XNNPACK has no switch for this. It chooses its kernels at their first use.
  if (const xnn_hardware_config* hardware = xnn_init_hardware_config()) {
    const_cast<xnn_hardware_config*>(hardware)->use_x86_avx512f = false;
  }
  return tracefn::sdk::MakePlugin(host, "xnnpack_limited",
                                  tfn::cpu::MakeDevices);
}
