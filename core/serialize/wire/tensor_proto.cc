#include "core/serialize/wire/tensor_proto.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>
#include <type_traits>

#include "absl/strings/ascii.h"
#include "core/serialize/wire/coding.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

// The list that holds elements of type T.
template <typename T>
decltype(auto) ListOf(const wire::TensorProto& proto) {
  const auto pairs = [](const auto& parts) {
    return absl::MakeSpan(reinterpret_cast<const T*>(parts.data()),
                          parts.size() / 2);
  };
  if constexpr (std::is_same_v<T, Complex64>) {
    return pairs(proto.scomplex_val());
  } else if constexpr (std::is_same_v<T, Complex128>) {
    return pairs(proto.dcomplex_val());
  } else if constexpr (std::is_same_v<T, float>) {
    return proto.float_val();
  } else if constexpr (std::is_same_v<T, double>) {
    return proto.double_val();
  } else if constexpr (IsFloat(kDTypeOf<T>)) {
    return proto.half_val();
  } else if constexpr (std::is_same_v<T, std::string>) {
    return proto.string_val();
  } else if constexpr (std::is_same_v<T, bool>) {
    return proto.bool_val();
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return proto.int64_val();
  } else if constexpr (std::is_same_v<T, uint32_t>) {
    return proto.uint32_val();
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return proto.uint64_val();
  } else {
    return proto.int_val();
  }
}

template <typename T, typename Stored>
T ElementFrom(const Stored& stored) {
  if constexpr (IsFloat(kDTypeOf<T>) && sizeof(T) == 2) {
    return std::bit_cast<T>(static_cast<uint16_t>(stored));
  } else {
    return static_cast<T>(stored);
  }
}

// A constant's is its list of sizes, even if it is marked as unknown.
absl::StatusOr<Dims> ShapeOfConstant(const wire::TensorProto& proto) {
  Dims sizes;
  for (const auto& dim : proto.tensor_shape().dim())
    sizes.push_back(dim.size());
  if (std::ranges::count(sizes, kUnknown) > 0) {
    return InvalidArgument("a constant cannot have the shape ",
                           PartialShape(sizes));
  }
  TFN_RETURN_IF_ERROR(CheckShape(sizes));
  return sizes;
}

template <typename T>
absl::StatusOr<Tensor> DecodeList(const wire::TensorProto& proto,
                                  DimsView shape) {
  const auto& list = ListOf<T>(proto);
  const int64_t given = std::min<int64_t>(list.size(), NumElements(shape));
  const T last = given == 0 ? T() : ElementFrom<T>(list[given - 1]);
  TFN_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(kDTypeOf<T>, shape));
  const absl::Span<T> elements = tensor.mutable_elements<T>();
  for (int i = 0; i < given; ++i) elements[i] = ElementFrom<T>(list[i]);
  std::fill(elements.begin() + given, elements.end(), last);
  return tensor;
}

absl::StatusOr<Tensor> DecodeContent(std::string_view content, DType dtype,
                                     DimsView shape) {
  if (dtype == DType::kString) return UnpackStrings(content, shape);
  const size_t bytes = NumElements(shape) * SizeOf(dtype);
  if (content.size() != bytes) {
    return InvalidArgument("a ", dtype, " tensor of shape ", ShapeText(shape),
                           " needs ", bytes, " bytes, but has ",
                           content.size());
  }
  TFN_ASSIGN_OR_RETURN(Tensor tensor,
                       Tensor::Copy(dtype, shape, content.data()));
  if (dtype == DType::kBool) {
    auto* const flags = static_cast<uint8_t*>(tensor.mutable_raw());
    for (size_t i = 0; i < bytes; ++i) flags[i] = flags[i] != 0;
  }
  return tensor;
}

// Writes the commonest scalars so that people can read them in the text form.
bool EncodeScalar(const Tensor& tensor, wire::TensorProto& proto) {
  switch (tensor.dtype()) {
    case DType::kFloat32:
      // Text would lose the bits of a NaN.
      if (std::isnan(tensor.elements<float>()[0])) return false;
      proto.add_float_val(tensor.elements<float>()[0]);
      return true;
    case DType::kInt32:
      proto.add_int_val(tensor.elements<int32_t>()[0]);
      return true;
    case DType::kInt64:
      proto.add_int64_val(tensor.elements<int64_t>()[0]);
      return true;
    case DType::kBool:
      proto.add_bool_val(tensor.elements<bool>()[0]);
      return true;
    default:
      return false;
  }
}

}  // namespace

absl::StatusOr<DType> DecodeDType(int dtype) {
  if (dtype == wire::DT_INVALID) return InvalidArgument("a dtype is missing");
  if (const std::optional<DType> ours = DTypeFromNumber(dtype)) return *ours;
  if (!wire::DataType_IsValid(dtype)) {
    return Unimplemented("the dtype number ", dtype);
  }
  const std::string name(wire::DataType_Name(dtype));
  return Unimplemented("the dtype ", absl::AsciiStrToLower(name.substr(3)));
}

void EncodeShape(const PartialShape& shape, wire::TensorShapeProto& proto) {
  proto.set_unknown_rank(!shape.has_rank());
  for (int64_t size : shape.dims()) proto.add_dim()->set_size(size);
}

