#include "backends/xnnpack/assembler.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "backends/xnnpack/code.h"
#include "backends/xnnpack/runtime/kernel.h"
#include "backends/xnnpack/runtime/memory.h"
#include "backends/xnnpack/runtime/step.h"
#include "backends/xnnpack/runtime/stopping.h"
#include "backends/xnnpack/runtime/weight_cache.h"
#include "core/plugin/arena_planner.h"
#include "core/plugin/sdk.h"

namespace tfn::cpu {
namespace {

// Takes room for the arguments, the KernelCall, the slots and the Context.
bool CallKernel(void* out, const void* a, const void* b, const void* c,
                size_t) {
  const auto& call = *static_cast<const KernelCall*>(a);
  auto& context = *static_cast<Context*>(const_cast<void*>(c));
  auto* args = static_cast<void**>(out);
  call.Resolve(static_cast<const intptr_t*>(b), args);
  try {
    try {
      if (context.call.is_interrupted()) StopIfCancelled(context.call);
      const StoppableScope scope(&context.call);
      call.kernel->Run(args, context);
      return true;
    } catch (sdk::Error& error) {
      error.Nest(call.path);
      throw;
    }
  } catch (...) {
    context.failure = std::current_exception();
    return false;
  }
}

}  // namespace

Assembler::Assembler() {
  buffers_.reserve(16);
  for (int32_t slot = 0; slot < Code::kFirstInput; ++slot)
    NewBuffer({.base = {slot, 0}});
}

Address Assembler::NewBuffer(Buffer buffer) {
  buffer.memory = static_cast<int>(buffers_.size());
  buffers_.push_back(buffer);
  return {buffer.memory, 0};
}

Address Assembler::NewTensor(int64_t bytes) {
  return NewBuffer({.base = {Code::kArena, 0}, .bytes = CheckedSize(bytes, 1)});
}

// Its size only marks it as a buffer whose lifetime is followed.
Address Assembler::NewList() {
  return NewBuffer(
      {.base = {Code::kOwnedLists, 0}, .bytes = sizeof(OwnedList)});
}

Address Assembler::NewConstant(const void* data, WeightName name) {
  return NewBuffer({.base = Address::Absolute(data),
                    .source = {.constant = true, .name = name}});
}

Address Assembler::NewSlot(WeightSource source) {
  return NewBuffer({.base = {code_.slot_count++, 0}, .source = source});
}

Address Assembler::SlotOf(Address buffer) const {
  return {Code::kSlotTable,
          buffers_[buffer.slot].base.slot * int64_t{sizeof(intptr_t)}};
}

void Assembler::Touch(Address address) {
  Buffer& buffer = buffers_[address.slot];
  if (buffer.bytes == 0) return;
  if (buffer.first < 0) buffer.first = here();
  buffer.last = here();
  const auto loop =
      std::ranges::upper_bound(loops_, buffer.first, {}, &Loop::start);
  if (loop != loops_.end()) loop->older_buffers.push_back(address.slot);
}

void Assembler::EndLoop() {
  for (int buffer : loops_.back().older_buffers) buffers_[buffer].last = here();
  loops_.pop_back();
}

int Assembler::Add(const Step& step) {
  for (int i = 0; i < 4; ++i) Touch(step.operand(i));
  code_.steps.push_back(step);
  return here() - 1;
}

int Assembler::Add(Step step, sdk::Error failure) {
  step.on_false = ~static_cast<int32_t>(code_.failures.size());
  code_.failures.push_back(std::move(failure));
  return Add(step);
}

void Assembler::AddKernel(std::unique_ptr<Kernel> kernel,
                          std::vector<Address> args, sdk::NodePath path) {
  args.push_back(NewTensor(kernel->workspace_bytes()));
  for (Address arg : args) Touch(arg);
  const int64_t count = std::ssize(args);
  code_.calls.push_back(std::make_unique<KernelCall>(
      KernelCall{std::move(kernel), std::move(args), std::move(path)}));
  Add({CallKernel,
       1,
       NewTensor(count * int64_t{sizeof(void*)}),
       Address::Absolute(code_.calls.back().get()),
       {Code::kSlotTable, 0},
       {Code::kContext, 0}});
}

Code Assembler::Finish() && {
  // A list takes over the memory of one that is no longer needed.
  std::vector<Buffer*> lists;
  for (Buffer& buffer : buffers_) {
    if (buffer.first >= 0 && buffer.base.slot == Code::kOwnedLists)
      lists.push_back(&buffer);
  }
  std::ranges::stable_sort(lists, {}, &Buffer::first);
  std::vector<int> last_uses;  // Of each owned list.
  for (Buffer* list : lists) {
    const auto owned = static_cast<size_t>(
        std::ranges::find_if(last_uses,
                             [&](int last) { return last < list->first; }) -
        last_uses.begin());
    last_uses.resize(std::max(last_uses.size(), owned + 1));
    last_uses[owned] = list->last;
    list->base.offset = static_cast<intptr_t>(owned * sizeof(OwnedList));
  }
  code_.owned_lists = std::ssize(last_uses);

  const auto in_arena = [](const Buffer& buffer) {
    return buffer.first >= 0 && buffer.base.slot == Code::kArena;
  };
  std::vector<sdk::ArenaRequest> requests;
  for (const Buffer& buffer : buffers_) {
    if (!in_arena(buffer)) continue;
    requests.push_back(
        {static_cast<size_t>(buffer.bytes), buffer.first, buffer.last});
  }
  if (!requests.empty()) {
    const sdk::ArenaPlan plan = sdk::PlanArena(requests);
    code_.arena_bytes = static_cast<int64_t>(plan.bytes);
    auto offset = plan.offsets.begin();
    for (Buffer& buffer : buffers_) {
      if (in_arena(buffer))
        buffer.base.offset = static_cast<intptr_t>(*offset++);
    }
  }
  const auto place = [&](Address address) -> Address {
    const Address base = buffers_[address.slot].base;
    return {base.slot, base.offset + address.offset};
  };
  for (Step& step : code_.steps) {
    for (int i = 0; i < 4; ++i) step.set_operand(i, place(step.operand(i)));
  }
  for (const auto& call : code_.calls) {
    for (Address& arg : call->args) arg = place(arg);
  }
  return std::move(code_);
}

}  // namespace tfn::cpu
