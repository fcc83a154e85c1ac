// What the ops on strings share.

#ifndef CORE_OPS_TEXT_TEXT_H_
#define CORE_OPS_TEXT_TEXT_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "core/ops/kit/host_op.h"
#include "core/ops/kit/op_kit.h"

namespace tfn::strings {

// An argument that must be strings, as an empty list then is.
inline Value Strings(const Convertible& x) {
  return x.TensorOr(DType::kString);
}

// Registers an op with InferEachElement and its rule for batches.
void DefineEachElement(OpDef op, absl::Status (*run)(HostOp&));

// Which of `choices` a string attribute is.
absl::StatusOr<int> Choice(const Node& node, std::string_view attr,
                           std::initializer_list<std::string_view> choices);

// The start of a string, in quotes, for a message.
std::string Excerpt(std::string_view text);

// The values of `x` and their row splits. Without splits, `x` is dense, and its
// rows lie along its last axis.
Values AsRows(const Value& x, const std::optional<Aux>& splits);

// Sets `out` to `piece(0)` up to `piece(count - 1)`, with `separator` between
// them.
template <typename Piece>
absl::Status JoinPieces(HostOp& c, int64_t count, std::string_view separator,
                        const Piece& piece, std::string& out) {
  int64_t size = 0;
  for (int64_t i = 0; i < count; ++i) {
    TFN_RETURN_IF_ERROR(c.Step());
    size += std::ssize(piece(i)) + (i > 0 ? std::ssize(separator) : 0);
  }
  TFN_RETURN_IF_ERROR(c.Reserve(size));
  out.reserve(size);
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0) out += separator;
    out += piece(i);
  }
  return absl::OkStatus();
}

}  // namespace tfn::strings

#endif  // CORE_OPS_TEXT_TEXT_H_
