// Ops between strings and their code points.

#include <optional>
#include <string>
#include <vector>

#include "core/ops/kit/axes.h"
#include "core/ops/ragged/ragged.h"
#include "core/ops/text/encodings.h"
#include "core/ops/text/text.h"
#include "core/trace/expand_context.h"

namespace tfn::strings {
namespace {

// What becomes of what is no character.
struct Mistakes {
  enum Policy : uint8_t { kStrict, kReplace, kIgnore };

  static absl::StatusOr<Mistakes> Of(const HostOp& c) {
    TFN_ASSIGN_OR_RETURN(
        const int policy,
        Choice(c.node(), "errors", {"strict", "replace", "ignore"}));
    const int64_t replacement = c.attr<int64_t>("replacement_char");
    if (!IsCodePoint(replacement)) {
      return InvalidArgument("`replacement_char` is ", replacement,
                             ", which is no Unicode character");
    }
    return Mistakes{static_cast<Policy>(policy),
                    static_cast<int32_t>(replacement)};
  }

  Policy policy;
  int32_t replacement;
};

absl::StatusOr<Utf> OutputEncoding(const HostOp& c) {
  TFN_ASSIGN_OR_RETURN(
      const int choice,
      Choice(c.node(), "output_encoding", {"UTF-8", "UTF-16-BE", "UTF-32-BE"}));
  return static_cast<Utf>(choice);
}

// Calls `take(element, point, offset)` for the characters of input 0, in order.
template <typename Take>
absl::Status DecodeAll(HostOp& c, const Take& take) {
  TFN_ASSIGN_OR_RETURN(const Mistakes mistakes, Mistakes::Of(c));
  const auto& encoding = c.attr<std::string>("input_encoding");
  const bool replaces_controls = c.attr<bool>("replace_control_characters");
  for (int64_t i = 0; i < c.input(0).num_elements(); ++i) {
    const std::string& text = c.strings(0)[i];
    TFN_RETURN_IF_ERROR(Decode(text, encoding, [&](int32_t point, int64_t at) {
      if (point == kMalformed && mistakes.policy == Mistakes::kStrict) {
        return InvalidArgument("element ", i, " is not valid ", encoding,
                               " at byte ", at, ": ", Excerpt(text.substr(at)));
      }
      if (point == kMalformed || (replaces_controls && point < ' ')) {
        if (mistakes.policy == Mistakes::kIgnore) return c.Step();
        point = mistakes.replacement;
      }
      return take(i, point, at);
    }));
  }
  return absl::OkStatus();
}

absl::Status InferDecode(InferContext& c) {
  const int64_t count = c.shape(0).num_elements();
  c.output(1).shape = c.output(2).shape = PartialShape::OfRank(1);
  return c.Output(Dims{count == kUnknown ? kUnknown : count + 1});
}

absl::Status RunDecode(HostOp& c) {
  Dims splits(c.input(0).num_elements() + 1, 0);
  std::vector<int32_t> points;
  std::vector<int64_t> offsets;
  TFN_RETURN_IF_ERROR(DecodeAll(c, [&](int64_t i, int32_t point, int64_t at) {
    ++splits[i + 1];
    points.push_back(point);
    offsets.push_back(at);
    return c.Reserve(2, sizeof(point) + sizeof(at));
  }));
  for (size_t i = 1; i < splits.size(); ++i) splits[i] += splits[i - 1];
  TFN_RETURN_IF_ERROR(c.OutputInts(0, splits));
  TFN_RETURN_IF_ERROR(c.OutputVector(1, std::move(points)));
  return c.OutputVector(2, std::move(offsets));
}

absl::Status RunTranscode(HostOp& c) {
  TFN_ASSIGN_OR_RETURN(const Utf encoding, OutputEncoding(c));
  TFN_ASSIGN_OR_RETURN(const auto out,
                       c.Allocate<std::string>(0, c.input(0).shape()));
  return DecodeAll(c, [&](int64_t i, int32_t point, int64_t) {
    AppendEncoded(point, encoding, out[i]);
    return c.Reserve(sizeof(point));
  });
}

absl::Status InferEncode(InferContext& c) {
  TFN_RETURN_IF_ERROR(c.ShapeOfRank(0, 1).status());
  TFN_ASSIGN_OR_RETURN(const PartialShape splits, c.ShapeOfRank(1, 1));
  return c.Output(Dims{splits.dim(0) > 0 ? splits.dim(0) - 1 : kUnknown});
}

absl::Status RunEncode(HostOp& c) {
  TFN_ASSIGN_OR_RETURN(const Utf encoding, OutputEncoding(c));
  TFN_ASSIGN_OR_RETURN(const Mistakes mistakes, Mistakes::Of(c));
  const Dims splits = c.Ints(1);
  TFN_RETURN_IF_ERROR(CheckRowSplits(splits, c.input(0).num_elements()));
  TFN_ASSIGN_OR_RETURN(const auto out,
                       c.Allocate<std::string>(0, c.inferred().shape.dims()));
  for (size_t row = 0; row < out.size(); ++row) {
    for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
      TFN_RETURN_IF_ERROR(c.Step());
      const int32_t point = c.elements<int32_t>(0)[i];
      if (IsCodePoint(point)) {
        AppendEncoded(point, encoding, out[row]);
      } else if (mistakes.policy == Mistakes::kReplace) {
        AppendEncoded(mistakes.replacement, encoding, out[row]);
      } else if (mistakes.policy == Mistakes::kStrict) {
        return InvalidArgument("row ", row, " has ", point,
                               ", which is no Unicode character");
      }
    }
  }
  return absl::OkStatus();
}

// The code points, their offsets and their row splits.
absl::StatusOr<Values> UnicodeDecode(const Convertible& x,
                                     std::string_view encoding,
                                     std::string_view errors,
                                     int64_t replacement,
                                     bool replaces_controls) {
  TFN_ASSIGN_OR_RETURN(
      const Values all,
      ApplyN("UnicodeDecodeWithOffsets", {Strings(x)},
             {{"input_encoding", encoding},
              {"errors", errors},
              {"replacement_char", replacement},
              {"replace_control_characters", replaces_controls}}));
  return Values{all[1], all[2], all[0]};
}

Value Encoded(const Value& x, const std::optional<Aux>& splits,
              std::string_view encoding, std::string_view errors,
              int64_t replacement) {
  Value texts = Apply("UnicodeEncode", AsRows(x, splits),
                      {{"output_encoding", encoding},
                       {"errors", errors},
                       {"replacement_char", replacement}});
  return splits ? texts : Reshape(texts, Before(Shape(x), -1));
}

// Those of an op that decodes, and `more`.
std::vector<AttrDef> DecodingAttrs(AttrDef more) {
  return {{"input_encoding", AttrKind::kString},
          {"errors", "replace"},
          {"replacement_char", 0xfffd},
          {"replace_control_characters", false},
          std::move(more)};
}

const Registration kRegistration([] {
  RegisterOp({
      .name = "UnicodeDecodeWithOffsets",
      .signature = "input: string -> row_splits: Tsplits, char_values: int32, "
                   "char_to_byte_starts: int64",
      .types = {{"Tsplits", kIndices}},
      .attrs = DecodingAttrs({"Tsplits", DType::kInt64}),
      .infer = InferDecode,
      .run_on_host = HostKernel(RunDecode),
      .gradient = NoGradient,
      .batch = BatchRowByRow,
  });
  RegisterExpansion(
      {.name = "UnicodeDecode",
       .signature = "input: string -> row_splits: Tsplits, char_values: int32",
       .types = {{"Tsplits", kIndices}},
       .attrs = DecodingAttrs({"Tsplits", DType::kInt64})},
      [](const ExpandContext& c) {
        absl::StatusOr<Values> all =
            ApplyN("UnicodeDecodeWithOffsets", c.inputs(),
                   {{"input_encoding", c.attr<std::string>("input_encoding")},
                    {"errors", c.attr<std::string>("errors")},
                    {"replacement_char", c.attr<int64_t>("replacement_char")},
                    {"replace_control_characters",
                     c.attr<bool>("replace_control_characters")},
                    {"Tsplits", c.attr<DType>("Tsplits")}});
        if (all.ok()) all->pop_back();
        return all;
      });
  DefineEachElement(
      {.name = "UnicodeTranscode",
       .signature = "input: string -> output: string",
       .attrs = DecodingAttrs({"output_encoding", AttrKind::kString})},
      RunTranscode);
  RegisterOp({
      .name = "UnicodeEncode",
      .signature =
          "input_values: int32, input_splits: Tsplits -> output: string",
      .types = {{"Tsplits", kIndices}},
      .attrs = {{"output_encoding", AttrKind::kString},
                {"errors", "replace"},
                {"replacement_char", 0xfffd}},
      .infer = InferEncode,
      .run_on_host = HostKernel(RunEncode),
      .gradient = NoGradient,
      .batch = BatchRowByRow,
  });

  RegisterApi(
      {.names = "tf::unicode_decode",
       .parameters = "input, input_encoding, errors='replace', "
                     "replacement_char=65533, replace_control_characters=False",
       .doc = "The code points of the strings, and the byte at which each "
              "starts, with a row for each string. `errors` may also be "
              "\"strict\" or \"ignore\".",
       .results = "tf::CodePoints: values, offsets, row_splits"},
      UnicodeDecode);
  RegisterApi(
      {.names = "tf::unicode_encode",
       .parameters = "input, row_splits, output_encoding, errors='replace', "
                     "replacement_char=65533",
       .doc = "A string for each row of code points, in \"UTF-8\", "
              "\"UTF-16-BE\" or \"UTF-32-BE\". With no `row_splits`, the rows "
              "lie along the last axis."},
      [](const Convertible& x, const std::optional<Aux>& splits,
         std::string_view encoding, std::string_view errors,
         int64_t replacement) {
        return Encoded(x.TensorOr(DType::kInt32), splits, encoding, errors,
                       replacement);
      });
  RegisterApi(
      {.names = "tf.strings.unicode_transcode",
       .parameters = "input, input_encoding, output_encoding, "
                     "errors='replace', replacement_char=65533, "
                     "replace_control_characters=False, name=None",
       .doc = "Each string in \"UTF-8\", \"UTF-16-BE\" or \"UTF-32-BE\".\n\n"
              "Bytes that are no character become `replacement_char`, unless "
              "`errors` is \"strict\" or \"ignore\".",
       .example = "tf.strings.unicode_transcode([bytes([0, 97])], 'UTF-16-BE', "
                  "'UTF-8') -> [b'a']"},
      [](const Convertible& x, std::string_view from, std::string_view to,
         std::string_view errors, int64_t replacement, bool replaces_controls) {
        return Apply("UnicodeTranscode", {Strings(x)},
                     {{"input_encoding", from},
                      {"output_encoding", to},
                      {"errors", errors},
                      {"replacement_char", replacement},
                      {"replace_control_characters", replaces_controls}});
      });
});

}  // namespace
}  // namespace tfn::strings
