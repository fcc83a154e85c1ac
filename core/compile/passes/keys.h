// Bytes that tell equal work from different work.

#ifndef CORE_COMPILE_PASSES_KEYS_H_
#define CORE_COMPILE_PASSES_KEYS_H_

#include <cstdint>
#include <string>

#include "core/program/program.h"
#include "core/tensor/elements.h"
#include "core/tensor/key_bytes.h"

namespace tfn {

inline void AppendNumbers(DimsView numbers, std::string& key) {
  AppendRaw(numbers.data(), numbers.size(), key);
}

// A small constant is known by its contents, and a large one by its identity.
inline void AppendConstant(const Tensor& constant, std::string& key) {
  constexpr size_t kSmallBytes = 64;
  const bool small = constant.bytes() <= kSmallBytes;
  key += small ? 's' : 'w';
  if (small) return AppendBits(constant, key);
  const WeightKey weight = constant.weight_key();
  AppendNumbers(
      {static_cast<int64_t>(weight.id), static_cast<int64_t>(weight.version),
       static_cast<int64_t>(constant.dtype())},
      key);
  AppendNumbers(constant.shape(), key);
}

// For an instruction with an output and no regions.
inline std::string KeyOf(const Program& program,
                         const Instruction& instruction) {
  const Type& type = program.type(instruction.outputs[0]);
  std::string key = {static_cast<char>(instruction.op),
                     static_cast<char>(type.dtype),
                     static_cast<char>(type.kind)};
  if (instruction.composite != nullptr)
    AppendRaw(instruction.name().data(), instruction.name().size(), key);
  AppendNumbers(type.shape, key);
  AppendNumbers(instruction.params, key);
  for (ValueId input : instruction.inputs) {
    if (const Tensor& constant = program.values[input].constant) {
      AppendConstant(constant, key);
    } else {
      key += 'v';
      AppendRaw(input, key);
    }
  }
  return key;
}

}  // namespace tfn

#endif  // CORE_COMPILE_PASSES_KEYS_H_
