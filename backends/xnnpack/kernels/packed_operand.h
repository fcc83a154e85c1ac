// An operand that is a weight, which a kernel reads in a packed form.

#ifndef BACKENDS_XNNPACK_KERNELS_PACKED_OPERAND_H_
#define BACKENDS_XNNPACK_KERNELS_PACKED_OPERAND_H_

#include <cstddef>
#include <string>

#include "backends/xnnpack/kernels/node_spec.h"
#include "backends/xnnpack/runtime/instance_pool.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/weight_cache.h"

namespace tfn::cpu {

class PackedOperand {
 public:
  PackedOperand(const NodeSpec& spec, size_t input, const std::string& format)
      : source_(spec.sources[input]),
        format_(format + " at " +
                std::to_string(spec.views[input].byte_offset)) {}

  // Calls `pack` unless this version of the weight is packed already.
  template <typename Pack>
  Packed Get(const Context& context, const Pack& pack) const {
    const WeightName name = source_.NameIn(context.call);
    const auto ref = refs_.Take();
    Packed copy = source_.IsNamedBy(name) ? ref->Lock(name) : nullptr;
    if (copy == nullptr) {
      copy = FindOrPack(name, format_, pack);
      ref->Set(name, copy);
    }
    return copy;
  }

 private:
  WeightSource source_;
  std::string format_;
  mutable InstancePool<PackedRef> refs_;
};

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_KERNELS_PACKED_OPERAND_H_
