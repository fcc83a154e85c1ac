#include "core/compile/passes/passes.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(Program&, FoldedConstants&);
};

template <void (*kRun)(Program&)>
void Plain(Program& program, FoldedConstants&) {
  kRun(program);
}

// Transposes go into matmuls before folding would copy the weights, and `scale`
// needs exact counts of uses.
constexpr auto kPipeline = std::to_array<Pass>({
    {"views", Plain<MergeViews>},
    {"transpose", Plain<FoldTransposes>},
    {"pad", Plain<FoldPadding>},
    {"cse", Plain<RemoveCommonSubexpressions>},
    {"dce", Plain<RemoveDeadCode>},
    {"rows", Plain<SkipUnreadRows>},
    {"fold", FoldConstants},
    {"scale", Plain<SpreadScales>},
    {"dce", Plain<RemoveDeadCode>},
    {"fold", FoldConstants},
});

}  // namespace

absl::Status Optimize(Program& program, FoldedConstants& folded) {
  static const std::string* const disabled = [] {
    const char* const names = std::getenv("TRACEFN_DISABLE_PASSES");
    return new std::string(names == nullptr ? "" : names);
  }();
  return Optimize(program, folded, *disabled);
}

absl::Status Optimize(Program& program, FoldedConstants& folded,
                      std::string_view disabled) {
  std::vector<std::string_view> skipped;
  for (std::string_view name :
       absl::StrSplit(disabled, ',', absl::SkipWhitespace())) {
    skipped.push_back(absl::StripAsciiWhitespace(name));
    if (std::ranges::find(kPipeline, skipped.back(), &Pass::name) ==
        kPipeline.end()) {
      return InvalidArgument(
          "TRACEFN_DISABLE_PASSES names `", name,
          "`, but the passes are views, transpose, pad, cse, "
          "dce, rows, fold and scale");
    }
  }
  const auto is_skipped = [&](std::string_view name) {
    return std::ranges::find(skipped, name) != skipped.end();
  };
  // A scalar that is repeated on each call would cost more than it saves.
  if (is_skipped("fold")) skipped.emplace_back("scale");
  for (const Pass& pass : kPipeline) {
    if (!is_skipped(pass.name)) pass.run(program, folded);
  }
  return absl::OkStatus();
}

}  // namespace tfn
