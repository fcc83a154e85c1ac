// A plugin's executable, as the core sees it.

#ifndef CORE_RUNTIME_PLUGINS_PLUGIN_KERNEL_H_
#define CORE_RUNTIME_PLUGINS_PLUGIN_KERNEL_H_

#include <optional>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/plugin/abi.h"
#include "core/runtime/plugins/plugin_device.h"

namespace tfn::plugin {

class PluginKernel final : public Kernel {
 public:
  PluginKernel(const PluginDevice& device, Program program)
      : device_(device), program_(std::move(program)) {}
  PluginKernel(const PluginKernel&) = delete;
  PluginKernel& operator=(const PluginKernel&) = delete;
  ~PluginKernel() override;

  absl::Status Compile(tfn_device* device, absl::Span<int32_t> sharing);

  absl::Status Run(absl::Span<const Tensor* const> inputs,
                   absl::Span<Tensor* const> outputs,
                   const CancelFlag& cancel) const override;
  std::string Describe() const override;
  size_t KeptBytes() const override;

 private:
  // `arguments` has the inputs, and then the outputs.
  absl::Status Call(const tfn_argument* arguments, size_t input_count,
                    const CancelFlag& cancel) const;
  absl::Status Start(const tfn_call& call) const;
  absl::Status StartProfiled(tfn_call call) const;
  absl::Status CallWithLists(absl::Span<const Tensor* const> inputs,
                             absl::Span<Tensor* const> outputs,
                             tfn_argument* arguments,
                             const CancelFlag& cancel) const;
  absl::Status Failure(tfn_status code, const tfn_error& error) const;

  const PluginDevice& device_;
  // Keeps the constants alive, and has the origins for errors.
  const Program program_;
  std::optional<tfn_executable*> executable_;
  absl::InlinedVector<int32_t, 4> weights_;  // Indices of inputs.
  size_t list_count_ = 0;
};

}  // namespace tfn::plugin

#endif  // CORE_RUNTIME_PLUGINS_PLUGIN_KERNEL_H_
