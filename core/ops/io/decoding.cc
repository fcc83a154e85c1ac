// Ops that turn strings into numbers or other strings: raw bytes, CSV, base64
// and compression.

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "core/formats/byte_source.h"
#include "core/formats/csv_columns.h"
#include "core/ops/kit/host_op.h"
#include "core/ops/kit/op_kit.h"

namespace tfn {
namespace {

// ---- Raw bytes

absl::StatusOr<int64_t> CountIn(int64_t bytes, DType dtype) {
  const auto size = static_cast<int64_t>(SizeOf(dtype));
  if (bytes % size == 0) return bytes / size;
  return InvalidArgument(bytes, " bytes are no multiple of ", size,
                         ", the size of ", dtype);
}

absl::Status InferRaw(InferContext& c) {
  int64_t count = kUnknown;
  if (c.num_inputs() == 2) {
    TFN_RETURN_IF_ERROR(c.CheckScalar(1));
    if (const std::optional<int64_t> length = c.Int(1)) {
      if (*length <= 0) {
        return InvalidArgument("fixed_length must be above 0, but is ",
                               *length);
      }
      TFN_ASSIGN_OR_RETURN(count, CountIn(*length, c.output().dtype));
    }
  }
  if (!c.shape(0).has_rank()) return c.Output(PartialShape());
  Dims shape = c.shape(0).dims();
  shape.push_back(count);
  return c.Output(shape);
}

absl::Status RunRaw(HostOp& op) {
  const absl::Span<const std::string> strings = op.strings(0);
  const DType dtype = op.inferred().dtype;
  const bool is_padded = op.num_inputs() == 2;
  int64_t length = strings.empty() ? 0 : std::ssize(strings[0]);
  if (is_padded) length = op.Int(1);
  Dims shape = op.input(0).shape();
  TFN_ASSIGN_OR_RETURN(shape.emplace_back(), CountIn(length, dtype));
  TFN_RETURN_IF_ERROR(op.Output(0, Tensor::Allocate(dtype, shape)));
  char* to = static_cast<char*>(op.outputs()[0].mutable_raw());
  const size_t swapped =
      op.attr<bool>("little_endian") ? 1 : SizeOf(RealDTypeOf(dtype));
  for (const std::string& bytes : strings) {
    TFN_RETURN_IF_ERROR(op.Step(1 + length / 8));
    if (!is_padded && std::ssize(bytes) != length) {
      return InvalidArgument("the strings must be of one length, but have ",
                             length, " and ", bytes.size(),
                             " bytes. Give fixed_length to pad or cut them.");
    }
    char* const end = to + length;
    std::fill(to + bytes.copy(to, length), end, '\0');
    if (dtype == DType::kBool)
      std::transform(to, end, to, [](char c) { return c != 0; });
    for (; swapped > 1 && to != end; to += swapped)
      std::reverse(to, to + swapped);
    to = end;
  }
  return absl::OkStatus();
}

Value DecodeRaw(const Convertible& input_bytes, DType out_type,
                bool little_endian, const std::optional<Aux>& fixed_length) {
  const NamedAttr attrs[] = {{"out_type", out_type},
                             {"little_endian", little_endian}};
  const Value bytes = input_bytes.As(DType::kString);
  return fixed_length ? Apply("DecodePaddedRaw", {bytes, *fixed_length}, attrs)
                      : Apply("DecodeRaw", {bytes}, attrs);
}

// ---- CSV

absl::StatusOr<CsvDialect> DialectOf(const Node& node) {
  return CheckedDialect(node.attr<std::string>("field_delim"),
                        node.attr<bool>("use_quote_delim"));
}

absl::Status InferCsv(InferContext& c) {
  for (ValueInfo& output : c.outputs()) output.shape = c.shape(0);
  return DialectOf(c.node()).status();
}

absl::Status RunCsv(HostOp& op) {
  TFN_ASSIGN_OR_RETURN(const CsvDialect dialect, DialectOf(op.node()));
  CsvColumns columns = {.missing = op.attr<std::string>("na_value"),
                        .selected = op.attr<Dims>("select_cols")};
  for (int i = 1; i < op.num_inputs(); ++i) {
    columns.defaults.push_back(op.input(i));
    TFN_RETURN_IF_ERROR(op.Output(
        i - 1, Tensor::Allocate(op.input(i).dtype(), op.input(0).shape())));
  }
  TFN_RETURN_IF_ERROR(columns.Check());
  CsvRecord record;
  for (int64_t row = 0; const std::string& line : op.strings(0)) {
    TFN_RETURN_IF_ERROR(op.Step(8 + std::ssize(line)));
    absl::Status status =
        record.Parse(absl::StripPrefix(line, "\xEF\xBB\xBF"), dialect);
    if (status.ok()) status = columns.Store(record, op.outputs(), row);
    if (!status.ok()) return Prefixed(absl::StrCat("record ", row), status);
    ++row;
  }
  return absl::OkStatus();
}

absl::StatusOr<Values> DecodeCsv(const Convertible& records, AuxSpan defaults,
                                 std::string_view delimiter, bool has_quotes,
                                 std::string_view missing,
                                 std::optional<DimsView> selected) {
  const DimsView places = selected.value_or(DimsView());
  CsvColumns columns = {.selected = Dims(places.begin(), places.end())};
  columns.defaults.resize(defaults.size(), Tensor::Scalar(0));
  TFN_RETURN_IF_ERROR(columns.Check());
  Values inputs = {records.As(DType::kString)};
  inputs.insert(inputs.end(), defaults.begin(), defaults.end());
  return ApplyN("DecodeCSV", inputs,
                {{"field_delim", delimiter},
                 {"use_quote_delim", has_quotes},
                 {"na_value", missing},
                 {"select_cols", columns.selected}});
}

// ---- Base64 and compression

absl::Status RunEncodeBase64(HostOp& op) {
  const bool pads = op.attr<bool>("pad");
  return op.Map<std::string, std::string>(
      [&](const std::string& bytes, std::string& text) {
        TFN_RETURN_IF_ERROR(op.Reserve(std::ssize(bytes) / 3, 4));
        text = absl::WebSafeBase64Escape(bytes);
        if (pads) text.append(-text.size() % 4, '=');
        return absl::OkStatus();
      });
}

absl::Status RunDecodeBase64(HostOp& op) {
  return op.Map<std::string, std::string>(
      [](const std::string& text, std::string& bytes) {
        if (absl::WebSafeBase64Unescape(text, &bytes)) return absl::OkStatus();
        return InvalidArgument(
            "\"", absl::CHexEscape(text.substr(0, 40)),
            text.size() > 40 ? "..." : "",
            "\" is not web-safe base64, which has - and _ in place of + and /");
      });
}

absl::Status RunDecodeCompressed(HostOp& op) {
  TFN_ASSIGN_OR_RETURN(
      const Compression compression,
      ParseCompression(op.attr<std::string>("compression_type")));
  return op.Map<std::string, std::string>(
      [&](const std::string& packed, std::string& bytes) {
        ByteSource source = ByteSource::Of(packed, "a string", compression);
        for (bool has_more = true; has_more;) {
          TFN_RETURN_IF_ERROR(op.Step(std::ssize(source.buffered())));
          TFN_ASSIGN_OR_RETURN(has_more, source.Fill());
        }
        TFN_RETURN_IF_ERROR(op.Reserve(std::ssize(source.buffered())));
        bytes = source.buffered();
        return absl::OkStatus();
      });
}

const Registration kDecoding([] {
  const std::vector<AttrDef> raw_attrs = {{"out_type", AttrKind::kDType},
                                          {"little_endian", true}};
  RegisterOp({
      .name = "DecodeRaw",
      .signature = "bytes: string -> output: out_type",
      .types = {{"out_type", kPlain}},
      .attrs = raw_attrs,
      .infer = InferRaw,
      .run_on_host = HostKernel(RunRaw),
      .batch = BatchLeadingAxes(),
  });
  RegisterOp({
      .name = "DecodePaddedRaw",
      .signature =
          "input_bytes: string, fixed_length: int32 -> output: out_type",
      .types = {{"out_type", kPlain}},
      .attrs = raw_attrs,
      .infer = InferRaw,
      .run_on_host = HostKernel(RunRaw),
      .batch = BatchLeadingAxes(),
  });
  RegisterApi(
      {.names = "tf.io.decode_raw",
       .parameters = "input_bytes, out_type, little_endian=True, "
                     "fixed_length=None, name=None",
       .doc = "The bytes of each string as numbers, along a new last axis. The "
              "strings are of one length, or are padded with zeros or cut to "
              "`fixed_length` bytes.",
       .example = "tf.io.decode_raw([\"AB\"], tf.uint8) -> [[65, 66]]"},
      DecodeRaw);

  RegisterOp({
      .name = "DecodeCSV",
      .signature =
          "records: string, record_defaults: *OUT_TYPE -> output: *OUT_TYPE",
      .types = {{"OUT_TYPE", kCsvDTypes}},
      .attrs = {{"field_delim", ","},
                {"use_quote_delim", true},
                {"na_value", ""},
                {"select_cols", Dims()}},
      .infer = InferCsv,
      .run_on_host = HostKernel(RunCsv),
      .batch = BatchLeadingAxes(),
  });
  RegisterApi(
      {.names = "tf::decode_csv",
       .parameters = "records, record_defaults, field_delim=\",\", "
                     "use_quote_delim=True, na_value=\"\", select_cols=None",
       .doc =
           "A tensor for each column of the CSV `records`, with their shape. "
           "Each of `record_defaults` gives a column's dtype, and the value "
           "of its empty fields; one without elements makes it required."},
      DecodeCsv);

  RegisterOp({
      .name = "EncodeBase64",
      .signature = "input: string -> output: string",
      .attrs = {{"pad", false}},
      .infer = InferEachElement,
      .run_on_host = HostKernel(RunEncodeBase64),
      .batch = BatchLeadingAxes(),
  });
  RegisterApi(
      {.names = "tf.io.encode_base64",
       .parameters = "input, pad=False, name=None",
       .doc = "Each string in web-safe base64, which has `-` and `_` in place "
              "of `+` and `/`.",
       .example = "tf.io.encode_base64(\"a\", pad=True) -> b\"YQ==\""},
      [](const Convertible& input, bool pad) {
        return Apply("EncodeBase64", {input.As(DType::kString)},
                     {{"pad", pad}});
      });
  RegisterOp({
      .name = "DecodeBase64",
      .signature = "input: string -> output: string",
      .infer = InferEachElement,
      .run_on_host = HostKernel(RunDecodeBase64),
      .batch = BatchLeadingAxes(),
  });
  RegisterApi({.names = "tf.io.decode_base64",
               .parameters = "input, name=None",
               .doc = "Undoes `encode_base64`, with or without padding.",
               .example = "tf.io.decode_base64(\"YQ\") -> b\"a\""},
              [](const Convertible& input) {
                return Apply("DecodeBase64", {input.As(DType::kString)});
              });

  RegisterOp({
      .name = "DecodeCompressed",
      .signature = "bytes: string -> output: string",
      .attrs = {{"compression_type", ""}},
      .infer = InferEachElement,
      .run_on_host = HostKernel(RunDecodeCompressed),
      .batch = BatchLeadingAxes(),
  });
  RegisterApi(
      {.names = "tf.io.decode_compressed",
       .parameters = "bytes, compression_type=\"\", name=None",
       .doc =
           "Unpacks each string from \"GZIP\" or \"ZLIB\", to at most 2 GiB.",
       .example = "tf.io.decode_compressed(bytes.fromhex("
                  "\"789c4b040000620062\"), \"ZLIB\") -> b\"a\""},
      [](const Convertible& bytes, std::string_view compression_type) {
        return Apply("DecodeCompressed", {bytes.As(DType::kString)},
                     {{"compression_type", compression_type}});
      });
});

}  // namespace
}  // namespace tfn
