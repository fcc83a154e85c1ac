#include "core/tensor/dtype.h"

#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tfn {
namespace {

constexpr auto kAll = [] {
  std::array<DType, std::size(kDTypeTable)> all{};
  for (size_t i = 0; i < all.size(); ++i) all[i] = kDTypeTable[i].dtype;
  return all;
}();

}  // namespace

std::span<const DType> AllDTypes() { return kAll; }

std::string_view NameOf(DType dtype) {
  for (const DTypeInfo& info : kDTypeTable) {
    if (info.dtype == dtype) return info.name;
  }
  return "invalid";
}

std::string NamesOf(DTypeSet set) {
  std::vector<std::string_view> names;
  for (const DTypeInfo& info : kDTypeTable) {
    if (IsIn(info.dtype, set)) names.push_back(info.name);
  }
  if (names.size() < 2) return absl::StrJoin(names, "");
  return absl::StrCat(absl::StrJoin(names.begin(), names.end() - 1, ", "),
                      " or ", names.back());
}

std::optional<DType> DTypeFromNumber(int64_t number) {
  for (DType dtype : kAll) {
    if (static_cast<int64_t>(dtype) == number) return dtype;
  }
  return std::nullopt;
}

std::optional<DType> DTypeFromName(std::string_view name) {
  for (const DTypeInfo& info : kDTypeTable) {
    if (info.name == name) return info.dtype;
  }
  return std::nullopt;
}

}  // namespace tfn
