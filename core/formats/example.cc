#include "core/formats/example.h"

namespace tfn {
namespace {

enum WireType : uint8_t { kVarint = 0, kEight = 1, kLength = 2, kFour = 5 };

struct Field {
  uint64_t number;
  uint64_t type;
  std::string_view bytes;  // Of its value, without a length.
};

// Removes it from the front of `bytes`.
inline bool TakeVarint(std::string_view& bytes, uint64_t& number) {
  number = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number |= uint64_t{byte & 0x7Fu} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

template <typename Visitor>
bool ForEachField(std::string_view message, const Visitor& visit) {
  while (!message.empty()) {
    uint64_t tag = 0, size = 0;
    if (!TakeVarint(message, tag) || tag < 8) return false;
    const uint64_t type = tag & 7;
    if (type == kLength) {
      if (!TakeVarint(message, size)) return false;
    } else if (type == kVarint) {
      std::string_view rest = message;
      if (!TakeVarint(rest, size)) return false;
      size = message.size() - rest.size();
    } else if (type == kEight || type == kFour) {
      size = type == kEight ? 8 : 4;
    } else {
      return false;
    }
    if (size > message.size() ||
        !visit(Field{tag >> 3, type, {message.data(), size}})) {
      return false;
    }
    message.remove_prefix(size);
  }
  return true;
}

// Visits the messages or strings that are field `number`.
template <typename Visitor>
bool ForEachInner(std::string_view message, uint64_t number,
                  const Visitor& visit) {
  return ForEachField(message, [&](const Field& field) {
    return field.number != number || field.type != kLength ||
           visit(field.bytes);
  });
}

}  // namespace

bool ForEachEntry(
    std::string_view example, ExampleMap map,
    absl::FunctionRef<void(std::string_view key, std::string_view value)>
        visit) {
  const auto read_entry = [&](std::string_view entry) {
    std::string_view key, value;
    const bool is_whole = ForEachField(entry, [&](const Field& field) {
      if (field.type == kLength && field.number <= 2) {
        (field.number == 1 ? key : value) = field.bytes;
      }
      return true;
    });
    if (is_whole) visit(key, value);
    return is_whole;
  };
  return ForEachInner(example, static_cast<uint64_t>(map),
                      [&](std::string_view entries) {
                        return ForEachInner(entries, 1, read_entry);
                      });
}

bool ForEachStep(std::string_view feature_list,
                 absl::FunctionRef<bool(std::string_view feature)> visit) {
  return ForEachInner(feature_list, 1, visit);
}

std::optional<DType> FeatureValues::Append(std::string_view feature) {
  constexpr DType kKinds[] = {DType::kString, DType::kFloat32, DType::kInt64};
  const int64_t start = size();
  DType found = DType::kInvalid;
  const bool is_whole = ForEachField(feature, [&](const Field& field) {
    if (field.type != kLength || field.number > 3) return true;
    // The lists are a `oneof`: one of another kind replaces those before it.
    found = kKinds[field.number - 1];
    if (found == dtype_) return AppendList(field.bytes);
    Truncate(start);
    return true;
  });
  return is_whole ? std::optional(found) : std::nullopt;
}

int64_t FeatureValues::size() const {
  return std::apply([](auto&... lists) { return (std::ssize(lists) + ...); },
                    lists_);
}

void FeatureValues::Truncate(int64_t size) {
  std::apply(
      [&](auto&... lists) { (lists.resize(lists.empty() ? 0 : size), ...); },
      lists_);
}

// Numbers may be packed, or each be a field.
bool FeatureValues::AppendList(std::string_view list) {
  auto& [strings, floats, ints] = lists_;
  return ForEachField(list, [&](Field field) {
    if (field.number != 1) return true;
    const bool is_packed = field.type == kLength;
    if (dtype_ == DType::kString && is_packed) {
      strings.push_back(field.bytes);
    } else if (dtype_ == DType::kFloat32 &&
               (is_packed || field.type == kFour)) {
      if (field.bytes.size() % sizeof(float) != 0) return false;
      const size_t before = floats.size();
      floats.resize(before + field.bytes.size() / sizeof(float));
      field.bytes.copy(reinterpret_cast<char*>(floats.data() + before),
                       field.bytes.size());
    } else if (dtype_ == DType::kInt64 &&
               (is_packed || field.type == kVarint)) {
      for (uint64_t number = 0; !field.bytes.empty();) {
        if (!TakeVarint(field.bytes, number)) return false;
        ints.push_back(static_cast<int64_t>(number));
      }
    }
    return true;
  });
}

}  // namespace tfn
