#include "core/runtime/plugins/loader.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "core/runtime/plugins/host.h"
#include "core/tensor/status.h"

namespace tfn::plugin {
namespace {

absl::Status Require(
    std::initializer_list<std::pair<std::string_view, bool>> functions,
    std::string_view who) {
  for (const auto& [name, present] : functions) {
    if (present) continue;
    return FailedPrecondition("its table has no `", name, "` function, which ",
                              who, " needs");
  }
  return absl::OkStatus();
}

absl::StatusOr<tfn_plugin> ReadTable(const tfn_plugin* theirs) {
  if (theirs == nullptr || theirs->struct_size < offsetof(tfn_plugin, name)) {
    return FailedPrecondition(
        "its tfn_plugin_init gave no table, or one whose "
        "struct_size is not set");
  }
  if (theirs->abi_major != TFN_ABI_MAJOR) {
    return FailedPrecondition(
        "it was built for version ", theirs->abi_major, ".", theirs->abi_minor,
        " of the plugin ABI, and this is version ", TFN_ABI_MAJOR, ".",
        TFN_ABI_MINOR, ". Rebuild it against this tracefn's abi.h.");
  }
  tfn_plugin table{};
  std::memcpy(&table, theirs, std::min(theirs->struct_size, sizeof(table)));
  TFN_RETURN_IF_ERROR(
      Require({{"count_devices", table.count_devices != nullptr},
               {"get_device", table.get_device != nullptr},
               {"claim", table.claim != nullptr},
               {"compile", table.compile != nullptr},
               {"destroy_executable", table.destroy_executable != nullptr},
               {"run", table.run != nullptr}},
              "every plugin"));
  return table;
}

absl::Status CheckDevice(const tfn_plugin& table, const tfn_device_info& info) {
  const std::string_view type = info.type != nullptr ? info.type : "";
  if (type.empty() ||
      type.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") !=
          std::string_view::npos) {
    return FailedPrecondition("its device type \"", type,
                              "\" is not made of capitals, digits and \"_\"");
  }
  if ((info.flags & TFN_DEVICE_HOST_MEMORY) != 0) return absl::OkStatus();
  return Require({{"allocate", table.allocate != nullptr},
                  {"deallocate", table.deallocate != nullptr},
                  {"upload", table.upload != nullptr},
                  {"download", table.download != nullptr},
                  {"copy", table.copy != nullptr}},
                 "a device without TFN_DEVICE_HOST_MEMORY");
}

}  // namespace

absl::StatusOr<void*> OpenLibrary(const std::string& path) {
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library != nullptr) return library;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps it for each thread.
  return FailedPrecondition("it does not load as a library: ", dlerror());
}

absl::StatusOr<Offer> InitPlugin(void* library, const tfn_host& host) {
  const auto init = reinterpret_cast<decltype(&tfn_plugin_init)>(
      dlsym(library, "tfn_plugin_init"));
  if (init == nullptr) {
    return FailedPrecondition(
        "it is not a tracefn plugin, as it does not export tfn_plugin_init");
  }
  Offer offer;
  TFN_ASSIGN_OR_RETURN(offer.table, ReadTable(init(&host)));

  tfn_error error;
  size_t count = 0;
  tfn_status code = offer.table.count_devices(&count, &error);
  if (code != TFN_OK) return ToStatus(code, error);
  if (count == 0) return absl::UnavailableError("it has no device to offer");
  for (size_t i = 0; i < count; ++i) {
    tfn_device_info info = {.struct_size = sizeof(tfn_device_info)};
    code = offer.table.get_device(i, &info, &error);
    if (code != TFN_OK) return ToStatus(code, error);
    TFN_RETURN_IF_ERROR(CheckDevice(offer.table, info));
    offer.devices.push_back(info);
  }
  return offer;
}

}  // namespace tfn::plugin
