// Ops that measure strings and cut them up.

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "core/ops/ragged/ragged.h"
#include "core/ops/text/text.h"

namespace tfn::strings {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// Bytes, or the characters of UTF-8. The text need not be valid: each byte that
// does not continue a character starts one.
class Unit {
 public:
  static absl::StatusOr<Unit> Of(const HostOp& c) {
    TFN_ASSIGN_OR_RETURN(const int choice,
                         Choice(c.node(), "unit", {"BYTE", "UTF8_CHAR"}));
    return Unit(choice == 0);
  }

  int64_t Length(std::string_view text) const {
    return is_byte_ ? std::ssize(text) : std::ranges::count_if(text, Starts);
  }
  // How many bytes the first `count` take, or all that there are.
  size_t Bytes(std::string_view text, uint64_t count) const {
    if (is_byte_ || count == 0) return std::min<size_t>(count, text.size());
    for (size_t at = 0; at < text.size(); ++at) {
      if (Starts(text[at]) && count-- == 0) return at;
    }
    return text.size();
  }

 private:
  explicit Unit(bool is_byte) : is_byte_(is_byte) {}
  static bool Starts(char byte) { return (byte & 0xc0) != 0x80; }

  bool is_byte_;
};

absl::Status RunLength(HostOp& c) {
  TFN_ASSIGN_OR_RETURN(const Unit unit, Unit::Of(c));
  return c.Map<std::string, int32_t>([&](const std::string& text, int32_t& n) {
    const int64_t length = unit.Length(text);
    n = static_cast<int32_t>(length);
    if (n == length) return absl::OkStatus();
    return InvalidArgument("the length ", length, " does not fit in int32");
  });
}

absl::Status RunStrip(HostOp& c) {
  return c.Map<std::string, std::string>(
      [](const std::string& text, std::string& out) {
        out = absl::StripAsciiWhitespace(text);
      });
}

absl::Status InferSubstr(InferContext& c) {
  if (c.shape(1).Intersect(c.shape(2))) return InferBroadcast(c);
  return InvalidArgument("`pos` and `len` must have one shape, but have ",
                         c.shape(1), " and ", c.shape(2));
}

// Which element of `x` is at `index` when it is broadcast to `shape`.
int64_t SourceOf(int64_t index, DimsView shape, const Tensor& x) {
  int64_t source = 0;
  int64_t stride = 1;
  for (int64_t back = 1; back <= x.rank(); ++back) {
    const int64_t size = shape.end()[-back];
    if (x.shape().end()[-back] != 1) {
      source += index % size * stride;
      stride *= size;
    }
    index /= size;
  }
  return source;
}

absl::Status RunSubstr(HostOp& c) {
  TFN_ASSIGN_OR_RETURN(const Unit unit, Unit::Of(c));
  const Dims& shape = c.inferred().shape.dims();
  TFN_ASSIGN_OR_RETURN(const auto out, c.Allocate<std::string>(0, shape));
  for (int64_t i = 0; i < std::ssize(out); ++i) {
    std::string_view text = c.strings(0)[SourceOf(i, shape, c.input(0))];
    TFN_RETURN_IF_ERROR(c.Step(std::ssize(text) + 1));
    const int64_t at = SourceOf(i, shape, c.input(1));
    const int64_t pos = IntAt(c.input(1), at);
    const int64_t length = unit.Length(text);
    if (pos < -length || pos > length) {
      return InvalidArgument("`pos` is ", pos, ", out of range for ",
                             Excerpt(text), ", whose length is ", length);
    }
    text.remove_prefix(unit.Bytes(text, pos < 0 ? pos + length : pos));
    // A negative `len` becomes a huge one.
    text = text.substr(0, unit.Bytes(text, IntAt(c.input(2), at)));
    TFN_RETURN_IF_ERROR(c.Reserve(std::ssize(text)));
    out[i] = text;
  }
  return absl::OkStatus();
}

void BatchSubstr(BatchContext& c) {
  if (c.is_batched(1) == c.is_batched(2)) return BatchElementwise(c);
  const int64_t rank = std::max(c.row_rank(0), c.row_rank(1));
  Values inputs = {c.Aligned(0, rank), c.Batched(1), c.Batched(2)};
  for (const int i : {1, 2}) {
    for (int64_t has = c.row_rank(i); has < rank; ++has)
      inputs[i] = ExpandDims(inputs[i], 1);
  }
  c.SetOutputs(c.Reapply(inputs));
}

// Gives the pieces of each string as a sparse matrix. `split(text, add)` calls
// `add` with each.
template <typename Split>
absl::Status OutputPieces(HostOp& c, const Split& split) {
  const absl::Span<const std::string> texts = c.strings(0);
  // They are counted first, so that nothing is made unless it fits.
  int64_t total = 0;
  int64_t widest = 0;
  for (const std::string& text : texts) {
    TFN_RETURN_IF_ERROR(c.Step(std::ssize(text) + 1));
    const int64_t before = total;
    split(text, [&](std::string_view) { ++total; });
    widest = std::max(widest, total - before);
  }
  TFN_ASSIGN_OR_RETURN(const auto indices, c.Allocate<int64_t>(0, {total, 2}));
  TFN_ASSIGN_OR_RETURN(const auto values, c.Allocate<std::string>(1, {total}));
  for (int64_t row = 0, next = 0; row < std::ssize(texts); ++row) {
    TFN_RETURN_IF_ERROR(c.Step(std::ssize(texts[row]) + 1));
    int64_t column = 0;
    split(texts[row], [&](std::string_view piece) {
      indices[2 * next] = row;
      indices[2 * next + 1] = column++;
      values[next++] = piece;
    });
  }
  return c.OutputInts(2, {std::ssize(texts), widest});
}

// At any of the delimiter's bytes or, if it is empty, after each byte.
absl::Status RunSplitAtBytes(HostOp& c) {
  const auto& delimiter = c.scalar<std::string>(1);
  const bool skips_empty = c.attr<bool>("skip_empty");
  std::array<bool, 256> divides = {};
  for (const char byte : delimiter) divides[static_cast<uint8_t>(byte)] = true;
  return OutputPieces(c, [&](std::string_view text, const auto& add) {
    if (delimiter.empty() || text.empty()) {
      for (size_t at = 0; at < text.size(); ++at) add(text.substr(at, 1));
      return;
    }
    for (size_t start = 0, at = 0; at <= text.size(); ++at) {
      if (at < text.size() && !divides[static_cast<uint8_t>(text[at])])
        continue;
      if (at > start || !skips_empty) add(text.substr(start, at - start));
      start = at + 1;
    }
  });
}

// Unlike string_view's, in linear time.
size_t Find(std::string_view text, std::string_view part) {
  const void* const found =
      memmem(text.data(), text.size(), part.data(), part.size());
  return found ? static_cast<const char*>(found) - text.data() : kNowhere;
}

// At the separator or, if it is empty, at runs of blanks.
absl::Status RunSplit(HostOp& c) {
  const auto& separator = c.scalar<std::string>(1);
  const int64_t most = c.attr<int64_t>("maxsplit");
  return OutputPieces(c, [&](std::string_view text, const auto& add) {
    for (int64_t count = 0; count != most || most < 0; ++count) {
      if (separator.empty()) {
        text = absl::StripLeadingAsciiWhitespace(text);
        if (text.empty()) return;
        const size_t end =
            std::ranges::find_if(text, absl::ascii_isspace) - text.begin();
        add(text.substr(0, end));
        text = absl::StripLeadingAsciiWhitespace(text.substr(end));
      } else {
        const size_t end = Find(text, separator);
        if (end == kNowhere) break;
        add(text.substr(0, end));
        text.remove_prefix(end + separator.size());
      }
    }
    add(text);
  });
}

void DefineSplit(std::string_view name, std::string_view signature,
                 AttrDef attr, absl::Status (*run)(HostOp&)) {
  RegisterOp({
      .name = name,
      .signature = signature,
      .attrs = {std::move(attr)},
      .infer = [](InferContext& c) -> absl::Status {
        TFN_ASSIGN_OR_RETURN(const PartialShape texts, c.ShapeOfRank(0, 1));
        TFN_RETURN_IF_ERROR(c.CheckScalar(1));
        c.output(1).shape = PartialShape::OfRank(1);
        c.output(2).shape = Dims{2};
        if (texts.is_known()) c.output(2).SetInts({texts.dim(0), kNoValue});
        return c.Output(Dims{kUnknown, 2});
      },
      .run_on_host = HostKernel(run),
      .gradient = NoGradient,
      .batch = BatchRowByRow,
  });
}

// The pieces and their row splits, with a row for each element of `x`.
absl::StatusOr<Values> Pieces(std::string_view op, const Value& x,
                              const std::optional<Convertible>& separator,
                              NamedAttrs attrs) {
  const Value flat = x.rank() == 0 || x.rank() > 1 ? Reshape(x, Dims{-1}) : x;
  const Value at =
      separator ? Strings(*separator) : Constant(Tensor::Scalar(std::string()));
  TFN_ASSIGN_OR_RETURN(const Values sparse, ApplyN(op, {flat, at}, attrs));
  const Value splits =
      SplitsOfRowIds(Gather(sparse[0], 0, 1), Size(flat, DType::kInt64));
  TFN_RETURN_IF_ERROR(splits.status());
  return Values{sparse[1], splits};
}

const Registration kRegistration([] {
  DefineEachElement({.name = "StringLength",
                     .signature = "input: string -> output: int32",
                     .attrs = {{"unit", "BYTE"}}},
                    RunLength);
  DefineEachElement(
      {.name = "StringStrip", .signature = "input: string -> output: string"},
      RunStrip);
  RegisterOp({
      .name = "Substr",
      .signature = "input: string, pos: T, len: T -> output: string",
      .types = {{"T", kIndices}},
      .attrs = {{"unit", "BYTE"}},
      .infer = InferSubstr,
      .run_on_host = HostKernel(RunSubstr),
      .gradient = NoGradient,
      .batch = BatchSubstr,
  });
  DefineSplit("StringSplit",
              "input: string, delimiter: string -> indices: int64, values: "
              "string, shape: int64",
              {"skip_empty", true}, RunSplitAtBytes);
  DefineSplit("StringSplitV2",
              "input: string, sep: string -> indices: int64, values: string, "
              "shape: int64",
              {"maxsplit", -1}, RunSplit);

  RegisterApi({.names = "tf::string_length tf.strings.length",
               .parameters = "input, unit='BYTE', name=None",
               .doc = "The length of each string, in bytes or in the unit "
                      "\"UTF8_CHAR\".",
               .example = "tf.strings.length(['', 'abc']) -> [0, 3]"},
              [](const Convertible& x, std::string_view unit) {
                return Apply("StringLength", {Strings(x)}, {{"unit", unit}});
              });
  RegisterApi(
      {.names = "tf::string_strip tf.strings.strip",
       .parameters = "input, name=None",
       .doc = "Each string without the ASCII white space at its ends.",
       .example = "tf.strings.strip([' a b ']) -> [b'a b']"},
      [](const Convertible& x) { return Apply("StringStrip", {Strings(x)}); });
  RegisterApi(
      {.names = "tf.strings.substr",
       .parameters = "input, pos, len, unit='BYTE', name=None",
       .doc =
           "Up to `len` units of each string, from `pos` on. The other unit "
           "is \"UTF8_CHAR\".\n\nA negative `pos` counts from the end, and a "
           "negative `len` takes all the rest. Those two have one shape, "
           "which is broadcast with that of `input`.",
       .example = "tf.strings.substr(['hello'], -4, 2) -> [b'el']"},
      [](const Convertible& x, const Value& pos, const Value& len,
         std::string_view unit) {
        return Apply("Substr", {Strings(x), pos, len}, {{"unit", unit}});
      });
  RegisterApi(
      {.names = "tf::string_split",
       .parameters = "input, sep=None, maxsplit=-1",
       .doc = "The pieces of the strings, with a row for each string. They are "
              "cut at `sep`, or else at runs of white space, up to `maxsplit` "
              "times.",
       .results = "values, row_splits"},
      [](const Convertible& x, const std::optional<Convertible>& separator,
         int64_t most) {
        return Pieces("StringSplitV2", Strings(x), separator,
                      {{"maxsplit", most}});
      });
  RegisterApi({.names = "tf::string_bytes_split",
               .parameters = "input",
               .doc = "The bytes of the strings, each as a string, with a row "
                      "for each string.",
               .results = "values, row_splits"},
              [](const Convertible& x) {
                return Pieces("StringSplit", Strings(x), std::nullopt,
                              {{"skip_empty", false}});
              });
});

}  // namespace
}  // namespace tfn::strings
