#include "core/ops/text/text.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "core/ops/kit/axes.h"

namespace tfn::strings {

void DefineEachElement(OpDef op, absl::Status (*run)(HostOp&)) {
  op.infer = InferEachElement;
  op.run_on_host = HostKernel(run);
  op.gradient = NoGradient;
  op.batch = BatchLeadingAxes();
  RegisterOp(std::move(op));
}

absl::StatusOr<int> Choice(const Node& node, std::string_view attr,
                           std::initializer_list<std::string_view> choices) {
  const auto& given = node.attr<std::string>(attr);
  const auto* const found = std::ranges::find(choices, given);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  return InvalidArgument("`", attr, "` must be \"",
                         absl::StrJoin(choices, "\" or \""), "\", but is ",
                         Excerpt(given));
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kShown = 80;
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kShown)),
                      text.size() > kShown ? "\"..." : "\"");
}

Values AsRows(const Value& x, const std::optional<Aux>& splits) {
  if (splits) return {x, *splits};
  if (x.rank() == 0)
    return Values(2, ValueError("the input needs an axis, but is a scalar"));
  const Value shape = Shape(x, DType::kInt64);
  const Value rows = ReduceProd(Before(shape, -1));
  return {Reshape(x, Dims{-1}), Range(0, rows + 1, 1) * From(shape, -1)};
}

}  // namespace tfn::strings
