// Assertions about dtypes, ranks and sizes. What is known while tracing is
// checked then, and costs a call nothing. The rest is checked on each call.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/state/effects.h"

namespace tfn {
namespace {

using Message = const std::optional<AuxSpan>&;

Value Text(std::string_view text) {
  return Constant(Tensor::Scalar(std::string(text)));
}

// What is known now of a message, to go before an error's own words.
std::string Opening(Message message) {
  std::string text;
  for (const Value& part : message ? ValueSpan(*message) : ValueSpan()) {
    if (const Tensor known = part.static_value())
      absl::StrAppend(&text, FormatElements(known));
  }
  return text.empty() ? text : text + ". ";
}

// Reports that a tensor's shape is not as it must be.
struct ShapeCheck {
  absl::Status Now(bool holds, std::string_view demand) const {
    if (holds) return absl::OkStatus();
    return ValueError(Opening(message), demand, ", but has shape ", x.shape());
  }

  absl::Status OnEachCall(const Value& holds, std::string_view demand) const {
    if (data && !data->empty()) return Assert(holds, *data, summarize).status();
    Values parts;
    if (message) parts.assign(message->begin(), message->end());
    parts.push_back(Text(absl::StrCat(demand, ", but has shape")));
    parts.push_back(Shape(x));
    return Assert(holds, parts, summarize).status();
  }

  // The rank must be one of `ranks`, or with `or_more` at least one of them.
  absl::Status RankIn(const Value& ranks, bool or_more) const {
    TFN_RETURN_IF_ERROR(ranks.status());
    if (ranks.dtype() != DType::kInt32)
      return TypeError("a rank must be int32, but is ", ranks.dtype());
    const Tensor known = ranks.static_value();
    const std::string demand = absl::StrCat(
        subject, " must have ",
        known ? absl::StrCat("rank ", absl::StrJoin(IntsOf(known), " or "))
              : "the given rank",
        or_more ? " or more" : "");
    if (known && x.shape().has_rank()) {
      const auto fits = [&](int64_t rank) {
        return or_more ? x.rank() >= rank : x.rank() == rank;
      };
      return Now(std::ranges::any_of(IntsOf(known), fits), demand);
    }
    return OnEachCall(
        ReduceAny((or_more ? GreaterEqual : Equal)(Rank(x), ranks)), demand);
  }

