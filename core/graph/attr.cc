#include "core/graph/attr.h"

#include <ranges>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/graph/graph.h"
#include "core/tensor/elements.h"
#include "core/tensor/key_bytes.h"

namespace tfn {

AttrValue::AttrValue() = default;
AttrValue::AttrValue(bool value) : value_(value) {}
AttrValue::AttrValue(int value) : value_(int64_t{value}) {}
AttrValue::AttrValue(int64_t value) : value_(value) {}
AttrValue::AttrValue(double value) : value_(value) {}
AttrValue::AttrValue(const char* value) : value_(std::string(value)) {}
AttrValue::AttrValue(std::string_view value) : value_(std::string(value)) {}
AttrValue::AttrValue(std::string value) : value_(std::move(value)) {}
AttrValue::AttrValue(DType value) : value_(value) {}
AttrValue::AttrValue(PartialShape value)
    : value_(std::in_place_type<PartialShape>, std::move(value)) {}
AttrValue::AttrValue(Dims value)
    : value_(std::in_place_type<Dims>, std::move(value)) {}
AttrValue::AttrValue(std::vector<double> value) : value_(std::move(value)) {}
AttrValue::AttrValue(std::vector<std::string> value)
    : value_(std::move(value)) {}
AttrValue::AttrValue(std::vector<DType> value) : value_(std::move(value)) {}
AttrValue::AttrValue(std::vector<PartialShape> value)
    : value_(std::move(value)) {}
AttrValue::AttrValue(Tensor value) : value_(std::move(value)) {}
AttrValue::AttrValue(GraphPtr value) : value_(std::move(value)) {}
AttrValue::AttrValue(std::vector<GraphPtr> value) : value_(std::move(value)) {}
AttrValue::AttrValue(HostFunctionPtr value) : value_(std::move(value)) {}
AttrValue::AttrValue(CustomRulePtr value) : value_(std::move(value)) {}
AttrValue::AttrValue(const AttrValue& other) = default;
AttrValue::AttrValue(AttrValue&& other) noexcept = default;
AttrValue& AttrValue::operator=(AttrValue other) noexcept {
  value_ = std::move(other.value_);
  return *this;
}
AttrValue::~AttrValue() = default;

std::vector<AttrValue> AttrValue::items() const {
  return std::visit(
      [](const auto& list) -> std::vector<AttrValue> {
        if constexpr (std::ranges::range<decltype(list)>) {
          return std::vector<AttrValue>(list.begin(), list.end());
        }
        return {};
      },
      value_);
}

absl::Span<const GraphPtr> AttrValue::graphs() const {
  if (kind() == AttrKind::kGraph)
    return absl::MakeConstSpan(&as<GraphPtr>(), 1);
  if (kind() == AttrKind::kGraphs) return as<std::vector<GraphPtr>>();
  return {};
}

std::string AttrValue::ToString() const {
  switch (kind()) {
    case AttrKind::kNone:
      return "none";
    case AttrKind::kBool:
      return as<bool>() ? "true" : "false";
    case AttrKind::kInt:
      return absl::StrCat(as<int64_t>());
    case AttrKind::kFloat:
      return absl::StrCat(as<double>());
    case AttrKind::kString:
      return absl::StrCat("\"", absl::Utf8SafeCEscape(as<std::string>()), "\"");
    case AttrKind::kDType:
      return std::string(NameOf(as<DType>()));
    case AttrKind::kShape:
      return as<PartialShape>().ToString();
    case AttrKind::kTensor:
      return as<Tensor>().rank() <= 1 ? FormatElements(as<Tensor>()) : "[...]";
    case AttrKind::kGraph:
    case AttrKind::kGraphs:
      return absl::StrJoin(graphs(), ", ",
                           [](std::string* out, const GraphPtr& graph) {
                             absl::StrAppend(out, "@", graph->name());
                           });
    case AttrKind::kHostFunction:
      return absl::StrCat("<", as<HostFunctionPtr>()->name, ">");
    case AttrKind::kCustomRule:
      return as<CustomRulePtr>() == nullptr ? "none" : "<custom>";
    default: {
      const auto append = [](std::string* out, const AttrValue& item) {
        *out += item.ToString();
      };
      return absl::StrCat("[", absl::StrJoin(items(), ", ", append), "]");
    }
  }
}

bool AttrValue::AppendKey(std::string& key) const {
  key += static_cast<char>(kind());
  switch (kind()) {
    case AttrKind::kNone:
      return true;
    case AttrKind::kBool:
      key += static_cast<char>(as<bool>());
      return true;
    case AttrKind::kDType:
      key += static_cast<char>(as<DType>());
      return true;
    case AttrKind::kInt:
      AppendRaw(&as<int64_t>(), 1, key);
      return true;
    case AttrKind::kFloat:
      AppendRaw(&as<double>(), 1, key);
      return true;
    case AttrKind::kString:
      AppendRaw(as<std::string>().data(), as<std::string>().size(), key);
      return true;
    case AttrKind::kShape:
      key += as<PartialShape>().ToString();
      return true;
    case AttrKind::kInts:
      AppendRaw(as<Dims>().data(), as<Dims>().size(), key);
      return true;
    default:
      if (!is_list()) return false;
      // Each item starts with its kind, so kNone marks the end.
      for (const AttrValue& item : items()) item.AppendKey(key);
      return AttrValue().AppendKey(key);
  }
}

}  // namespace tfn
