#include "core/tensor/dtype.h"

#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tfn {
namespace {

struct Entry {
  DType dtype;
  std::string_view name;
};

constexpr auto kEntries = std::to_array<Entry>({
    {DType::kFloat16, "float16"},
    {DType::kBFloat16, "bfloat16"},
    {DType::kFloat32, "float32"},
    {DType::kFloat64, "float64"},
    {DType::kInt8, "int8"},
    {DType::kInt16, "int16"},
    {DType::kInt32, "int32"},
    {DType::kInt64, "int64"},
    {DType::kUInt8, "uint8"},
    {DType::kUInt16, "uint16"},
    {DType::kUInt32, "uint32"},
    {DType::kUInt64, "uint64"},
    {DType::kBool, "bool"},
    {DType::kString, "string"},
    {DType::kResource, "resource"},
    {DType::kVariant, "variant"},
});

constexpr auto kAll = [] {
  std::array<DType, kEntries.size()> all{};
  for (size_t i = 0; i < all.size(); ++i) all[i] = kEntries[i].dtype;
  return all;
}();

}  // namespace

std::span<const DType> AllDTypes() { return kAll; }

std::string_view NameOf(DType dtype) {
  for (const Entry& entry : kEntries) {
    if (entry.dtype == dtype) return entry.name;
  }
  return "invalid";
}

std::string NamesOf(DTypeSet set) {
  std::vector<std::string_view> names;
  for (const Entry& entry : kEntries) {
    if (IsIn(entry.dtype, set)) names.push_back(entry.name);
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

}  // namespace tfn
