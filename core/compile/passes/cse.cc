#include <algorithm>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "core/compile/passes/keys.h"
#include "core/compile/passes/passes.h"
#include "core/compile/passes/rewriter.h"

namespace tfn {

void RemoveCommonSubexpressions(Program& program) {
  absl::flat_hash_map<std::string, ValueIds> results;
  Rewriter::Run(program, [&](Rewriter& r, Instruction& instruction) {
    for (Program& region : instruction.regions)
      RemoveCommonSubexpressions(region);
    const ValueIds& outputs = instruction.outputs;
    // Two lists that were one would cost a copy when either is written.
    if (!instruction.regions.empty() ||
        std::ranges::any_of(outputs,
                            [&](ValueId id) { return r.type(id).is_list(); })) {
      return true;
    }
    const auto [first, is_new] =
        results.emplace(KeyOf(program, instruction), outputs);
    for (size_t k = 0; !is_new && k < outputs.size(); ++k)
      r.Replace(outputs[k], first->second[k]);
    return is_new;
  });
}

}  // namespace tfn