absl::StatusOr<PartialShape> DecodeShape(const wire::TensorShapeProto& proto) {
  if (proto.unknown_rank()) {
    if (proto.dim().empty()) return PartialShape();
    return InvalidArgument("a shape of unknown rank cannot have sizes");
  }
  Dims sizes;
  for (const auto& dim : proto.dim()) sizes.push_back(dim.size());
  Dims smallest = sizes;
  std::ranges::replace(smallest, kUnknown, 1);
  TFN_RETURN_IF_ERROR(CheckShape(smallest));
  return PartialShape(std::move(sizes));
}

void EncodeTensor(const Tensor& tensor, wire::TensorProto& proto) {
  proto.set_dtype(EncodeDType(tensor.dtype()));
  EncodeShape(tensor.shape(), *proto.mutable_tensor_shape());
  if (tensor.dtype() == DType::kString) {
    for (const std::string& element : tensor.elements<std::string>()) {
      proto.add_string_val(element);
    }
  } else if (tensor.num_elements() != 1 || !EncodeScalar(tensor, proto)) {
    proto.set_tensor_content(std::string_view(
        static_cast<const char*>(tensor.raw()), tensor.bytes()));
  }
}

absl::StatusOr<Tensor> UnpackStrings(std::string_view bytes, DimsView shape,
                                     size_t gap) {
  const auto damaged = [&] {
    return InvalidArgument("the bytes of a string tensor do not fit its shape ",
                           ShapeText(shape));
  };
  if (NumElements(shape) > std::ssize(bytes)) return damaged();
  std::vector<uint64_t> lengths(NumElements(shape));
  for (uint64_t& length : lengths) {
    const std::optional<uint64_t> taken = TakeVarint(bytes);
    if (!taken) return damaged();
    length = *taken;
  }
  if (gap > bytes.size()) return damaged();
  bytes.remove_prefix(gap);
  TFN_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(DType::kString, shape));
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] > bytes.size()) return damaged();
    tensor.mutable_elements<std::string>()[i] = bytes.substr(0, lengths[i]);
    bytes.remove_prefix(lengths[i]);
  }
  if (!bytes.empty()) return damaged();
  return tensor;
}

absl::crc32c_t PackStrings(absl::Span<const std::string> strings,
                           std::string& out) {
  // The checksums are of the lengths as fixed-width numbers, not as varints.
  absl::crc32c_t crc{0};
  for (const std::string& text : strings) {
    const uint64_t length = text.size();
    AppendVarint(length, out);
    crc = absl::ExtendCrc32c(crc,
                             BytesOf(length).substr(0, length >> 32 ? 8 : 4));
  }
  const size_t rest = out.size();
  out += BytesOf(Masked(crc));
  for (const std::string& text : strings) out += text;
  return absl::ExtendCrc32c(crc, std::string_view(out).substr(rest));
}

int64_t ExpandedBytes(const wire::TensorProto& proto) {
  const std::optional<DType> dtype = DTypeFromNumber(proto.dtype());
  if (!dtype || !IsIn(*dtype, kData) || !proto.tensor_content().empty())
    return 0;
  const absl::StatusOr<Dims> shape = ShapeOfConstant(proto);
  if (!shape.ok()) return 0;
  int64_t missing = NumElements(*shape);
  VisitDType<kData>(*dtype, [&]<typename T>() {
    missing -= std::min<int64_t>(ListOf<T>(proto).size(), missing);
  });
  auto each = static_cast<int64_t>(SizeOf(*dtype));
  if (*dtype == DType::kString && !proto.string_val().empty())
    each += std::ssize(*proto.string_val().rbegin());
  return missing > kMostExpandedBytes / each ? kMostExpandedBytes
                                             : missing * each;
}

absl::Status TooMuchExpandedError(std::string_view where, int64_t bytes,
                                  const LoadLimits& limits) {
  return PastLimit(absl::StrCat("up to ", where, ", it declares constants of ",
                                bytes, " bytes more than it spells out"),
                   "max_expanded_bytes", limits.max_expanded_bytes);
}

absl::StatusOr<Tensor> DecodeTensor(const wire::TensorProto& proto,
                                    int64_t& allowance) {
  TFN_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(proto.dtype()));
  if (!IsIn(dtype, kData)) return Unimplemented("a constant of dtype ", dtype);
  TFN_ASSIGN_OR_RETURN(const Dims shape, ShapeOfConstant(proto));
  if (!proto.tensor_content().empty() && NumElements(shape) > 0) {
    return DecodeContent(proto.tensor_content(), dtype, shape);
  }
  const int64_t expanded = ExpandedBytes(proto);
  if (expanded > allowance) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "to fill in a constant of shape ", ShapeText(shape),
        " would pass the limit max_expanded_bytes, with those before it"));
  }
  allowance -= expanded;
  absl::StatusOr<Tensor> tensor;
  VisitDType<kData>(
      dtype, [&]<typename T>() { tensor = DecodeList<T>(proto, shape); });
  return tensor;
}

}  // namespace tfn
