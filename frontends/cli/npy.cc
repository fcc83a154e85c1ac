#include "frontends/cli/npy.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/files/foreign_format.h"
#include "core/tensor/status.h"

namespace tfn::cli {
namespace {

static_assert(std::endian::native == std::endian::little &&
              sizeof(wchar_t) == 4);

constexpr std::string_view kMagic = "\x93NUMPY";

struct Header {
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<Dims> shape;
};

// The header is a Python dict, like
// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  absl::StatusOr<Header> Parse() {
    absl::Status damaged = InvalidArgument("its header is damaged");
    Header header;
    if (!Skip("{")) return damaged;
    while (!Skip("}")) {
      const std::optional<std::string_view> key = String();
      if (!Skip(":")) return damaged;
      if (key == "descr") {
        if (Skip("[")) return Unimplemented("it holds records, not numbers");
        header.descr = String();
      } else if (key == "fortran_order") {
        header.fortran_order = Bool();
      } else if (key == "shape") {
        header.shape = Tuple();
      } else {
        return damaged;
      }
      Skip(",");
    }
    if (!header.descr || !header.fortran_order || !header.shape) return damaged;
    return header;
  }

 private:
  bool Skip(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  std::string_view Take(size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::optional<std::string_view> String() {
    for (std::string_view quote : {"'", "\""}) {
      if (!Skip(quote)) continue;
      const std::string_view text = Take(rest_.find(quote));
      if (Skip(quote)) return text;
    }
    return std::nullopt;
  }

  std::optional<bool> Bool() {
    if (Skip("True")) return true;
    if (Skip("False")) return false;
    return std::nullopt;
  }

  std::optional<Dims> Tuple() {
    if (!Skip("(")) return std::nullopt;
    Dims sizes;
    while (!Skip(")")) {
      if (sizes.size() > 2 * kMaxRank ||
          !absl::SimpleAtoi(Take(rest_.find_first_not_of("0123456789")),
                            &sizes.emplace_back())) {
        return std::nullopt;
      }
      Skip("L");  // From Python 2.
      Skip(",");
    }
    return sizes;
  }

  std::string_view rest_;
};

struct Element {
  DType dtype = DType::kString;
  size_t bytes = 0;
  size_t word_bytes = 1;  // The unit that has a byte order.
  bool is_big_endian = false;
};

absl::StatusOr<Element> ParseDescr(std::string_view descr) {
  std::string_view code = descr;
  const bool is_big_endian = absl::StartsWith(code, ">");
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  for (const DTypeInfo& info : kDTypeTable) {
    if (!code.empty() && code == info.numpy_code) {
      return Element{info.dtype, info.size, SizeOf(RealDTypeOf(info.dtype)),
                     is_big_endian};
    }
  }
  uint32_t length = 0;
  if (code.find_first_of("SU") == 0 &&
      absl::SimpleAtoi(code.substr(1), &length) && length > 0) {
    const size_t word_bytes = code[0] == 'U' ? 4 : 1;
    return Element{DType::kString, length * word_bytes, word_bytes,
                   is_big_endian};
  }
  return Unimplemented("its dtype is '", absl::CHexEscape(descr),
                       "', which is no bool, number or string");
}

// Copies the elements to `out`, in row-major order and our byte order.
void Normalize(std::string_view data, const Header& header,
               const Element& element, char* out) {
  const Dims& shape = *header.shape;
  if (*header.fortran_order && !data.empty()) {
    const Dims strides = StridesOf(shape);
    Dims index(shape.size(), 0);
    int64_t place = 0;
    for (size_t from = 0; from < data.size(); from += element.bytes) {
      data.copy(out + place * element.bytes, element.bytes, from);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        place += strides[axis];
        if (++index[axis] < shape[axis]) break;
        place -= strides[axis] * std::exchange(index[axis], 0);
      }
    }
  } else {
    data.copy(out, data.size());
  }
  if (element.is_big_endian) {
    for (size_t i = 0; i < data.size(); i += element.word_bytes) {
      std::reverse(out + i, out + i + element.word_bytes);
    }
  }
  if (element.dtype == DType::kBool) {
    for (char& flag : absl::MakeSpan(out, data.size()))
      flag = static_cast<char>(flag != 0);
  }
}

// Each string is bytes or UTF-32, padded with zeros to the element's size.
absl::Status FillStrings(std::string_view data, const Element& element,
                         Tensor& tensor) {
  for (std::string& text : tensor.mutable_elements<std::string>()) {
    text = data.substr(0, element.bytes);
    data.remove_prefix(element.bytes);
    if (element.word_bytes == sizeof(wchar_t)) {
      std::wstring points(text.size() / sizeof(wchar_t), 0);
      std::memcpy(points.data(), text.data(), text.size());
      text = absl::StrFormat("%s", points);  // In UTF-8, or empty.
      if (text.empty()) return InvalidArgument("a string is not Unicode");
    }
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tensor> ParseNpy(std::string_view bytes,
                                const LoadLimits& limits) {
  if (!absl::ConsumePrefix(&bytes, kMagic)) {
    const std::string_view other = ForeignFormat(bytes);
    return InvalidArgument("it is no .npy file", other.empty() ? "" : ", but ",
                           other);
  }
  if (bytes.size() < 6) return InvalidArgument("its header is cut short");
  const int version = static_cast<uint8_t>(bytes[0]);
  if (version < 1 || version > 3) {
    return Unimplemented("it has version ", version, " of the .npy format");
  }
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + 2, length_bytes);
  bytes.remove_prefix(2 + length_bytes);
  if (length > bytes.size()) return InvalidArgument("its header is cut short");
  TFN_ASSIGN_OR_RETURN(const Header header,
                       HeaderParser(bytes.substr(0, length)).Parse());
  bytes.remove_prefix(length);

  TFN_ASSIGN_OR_RETURN(const Element element, ParseDescr(*header.descr));
  const Dims& shape = *header.shape;
  TFN_RETURN_IF_ERROR(CheckRank(std::ssize(shape), limits));
  TFN_RETURN_IF_ERROR(CheckShape(shape));
  if (bytes.size() % element.bytes != 0 ||
      std::cmp_not_equal(bytes.size() / element.bytes, NumElements(shape))) {
    return InvalidArgument("it has ", bytes.size(), " bytes of data, for ",
                           NumElements(shape), " elements of ", element.bytes,
                           " bytes");
  }
  TFN_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(element.dtype, shape));
  if (element.dtype != DType::kString) {
    Normalize(bytes, header, element, static_cast<char*>(tensor.mutable_raw()));
    return tensor;
  }
  std::string padded(bytes.size(), '\0');
  Normalize(bytes, header, element, padded.data());
  TFN_RETURN_IF_ERROR(FillStrings(padded, element, tensor));
  return tensor;
}

absl::StatusOr<std::string> SerializeNpy(const Tensor& tensor) {
  std::string descr;
  Tensor strings;
  std::string_view data;
  if (tensor.dtype() == DType::kString) {
    size_t width = 1;
    for (const std::string& text : tensor.elements<std::string>()) {
      if (text.ends_with('\0')) {
        return InvalidArgument("NumPy would drop the zero that ends a string");
      }
      width = std::max(width, text.size());
    }
    // One long string among many makes this far larger than the tensor.
    TFN_ASSIGN_OR_RETURN(
        strings, Tensor::Zeros(DType::kUInt8, {tensor.num_elements(),
                                               static_cast<int64_t>(width)}));
    char* const start = static_cast<char*>(strings.mutable_raw());
    for (size_t i = 0;
         const std::string& text : tensor.elements<std::string>()) {
      text.copy(start + width * i++, width);
    }
    descr = absl::StrCat("|S", width);
    data = {start, strings.bytes()};
  }
  for (const DTypeInfo& info : kDTypeTable) {
    if (info.dtype != tensor.dtype() || info.numpy_code.empty()) continue;
    descr = absl::StrCat(info.size == 1 ? "|" : "<", info.numpy_code);
    data = {static_cast<const char*>(tensor.raw()), tensor.bytes()};
  }
  if (descr.empty()) {
    return InvalidArgument("NumPy has no dtype ", tensor.dtype());
  }

  std::string header = absl::StrCat("{'descr': '", descr,
                                    "', 'fortran_order': False, 'shape': (",
                                    absl::StrJoin(tensor.shape(), ", "),
                                    tensor.rank() == 1 ? "," : "", "), }");
  // The data start at a multiple of 64, after a line break. At kMaxRank the
  // header's length still fits the 16 bits of version 1.
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ') += '\n';
  const char preamble[] = {1, 0, static_cast<char>(header.size() & 0xff),
                           static_cast<char>(header.size() >> 8)};
  return absl::StrCat(kMagic, std::string_view(preamble, 4), header, data);
}

}  // namespace tfn::cli
