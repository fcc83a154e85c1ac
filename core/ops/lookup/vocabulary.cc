#include <algorithm>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/formats/lines.h"
#include "core/ops/lookup/table.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

// The keys or the values, as the lines give them.
class Column {
 public:
  Column(DType dtype, int64_t index, int64_t offset)
      : dtype_(dtype), index_(index), offset_(offset) {}

  absl::Status Check(std::string_view what) const {
    using enum DType;
    if (index_ < VocabularyFile::kWholeLine)
      return ValueError(what, "_index must be at least -2, but is ", index_);
    if (index_ == VocabularyFile::kLineNumber && dtype_ != kInt64)
      return ValueError("line numbers are int64, but the table's ", what,
                        "s are ", dtype_);
    if (IsIn(dtype_, SetOf(kInt32, kInt64, kFloat32, kFloat64, kString)))
      return absl::OkStatus();
    return ValueError("no file gives ", what, "s of ", dtype_);
  }

  absl::Status Add(std::string_view line, char delimiter, int64_t number) {
    if (index_ == VocabularyFile::kLineNumber) {
      Append(number);
      return absl::OkStatus();
    }
    if (index_ == VocabularyFile::kWholeLine) return Parse(line);
    int64_t count = 0;
    for (const std::string_view field : absl::StrSplit(line, delimiter)) {
      if (count++ == index_) return Parse(field);
    }
    return InvalidArgument("there is no column ", index_, ", as `",
                           absl::CEscape({&delimiter, 1}),
                           "` splits the line into ", count);
  }

  absl::StatusOr<Tensor> Finish(int64_t size) && {
    if (dtype_ != DType::kString)
      return Tensor::Copy(dtype_, {size}, bytes_.data());
    TFN_ASSIGN_OR_RETURN(Tensor all, Tensor::Allocate(dtype_, {size}));
    std::ranges::move(texts_, all.mutable_elements<std::string>().begin());
    return all;
  }

 private:
  template <typename T>
  void Append(T number) {
    bytes_.append(reinterpret_cast<const char*>(&number), sizeof(number));
  }

  template <typename T>
  absl::Status Parse(std::string_view text,
                     bool (*parse)(std::string_view, T*)) {
    T number = 0;
    if (!parse(text, &number)) {
      return InvalidArgument("`", absl::Utf8SafeCHexEscape(text.substr(0, 100)),
                             "` is no ", dtype_);
    }
    // TensorFlow does so for this dtype alone, and its models rely on that.
    if constexpr (std::is_same_v<T, int32_t>)
      number = static_cast<T>(static_cast<uint64_t>(offset_) + number);
    Append(number);
    return absl::OkStatus();
  }

  absl::Status Parse(std::string_view text) {
    switch (dtype_) {
      case DType::kInt32:
        return Parse<int32_t>(text, absl::SimpleAtoi<int32_t>);
      case DType::kInt64:
        return Parse<int64_t>(text, absl::SimpleAtoi<int64_t>);
      case DType::kFloat32:
        return Parse<float>(text, absl::SimpleAtof);
      case DType::kFloat64:
        return Parse<double>(text, absl::SimpleAtod);
      default:
        texts_.emplace_back(text);
        return absl::OkStatus();
    }
  }

  const DType dtype_;
  const int64_t index_;
  const int64_t offset_;
  std::string bytes_;
  std::vector<std::string> texts_;
};

}  // namespace

absl::StatusOr<Table::Entries> ReadVocabulary(ByteSource source,
                                              const VocabularyFile& file,
                                              const Table::Type& type) {
  Column keys(type.key_dtype, file.key_index, file.offset);
  Column values(type.value_dtype, file.value_index, file.offset);
  TFN_RETURN_IF_ERROR(keys.Check("key"));
  TFN_RETURN_IF_ERROR(values.Check("value"));
  if (file.delimiter.size() != 1) {
    return InvalidArgument("the delimiter must be one byte, but is `",
                           absl::Utf8SafeCHexEscape(file.delimiter), "`");
  }
  TFN_ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(std::move(source)));
  int64_t size = 0;
  for (bool follows_blank = false; size != file.size;) {
    TFN_ASSIGN_OR_RETURN(const std::optional<std::string_view> line,
                         lines.Next());
    if (!line) break;
    if (line->empty()) {
      follows_blank = true;
      continue;
    }
    // To skip it or to count it would give the later words different numbers.
    absl::Status status = follows_blank
                              ? InvalidArgument("the line is blank. Remove it.")
                              : absl::OkStatus();
    const auto number =
        static_cast<int64_t>(static_cast<uint64_t>(file.offset) + size++);
    if (status.ok()) status = keys.Add(*line, file.delimiter[0], number);
    if (status.ok()) status = values.Add(*line, file.delimiter[0], number);
    if (!status.ok())
      return Prefixed(absl::StrCat(file.path, ":", size), status);
  }
  if (size < file.size) {
    return InvalidArgument("vocab_size is ", file.size, ", but ", file.path,
                           " has only ", size, " lines");
  }
  Table::Entries entries;
  TFN_ASSIGN_OR_RETURN(entries.keys, std::move(keys).Finish(size));
  TFN_ASSIGN_OR_RETURN(entries.values, std::move(values).Finish(size));
  return entries;
}

}  // namespace tfn
