#include "frontends/cli/values/table.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/formats/csv.h"
#include "core/formats/lines.h"
#include "core/tensor/status.h"
#include "frontends/cli/values/convert.h"
#include "frontends/cli/values/words.h"

namespace tfn::cli {
namespace {

using Strings = std::vector<std::string>;
using Columns = std::vector<size_t>;

// Messages get the file's name from the caller.
ByteSource SourceOf(std::string_view bytes) {
  return ByteSource::Of(bytes, "the text");
}

struct Table {
  absl::Status Add(Strings row, int64_t line) {
    if (lines.empty()) header = row;
    if (row.size() != header.size()) {
      return InvalidArgument("line ", line, " has ", row.size(),
                             row.size() == 1 ? " value (" : " values (",
                             Listed(row), "), but line ", lines[0], " has ",
                             header.size(), " (", Listed(header), ")");
    }
    std::ranges::move(row, std::back_inserter(cells));
    lines.push_back(line);
    return absl::OkStatus();
  }

  const std::string& At(size_t row, size_t column) const {
    return cells[row * header.size() + column];
  }

  // But for those that a separator at the end of each line leaves.
  Columns AllColumns() const {
    Columns all(header.size());
    std::iota(all.begin(), all.end(), 0);
    while (all.size() > 1) {
      for (size_t row = 0; row < lines.size(); ++row) {
        if (!At(row, all.back()).empty()) return all;
      }
      all.pop_back();
    }
    return all;
  }

  // Whether the first row is unlike numbers, even mistyped ones.
  bool StartsWithNames() const {
    return std::ranges::none_of(header, [](const std::string& cell) {
      return IsNumberOrBool(cell) || cell.find_first_of("0123456789+-.") == 0;
    });
  }

