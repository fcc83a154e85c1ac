#include "backends/xnnpack/native/native_code.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "backends/xnnpack/native/chain.h"
#include "backends/xnnpack/native/chain_code.h"
#include "backends/xnnpack/native/emitter.h"
#include "backends/xnnpack/runtime/control_steps.h"
#include "backends/xnnpack/runtime/step.h"
#include "backends/xnnpack/simd/element_fn.h"
#include "backends/xnnpack/simd/scalar_ops.h"
#include "core/plugin/abi.h"
#include "core/plugin/sdk_program.h"
#include "xbyak/xbyak.h"

namespace tfn::cpu {
namespace {

namespace sdk = tracefn::sdk;

constexpr size_t kMostBytesOfAStep = 128;

size_t MostBytes(std::span<const Step> steps, std::span<const Chain> chains) {
  size_t bytes = (steps.size() + 1) * kMostBytesOfAStep;
  for (const Chain& chain : chains)
    bytes += chain.links.size() * kMostBytesOfALink;
  return bytes;
}

// The primitives that get instructions of their own, with the functions that
// they replace.
std::vector<std::pair<ElementFn, ElementOp>> InlinedFunctions() {
  std::vector<std::pair<ElementFn, ElementOp>> table;
  const auto add = [&](tfn_op op, tfn_dtype dtype) {
    const ElementOp meaning = {op, dtype, IsComparison(op) ? TFN_BOOL : dtype,
                               0, true};
    table.emplace_back(FindElementFn(meaning), meaning);
  };
  for (tfn_dtype dtype : {TFN_INT32, TFN_INT64}) {
    for (tfn_op op :
         {TFN_OP_ADD, TFN_OP_SUB, TFN_OP_MUL, TFN_OP_AND, TFN_OP_OR, TFN_OP_XOR,
          TFN_OP_SHL, TFN_OP_SHR, TFN_OP_EQ, TFN_OP_NE, TFN_OP_LT, TFN_OP_LE}) {
      add(op, dtype);
    }
    add(TFN_OP_SELECT, dtype);  // Floats of that size have the same function.
  }
  for (tfn_op op : {TFN_OP_AND, TFN_OP_OR}) add(op, TFN_BOOL);
  for (tfn_dtype dtype : {TFN_FLOAT32, TFN_FLOAT64}) {
    for (tfn_op op : {TFN_OP_ADD, TFN_OP_SUB, TFN_OP_MUL, TFN_OP_DIV})
      add(op, dtype);
  }
  return table;
}

// Within a run of steps that nothing jumps into, rax or xmm0 may still hold the
// last result, and the flags the last comparison.
class Generator final : public NativeCode, private Emitter {
 public:
  Generator(std::span<const Step> steps, int32_t fixed_slot,
            std::span<const Chain> chains)
      : Emitter(MostBytes(steps, chains), fixed_slot),
        inlined_(InlinedFunctions()),
        labels_(steps.size() + 1),
        is_target_(steps.size() + 1) {
    for (const Step& step : steps) {
      if (step.on_false >= 0) is_target_[step.on_false] = true;
    }
    // The way out comes first. Seven pushes leave the stack aligned for calls.
    L(leave_);
    for (const Xbyak::Reg64& saved : {rbx, rbp, r12, r13, r14, r15, rdx})
      pop(saved);
    ret();
    align(16);
    enter_ = getCurr<Entry>();
    for (const Xbyak::Reg64& saved : {rdx, r15, r14, r13, r12, rbp, rbx})
      push(saved);
    mov(rbx, rdi);
    mov(rbp, ptr[rbx + 8 * static_cast<size_t>(fixed_slot)]);
    jmp(rsi);
    for (size_t i = 0; i < steps.size();) {
      L(labels_[i]);
      if (chains.empty() || std::cmp_not_equal(chains[0].first_step, i)) {
        Emit(steps[i], is_target_[i] ? Held{} : held_);
        ++i;
        continue;
      }
      EmitChain(*this, chains[0], steps.subspan(i));
      held_ = {};
      i += chains[0].links.size();
      chains = chains.subspan(1);
    }
    L(labels_.back());
    xor_(eax, eax);
    jmp(leave_, T_NEAR);
    setProtectModeRE();
  }

