#include "core/runtime/plugins/plugin_kernel.h"

#include <algorithm>

#include "absl/container/fixed_array.h"
#include "core/runtime/inspect/profiler.h"
#include "core/runtime/plugins/abi_program.h"
#include "core/runtime/plugins/host.h"
#include "core/tensor/status.h"

namespace tfn::plugin {
namespace {

constexpr size_t kArgumentsOnStack = 256;
constexpr size_t kListsOnStack = 32;

static_assert(sizeof(CancelFlag) == sizeof(int32_t) &&
              CancelFlag::is_always_lock_free);

}  // namespace

PluginKernel::~PluginKernel() {
  if (!executable_) return;
  device_.Drain();
  device_.table().destroy_executable(*executable_);
}

absl::Status PluginKernel::Compile(tfn_device* device,
                                   absl::Span<int32_t> sharing) {
  for (size_t i = 0; i < program_.inputs.size(); ++i) {
    const Program::Value& input = program_.values[program_.inputs[i]];
    if (input.type.is_list()) {
      ++list_count_;
    } else if (input.weight) {
      weights_.push_back(static_cast<int32_t>(i));
    }
  }
  for (ValueId id : program_.outputs) {
    if (program_.type(id).is_list()) ++list_count_;
  }

  const AbiProgram abi(program_, device_.table().abi_minor);
  absl::InlinedVector<int32_t, 8> agreed(sharing.begin(), sharing.end());
  tfn_executable* executable = nullptr;
  tfn_error error;
  const tfn_status code = device_.table().compile(
      device, abi.get(), agreed.data(), &executable, &error);
  if (code != TFN_OK) {
    const absl::Status status =
        Prefixed(device_.name() + " failed to compile", ToStatus(code, error));
    const Instruction* const culprit =
        error.details ? FollowPath(program_, error.details->node_path)
                      : nullptr;
    return culprit != nullptr ? At(*culprit, status) : status;
  }
  executable_ = executable;
  for (size_t k = 0; k < sharing.size(); ++k) {
    if (agreed[k] != sharing[k]) sharing[k] = -1;
  }
  return absl::OkStatus();
}

inline absl::Status PluginKernel::Call(const tfn_argument* arguments,
                                       size_t input_count,
                                       const CancelFlag& cancel) const {
  const tfn_call call = {.struct_size = sizeof(tfn_call),
                         .argument_stride = sizeof(tfn_argument),
                         .inputs = arguments,
                         .outputs = arguments + input_count,
                         .cancel = reinterpret_cast<const int32_t*>(&cancel)};
  if (Profiler::IsRunning()) [[unlikely]]
    return StartProfiled(call);
  return Start(call);
}

[[gnu::noinline]] absl::Status PluginKernel::StartProfiled(
    tfn_call call) const {
  const Stopwatch stopwatch;
  bool has_timings = false;
  const auto add_timing = [&](std::string_view kernel,
                              absl::Span<const int32_t> path, int64_t start_ns,
                              int64_t duration_ns) {
    const Instruction* const at = FollowPath(program_, path);
    // A device's clock may be off, but its kernels did run during this call.
    const int64_t now_ns = stopwatch.elapsed_ns();
    start_ns = std::clamp<int64_t>(start_ns, 0, now_ns);
    stopwatch.Report({Work::kKernel, kernel, device_.name(),
                      at != nullptr ? at->origin : nullptr},
                     start_ns,
                     std::clamp<int64_t>(duration_ns, 0, now_ns - start_ns));
    has_timings = true;
  };
  tfn_profile profile = {add_timing};
  if (stopwatch.times_kernels()) call.profile = &profile;
  absl::Status status = Start(call);
  if (has_timings || program_.instructions.empty()) return status;
  if (stopwatch.times_kernels()) device_.Drain();
  const Instruction& first = program_.instructions[0];
  std::string name(first.name());
  if (const size_t more = program_.instructions.size() - 1; more > 0) {
    absl::StrAppend(&name, " and ", more, " more");
  }
  stopwatch.Report({Work::kKernel, name, device_.name(), first.origin});
  return status;
}

inline absl::Status PluginKernel::Start(const tfn_call& call) const {
  uint64_t ticket = 0;
  tfn_error error;
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): Compile succeeded.
  tfn_executable* const executable = *executable_;
  const tfn_status code =
      device_.table().run(executable, &call, &ticket, &error);
  if (code != TFN_OK) [[unlikely]]
    return Failure(code, error);
  return ticket == 0 ? absl::OkStatus() : device_.Enqueued(ticket);
}

