// Each op has the rules that the transforms need. What the rules compute is
// checked for each row of the tables, by tests/interop/rules_test.py.

#include <algorithm>
#include <set>
#include <string_view>

#include "core/autodiff/nested.h"
#include "core/batching/vectorized_map.h"
#include "core/graph/op_def.h"
#include "gtest/gtest.h"

namespace tfn {
namespace {

// Whether any of the ports may carry a derivative.
bool MayVary(const OpDef& op, absl::Span<const Port> ports) {
  return std::ranges::any_of(ports, [&](const Port& port) {
    const auto rule =
        std::ranges::find(op.types, port.type, &OpDef::TypeRule::type);
    const DTypeSet allowed = port.type.empty()        ? SetOf(port.dtype)
                             : rule != op.types.end() ? rule->allowed
                                                      : kData;
    return (allowed & (kInexact | SetOf(DType::kVariant, DType::kResource))) !=
           0;
  });
}

TEST(Rules, EveryOpHasABatchingRule) {
  for (const OpDef* op : AllOps()) {
    const bool is_always_shared =
        op->inputs.empty() && op->effect != Effect::kWrites;
    EXPECT_TRUE(op->expand || is_always_shared || HasBatchingRule(*op))
        << op->name << " needs a `batch` rule, or a class that has one";
  }
}

TEST(Rules, EveryOpHasAForwardRule) {
  // These have no derivative, in TensorFlow either. To ask for one is an error.
  const std::set<std::string_view> refused = {"Bitcast",
                                              "DenseBincount",
                                              "ListDiff",
                                              "RandomShuffle",
                                              "DecodeCSV",
                                              "ParseExampleV2",
                                              "ParseSequenceExampleV2",
                                              "Unique"};
  for (const OpDef* op : AllOps()) {
    if (op->expand || !MayVary(*op, op->inputs) || !MayVary(*op, op->outputs))
      continue;
    // A gradient is transposed, and the graphs that an op holds are rewritten.
    EXPECT_NE(op->forward || op->gradient || HoldsCode(*op),
              refused.contains(op->name))
        << op->name << " needs a `forward` rule, or a `gradient` to transpose";
  }
}

}  // namespace
}  // namespace tfn