  Value x;
  std::optional<AuxSpan> message;
  std::string subject = "the tensor";
  std::optional<AuxSpan> data;  // Is shown in place of the usual words.
  int64_t summarize = -1;
};

template <bool kOrMore>
absl::Status AssertRank(const Value& x, const Aux& rank, Message message) {
  if (rank.rank() > 0)
    return ValueError("a rank must be a scalar, but has shape ", rank.shape());
  return ShapeCheck{x, message}.RankIn(
      rank.shape().has_rank() ? Value(rank) : EnsureShape(rank, Dims()),
      kOrMore);
}

// The size of the last `count` axes' `i`-th, where a scalar counts as [1].
Value SizeAmongLast(const Value& x, int64_t i, int64_t count) {
  if (x.rank() == 0) return IntConstant(1);
  if (x.shape().has_rank()) return SizeAlong(x, i - count);
  return GetItem(Concat({IntsConstant({1}), Shape(x)}, 0),
                 IntConstant(i - count));
}

// For each symbol, its size and where that was first seen.
using Symbols =
    absl::flat_hash_map<std::string_view, std::pair<Value, std::string>>;

absl::Status CheckPattern(const ShapeCheck& check, std::string_view pattern,
                          Symbols& symbols) {
  std::vector<std::string_view> words =
      absl::StrSplit(pattern, ' ', absl::SkipEmpty());
  const bool is_open = !words.empty() && words[0] == "...";
  if (is_open) words.erase(words.begin());
  if (std::ranges::count(words, "...") > 0)
    return ValueError("assert_shapes: `...` can only start a shape");
  if (words.empty() && !is_open) words.emplace_back("1");
  const int64_t count = std::ssize(words);
  if (count > 1) {
    TFN_RETURN_IF_ERROR(check.RankIn(IntConstant(count), is_open));
  } else if (!is_open) {
    TFN_RETURN_IF_ERROR(check.RankIn(IntsConstant({0, 1}), false));
  }
  for (int64_t i = 0; i < count; ++i) {
    if (words[i] == ".") continue;
    const Value size = SizeAmongLast(check.x, i, count);
    const std::string place =
        absl::StrCat("axis ", is_open ? i - count : i, " of ", check.subject);
    Value wanted;
    std::string demand = absl::StrCat(place, " must have the size ", words[i]);
    if (int64_t number = 0; absl::SimpleAtoi(words[i], &number)) {
      wanted = IntConstant(number);
    } else {
      const auto [first, is_new] = symbols.try_emplace(words[i], size, place);
      if (is_new) continue;
      wanted = first->second.first;
      absl::StrAppend(&demand, " of ", first->second.second);
    }
    const Tensor has = size.static_value();
    const Tensor needs = wanted.static_value();
    if (needs && symbols.contains(words[i]))
      absl::StrAppend(&demand, ", which is ", IntAt(needs, 0));
    TFN_RETURN_IF_ERROR(
        has && needs ? check.Now(IntAt(has, 0) == IntAt(needs, 0), demand)
                     : check.OnEachCall(Equal(Cast(size, DType::kInt64),
                                              Cast(wanted, DType::kInt64)),
                                        demand));
  }
  return absl::OkStatus();
}

absl::Status AssertShapes(AuxSpan tensors, std::string_view shapes,
                          Message data, int64_t summarize, Message message) {
  const std::vector<std::string_view> patterns = absl::StrSplit(shapes, ',');
  if (patterns.size() != std::max<size_t>(tensors.size(), 1)) {
    return ValueError("assert_shapes: there are ", patterns.size(),
                      " shapes for ", tensors.size(), " tensors");
  }
  Symbols symbols;
  for (size_t i = 0; i < tensors.size(); ++i) {
    TFN_RETURN_IF_ERROR(CheckPattern(
        {tensors[i], message, absl::StrCat("tensor ", i), data, summarize},
        patterns[i], symbols));
  }
  return absl::OkStatus();
}

const Registration kRegistration([] {
  constexpr std::string_view kOfRank =
      "x, rank, message: message_data = None, name=None";
  RegisterApi({.names = "tf.assert_rank tf.debugging.assert_rank",
               .parameters = kOfRank,
               .doc = "Fails unless `x` has this rank: at once if its rank is "
                      "known, and otherwise on each call.",
               .example = "tf.debugging.assert_rank([1, 2], 2) -> ValueError"},
              AssertRank<false>);
  RegisterApi(
      {.names = "tf.debugging.assert_rank_at_least",
       .parameters = kOfRank,
       .doc = "As `assert_rank`, for this rank or more.",
       .example = "tf.debugging.assert_rank_at_least([[1]], 1) -> None"},
      AssertRank<true>);
  RegisterApi(
      {.names = "tf.debugging.assert_rank_in",
       .parameters = "x, ranks, message: message_data = None, name=None",
       .doc = "As `assert_rank`, for any of a list of ranks.",
       .example = "tf.debugging.assert_rank_in([1], [0, 2]) -> ValueError"},
      [](const Value& x, const Aux& ranks, Message message) {
        return ShapeCheck{x, message}.RankIn(ranks, false);
      });
  RegisterApi({.names = "tf.debugging.assert_scalar",
               .parameters = "tensor, message: message_data = None, name=None",
               .doc = "Fails at once unless `tensor` is known to be a scalar.",
               .example = "tf.debugging.assert_scalar([1]) -> ValueError"},
              [](const Value& x, Message message) {
                return ShapeCheck{x, message}.Now(
                    x.rank() == 0, "the tensor must be a scalar");
              });
  RegisterApi({.names = "tf.debugging.assert_integer",
               .parameters = "x, message: message_data = None, name=None",
               .doc = "Fails at once unless `x` has an integer dtype.",
               .example = "tf.debugging.assert_integer(1.0) -> TypeError"},
              [](const Value& x, Message message) {
                if (IsInteger(x.dtype())) return absl::OkStatus();
                return TypeError(Opening(message),
                                 "the tensor must hold integers, but is ",
                                 x.dtype());
              });
  RegisterApi(
      {.names = "tf.debugging.assert_type",
       .parameters = "tensor, tf_type, message: message_data = None, name=None",
       .doc = "Fails at once unless `tensor` has this dtype.",
       .example = "tf.debugging.assert_type(1.0, tf.int32) -> TypeError"},
      [](const Value& x, DType dtype, Message message) {
        if (x.dtype() == dtype) return absl::OkStatus();
        return TypeError(Opening(message), "the tensor must be ", dtype,
                         ", but is ", x.dtype());
      });
  RegisterApi(
      {.names = "tf::assert_shapes",
       .parameters = "tensors, shapes, data=None, summarize=-1, message=None",
       .doc = "Fails unless the tensors have these shapes, such as \"N D, ... "
              "D 3\". A number is a size, \".\" is any size, and another word "
              "is the same size wherever it stands. \"...\" first stands for "
              "any axes. A scalar counts as [1]."},
      AssertShapes);
});

}  // namespace
}  // namespace tfn
