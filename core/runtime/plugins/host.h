// The host's side of the types that the ABI leaves opaque, and its table.

#ifndef CORE_RUNTIME_PLUGINS_HOST_H_
#define CORE_RUNTIME_PLUGINS_HOST_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/plugin/abi.h"
#include "core/runtime/device.h"
#include "core/tensor/tensor_list.h"

// NOLINTBEGIN(readability-identifier-naming): the ABI names these.

// One pointer, so that a call that succeeds pays nothing for it.
struct tfn_error {
  struct Details {
    std::string message;
    std::vector<int32_t> node_path;
  };
  std::unique_ptr<Details> details;
};

struct tfn_text {
  std::string text;
};

struct tfn_figures {
  std::vector<tfn::Figure> figures;
};

struct tfn_profile {
  absl::FunctionRef<void(std::string_view kernel,
                         absl::Span<const int32_t> node_path, int64_t start_ns,
                         int64_t duration_ns)>
      add_timing;
};

// NOLINTEND(readability-identifier-naming)

namespace tfn::plugin {

// Every tfn_list that a plugin gets is the `abi` of one of these.
struct BoundList {
  void Bind(TensorList& to);

  tfn_list abi;
  TensorList* list;
};

tfn_host MakeHost(int32_t (*thread_count)());

// What a plugin's function said, when it failed with `code`.
absl::Status ToStatus(tfn_status code, const tfn_error& error);

}  // namespace tfn::plugin

#endif  // CORE_RUNTIME_PLUGINS_HOST_H_