  const Step* Run(int32_t first, const intptr_t* slots) const override {
    return enter_(slots, labels_[first].getAddress());
  }

 private:
  using Entry = const Step* (*)(const intptr_t* slots, const void* start);

  // What the previous step left in a register.
  struct Held {
    Address address;
    tfn_dtype dtype = 0;
    tfn_op comparison = 0;  // Whose flags are set, if the dtype is bool.
  };

  static int64_t ConstantAt(Address address, int64_t size) {
    const void* place = reinterpret_cast<const void*>(address.offset);
    return size == 4 ? *static_cast<const int32_t*>(place)
                     : *static_cast<const int64_t*>(place);
  }

  void LoadInteger(const Xbyak::Reg64& to, Address from, int64_t size) {
    const Xbyak::Reg sized = to.changeBit(8 * static_cast<int>(size));
    if (from.slot != 0) return mov(sized, ptr[Locate(from, to)]);
    mov(to, ConstantAt(from, size));
  }

  void Emit(const Step& step, Held before) {
    held_ = {};
    const auto inlined = std::ranges::find(
        inlined_, step.fn, &std::pair<ElementFn, ElementOp>::first);
    if (inlined != inlined_.end()) {
      const ElementOp& op = inlined->second;
      if (op.op == TFN_OP_SELECT) return EmitSelect(step, op);
      if (op.operand == TFN_BOOL) return EmitLogic(step, op);
      return sdk::IsFloat(op.operand) ? EmitFloat(step, op, before)
                                      : EmitInteger(step, op, before);
    }
    for (const int64_t size : {4, 8}) {
      if (step.fn != CopyStep({}, {}, size).fn) continue;
      LoadInteger(rax, step.operand(1), size);
      return mov(ptr[Locate(step.operand(0), rdx)],
                 rax.changeBit(8 * static_cast<int>(size)));
    }
    if (step.on_false >= 0) {
      if (step.fn == JumpStep().fn) return jmp(labels_[step.on_false], T_NEAR);
      if (step.fn == JumpUnlessStep({}).fn)
        return JumpUnless(step.operand(1), before, labels_[step.on_false]);
      if (step.fn == RepeatStep({}, {}).fn) {
        Xbyak::Label done;
        JumpUnless(step.operand(1), before, done);
        cmp(dword[Locate(step.operand(2), rdx)], 0);
        je(labels_[step.on_false], T_NEAR);
        return L(done);
      }
    }
    EmitCall(step);
  }

  void JumpUnless(Address condition, Held before, const Xbyak::Label& target) {
    switch (before.address == condition ? before.comparison : 0) {
      case TFN_OP_EQ:
        return jne(target, T_NEAR);
      case TFN_OP_NE:
        return je(target, T_NEAR);
      case TFN_OP_LT:
        return jge(target, T_NEAR);
      case TFN_OP_LE:
        return jg(target, T_NEAR);
      default:
        cmp(byte[Locate(condition, rdx)], 0);
        je(target, T_NEAR);
    }
  }

  void EmitInteger(const Step& step, const ElementOp& op, Held before) {
    const int64_t size = sdk::DTypeSize(op.operand);
    const int bits = 8 * static_cast<int>(size);
    const Xbyak::Reg x = rax.changeBit(bits);
    const Xbyak::Reg y = rcx.changeBit(bits);
    LoadInteger(rcx, step.operand(2), size);
    if (before.address != step.operand(1) || before.dtype != op.operand)
      LoadInteger(rax, step.operand(1), size);
    if (op.op == TFN_OP_SHL || op.op == TFN_OP_SHR) {
      if (step.operand(2).slot != 0) return EmitCall(step);
      const int shift = static_cast<int>(
          std::clamp<int64_t>(ConstantAt(step.operand(2), size), 0, bits - 1));
      op.op == TFN_OP_SHL ? shl(x, shift) : sar(x, shift);
    }
    if (op.op == TFN_OP_ADD) add(x, y);
    if (op.op == TFN_OP_SUB) sub(x, y);
    if (op.op == TFN_OP_MUL) imul(x, y);
    if (op.op == TFN_OP_AND) and_(x, y);
    if (op.op == TFN_OP_OR) or_(x, y);
    if (op.op == TFN_OP_XOR) xor_(x, y);
    const Xbyak::Address result = ptr[Locate(step.operand(0), rdx)];
    held_ = {step.operand(0), op.result};
    if (!IsComparison(op.op)) return mov(result, x);
    held_.comparison = op.op;
    cmp(x, y);
    if (op.op == TFN_OP_EQ) sete(result);
    if (op.op == TFN_OP_NE) setne(result);
    if (op.op == TFN_OP_LT) setl(result);
    if (op.op == TFN_OP_LE) setle(result);
  }