  Strings header;  // The first row, which may also be data.
  Strings cells;   // Row by row, from the first.
  std::vector<int64_t> lines;
};

absl::StatusOr<Table> Split(std::string_view bytes, char delimiter) {
  TFN_ASSIGN_OR_RETURN(CsvReader reader,
                       CsvReader::Open(SourceOf(bytes), {delimiter}));
  Table table;
  for (CsvRecord record;;) {
    TFN_ASSIGN_OR_RETURN(const bool has_record, reader.Next(record));
    if (!has_record) return table;
    Strings row;
    bool is_blank = true;
    for (size_t i = 0; i < record.size(); ++i) {
      row.emplace_back(record.is_quoted(i)
                           ? record[i]
                           : absl::StripAsciiWhitespace(record[i]));
      is_blank &= row[i].empty() && !record.is_quoted(i);
    }
    if (is_blank) continue;
    TFN_RETURN_IF_ERROR(table.Add(std::move(row), reader.line()));
  }
}

// With the first of `delimiters` that splits all rows alike. Numbers and text
// hold commas more often than they do the others, so the comma comes last.
absl::StatusOr<Table> SplitAtAny(std::string_view bytes,
                                 std::string_view delimiters) {
  std::string_view line =
      bytes.substr(std::min(bytes.find_first_not_of(" \r\n"), bytes.size()));
  line = line.substr(0, line.find_first_of("\r\n"));
  std::optional<absl::StatusOr<Table>> table;
  for (const char delimiter : delimiters) {
    if (!absl::StrContains(line, delimiter)) continue;
    table = Split(bytes, delimiter);
    if (table->ok() && (*table)->header.size() > 1) break;
  }
  return table ? *std::move(table) : Split(bytes, delimiters.back());
}

// The shapes in which so many rows and columns may be meant.
std::vector<Dims> ShapesOf(int64_t rows, int64_t columns,
                           const PartialShape& wanted) {
  std::vector<Dims> shapes;
  if (wanted.rank() < 2 && columns == 1) shapes.push_back({rows});
  shapes.push_back({rows, columns});
  if (rows == 1 || columns == 1) shapes.push_back({rows * columns});
  if (rows * columns == 1) shapes.emplace_back();
  if (wanted.rank() > 2) {  // Each row may be an example, laid out flat.
    Dims shape = wanted.dims();
    shape[0] = rows;
    if (CheckShape(shape).ok() && NumElements(shape) == rows * columns) {
      shapes.push_back(shape);
    }
  }
  return shapes;
}

absl::StatusOr<Tensor> Read(const Table& table, const Columns& columns,
                            bool has_header, const TensorSpec& spec) {
  const int64_t width = std::ssize(columns);
  const int64_t rows = std::ssize(table.lines) - has_header;
  if (rows == 0) {
    return InvalidArgument("it has no rows", has_header ? " below " : "",
                           has_header ? Listed(table.header) : "");
  }
  const auto word = [&](int64_t i) -> std::string_view {
    return table.At(i / width + has_header, columns[i % width]);
  };
  const auto place = [&](int64_t i) {
    const size_t column = columns[i % width];
    return absl::StrCat(
        "line ", table.lines[i / width + has_header], ", column ",
        has_header ? Shown(table.header[column]) : absl::StrCat(column + 1),
        ": ");
  };
  TFN_ASSIGN_OR_RETURN(const Tensor tensor,
                       ParseWords(spec.dtype, {rows, width}, word, place));
  return FitArray(tensor, spec, ShapesOf(rows, width, spec.shape));
}

absl::StatusOr<Tensor> ReadWhole(const Table& table, const std::string& file,
                                 const TensorSpec& spec) {
  const Columns all = table.AllColumns();
  const bool may_have_header = !table.lines.empty() && table.StartsWithNames();
  if (spec.dtype == DType::kString) {
    if (may_have_header) {
      Note(absl::StrCat("the first row of ", file, " (", Listed(table.header),
                        ") is fed as data. If it is a header, choose columns "
                        "as in ",
                        file, "[NAME]."));
    }
    return Read(table, all, /*has_header=*/false, spec);
  }
  if (may_have_header && all.size() > 1 && table.header[0].empty()) {
    return InvalidArgument(
        "its first column has no name, as if it numbered the rows. Choose "
        "columns as in ",
        file, "[NAME,NAME].");
  }
  TFN_ASSIGN_OR_RETURN(Tensor tensor, Read(table, all, may_have_header, spec));
  if (may_have_header) {
    Note(absl::StrCat("the columns ", Listed(table.header), " of ", file,
                      " are fed in that order. ", file,
                      "[NAME,NAME] chooses them."));
  }
  return tensor;
}

absl::StatusOr<size_t> FindColumn(const Strings& names, std::string_view name) {
  const std::optional<size_t> column = FindName(names, name);
  if (!column) {
    return InvalidArgument("it has no column ", Shown(name),
                           ". Its first row has ", Listed(names), ".");
  }
  if (std::ranges::count(names, names[*column]) == 1) return *column;
  return InvalidArgument("it has several columns ", Shown(name));
}

// With spaces at their ends, and blank ones too.
absl::StatusOr<Strings> LinesOf(std::string_view bytes) {
  TFN_ASSIGN_OR_RETURN(LineReader reader, LineReader::Open(SourceOf(bytes)));
  for (Strings lines;;) {
    TFN_ASSIGN_OR_RETURN(const auto line, reader.Next());
    if (!line) return lines;
    lines.emplace_back(*line);
  }
}

std::string CsvCell(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() != DType::kString) return WordAt(tensor, index);
  const std::string& text = tensor.elements<std::string>()[index];
  const bool is_plain = !text.empty() &&
                        text == absl::StripAsciiWhitespace(text) &&
                        text.find_first_of(",;\t\"\r\n") == std::string::npos;
  return is_plain ? text
                  : '"' + absl::StrReplaceAll(text, {{"\"", "\"\""}}) + '"';
}

int64_t RowsOf(const Tensor& tensor) {
  return tensor.rank() == 0 ? 1 : tensor.shape()[0];
}

int64_t WidthOf(const Tensor& tensor) {
  return tensor.rank() == 0 ? 1
                            : NumElements(DimsView(tensor.shape()).subspan(1));
}

}  // namespace

