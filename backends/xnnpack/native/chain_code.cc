#include "backends/xnnpack/native/chain_code.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <vector>

#include "backends/xnnpack/native/chain.h"
#include "backends/xnnpack/native/emitter.h"
#include "backends/xnnpack/native/recipes.h"
#include "backends/xnnpack/runtime/step.h"
#include "backends/xnnpack/simd/element_fn.h"
#include "core/plugin/abi.h"
#include "xbyak/xbyak.h"

namespace tfn::cpu {
namespace {

using Xbyak::Xmm;
using Xbyak::Ymm;

// rax counts the points, rcx ends the whole vectors of a row, and rdx is spare.
class ChainWriter {
 public:
  ChainWriter(Emitter& emitter, const Chain& chain, std::span<const Step> steps)
      : e_(emitter), chain_(chain), lanes_(kVectorBytes / chain.width) {
    for (size_t i = 0; i < chain.links.size(); ++i) {
      AddOperation(chain.links[i], steps[i]);
    }
  }

  void Write() {
    e_.vpxor(Xmm(kZero), Xmm(kZero), Xmm(kZero));
    HoldUniforms(PlaceResults());
    HoldPointers();
    const int64_t whole = chain_.length / lanes_ * lanes_;
    const int64_t tail = chain_.length - whole;
    Xbyak::Label row, vector;
    e_.xor_(e_.eax, e_.eax);
    e_.L(row);
    if (whole > lanes_) e_.lea(e_.rcx, e_.ptr[e_.rax + whole]);
    e_.L(vector);
    if (whole > 0) WriteBody(lanes_);
    if (whole > lanes_) {
      e_.cmp(e_.rax, e_.rcx);
      e_.jb(vector, Emitter::T_NEAR);
    }
    if (tail > 0) WriteBody(tail);
    if (chain_.length < chain_.points) {
      for (const Value& value : values_) {
        if (value.strided && value.row_move != 0) MovePointer(value);
      }
      e_.cmp(e_.rax, static_cast<uint32_t>(chain_.points));
      e_.jb(row, Emitter::T_NEAR);
    }
    e_.vzeroupper();
  }

 private:
  // An operand from outside the chain, or the result of a link.
  struct Value {
    Address address;
    bool is_bool = false;
    bool uniform = false;  // In a row, if it is strided too.
    bool strided = false;
    int64_t row_move = 0;  // In bytes, of its pointer.
    bool is_result = false;
    bool stored = false;
    int last_reader = -1;
    int vector = -1;   // The register that holds it, if any does.
    int pointer = -1;  // The register that holds its address, if any does.
  };

  struct Operation {
    const Recipe* recipe;
    std::vector<int> operands;  // Values.
    int result;
  };

  int Read(const Value& wanted) {
    auto index = std::ssize(values_) - 1;
    while (index >= 0 && (values_[index].address != wanted.address ||
                          values_[index].uniform != wanted.uniform ||
                          values_[index].is_bool != wanted.is_bool ||
                          values_[index].strided || wanted.strided)) {
      --index;
    }
    if (index < 0) {
      index = std::ssize(values_);
      values_.push_back(wanted);
    }
    values_[index].last_reader = static_cast<int>(operations_.size());
    return static_cast<int>(index);
  }

  void AddOperation(const Link& link, const Step& step) {
    const ElementOp& op = link.op;
    Operation operation = {FindRecipe(op)};
    for (int i = 0; i < tracefn::sdk::PrimitiveOf(op.op).arity; ++i) {
      const bool uniform = (op.uniform >> i & 1) != 0;
      operation.operands.push_back(
          Read({.address = step.operand(i + 1),
                .is_bool = op.operand == TFN_BOOL ||
                           (op.op == TFN_OP_SELECT && i == 0),
                .uniform = uniform,
                .strided = op.op == TFN_OP_STRIDED,
                .row_move = (link.row_stride - (uniform ? 0 : link.length)) *
                            chain_.width}));
    }
    if (operation.recipe->constant != 0) {
      operation.operands.push_back(
          Read({.address = Address::Absolute(&operation.recipe->constant),
                .uniform = true}));
    }
    operation.result = static_cast<int>(values_.size());
    values_.push_back({.address = step.operand(0),
                       .is_bool = op.result == TFN_BOOL,
                       .is_result = true,
                       .stored = link.kept});
    operations_.push_back(operation);
  }

  // Gives how many registers they take. One that gets none goes through the
  // memory that its step would write.
  int PlaceResults() {
    std::array<int, kFirstSpare> busy_until = {};
    int used = 0;
    for (int now = 0; now < std::ssize(operations_); ++now) {
      Value& result = values_[operations_[now].result];
      const auto free = std::ranges::find_if(
          busy_until, [&](int until) { return until <= now; });
      if (free == busy_until.end()) {
        result.stored = true;
        continue;
      }
      *free = result.last_reader;
      result.vector = static_cast<int>(free - busy_until.begin());
      used = std::max(used, result.vector + 1);
    }
    return used;
  }

  void HoldUniforms(int next) {
    for (Value& value : values_) {
      if (!value.uniform || value.strided || next == kFirstSpare) continue;
      Fetch(value, Ymm(next));
      value.vector = next++;
    }
  }

