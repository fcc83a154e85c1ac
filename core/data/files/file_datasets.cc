#include "core/data/files/file_datasets.h"

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "core/data/dataset.h"
#include "core/formats/csv_columns.h"
#include "core/formats/lines.h"
#include "core/formats/tf_record.h"
#include "core/ops/kit/op_kit.h"
#include "core/threads/cancel.h"

namespace tfn::data {
namespace {

// How far a file has been read.
struct Position {
  int64_t offset = 0;
  int64_t lines = 0;  // Only for messages.
};

// Reads one file.
class Reader {
 public:
  virtual ~Reader() = default;
  // As Iterator::Next. An INVALID_ARGUMENT error spoils only one element.
  virtual absl::StatusOr<bool> Read(Element& out) = 0;
  virtual Position position() = 0;
};
using ReaderPtr = std::unique_ptr<Reader>;

struct Files {
  Tensor paths;
  Compression compression;
  // Takes a source at its start, and goes on from a position.
  std::function<absl::StatusOr<ReaderPtr>(ByteSource, Position)> open;
};

class FileIterator final : public Iterator {
 public:
  explicit FileIterator(const Files& files) : files_(files) {}

 private:
  absl::StatusOr<bool> Produce(Element& out) override {
    while (file_ < files_.paths.num_elements()) {
      absl::StatusOr<bool> found = Read(out);
      if (found.ok()
              ? *found
              : IsInterruption(found.status()) ||
                    (reader_ && absl::IsInvalidArgument(found.status()))) {
        return found;
      }
      reader_.reset();
      resumed_ = {};
      ++file_;
      if (!found.ok()) return found;
    }
    return false;
  }

  absl::StatusOr<bool> Read(Element& out) {
    if (!reader_) {
      TFN_RETURN_IF_ERROR(CheckCancel());
      TFN_ASSIGN_OR_RETURN(
          ByteSource source,
          ByteSource::Open(files_.paths.elements<std::string>()[file_],
                           files_.compression));
      TFN_ASSIGN_OR_RETURN(reader_, files_.open(std::move(source), resumed_));
    }
    return reader_->Read(out);
  }

  void TransferFields(State& state) override {
    if (reader_) resumed_ = reader_->position();
    state.Expect("the number of files", files_.paths.num_elements());
    state.Int(file_, 0, files_.paths.num_elements());
    state.Int(resumed_.offset);
    state.Int(resumed_.lines);
  }

  const Files& files_;
  int64_t file_ = 0;
  Position resumed_;  // Where the file is to be opened.
  ReaderPtr reader_;
};

absl::StatusOr<Recipe> ReadFiles(HostContext& c, decltype(Files::open) open) {
  TFN_ASSIGN_OR_RETURN(Tensor paths, c.OnHost(0));
  TFN_ASSIGN_OR_RETURN(const Tensor name, c.OnHost(1));
  if (name.rank() != 0) {
    return InvalidArgument("compression_type must be a scalar");
  }
  TFN_ASSIGN_OR_RETURN(const Compression compression,
                       ParseCompression(name.elements<std::string>()[0]));
  return Recipe{.iterate = [files = Files{std::move(paths), compression,
                                          std::move(open)}](const Context&) {
    return std::make_unique<FileIterator>(files);
  }};
}

// ---- Strings

using Piece = absl::StatusOr<std::optional<std::string_view>>;

absl::StatusOr<bool> AsElement(const Piece& piece, Element& out) {
  if (!piece.ok()) return piece.status();
  if (!*piece) return false;
  TFN_ASSIGN_OR_RETURN(out.emplace_back(),
                       Tensor::Allocate(DType::kString, {}));
  out[0].mutable_elements<std::string>()[0] = **piece;
  return true;
}

// Of a format in which a record can be read from its offset alone.
class RecordReader final : public Reader {
 public:
  using Next = std::function<Piece(ByteSource&)>;

  static absl::StatusOr<ReaderPtr> Open(ByteSource source, int64_t offset,
                                        Next next) {
    TFN_RETURN_IF_ERROR(source.SkipTo(offset));
    return std::make_unique<RecordReader>(std::move(source), std::move(next));
  }
  RecordReader(ByteSource source, Next next)
      : source_(std::move(source)), next_(std::move(next)) {}

  absl::StatusOr<bool> Read(Element& out) override {
    return AsElement(next_(source_), out);
  }
  Position position() override { return {source_.offset()}; }

