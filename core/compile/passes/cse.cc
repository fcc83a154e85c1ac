#include <string>

#include "absl/container/flat_hash_map.h"
#include "core/compile/passes/keys.h"
#include "core/compile/passes/passes.h"
#include "core/compile/passes/rewriter.h"

namespace tfn {

void RemoveCommonSubexpressions(Program& program) {
  absl::flat_hash_map<std::string, ValueId> results;
  Rewriter::Run(program, [&](Rewriter& r, Instruction& instruction) {
    for (Program& region : instruction.regions)
      RemoveCommonSubexpressions(region);
    // Two lists that were one would cost a copy when either is written.
    if (!instruction.regions.empty() ||
        r.type(instruction.outputs[0]).is_list()) {
      return true;
    }
    const auto [first, is_new] =
        results.emplace(KeyOf(program, instruction), instruction.outputs[0]);
    if (!is_new) r.Replace(instruction.outputs[0], first->second);
    return is_new;
  });
}

}  // namespace tfn
