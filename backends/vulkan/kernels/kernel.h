// A shader with its arguments. The structure of a kernel goes into its code and
// the sizes into push constants, so that one pipeline serves many shapes.

#ifndef BACKENDS_VULKAN_KERNELS_KERNEL_H_
#define BACKENDS_VULKAN_KERNELS_KERNEL_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "backends/vulkan/kernels/target.h"
#include "backends/vulkan/spirv/primitives.h"
#include "core/plugin/abi.h"

namespace tfn::vulkan {

// Work of fewer elements gains more from threads than from vectors.
inline constexpr int64_t kEnoughForVectors = 1 << 14;

// The elements of one dtype that start at a place. With four lanes, an access
// is to four elements from an index that is a multiple of four.
class Elements {
 public:
  int lanes() const { return array_.lanes; }

  Val Load(Val index) const;
  void Store(Val index, Val value) const;
  // `count` elements in a row.
  Vals Load(Val index, int count) const;
  void Store(Val index, std::span<const Val> values) const;

 private:
  friend class Kernel;

  Val At(Val index) const { return start_ ? index + *start_ : index; }

  Array array_;
  tfn_dtype dtype_ = 0;
  int bits_ = 0;  // Less than the array's if they are packed in its words.
  std::optional<Val> start_;
};

// Divides numbers below 2^31 with a product and a shift.
class Divisor {
 public:
  Val value() const { return value_; }
  // The quotient and the remainder.
  std::pair<Val, Val> Split(Val n) const;

 private:
  friend class Kernel;

  Val value_;
  std::optional<Val> magic_;  // Not needed if the driver sees the value.
};

class Kernel : public Shader {
 public:
  // `may_alias` allows a buffer that is written to be one that is read.
  Kernel(Target& target, std::string name, int threads = kGroupSize,
         bool may_alias = false);

  // Whether to ask for short loops to be unrolled.
  bool unrolls() const { return !target_.capabilities().software; }

  // A number that the code does not depend on, while push constants last.
  Val Size(int64_t value);
  Val Number(tfn_dtype dtype, uint64_t bits);
  Val Real(tfn_dtype dtype, double value);
  // Numbers that the code does depend on.
  Val Literal(tfn_dtype dtype, uint64_t bits);
  Val Identity(tfn_op combiner, tfn_dtype dtype);
  Divisor DivisorOf(int64_t value, bool in_code = false);

  // `aligned` says that every access will be to four elements, at a multiple of
  // four. They become one access where the place and the dtype allow it.
  Elements Read(Place place, tfn_dtype dtype, bool aligned = false);
  Elements Write(Place place, tfn_dtype dtype, bool aligned = false);

  // Records a failure unless an earlier kernel has. `details` then runs, for
  // each thread that fails, with the status words.
  void Fail(Val condition, uint32_t check,
            const std::function<void(const Array&)>& details = nullptr);

  // Each of these finishes the kernel, and launches it unless `count` is 0.
  void ForEachGroup(int64_t count, const std::function<void(Val)>& body);
  void ForEachThread(int64_t count, const std::function<void(Val)>& body);

 private:
  Array Bind(Place place, bool writes, int bits, int lanes);
  Elements Access(Place place, tfn_dtype dtype, bool aligned, bool writes);
  Val GroupNumber();
  void Submit(int64_t groups);

  Target& target_;
  const bool may_alias_;
  Launch launch_;
  std::optional<Array> status_;
  Val owner_;
};

// The unsigned dtype of the same size, in which any elements can be moved.
tfn_dtype RawDType(tfn_dtype dtype);

}  // namespace tfn::vulkan

#endif  // BACKENDS_VULKAN_KERNELS_KERNEL_H_
