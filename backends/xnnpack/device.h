// The CPU backend. docs/cpu_backend.md describes it.

#ifndef BACKENDS_XNNPACK_DEVICE_H_
#define BACKENDS_XNNPACK_DEVICE_H_

#include "core/plugin/sdk.h"

namespace tfn::cpu {

// The one device, of type "CPU".
tracefn::sdk::Devices MakeDevices();

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_DEVICE_H_
