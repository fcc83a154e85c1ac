// A program made ready to run on the CPU.

#ifndef BACKENDS_XNNPACK_EXECUTABLE_H_
#define BACKENDS_XNNPACK_EXECUTABLE_H_

#include <cstdint>
#include <memory>
#include <span>

#include "core/plugin/sdk.h"
#include "core/plugin/sdk_program.h"

namespace tfn::cpu {

// `sharing` is as in tfn_plugin.compile.
std::unique_ptr<tracefn::sdk::Executable> MakeExecutable(
    tracefn::sdk::Program program, std::span<int32_t> sharing);

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_EXECUTABLE_H_