 private:
  ByteSource source_;
  const Next next_;
};

absl::StatusOr<Recipe> MakeTFRecords(HostContext& c) {
  return ReadFiles(c, [](ByteSource source, Position from) {
    return RecordReader::Open(std::move(source), from.offset, ReadRecord);
  });
}

Piece ReadFixedLength(ByteSource& source, size_t length, size_t footer) {
  TFN_ASSIGN_OR_RETURN(const std::string_view bytes,
                       source.Peek(length + footer));
  if (bytes.size() == footer) return std::nullopt;
  if (bytes.size() < length + footer) {
    return absl::DataLossError(absl::StrCat(
        "the record at offset ", source.offset(), " of ", source.name(),
        " is truncated: ", bytes.size(), " bytes are left for a record of ",
        length, " and a footer of ", footer));
  }
  source.Consume(length);
  return bytes.substr(0, length);
}

absl::StatusOr<Recipe> MakeFixedLengthRecords(HostContext& c) {
  TFN_ASSIGN_OR_RETURN(const int64_t header, c.Int(2));
  TFN_ASSIGN_OR_RETURN(const int64_t length, c.Int(3));
  TFN_ASSIGN_OR_RETURN(const int64_t footer, c.Int(4));
  if (header < 0 || length <= 0 || footer < 0) {
    return InvalidArgument(
        "record_bytes must be above 0, and header_bytes and footer_bytes at "
        "least 0, but they are ",
        length, ", ", header, " and ", footer);
  }
  return ReadFiles(
      c, [=](ByteSource source, Position from) -> absl::StatusOr<ReaderPtr> {
        // A wrong length would give garbage all the way to the end.
        if (const std::optional<int64_t> size = source.remaining();
            size && (*size - header < footer ||
                     (*size - header - footer) % length != 0)) {
          return InvalidArgument(source.name(), " has ", *size,
                                 " bytes, which are not a header of ", header,
                                 ", records of ", length, " and a footer of ",
                                 footer);
        }
        return RecordReader::Open(
            std::move(source), std::max(header, from.offset),
            [=](ByteSource& s) { return ReadFixedLength(s, length, footer); });
      });
}

class TextReader final : public Reader {
 public:
  static absl::StatusOr<ReaderPtr> Open(ByteSource source, Position from) {
    TFN_ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(std::move(source)));
    if (from.offset > 0)
      TFN_RETURN_IF_ERROR(lines.source().SkipTo(from.offset));
    return std::make_unique<TextReader>(std::move(lines));
  }
  explicit TextReader(LineReader lines) : lines_(std::move(lines)) {}

  absl::StatusOr<bool> Read(Element& out) override {
    return AsElement(lines_.Next(), out);
  }
  Position position() override { return {lines_.source().offset()}; }

 private:
  LineReader lines_;
};

// ---- CSV

struct Table {
  CsvDialect dialect;
  CsvColumns columns;
  bool has_header;
};

class TableReader final : public Reader {
 public:
  static absl::StatusOr<ReaderPtr> Open(ByteSource source, Position from,
                                        const Table& table) {
    TFN_ASSIGN_OR_RETURN(CsvReader csv,
                         CsvReader::Open(std::move(source), table.dialect));
    if (from.offset > 0) {
      TFN_RETURN_IF_ERROR(csv.SkipTo(from.offset, from.lines));
    }
    auto reader = std::make_unique<TableReader>(std::move(csv), table);
    if (table.has_header && from.offset == 0) {
      TFN_RETURN_IF_ERROR(reader->Next(/*is_header=*/true).status());
    }
    return reader;
  }
  TableReader(CsvReader csv, const Table& table)
      : csv_(std::move(csv)), table_(table) {}

  absl::StatusOr<bool> Read(Element& out) override {
    TFN_ASSIGN_OR_RETURN(const bool found, Next(/*is_header=*/false));
    if (!found) return false;
    for (const Tensor& fallback : table_.columns.defaults) {
      TFN_ASSIGN_OR_RETURN(out.emplace_back(),
                           Tensor::Allocate(fallback.dtype(), {}));
    }
    const absl::Status status =
        table_.columns.Store(record_, absl::MakeSpan(out), 0);
    if (!status.ok()) return Prefixed(csv_.Place(), status);
    return true;
  }
  Position position() override { return {csv_.offset(), csv_.lines_read()}; }

 private:
  // A line with nothing but spaces is a record only in a table of one column.
  absl::StatusOr<bool> Next(bool is_header) {
    const CsvColumns& columns = table_.columns;
    const bool keeps_blank = !is_header && columns.defaults.size() == 1 &&
                             columns.excluded.empty() &&
                             columns.selected.empty();
    while (true) {
      TFN_ASSIGN_OR_RETURN(const bool found, csv_.Next(record_));
      if (!found || keeps_blank || record_.size() > 1 || record_.is_quoted(0) ||
          !absl::StripAsciiWhitespace(record_[0]).empty()) {
        return found;
      }
    }
  }

