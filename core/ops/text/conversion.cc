// Numbers to text and back.

#include <algorithm>
#include <string>
#include <type_traits>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "core/ops/text/text.h"

namespace tfn::strings {
namespace {

// The format of printf for one real element.
absl::StatusOr<std::string> FormatOf(const HostOp& c) {
  const DType dtype = c.input(0).dtype();
  const bool scientific = c.attr<bool>("scientific");
  const bool shortest = c.attr<bool>("shortest");
  const int64_t width = c.attr<int64_t>("width");
  const int64_t precision = c.attr<int64_t>("precision");
  TFN_RETURN_IF_ERROR(
      Choice(c.node(), "fill", {"", " ", "0", "+", "-", "#"}).status());
  if (scientific && shortest)
    return InvalidArgument("choose `scientific` or `shortest`, but not both");
  if (!IsInexact(dtype) &&
      (scientific || shortest || (precision >= 0 && dtype != DType::kString))) {
    return InvalidArgument("`precision`, `scientific` and `shortest` are for ",
                           "floats, but the input is ", dtype);
  }
  constexpr int64_t kMostDigits = 1 << 20;
  if (std::max(width, precision) > kMostDigits) {
    return InvalidArgument("`width` and `precision` may be up to ", kMostDigits,
                           ", but one is ", std::max(width, precision));
  }
  std::string format = "%" + c.attr<std::string>("fill");
  if (width > 0) absl::StrAppend(&format, width);
  if (!IsInexact(dtype)) {
    return format + (dtype == DType::kString ? 's'
                     : IsIn(dtype, kSigned)  ? 'd'
                                             : 'u');
  }
  if (precision >= 0) absl::StrAppend(&format, ".", precision);
  return format + (shortest ? 'g' : scientific ? 'e' : 'f');
}

template <typename T>
void AppendElement(const std::string& format, const T& x, std::string& out) {
  if constexpr (std::is_same_v<T, bool>) {
    out += x ? "true" : "false";
  } else if constexpr (IsComplex(kDTypeOf<T>)) {
    AppendElement<double>(format, x.real(), out += '(');
    AppendElement<double>(format, x.imag(), out += ',');
    out += ')';
  } else if constexpr (IsFloat(kDTypeOf<T>) && std::is_class_v<T>) {
    AppendElement<double>(format, static_cast<float>(x), out);
  } else {
    std::ignore = absl::FormatUntyped(&out, absl::UntypedFormatSpec(format),
                                      {absl::FormatArg(x)});
  }
}

absl::Status RunAsString(HostOp& c) {
  TFN_ASSIGN_OR_RETURN(const std::string format, FormatOf(c));
  absl::Status status;
  VisitDType<kData>(c.input(0).dtype(), [&]<typename T>() {
    status = c.Map<T, std::string>([&](const T& x, std::string& out) {
      AppendElement(format, x, out);
      return c.Reserve(std::ssize(out));
    });
  });
  return status;
}

bool Parse(std::string_view text, float& x) {
  return absl::SimpleAtof(text, &x);
}
bool Parse(std::string_view text, double& x) {
  return absl::SimpleAtod(text, &x);
}
template <typename T>
bool Parse(std::string_view text, T& x) {
  return absl::SimpleAtoi(text, &x);
}

constexpr DTypeSet kParsed = kIndices | SetOf(DType::kFloat32, DType::kFloat64,
                                              DType::kUInt32, DType::kUInt64);

absl::Status RunToNumber(HostOp& c) {
  absl::Status status;
  VisitDType<kParsed>(c.inferred().dtype, [&]<typename T>() {
    status = c.Map<std::string, T>([&](const std::string& text, T& x) {
      if (Parse(text, x)) return absl::OkStatus();
      return InvalidArgument("cannot read ", Excerpt(text), " (element ",
                             &text - c.strings(0).data(), ") as ", kDTypeOf<T>);
    });
  });
  return status;
}

const Registration kRegistration([] {
  DefineEachElement({.name = "AsString",
                     .signature = "input: T -> output: string",
                     .attrs = {{"precision", -1},
                               {"scientific", false},
                               {"shortest", false},
                               {"width", -1},
                               {"fill", ""}}},
                    RunAsString);
  DefineEachElement({.name = "StringToNumber",
                     .signature = "string_tensor: string -> output: out_type",
                     .types = {{"out_type", kParsed}},
                     .attrs = {{"out_type", DType::kFloat32}}},
                    RunToNumber);
  RegisterApi(
      {.names = "tf.as_string tf.strings.as_string",
       .parameters = "input, precision=-1, scientific=False, shortest=False, "
                     "width=-1, fill='', name=None",
       .doc = "Each element as text, as `printf` writes it.\n\nFloats have the "
              "format `%f`, or `%e` if `scientific`, or `%g` if `shortest`. "
              "`fill` is one of its flags, such as \"0\".",
       .example =
           "tf.as_string([7, 42], width=3, fill='0') -> [b'007', b'042']"},
      [](const Value& x, int64_t precision, bool scientific, bool shortest,
         int64_t width, std::string_view fill) {
        return Apply("AsString", {x},
                     {{"precision", precision},
                      {"scientific", scientific},
                      {"shortest", shortest},
                      {"width", width},
                      {"fill", fill}});
      });
  RegisterApi(
      {.names = "tf::string_to_number tf.strings.to_number",
       .parameters = "input, out_type=tf.float32, name=None",
       .doc = "The number that each string spells, between any blanks.\n\nIt "
              "fails for any other text, and for an integer that `out_type` "
              "cannot hold.",
       .example = "tf.strings.to_number(['1.5', ' -2 ']) -> [1.5, -2.0]"},
      [](const Convertible& x, DType out_type) {
        return Apply("StringToNumber", {Strings(x)}, {{"out_type", out_type}});
      });
  RegisterApi(
      {.names = "tf::string_format",
       .parameters = "text, inputs, placeholder='{}', summarize=3",
       .doc = "`text`, with one of `inputs` at each placeholder. Each axis "
              "shows `summarize` elements at either end, or all for -1."},
      [](std::string_view text, AuxSpan inputs, std::string_view placeholder,
         int64_t summarize) {
        return Apply("StringFormat", inputs,
                     {{"template", text},
                      {"placeholder", placeholder},
                      {"summarize", summarize}});
      });
});

}  // namespace
}  // namespace tfn::strings
