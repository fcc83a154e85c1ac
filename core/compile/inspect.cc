#include "core/compile/inspect.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/tensor/elements.h"

namespace tfn {
namespace {

const Instruction* ProducerOf(const Program& program, ValueId id) {
  for (const Instruction& each : std::views::reverse(program.instructions)) {
    if (std::ranges::find(each.outputs, id) != each.outputs.end()) return &each;
  }
  return nullptr;
}

// The first list whose length `id` is sure to have.
ValueId FirstOfLength(const Program& program, ValueId id) {
  for (const Instruction& each : std::views::reverse(program.instructions)) {
    const size_t k = std::ranges::find(each.outputs, id) - each.outputs.begin();
    if (k == each.outputs.size()) continue;
    if (each.op == TFN_OP_LIST_SET) {
      id = each.inputs[0];
    } else if (each.op == TFN_OP_WHILE) {
      const Program& body = each.regions[1];
      if (FirstOfLength(body, body.outputs[k]) != body.inputs[k]) break;
      id = each.inputs[k];
    } else if (each.op == TFN_OP_LIST_NEW) {
      const Instruction* const length = ProducerOf(program, each.inputs[0]);
      if (length == nullptr || length->op != TFN_OP_LIST_LENGTH) break;
      id = length->inputs[0];
    }
  }
  return id;
}

// Does a program's arithmetic on a few integers, with made-up numbers for what
// that starts from.
class Sample {
 public:
  Sample(const Program& program, int64_t scale)
      : program_(program), scale_(scale) {}

  // Null if it is no such value, or if computing it fails.
  Tensor Evaluate(ValueId id, int depth = 0) {
    constexpr int kMostDepth = 64;
    const Program::Value& value = program_.values[id];
    if (value.constant) return value.constant;
    if (!IsFewIntegers(id)) return {};
    if (const auto found = values_.find(id); found != values_.end()) {
      return found->second;
    }
    const Instruction* const producer = ProducerOf(program_, id);
    if (producer == nullptr || !producer->regions.empty() ||
        depth == kMostDepth ||
        !std::ranges::all_of(producer->inputs, [&](ValueId input) {
          return IsFewIntegers(input);
        })) {
      Dims numbers(value.type.num_elements());
      for (int64_t& number : numbers) number = scale_ * ++made_up_;
      return values_[id] =
                 TensorOfInts(value.type.dtype, value.type.shape, numbers);
    }
    std::vector<Term> inputs;
    for (ValueId input : producer->inputs) {
      const Tensor operand = Evaluate(input, depth + 1);
      if (!operand) return values_[id] = Tensor();
      inputs.push_back(folder_.Constant(operand));
    }
    return values_[id] =
               folder_.Emit(producer->op, inputs, producer->params, value.type)
                   .constant();
  }

 private:
  bool IsFewIntegers(ValueId id) const {
    const Type& type = program_.type(id);
    return !type.is_list() && IsIn(type.dtype, kIntegers | kBools) &&
           type.num_elements() <= kMaxRank;
  }

  const Program& program_;
  const int64_t scale_;
  int64_t made_up_ = 0;
  ProgramBuilder folder_;
  absl::flat_hash_map<ValueId, Tensor> values_;
};

}  // namespace

std::optional<int64_t> KnownLength(Term list) {
  const Program& program = list.builder().program();
  const Instruction* const first =
      ProducerOf(program, FirstOfLength(program, list.id()));
  if (first == nullptr || first->op != TFN_OP_LIST_NEW) return std::nullopt;
  const Tensor& length = program.values[first->inputs[0]].constant;
  if (!length || IntAt(length, 0) < 0) return std::nullopt;
  return IntAt(length, 0);
}

std::optional<int64_t> LikelyDistance(Term from, Term to, int64_t index) {
  std::optional<int64_t> likely;
  for (const int64_t scale : {0, 1}) {
    Sample sample(from.builder().program(), scale);
    const Tensor first = sample.Evaluate(from.id());
    const Tensor last = sample.Evaluate(to.id());
    int64_t distance = 0;
    if (!first || !last ||
        __builtin_sub_overflow(IntAt(last, index), IntAt(first, index),
                               &distance) ||
        likely.value_or(distance) != distance) {
      return std::nullopt;
    }
    likely = distance;
  }
  return likely;
}

}  // namespace tfn