  void EmitSelect(const Step& step, const ElementOp& op) {
    if (step.n != 1) return EmitCall(step);
    const int64_t size = sdk::DTypeSize(op.operand);
    LoadInteger(rax, step.operand(2), size);
    LoadInteger(rcx, step.operand(3), size);
    cmp(byte[Locate(step.operand(1), rdx)], 0);
    cmove(rax, rcx);
    mov(ptr[Locate(step.operand(0), rdx)],
        rax.changeBit(8 * static_cast<int>(size)));
  }

  void EmitLogic(const Step& step, const ElementOp& op) {
    movzx(eax, byte[Locate(step.operand(1), rax)]);
    const Xbyak::Address y = byte[Locate(step.operand(2), rdx)];
    op.op == TFN_OP_AND ? and_(al, y) : or_(al, y);
    mov(byte[Locate(step.operand(0), rdx)], al);
  }

  void EmitFloat(const Step& step, const ElementOp& op, Held before) {
    const bool wide = op.operand == TFN_FLOAT64;
    if (before.address != step.operand(1) || before.dtype != op.operand) {
      const Xbyak::Address x = ptr[Locate(step.operand(1), rdx)];
      wide ? movsd(xmm0, x) : movss(xmm0, x);
    }
    const Xbyak::Address y = ptr[Locate(step.operand(2), rdx)];
    if (op.op == TFN_OP_ADD) wide ? addsd(xmm0, y) : addss(xmm0, y);
    if (op.op == TFN_OP_SUB) wide ? subsd(xmm0, y) : subss(xmm0, y);
    if (op.op == TFN_OP_MUL) wide ? mulsd(xmm0, y) : mulss(xmm0, y);
    if (op.op == TFN_OP_DIV) wide ? divsd(xmm0, y) : divss(xmm0, y);
    const Xbyak::Address result = ptr[Locate(step.operand(0), rdx)];
    wide ? movsd(result, xmm0) : movss(result, xmm0);
    held_ = {step.operand(0), op.result};
  }

  // No exception passes through the generated code: a step that fails gives
  // false.
  void EmitCall(const Step& step) {
    const Xbyak::Reg64 arguments[] = {rdi, rsi, rdx, rcx};
    for (int i = 0; i < 4; ++i) LoadAddress(arguments[i], step.operand(i));
    mov(r8d, step.n);
    mov(rax, reinterpret_cast<uintptr_t>(step.fn));
    call(rax);
    test(al, al);
    if (step.on_false >= 0) return jz(labels_[step.on_false], T_NEAR);
    mov(rax, reinterpret_cast<uintptr_t>(&step));
    jz(leave_, T_NEAR);
  }

  const std::vector<std::pair<ElementFn, ElementOp>> inlined_;
  std::vector<Xbyak::Label> labels_;  // Of each step, and of the end.
  std::vector<bool> is_target_;
  Xbyak::Label leave_;
  Held held_;
  Entry enter_ = nullptr;
};

}  // namespace

std::unique_ptr<NativeCode> NativeCode::Generate(
    std::span<const Step> steps, int32_t fixed_slot,
    std::span<const Chain> chains) {
  try {
    return std::make_unique<Generator>(steps, fixed_slot, chains);
  } catch (const std::exception&) {
    return nullptr;
  }
}

}  // namespace tfn::cpu
