// The assembler, with the registers that all generated code agrees on.

#ifndef BACKENDS_XNNPACK_NATIVE_EMITTER_H_
#define BACKENDS_XNNPACK_NATIVE_EMITTER_H_

#include <cstddef>
#include <cstdint>

#include "backends/xnnpack/runtime/step.h"
#include "xbyak/xbyak.h"

namespace tfn::cpu {

// rbx holds the slots and rbp the fixed one. A step may change any other
// register but rsp.
class Emitter : public Xbyak::CodeGenerator {
 public:
  Emitter(size_t most_bytes, int32_t fixed_slot)
      : CodeGenerator(most_bytes, Xbyak::DontSetProtectRWE),
        fixed_slot_(fixed_slot) {}

  // Whether Locate needs no instruction for it.
  bool IsFixed(Address address) const {
    return address.slot == fixed_slot_ && IsNear(address);
  }

  // May load `spare` and r11. Leaves the flags alone.
  Xbyak::RegExp Locate(Address address, const Xbyak::Reg64& spare) {
    if (address.slot == 0) {
      mov(spare, address.offset);
      return spare;
    }
    if (IsFixed(address)) return rbp + address.offset;
    mov(spare, ptr[rbx + 8 * static_cast<size_t>(address.slot)]);
    if (IsNear(address)) return spare + address.offset;
    mov(r11, address.offset);
    return spare + r11;
  }

  void LoadAddress(const Xbyak::Reg64& to, Address address) {
    const Xbyak::RegExp place = Locate(address, to);
    if (address.slot != 0) lea(to, ptr[place]);
  }

 private:
  // With room for the parts of a vector.
  static bool IsNear(Address address) {
    return address.offset > INT32_MIN && address.offset < INT32_MAX - 64;
  }

  const int32_t fixed_slot_;
};

}  // namespace tfn::cpu

#endif  // BACKENDS_XNNPACK_NATIVE_EMITTER_H_
