#include "tracefn/effects.h"

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "frontends/cpp/bridge.h"

namespace tracefn {

using internal::Bridge;
using internal::Call;

void print(const Operands& values, const PrintOptions& options) {
  // The text before, between and after the tensors.
  std::vector<std::string> texts(1);
  std::vector<Tensor> tensors;
  std::string_view sep;
  for (const Operand& value : Bridge::ListOf(values)) {
    texts.back() += std::exchange(sep, options.sep);
    const tfn::BuilderArg arg = Bridge::ToArg(value);
    if (const auto* const text = std::get_if<std::string>(&arg)) {
      texts.back() += *text;
    } else {
      tensors.push_back(Bridge::Wrap(Bridge::ToValue(Bridge::Widest(value))));
      texts.emplace_back();
    }
  }
  std::string placeholder = "{}";
  while (absl::StrContains(absl::StrJoin(texts, ""), placeholder)) {
    placeholder.insert(1, "_");
  }
  Call("print", {absl::StrJoin(texts, placeholder), placeholder,
                 Operands(tensors, Bridge::HereOf(values)),
                 options.output_stream, options.summarize, options.end});
}

}  // namespace tracefn
