#include "core/runtime/plugins/host.h"

#include <algorithm>

#include "core/tensor/status.h"
#include "core/threads/cancel.h"

namespace tfn::plugin {
namespace {

void SetError(tfn_error* error, const char* message, const int32_t* node_path,
              size_t path_length) noexcept {
  error->details = std::make_unique<tfn_error::Details>(tfn_error::Details{
      message != nullptr ? message : "", {node_path, node_path + path_length}});
}

void AppendText(tfn_text* text, const char* more) noexcept {
  if (more != nullptr) text->text += more;
}

tfn_status ReserveList(tfn_list* abi, int64_t capacity,
                       tfn_error* error) noexcept {
  auto& bound = *reinterpret_cast<BoundList*>(abi);
  TensorList& list = *bound.list;
  const int64_t length = abi->length;
  list.set_length(std::clamp<int64_t>(length, 0, list.capacity()));
  const absl::Status status = list.Reserve(capacity);
  if (!status.ok()) {
    SetError(error, std::string(status.message()).c_str(), nullptr, 0);
    return status.raw_code();
  }
  bound.Bind(list);
  abi->length = length;
  return TFN_OK;
}

void AddFigure(tfn_figures* figures, int32_t kind, const char* name,
               int64_t value) noexcept {
  if (name == nullptr ||
      (kind != TFN_FIGURE_LIMIT && kind != TFN_FIGURE_COUNTER)) {
    return;
  }
  figures->figures.push_back({kind == TFN_FIGURE_COUNTER, name, value});
}

void AddTiming(tfn_profile* profile, const char* kernel,
               const int32_t* node_path, size_t path_length, int64_t start_ns,
               int64_t duration_ns) noexcept {
  profile->add_timing(kernel != nullptr ? kernel : "", {node_path, path_length},
                      start_ns, duration_ns);
}

int32_t AskMustStop(const tfn_call* call) noexcept {
  return MustStop(*reinterpret_cast<const CancelFlag*>(call->cancel)) ? 1 : 0;
}

}  // namespace

void BoundList::Bind(TensorList& to) {
  list = &to;
  abi = {.struct_size = sizeof(tfn_list),
         .storage = {to.address().handle, to.address().offset},
         .length = to.length(),
         .capacity = to.capacity()};
}

tfn_host MakeHost(int32_t (*thread_count)()) {
  return {.struct_size = sizeof(tfn_host),
          .abi_major = TFN_ABI_MAJOR,
          .abi_minor = TFN_ABI_MINOR,
          .set_error = SetError,
          .append_text = AppendText,
          .reserve_list = ReserveList,
          .thread_count = thread_count,
          .add_figure = AddFigure,
          .add_timing = AddTiming,
          .must_stop = AskMustStop};
}

absl::Status ToStatus(tfn_status code, const tfn_error& error) {
  constexpr auto kLastCode =
      static_cast<tfn_status>(absl::StatusCode::kUnauthenticated);
  const bool known = code > 0 && code <= kLastCode;
  const bool explained =
      error.details != nullptr && !error.details->message.empty();
  return {
      known ? static_cast<absl::StatusCode>(code) : absl::StatusCode::kInternal,
      explained               ? error.details->message
      : code == TFN_CANCELLED ? "the run was cancelled"
                              : absl::StrCat("the plugin failed with status ",
                                             code, " and gave no reason")};
}

}  // namespace tfn::plugin