  CsvReader csv_;
  const Table& table_;
  CsvRecord record_;
};

absl::StatusOr<Recipe> MakeTable(HostContext& c) {
  Table table = {.columns = {.missing = c.attr<std::string>("na_value"),
                             .selected = c.attr<Dims>("select_cols"),
                             .excluded = c.attr<Dims>("exclude_cols")},
                 .has_header = c.attr<bool>("header")};
  TFN_ASSIGN_OR_RETURN(table.dialect,
                       CheckedDialect(c.attr<std::string>("field_delim"),
                                      c.attr<bool>("use_quote_delim")));
  for (int i = 2; i < c.num_inputs(); ++i) {
    TFN_ASSIGN_OR_RETURN(table.columns.defaults.emplace_back(), c.OnHost(i));
  }
  TFN_RETURN_IF_ERROR(table.columns.Check());
  return ReadFiles(
      c, [table = std::move(table)](ByteSource source, Position from) {
        return TableReader::Open(std::move(source), from, table);
      });
}

// No file holds these ops, so they leave out TensorFlow's hints.
const Registration kFileDatasets([] {
  constexpr std::string_view kSignature =
      "filenames: string, compression_type: string -> handle: variant";
  DefineDataset({.name = "TFRecordDataset",
                 .signature = kSignature,
                 .kind = OpKind::kFile},
                MakeTFRecords);
  DefineDataset({.name = "TextLineDataset",
                 .signature = kSignature,
                 .kind = OpKind::kFile},
                [](HostContext& c) { return ReadFiles(c, TextReader::Open); });
  DefineDataset({.name = "FixedLengthRecordDatasetV2",
                 .signature = "filenames: string, compression_type: string, "
                              "header_bytes: int64, record_bytes: int64, "
                              "footer_bytes: int64 -> handle: variant",
                 .kind = OpKind::kFile},
                MakeFixedLengthRecords);
  DefineDataset(
      {.name = "CSVDatasetV2",
       .signature = "filenames: string, compression_type: string, "
                    "record_defaults: *output_types -> handle: variant",
       .types = {{"output_types", kCsvDTypes}},
       .attrs = {{"header", false},
                 {"field_delim", ","},
                 {"use_quote_delim", true},
                 {"na_value", ""},
                 {"select_cols", Dims()},
                 {"exclude_cols", Dims()}},
       .kind = OpKind::kFile},
      MakeTable);
  RegisterBuilder("tf_record_dataset", TFRecordDataset);
  RegisterBuilder("text_line_dataset", TextLineDataset);
  RegisterBuilder("fixed_length_record_dataset", FixedLengthRecordDataset);
  RegisterBuilder("csv_dataset", CsvDataset);
});

}  // namespace

Value TFRecordDataset(const Aux& filenames, const Aux& compression) {
  return Apply("TFRecordDataset", {filenames, compression});
}

Value TextLineDataset(const Aux& filenames, const Aux& compression) {
  return Apply("TextLineDataset", {filenames, compression});
}

Value FixedLengthRecordDataset(const Aux& filenames, const Aux& compression,
                               const Aux& header_bytes, const Aux& record_bytes,
                               const Aux& footer_bytes) {
  Values inputs = {filenames, compression, header_bytes, record_bytes,
                   footer_bytes};
  for (Value& count : absl::MakeSpan(inputs).subspan(2)) {
    if (IsInteger(count.dtype())) count = Cast(count, DType::kInt64);
  }
  return Apply("FixedLengthRecordDatasetV2", inputs);
}

Value CsvDataset(const Aux& filenames, const Aux& compression, AuxSpan defaults,
                 bool has_header, std::string_view delimiter, bool has_quotes,
                 std::string_view missing, DimsView selected,
                 DimsView excluded) {
  Values inputs = {filenames, compression};
  inputs.insert(inputs.end(), defaults.begin(), defaults.end());
  return Apply("CSVDatasetV2", inputs,
               {{"header", has_header},
                {"field_delim", delimiter},
                {"use_quote_delim", has_quotes},
                {"na_value", missing},
                {"select_cols", Dims(selected.begin(), selected.end())},
                {"exclude_cols", Dims(excluded.begin(), excluded.end())}});
}

}  // namespace tfn::data
