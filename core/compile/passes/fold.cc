#include <algorithm>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/compile/passes/keys.h"
#include "core/compile/passes/passes.h"
#include "core/compile/passes/rewriter.h"
#include "core/program/reference/reference.h"
#include "core/threads/mutex.h"

namespace tfn {
namespace {

// The results that some program still holds.
class FoldCache {
 public:
  static FoldCache& Get() {
    static auto* const cache = new FoldCache;
    return *cache;
  }

  std::shared_ptr<const Tensor> Find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = results_.find(key);
    return found == results_.end() ? nullptr : found->second.lock();
  }

  std::shared_ptr<const Tensor> Add(std::string key, Tensor result) {
    auto shared = std::make_shared<const Tensor>(std::move(result));
    const std::scoped_lock lock(mutex_);
    if (results_.size() >= sweep_at_) {
      absl::erase_if(results_,
                     [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * results_.size() + 64;
    }
    results_[std::move(key)] = shared;
    return shared;
  }

 private:
  Mutex mutex_;
  absl::flat_hash_map<std::string, std::weak_ptr<const Tensor>> results_;
  size_t sweep_at_ = 0;
};

bool IsWorthFolding(const Program& program, const Instruction& instruction) {
  // A result much larger than its inputs, such as a broadcast, is cheaper to
  // make in the kernel that reads it than to load.
  constexpr int64_t kAlwaysSmall = 1024;
  // The reference kernels are too slow for large products and pools.
  constexpr double kMostTerms = 1 << 22;

  if (sdk::Is(instruction.op, sdk::kControl | sdk::kComposite)) return false;
  const Type& result = program.type(instruction.outputs[0]);
  int64_t elements = 0;
  for (ValueId input : instruction.inputs)
    elements += program.type(input).num_elements();
  return !result.is_list() &&
         result.num_elements() <= std::max(elements, kAlwaysSmall) &&
         TermCount(program, instruction) <= kMostTerms;
}

// Replaces a SELECT whose constant condition chooses one operand throughout, as
// when the gradient of a mean is tested for zeros. Returns whether it did.
bool FoldChoice(Rewriter& r, const Instruction& select) {
  if (select.op != TFN_OP_SELECT) return false;
  const Tensor& condition = r.constant(select.inputs[0]);
  if (!condition || condition.num_elements() == 0) return false;
  const auto holds = condition.elements<bool>();
  const ValueId chosen = select.inputs[holds[0] ? 1 : 2];
  if (r.type(chosen) != r.type(select.outputs[0]) ||
      std::ranges::find(holds, !holds[0]) != holds.end()) {
    return false;
  }
  r.Replace(select.outputs[0], chosen);
  return true;
}

}  // namespace

void FoldConstants(Program& program, FoldedConstants& folded) {
  Rewriter::RunEverywhere(program, [&](Rewriter& r, Instruction& instruction) {
    if (FoldChoice(r, instruction)) return false;
    if (!std::ranges::all_of(instruction.inputs, [&](ValueId id) {
          return static_cast<bool>(r.constant(id));
        })) {
      return true;
    }
    if (const Program* definition = instruction.definition()) {
      Program body = *definition;
      for (size_t i = 0; i < body.inputs.size(); ++i)
        body.values[body.inputs[i]].constant =
            r.constant(instruction.inputs[i]);
      FoldConstants(body, folded);
      // A kernel for the whole is worth more than a part that is folded.
      if (!body.instructions.empty()) return true;
      r.Inline(instruction, std::move(body));
      return false;
    }
    if (!IsWorthFolding(r.program(), instruction)) return true;
    Program::Value& output = r.program().values[instruction.outputs[0]];
    if (instruction.op == TFN_OP_RESHAPE) {
      output.constant = r.constant(instruction.inputs[0])
                            .View(output.type.dtype, output.type.shape);
      return false;
    }
    std::string key = KeyOf(r.program(), instruction);
    std::shared_ptr<const Tensor> result = FoldCache::Get().Find(key);
    if (result == nullptr) {
      Tensor value = EvaluateOnConstants(r.program(), instruction, output.type);
      if (!value) return true;
      result = FoldCache::Get().Add(std::move(key), std::move(value));
    }
    output.constant = *result;
    folded.push_back(std::move(result));
    return false;
  });
}

}  // namespace tfn
