// Packed copies of weights, shared by all executables.

#ifndef BACKENDS_XNNPACK_RUNTIME_WEIGHT_CACHE_H_
#define BACKENDS_XNNPACK_RUNTIME_WEIGHT_CACHE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "backends/xnnpack/runtime/memory.h"
#include "core/plugin/sdk.h"

namespace tfn::cpu {

// Names the contents of a tensor. See tfn_argument.
struct WeightName {
  bool operator==(const WeightName&) const = default;

  uint64_t id = 0;
  uint64_t version = 0;
};

// Where an operand's contents come from, as far as is known at compile time.
struct WeightSource {
  bool is_weight() const { return constant || input >= 0; }

  WeightName NameIn(const tracefn::sdk::Call& call) const {
    if (input < 0) return name;
    return {call.input(input).weight_id, call.input(input).weight_version};
  }

  // Whether the contents stay the same for as long as this name does.
  bool IsNamedBy(WeightName given) const { return constant || given.id != 0; }

  bool constant = false;
  WeightName name;  // Of a constant; its id may be 0.
  int input = -1;   // The program's input, if that is a TFN_VALUE_WEIGHT.
};

using Packed = std::shared_ptr<const Memory>;

// The copy of a weight in `format`, a string that holds all else that its bytes
// depend on. Calls `pack` unless it is cached. The cache keeps only the last
// version of a weight, and nothing with the id 0.
Packed FindOrPack(WeightName name, const std::string& format,
                  const std::function<Memory()>& pack);

void ForgetWeight(uint64_t id) noexcept;

// A kernel's hold on a packed copy. It does not keep a forgotten weight's
// alive.
class PackedRef {
 public:
  // Null unless the copy is of this weight and still exists.
  Packed Lock(WeightName name) const {
    return name == name_ ? copy_.lock() : nullptr;
  }

  void Set(WeightName name, Packed copy) {
    name_ = name;
    copy_ = copy;
    unnamed_ = name.id == 0 ? std::move(copy) : nullptr;
  }

 private:
  WeightName name_;
  std::weak_ptr<const Memory> copy_;
  Packed unnamed_;
};

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_RUNTIME_WEIGHT_CACHE_H_
