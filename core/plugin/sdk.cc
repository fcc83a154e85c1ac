#include "core/plugin/sdk.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <new>
#include <stdexcept>
#include <vector>

#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"

namespace tracefn::sdk {
namespace {

const tfn_host* the_host = nullptr;
Devices (*device_factory)() = nullptr;

// A failure that the host has described itself.
struct HostFailure {
  tfn_status status;
};

// Never destroyed, since other threads may still compute while the process
// exits.
const Devices& TheDevices() {
  static const auto* const devices = new Devices(device_factory());
  return *devices;
}

Device& Unwrap(tfn_device* device) {
  return *reinterpret_cast<Device*>(device);
}

Executable* Unwrap(tfn_executable* executable) {
  return reinterpret_cast<Executable*>(executable);
}

tfn_status ReportCurrentException(tfn_error* error) noexcept {
  const auto report = [&](tfn_status status, const char* message) {
    the_host->set_error(error, message, nullptr, 0);
    return status;
  };
  try {
    throw;
  } catch (const Error& e) {
    the_host->set_error(error, e.what(), e.path().data(), e.path().size());
    return e.status();
  } catch (const HostFailure& e) {
    return e.status;
  } catch (const std::bad_alloc&) {
    return report(TFN_RESOURCE_EXHAUSTED, "out of memory");
  } catch (const std::length_error&) {
    return report(TFN_RESOURCE_EXHAUSTED, "out of memory");
  } catch (const std::exception& e) {
    return report(TFN_INTERNAL, e.what());
  } catch (...) {
    return report(TFN_INTERNAL, "the plugin threw an unknown exception");
  }
}

template <typename Body>
tfn_status Guard(tfn_error* error, Body body) noexcept {
  try {
    body();
    return TFN_OK;
  } catch (...) {
    return ReportCurrentException(error);
  }
}

const char* Refusal(const Device& device, const Program& program,
                    const Node& node) {
  if (OpName(node.op).empty()) return "the plugin does not know this primitive";
  const auto unknown = [&](int32_t value) {
    return DTypeSize(program.values[value].dtype) == 0;
  };
  if (std::ranges::any_of(node.inputs, unknown) ||
      std::ranges::any_of(node.outputs, unknown)) {
    return "the plugin does not know this dtype";
  }
  for (const Program& region : node.regions) {
    for (const Node& inner : region.nodes) {
      if (const char* reason = Refusal(device, region, inner)) return reason;
    }
  }
  return node.op == TFN_OP_COMPOSITE ? device.CompositeRefusal(program, node)
                                     : device.Refusal(program, node);
}

void Claim(tfn_device* device, const tfn_program* program,
           const char** refusals) noexcept {
  try {
    const Program copy = Program::Copy(*program);
    for (size_t i = 0; i < copy.nodes.size(); ++i) {
      refusals[i] = Refusal(Unwrap(device), copy, copy.nodes[i]);
    }
  } catch (...) {
    std::fill_n(refusals, program->node_count,
                "the plugin failed while it read the program");
  }
}

tfn_status CountDevices(size_t* count, tfn_error* error) {
  return Guard(error, [&] { *count = TheDevices().size(); });
}

tfn_status GetDevice(size_t index, tfn_device_info* info, tfn_error* error) {
  return Guard(error, [&] {
    Device* device = TheDevices().at(index).get();
    info->device = reinterpret_cast<tfn_device*>(device);
    info->type = device->info().type.c_str();
    info->description = device->info().description.c_str();
    info->flags = device->info().flags;
  });
}

tfn_status Compile(tfn_device* device, const tfn_program* program,
                   int32_t* sharing, tfn_executable** executable,
                   tfn_error* error) {
  return Guard(error, [&] {
    *executable = reinterpret_cast<tfn_executable*>(
        Unwrap(device)
            .Compile(Program::Copy(*program), {sharing, program->output_count})
            .release());
  });
}

void DestroyExecutable(tfn_executable* executable) {
  delete Unwrap(executable);
}

tfn_status Run(tfn_executable* executable, const tfn_call* call,
               uint64_t* ticket, tfn_error* error) {
  return Guard(error,
               [&] { *ticket = Unwrap(executable)->Run(Call(*call, error)); });
}

tfn_status Allocate(tfn_device* device, size_t bytes, void** handle,
                    tfn_error* error) {
  return Guard(error, [&] { *handle = Unwrap(device).Allocate(bytes); });
}

void Deallocate(tfn_device* device, void* handle) {
  Unwrap(device).Deallocate(handle);
}

tfn_status Upload(tfn_device* device, const void* from, tfn_buffer to,
                  size_t bytes, tfn_error* error) {
  return Guard(error, [&] { Unwrap(device).Upload(from, to, bytes); });
}

tfn_status Download(tfn_device* device, tfn_buffer from, void* to, size_t bytes,
                    tfn_error* error) {
  return Guard(error, [&] { Unwrap(device).Download(from, to, bytes); });
}

tfn_status Copy(tfn_device* device, tfn_buffer from, tfn_buffer to,
                size_t bytes, tfn_error* error) {
  return Guard(error, [&] { Unwrap(device).Copy(from, to, bytes); });
}

tfn_status Wait(tfn_device* device, uint64_t ticket, tfn_error* error) {
  return Guard(error, [&] { Unwrap(device).Wait(ticket); });
}

void ForgetWeight(tfn_device* device, uint64_t weight_id) {
  Unwrap(device).ForgetWeight(weight_id);
}

void Describe(tfn_executable* executable, tfn_text* text) noexcept {
  try {
    the_host->append_text(text, Unwrap(executable)->Describe().c_str());
  } catch (...) {
    the_host->append_text(text, "the plugin failed to describe this program\n");
  }
}

void Report(tfn_device* device, tfn_figures* figures) noexcept {
  try {
    for (const Device::Figure& figure : Unwrap(device).Figures()) {
      the_host->add_figure(figures, figure.kind, figure.name.c_str(),
                           figure.value);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): a report cannot fail.
  }
}

size_t KeptBytes(tfn_executable* executable) {
  return Unwrap(executable)->KeptBytes();
}

[[noreturn]] void ThrowNoMemoryFunctions() {
  throw Error(TFN_UNIMPLEMENTED, "the device has no memory of its own");
}

}  // namespace

bool Call::MustStop() const {
  if (!is_interrupted()) return false;
  return the_host == nullptr ||
         the_host->struct_size <= offsetof(tfn_host, must_stop) ||
         the_host->must_stop(&call_) != 0;
}

void Call::ReserveList(tfn_list* list, int64_t capacity) const {
  const tfn_status status = the_host->reserve_list(list, capacity, error_);
  if (status != TFN_OK) throw HostFailure{status};
}

void Call::AddTiming(const std::string& kernel, std::span<const int32_t> path,
                     int64_t start_ns, int64_t duration_ns) const {
  if (!profiling()) return;
  the_host->add_timing(call_.profile, kernel.c_str(), path.data(), path.size(),
                       start_ns, duration_ns);
}

void* Device::Allocate(size_t) { ThrowNoMemoryFunctions(); }
void Device::Upload(const void*, tfn_buffer, size_t) {
  ThrowNoMemoryFunctions();
}
void Device::Download(tfn_buffer, void*, size_t) { ThrowNoMemoryFunctions(); }
void Device::Copy(tfn_buffer, tfn_buffer, size_t) { ThrowNoMemoryFunctions(); }

const tfn_plugin* MakePlugin(const tfn_host* host, const char* name,
                             Devices (*make_devices)()) {
  the_host = host;
  device_factory = make_devices;
  static const tfn_plugin table = {
      .struct_size = sizeof(tfn_plugin),
      .abi_major = TFN_ABI_MAJOR,
      .abi_minor = TFN_ABI_MINOR,
      .name = name,
      .count_devices = CountDevices,
      .get_device = GetDevice,
      .claim = Claim,
      .compile = Compile,
      .destroy_executable = DestroyExecutable,
      .run = Run,
      .allocate = Allocate,
      .deallocate = Deallocate,
      .upload = Upload,
      .download = Download,
      .copy = Copy,
      .wait = Wait,
      .forget_weight = ForgetWeight,
      .describe = Describe,
      .report = Report,
      .kept_bytes = KeptBytes,
  };
  return &table;
}

int HostThreadCount() {
  return the_host == nullptr ? 1 : std::max(1, the_host->thread_count());
}

}  // namespace tracefn::sdk