absl::StatusOr<Sources> ReadCsv(std::string_view bytes,
                                const Request& request) {
  TFN_ASSIGN_OR_RETURN(
      Table parsed,
      SplitAtAny(bytes, ExtensionOf(request.file) == ".tsv" ? "\t" : "\t;,"));
  if (parsed.lines.empty()) return InvalidArgument("it has no rows");
  const auto table = std::make_shared<const Table>(std::move(parsed));
  Strings names = table->header;
  for (std::string& name : names) absl::StripAsciiWhitespace(&name);

  if (!request.part.empty()) {
    Strings chosen = absl::StrSplit(request.part, ',');
    if (FindName(names, request.part)) chosen = {request.part};
    Columns columns;
    for (const std::string& name : chosen) {
      TFN_ASSIGN_OR_RETURN(columns.emplace_back(),
                           FindColumn(names, absl::StripAsciiWhitespace(name)));
    }
    return Sources{{request.input, [=](const TensorSpec& spec) {
                      return Read(*table, columns, /*has_header=*/true, spec);
                    }}};
  }

  const Strings inputs =
      request.input.empty() ? request.inputs : Strings{request.input};
  Sources sources;
  for (const std::string& input : inputs) {
    if (!FindName(names, input)) continue;
    TFN_ASSIGN_OR_RETURN(const size_t column, FindColumn(names, input));
    const bool is_alone = inputs.size() == 1;
    const auto read = [=](const TensorSpec& spec) {
      // An input `x` of three columns takes all of x,y,z.
      const Columns all = table->AllColumns();
      const bool takes_all = is_alone && spec.shape.rank() > 1 &&
                             spec.shape.dim(-1) == std::ssize(all);
      return Read(*table, takes_all ? all : Columns{column},
                  /*has_header=*/true, spec);
    };
    sources.push_back({input, read});
  }
  if (!sources.empty()) return sources;
  if (inputs.size() > 1 && table->StartsWithNames()) {
    Note(absl::StrCat("the first row of ", request.file, " (", Listed(names),
                      ") names none of ", Listed(inputs),
                      ", so the whole table is for one input."));
  }
  return Sources{
      {request.input, [table, file = request.file](const TensorSpec& spec) {
         return ReadWhole(*table, file, spec);
       }}};
}

absl::StatusOr<Tensor> ReadText(std::string_view bytes,
                                const TensorSpec& spec) {
  TFN_ASSIGN_OR_RETURN(const Strings lines, LinesOf(bytes));
  const bool is_text = spec.dtype == DType::kString;
  if (is_text && spec.shape.num_elements() == 1) {
    const std::string all = absl::StrJoin(lines, "\n");
    return FitArray(
        Tensor::Scalar(std::string(absl::StripTrailingAsciiWhitespace(all))),
        spec);
  }
  Table table;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = absl::StripTrailingAsciiWhitespace(lines[i]);
    // NumPy starts a header with #.
    if (line.empty() || (!is_text && line.starts_with('#'))) continue;
    Strings row = {std::string(line)};
    if (!is_text) {
      row = absl::StrContains(line, ',')
                ? Strings(absl::StrSplit(line, ','))
                : Strings(absl::StrSplit(line, absl::ByAnyChar(" \t"),
                                         absl::SkipEmpty()));
      for (std::string& cell : row) absl::StripAsciiWhitespace(&cell);
    }
    TFN_RETURN_IF_ERROR(table.Add(std::move(row), static_cast<int64_t>(i) + 1));
  }
  return Read(table, table.AllColumns(), /*has_header=*/false, spec);
}

absl::StatusOr<std::string> SerializeCsv(absl::Span<const NamedTensor> arrays,
                                         char delimiter, bool has_header) {
  std::string text;
  const auto end_row = [&] {
    if (text.ends_with(delimiter)) text.back() = '\n';
  };
  for (const auto& [name, tensor] : arrays) {
    if (RowsOf(tensor) != RowsOf(arrays[0].tensor)) {
      return InvalidArgument(Shown(name), " has ", RowsOf(tensor),
                             " rows, but ", Shown(arrays[0].name), " has ",
                             RowsOf(arrays[0].tensor),
                             ". Save each on its own, or as .json or .npz.");
    }
    const int64_t width = has_header ? WidthOf(tensor) : 0;
    for (int64_t i = 0; i < width; ++i) {
      const std::string column = width == 1 ? name : absl::StrCat(name, "_", i);
      text += CsvCell(Tensor::Scalar(column), 0) + delimiter;
    }
  }
  end_row();
  for (int64_t row = 0; !arrays.empty() && row < RowsOf(arrays[0].tensor);
       ++row) {
    for (const NamedTensor& array : arrays) {
      const int64_t width = WidthOf(array.tensor);
      for (int64_t i = 0; i < width; ++i) {
        text += CsvCell(array.tensor, row * width + i) + delimiter;
      }
    }
    end_row();
  }
  return text;
}

absl::StatusOr<std::string> SerializeText(const Tensor& tensor) {
  if (tensor.dtype() != DType::kString) {
    return SerializeCsv({{"", tensor}}, ' ', /*has_header=*/false);
  }
  std::string text;
  for (const std::string& line : tensor.elements<std::string>()) {
    if (tensor.num_elements() > 1 &&
        line.find_first_of("\r\n") != std::string::npos) {
      return InvalidArgument("the string ", Shown(line),
                             " has several lines. Save it as .json or .csv.");
    }
    absl::StrAppend(&text, line, "\n");
  }
  return text;
}

}  // namespace tfn::cli
