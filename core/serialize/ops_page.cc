// Prints docs/ops.md.

#include <algorithm>
#include <iostream>
#include <map>

#include "absl/strings/str_join.h"
#include "core/graph/file_ops.h"
#include "core/graph/op_def.h"

namespace tfn {
namespace {

constexpr std::string_view kPreamble = R"(# Supported ops

These are the ops that a GraphDef or a SavedModel may hold. A model that needs another is refused with a list of
all that is missing, which `tracefn inspect` also shows. This page is generated from the registry:

```sh
tools/generate
```

The dtypes are bool, string, the integers of 8 to 64 bits, float16, bfloat16, float32, float64, complex64 and
complex128. In the rows, "numbers" are real ones. A type attribute that a row does not mention may be any dtype.
A `Cast` may also round a float to float8_e4m3fn or float8_e5m2, for another `Cast` to widen again.

Callbacks, datasets and ops that read or write files, such as `ReadFile`, are host code. No export holds them, and a model
that needs one is refused. Only a table may be filled from a file, and only from one of its model's own assets.
)";

std::string Described(DTypeSet set) {
  constexpr std::pair<DTypeSet, std::string_view> kGroups[] = {
      {kData, "any"},          {kNumbers, "numbers"},
      {kFloats, "floats"},     {kComplexes, "complex"},
      {kIntegers, "integers"}, {kSigned, "signed integers"},
  };
  std::vector<std::string_view> words;
  for (const auto& [group, word] : kGroups) {
    if ((set & group) != group) continue;
    words.push_back(word);
    set &= ~group;
  }
  for (DType dtype : AllDTypes()) {
    if (IsIn(dtype, set)) words.push_back(NameOf(dtype));
  }
  return absl::StrJoin(words, ", ");
}

std::string TypesOf(const OpDef& op) {
  std::map<std::string_view, DTypeSet> rules;
  for (const auto* ports : {&op.inputs, &op.outputs}) {
    for (const Port& port : *ports) {
      const auto rule =
          std::ranges::find(op.types, port.type, &OpDef::TypeRule::type);
      if (rule != op.types.end() && (rule->allowed & kData) != kData) {
        rules[rule->type] = rule->allowed;
      }
    }
  }
  return absl::StrJoin(rules, "; ", [](std::string* out, const auto& rule) {
    absl::StrAppend(out, "`", rule.first, "`: ", Described(rule.second));
  });
}

void PrintTable(bool expanded) {
  std::cout << "\n| Op | Dtypes |\n|---|---|\n";
  for (const OpDef* op : AllOps()) {
    if ((op->expand != nullptr) != expanded || IsHostCode(*op)) {
      continue;
    }
    std::cout << "| `" << op->name << "` | " << TypesOf(*op) << " |\n";
  }
}

}  // namespace
}  // namespace tfn

int main() {
  std::cout << tfn::kPreamble << "\n## Read and written\n";
  tfn::PrintTable(/*expanded=*/false);
  std::cout << "\n## Only read\n\nEach becomes some of the ops above as it is "
               "loaded, and so has their dtypes too.\n";
  tfn::PrintTable(/*expanded=*/true);
  return std::cout.flush() ? 0 : 1;
}
