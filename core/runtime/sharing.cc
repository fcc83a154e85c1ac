#include "core/runtime/sharing.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/tensor/status.h"
#include "core/tensor/tensor_list.h"

namespace tfn::runtime {
namespace {

bool Updates(const Instruction& instruction) {
  return instruction.op == TFN_OP_SCATTER ||
         instruction.op == TFN_OP_LIST_SET ||
         instruction.op == TFN_OP_LIST_RESIZE || !instruction.regions.empty();
}

// For each output, the input that it is, with or without updates, or -1.
Sharing TraceOutputs(const Program& program) {
  std::vector<int32_t> sources(program.values.size(), -1);
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    sources[program.inputs[i]] = static_cast<int32_t>(i);
  }
  for (const Instruction& each : program.instructions) {
    if (each.op == TFN_OP_IF) {
      for (const Program& branch : each.regions) {
        const Sharing inner = TraceOutputs(branch);
        for (size_t k = 0; k < inner.size(); ++k) {
          if (inner[k] < 0 || sources[each.outputs[k]] >= 0) continue;
          sources[each.outputs[k]] = sources[each.inputs[inner[k] + 1]];
        }
      }
    } else if (Updates(each) || each.op == TFN_OP_RESHAPE) {
      for (size_t k = 0; k < each.outputs.size(); ++k) {
        sources[each.outputs[k]] = sources[each.inputs[k]];
      }
    }
  }
  Sharing traced;
  for (ValueId id : program.outputs) traced.push_back(sources[id]);
  return traced;
}

}  // namespace

Sharing ProposeSharing(const Program& program,
                       absl::Span<const int32_t> hints) {
  Sharing sharing(program.outputs.size(), -1);
  absl::InlinedVector<bool, 16> taken(program.inputs.size(), false);
  const auto propose = [&](absl::Span<const int32_t> pairs) {
    for (size_t k = 0; k < pairs.size(); ++k) {
      const int32_t input = pairs[k];
      if (input >= 0 && sharing[k] < 0 && !taken[input] &&
          program.type(program.inputs[input]) ==
              program.type(program.outputs[k])) {
        sharing[k] = input;
        taken[input] = true;
      }
    }
  };
  propose(hints);
  if (std::ranges::any_of(program.instructions, Updates)) {
    propose(TraceOutputs(program));
  }
  return sharing;
}

absl::StatusOr<std::unique_ptr<Kernel>> CompileKernel(const Device& device,
                                                      Program program,
                                                      Sharing& sharing) {
  // A tensor gets its new version before it is overwritten, so a packed copy
  // made in that run would pass the old bytes off as the new.
  for (int32_t input : sharing) {
    if (input >= 0) program.values[program.inputs[input]].weight = false;
  }
  return device.Compile(std::move(program), absl::MakeSpan(sharing));
}

absl::StatusOr<bool> MakeWritable(Tensor& tensor) {
  if (tensor.dtype() != DType::kVariant) return tensor.Reclaim();
  TFN_RETURN_IF_ERROR(TensorList::Writable(tensor).status());
  return true;
}

Memory* MemoryOf(const Tensor& value) {
  const auto* const list = value.object_if<TensorList>();
  return list != nullptr ? list->memory() : value.memory();
}

absl::StatusOr<Tensor> ValueIn(const Tensor& value, Memory* memory) {
  return value.object_if<TensorList>() != nullptr
             ? TensorList::In(value, memory)
             : value.In(memory);
}

}  // namespace tfn::runtime