  void HoldPointers() {
    using Xbyak::Operand;
    static constexpr int kRegisters[kMostStridedLinks] = {
        Operand::RSI, Operand::RDI, Operand::R8,  Operand::R9, Operand::R10,
        Operand::R12, Operand::R13, Operand::R14, Operand::R15};
    const int* next = kRegisters;
    for (const bool strided : {true, false}) {
      for (Value& value : values_) {
        const bool in_memory =
            value.is_result ? value.stored : value.vector < 0;
        if (value.strided != strided || !in_memory ||
            next == std::end(kRegisters) ||
            (!strided && e_.IsFixed(value.address))) {
          continue;
        }
        value.pointer = *next++;
        e_.LoadAddress(Xbyak::Reg64(value.pointer), value.address);
      }
    }
  }

  void MovePointer(const Value& value) {
    e_.mov(e_.rdx, value.row_move);
    e_.add(Xbyak::Reg64(value.pointer), e_.rdx);
  }

  // Of the current vector, or of the one element.
  Xbyak::RegExp PlaceOf(const Value& value) {
    Xbyak::RegExp base = e_.rdx;
    if (value.pointer >= 0) {
      base = Xbyak::Reg64(value.pointer);
    } else if (e_.IsFixed(value.address)) {
      base = e_.Locate(value.address, e_.rdx);
    } else {
      e_.LoadAddress(e_.rdx, value.address);
    }
    if (value.uniform) return base;
    return base + e_.rax * static_cast<int>(value.is_bool ? 1 : chain_.width);
  }

  void Fetch(const Value& value, const Ymm& to) {
    const Xbyak::Address from = e_.ptr[PlaceOf(value)];
    const bool wide = chain_.width == 8;
    const Ymm zero(kZero);
    if (value.is_bool && value.uniform) {
      e_.vpbroadcastb(to, from);
      e_.vpcmpgtb(to, to, zero);
    } else if (value.is_bool) {
      wide ? e_.vpmovzxbq(to, from) : e_.vpmovzxbd(to, from);
      wide ? e_.vpsubq(to, zero, to) : e_.vpsubd(to, zero, to);
    } else if (value.uniform) {
      wide ? e_.vbroadcastsd(to, from) : e_.vbroadcastss(to, from);
    } else {
      e_.vmovups(to, from);
    }
  }

  void Store(const Value& value, const Ymm& from, int64_t count) {
    const Xbyak::RegExp to = PlaceOf(value);
    const Xmm low(from.getIdx());
    const Xmm high(kFirstSpare + 1);
    const int64_t bytes = count * (value.is_bool ? 1 : chain_.width);
    if (bytes == kVectorBytes) return e_.vmovups(e_.ptr[to], from);
    if (value.is_bool || bytes > 16) e_.vextractf128(high, from, 1);
    if (!value.is_bool) {
      StoreBytes(to, low, std::min<int64_t>(bytes, 16));
      if (bytes > 16) StoreBytes(to + 16, high, bytes - 16);
      return;
    }
    e_.vpackssdw(high, low, high);
    if (chain_.width == 8) e_.vpackssdw(high, high, high);
    e_.vpacksswb(high, high, high);
    e_.vpabsb(high, high);
    StoreBytes(to, high, bytes);
  }

  void StoreBytes(const Xbyak::RegExp& to, const Xmm& from, int64_t bytes) {
    uint8_t done = 0;
    for (const int piece : {16, 8, 4, 2, 1}) {
      if ((bytes & piece) == 0) continue;
      const Xbyak::Address at = e_.ptr[to + done];
      if (piece == 16) e_.vmovups(at, from);
      if (piece == 8) e_.vmovq(at, from);
      if (piece == 4) e_.vpextrd(at, from, done / 4);
      if (piece == 2) e_.vpextrw(at, from, done / 2);
      if (piece == 1) e_.vpextrb(at, from, done);
      done += piece;
    }
  }

  void WriteBody(int64_t count) {
    for (const Operation& operation : operations_) {
      const Value& result = values_[operation.result];
      const Ymm to(result.vector >= 0 ? result.vector : kFirstSpare);
      // A lone operand can go straight to where the result will be.
      Ymm in[] = {operation.operands.size() == 1 ? to : Ymm(kFirstSpare),
                  Ymm(kFirstSpare + 1), Ymm(kFirstSpare + 2)};
      for (size_t i = 0; i < operation.operands.size(); ++i) {
        const Value& operand = values_[operation.operands[i]];
        if (operand.vector >= 0) {
          in[i] = Ymm(operand.vector);
        } else {
          Fetch(operand, in[i]);
        }
      }
      operation.recipe->emit(e_, to, in[0], in[1], in[2]);
      if (result.stored) Store(result, to, count);
    }
    e_.add(e_.rax, static_cast<uint32_t>(count));
  }

  Emitter& e_;
  const Chain& chain_;
  const int64_t lanes_;
  std::vector<Value> values_;
  std::vector<Operation> operations_;
};

}  // namespace

bool HasInstructions(const ElementOp& op) { return FindRecipe(op) != nullptr; }

void EmitChain(Emitter& emitter, const Chain& chain,
               std::span<const Step> steps) {
  ChainWriter(emitter, chain, steps).Write();
}

}  // namespace tfn::cpu
