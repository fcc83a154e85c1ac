#include "core/tensor/memory_limit.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/tensor/cgroup.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

constexpr size_t kMaxBytes = size_t{1} << 60;
constexpr size_t kUnread = std::numeric_limits<size_t>::max();
// No machine has less, so a small program need not ask.
constexpr size_t kLeastMachineBytes = 16 << 20;

constinit std::atomic<size_t> chosen_limit = kUnread;  // 0 if there is none.
constinit std::atomic<size_t> machine_limit = kUnread;
constinit std::atomic<size_t> used = 0;

absl::StatusOr<size_t> LimitInEnvironment() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the library never sets a variable.
  const char* const text = std::getenv("TRACEFN_MEMORY_LIMIT");
  if (text == nullptr || *text == '\0') return 0;
  std::string_view digits = text;
  const size_t unit =
      std::string_view("KMGT").find(absl::ascii_toupper(digits.back())) + 1;
  if (unit > 0) digits.remove_suffix(1);
  size_t count = 0;
  if (!absl::SimpleAtoi(digits, &count) || count > kMaxBytes >> 10 * unit) {
    return InvalidArgument("TRACEFN_MEMORY_LIMIT is \"", text,
                           "\", but must be a whole number of bytes, which "
                           "may end in K, M, G or T");
  }
  return count << 10 * unit;
}

size_t MachineLimit() {
  if (machine_limit == kUnread) {
    struct sysinfo info = {};
    const size_t memory =
        sysinfo(&info) == 0 ? info.totalram * info.mem_unit : kMaxBytes;
    machine_limit = MemoryAllowedBy(CgroupFolders("memory"), memory,
                                    info.totalswap * info.mem_unit);
  }
  return machine_limit;
}

bool Allows(size_t total) {
  if (const size_t chosen = ChosenMemoryLimit()) return total <= chosen;
  return total <= kLeastMachineBytes || total <= MachineLimit();
}

}  // namespace

void SetMemoryLimit(size_t bytes) { chosen_limit = std::min(bytes, kMaxBytes); }

size_t ChosenMemoryLimit() {
  if (size_t unread = kUnread; chosen_limit == unread) {
    chosen_limit.compare_exchange_strong(unread,
                                         LimitInEnvironment().value_or(0));
  }
  return chosen_limit;
}

absl::Status CheckMemorySetting() { return LimitInEnvironment().status(); }

bool HasRoomFor(size_t bytes) {
  return bytes <= kMaxBytes && Allows(used + bytes);
}

bool ChargeMemory(size_t bytes) {
  if (bytes > kMaxBytes) return false;
  size_t before = used;
  do {
    if (!Allows(before + bytes)) return false;
  } while (!used.compare_exchange_weak(before, before + bytes));
  return true;
}

void RefundMemory(size_t bytes) { used -= bytes; }

absl::Status OutOfMemory(std::string_view what) {
  const size_t chosen = ChosenMemoryLimit();
  return absl::ResourceExhaustedError(absl::StrCat(
      "out of memory", what.empty() ? "" : " for ", what, ". Tensors hold ",
      used.load(), " bytes, and ",
      chosen != 0 ? "TRACEFN_MEMORY_LIMIT is " : "the machine allows ",
      chosen != 0 ? chosen : MachineLimit(), "."));
}

absl::Status CheckRoomForList(int64_t length, size_t bytes_each) {
  if (HasRoomFor(length * bytes_each)) return absl::OkStatus();
  return OutOfMemory(absl::StrCat("a list of length ", length));
}

}  // namespace tfn