absl::Status PluginKernel::Run(absl::Span<const Tensor* const> inputs,
                               absl::Span<Tensor* const> outputs,
                               const CancelFlag& cancel) const {
  absl::FixedArray<tfn_argument, kArgumentsOnStack> arguments(inputs.size() +
                                                              outputs.size());
  tfn_argument* next = arguments.data();
  for (const Tensor* each : inputs) *next++ = {{each->address().handle, 0}};
  for (const Tensor* each : outputs) *next++ = {{each->address().handle, 0}};
  for (int32_t i : weights_) {
    const WeightKey key = inputs[i]->weight_key();
    arguments[i].weight_id = key.id;
    arguments[i].weight_version = key.version;
  }
  return list_count_ == 0
             ? Call(arguments.data(), inputs.size(), cancel)
             : CallWithLists(inputs, outputs, arguments.data(), cancel);
}

[[gnu::noinline]] absl::Status PluginKernel::CallWithLists(
    absl::Span<const Tensor* const> inputs, absl::Span<Tensor* const> outputs,
    tfn_argument* arguments, const CancelFlag& cancel) const {
  absl::FixedArray<BoundList, kListsOnStack> lists(list_count_);
  BoundList* end = lists.data();
  for (size_t i = 0; i < inputs.size() + outputs.size(); ++i) {
    const Tensor& tensor =
        i < inputs.size() ? *inputs[i] : *outputs[i - inputs.size()];
    if (tensor.dtype() != DType::kVariant) continue;
    // An output that shares an input's list shares its tfn_list too.
    auto& list = tensor.object<TensorList>();
    BoundList* const bound =
        std::ranges::find(lists.data(), end, &list, &BoundList::list);
    if (bound == end) end++->Bind(list);
    arguments[i].list = &bound->abi;
  }
  absl::Status status = Call(arguments, inputs.size(), cancel);
  for (size_t k = 0; k < outputs.size() && status.ok(); ++k) {
    const tfn_list* const abi = arguments[inputs.size() + k].list;
    if (abi == nullptr) continue;
    auto& list = outputs[k]->object<TensorList>();
    if (abi->length < 0 || abi->length > list.capacity()) {
      return absl::InternalError(absl::StrCat(
          device_.name(), ": the plugin gave a list of length ", abi->length,
          ", with room reserved for ", list.capacity(), " elements"));
    }
    list.set_length(abi->length);
  }
  return status;
}

[[gnu::cold]] absl::Status PluginKernel::Failure(tfn_status code,
                                                 const tfn_error& error) const {
  // A fault of the data reads the same on every device.
  const absl::Status status =
      code == TFN_INVALID_ARGUMENT || code == TFN_CANCELLED
          ? ToStatus(code, error)
          : device_.Failure(code, error);
  const Instruction* const culprit =
      error.details ? FollowPath(program_, error.details->node_path) : nullptr;
  return culprit != nullptr ? At(*culprit, status) : status;
}

size_t PluginKernel::KeptBytes() const {
  const auto kept_bytes = device_.table().kept_bytes;
  return executable_ && kept_bytes != nullptr ? kept_bytes(*executable_) : 0;
}

std::string PluginKernel::Describe() const {
  tfn_text text;
  if (executable_ && device_.table().describe != nullptr) {
    device_.table().describe(*executable_, &text);
  }
  return std::move(text.text);
}

}  // namespace tfn::plugin
