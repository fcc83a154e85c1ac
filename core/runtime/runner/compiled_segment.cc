#include "core/runtime/runner/compiled_segment.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "core/compile/graph_schedule.h"
#include "core/runtime/partition.h"
#include "core/runtime/runner/scratch.h"
#include "core/tensor/environment.h"
#include "core/tensor/memory_limit.h"
#include "core/tensor/status.h"
#include "core/tensor/variable.h"

namespace tfn {
namespace {

using Kind = Segment::Place::Kind;

bool StrictPlacement() {
  static const bool strict = IsSwitchedOn("TRACEFN_STRICT_PLACEMENT");
  return strict;
}

bool HasLoop(const Program& program) {
  return std::ranges::any_of(program.instructions, [](const Instruction& each) {
    return each.op == TFN_OP_WHILE ||
           std::ranges::any_of(each.regions, HasLoop);
  });
}

// A device's working memory is not counted, so under a limit that the user has
// chosen, no value may be larger. Without one, a kernel may fuse it away.
absl::Status CheckValuesFit(const Program& program, size_t limit) {
  for (const Instruction& instruction : program.instructions) {
    for (const Program& region : instruction.regions)
      TFN_RETURN_IF_ERROR(CheckValuesFit(region, limit));
    for (ValueId id : instruction.outputs) {
      const Type& type = program.type(id);
      if (!type.is_list() && type.bytes() > limit)
        return At(instruction, OutOfMemory("a value of " + type.ToString()));
    }
  }
  return absl::OkStatus();
}

// Roughly, whether a run takes more than some microseconds.
bool IsLong(const Program& program) {
  constexpr int64_t kManyElements = 1 << 15;
  int64_t elements = 0;
  for (const Instruction& instruction : program.instructions) {
    for (ValueId id : instruction.inputs)
      elements += program.type(id).num_elements();
    for (ValueId id : instruction.outputs)
      elements += program.type(id).num_elements();
    if (elements > kManyElements || instruction.op == TFN_OP_WHILE ||
        std::ranges::any_of(instruction.regions, IsLong)) {
      return true;
    }
  }
  return false;
}

// The kernels, and an arena of about two of the largest results.
size_t FootprintOf(const Program& program) {
  constexpr size_t kBytesPerInstruction = 1024;
  size_t bytes = kBytesPerInstruction * (4 + program.instructions.size());
  size_t largest = 0;
  for (const Instruction& instruction : program.instructions) {
    for (const Program& region : instruction.regions)
      bytes += FootprintOf(region);
    if (instruction.op == TFN_OP_RESHAPE) continue;
    for (ValueId id : instruction.outputs) {
      if (program.outputs.size() == 1 && program.outputs[0] == id) continue;
      largest = std::max(largest, program.type(id).bytes());
    }
  }
  return bytes + 2 * largest;
}

Tensor& ValueOf(const Tensor& handle) {
  return handle.object<Variable>().locked_value();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const CompiledSegment>> CompiledSegment::Compile(
    const Stretch& stretch, Segment segment, const Device& device) {
  Program program = std::move(segment.program);
  std::shared_ptr<CompiledSegment> self(
      new CompiledSegment(std::move(segment), device));
  const Segment& places = self->segment_;
  const GraphSchedule& schedule = GraphSchedule::Of(stretch.graph);
  const auto is_finished = [&](int32_t slot) {
    return schedule.last_use(slot) < places.end;
  };
  std::ranges::copy_if(stretch.inputs, std::back_inserter(self->finished_),
                       is_finished);
  if (program.outputs.empty()) return self;
  if (const size_t limit = ChosenMemoryLimit();
      limit != 0 && device.memory() == nullptr) {
    TFN_RETURN_IF_ERROR(CheckValuesFit(program, limit));
  }

  // From handle's slot to output.
  absl::flat_hash_map<int32_t, size_t> written;
  for (size_t i = 0; i < places.outputs.size(); ++i) {
    if (places.outputs[i].kind == Kind::kVariable)
      written[places.outputs[i].index] = i;
  }
  Executable::Options options = {&device, StrictPlacement()};
  options.sharing.assign(program.outputs.size(), -1);
  for (size_t i = 0; i < places.inputs.size(); ++i) {
    const auto [kind, index] = places.inputs[i];
    const auto output =
        kind == Kind::kVariable ? written.find(index) : written.end();
    const bool shares = output != written.end() &&
                        program.type(program.outputs[output->second]) ==
                            program.type(program.inputs[i]);
    if (shares) options.sharing[output->second] = static_cast<int32_t>(i);
    self->homes_.push_back(
        runtime::IsIndexScalar(program.type(program.inputs[i]))
            ? nullptr
            : device.memory());
    self->given_.push_back(static_cast<char>(
        shares || (kind == Kind::kSlot && is_finished(index))));
  }

  self->footprint_ = FootprintOf(program);
  self->is_long_ = IsLong(program);
  self->has_loop_ = HasLoop(program);
  self->writes_ = !written.empty();
  self->signature_ =
      absl::StrJoin(program.inputs, ", ", [&](std::string* out, ValueId id) {
        out->append(program.type(id).ToString());
      });
  // A variable is overwritten only by a run that cannot fail half way.
  const auto can_fail = [&](const Instruction& instruction) {
    return CanFail(program, instruction);
  };
  if (!written.empty() && std::ranges::any_of(program.instructions, can_fail)) {
    TFN_ASSIGN_OR_RETURN(self->checked_,
                         CheckedCall::Compile(program, options));
    if (self->checked_ != nullptr) return self;
    for (int32_t& input : options.sharing) {
      if (input >= 0) self->given_[std::exchange(input, -1)] = 0;
    }
  }
  TFN_ASSIGN_OR_RETURN(self->executable_,
                       Executable::Compile(std::move(program), options));
  return self;
}

absl::Status CompiledSegment::Run(Tensor* slots, Unlock unlock) const {
  for (const Segment::Move& move : segment_.forwards)
    slots[move.to] = slots[move.from];
  Scratch<Tensor> draws(segment_.draws.size());
  for (size_t i = 0; i < draws.size(); ++i) {
    const auto [stream, is_run] = segment_.draws[i];
    draws[i] = is_run ? BeginDraws(stream) : TakeDraw(stream);
  }
  if (absl::Status status = Compute(slots, draws.data(), unlock);
      !status.ok()) {
    if (segment_.is_burst || absl::IsCancelled(status))
      ReturnDraws(draws.data());
    return status;
  }
  for (int32_t slot : finished_) slots[slot] = Tensor();
  return absl::OkStatus();
}

absl::Status CompiledSegment::Compute(Tensor* slots, Tensor* draws,
                                      Unlock unlock) const {
  if (segment_.outputs.empty()) return absl::OkStatus();
  Scratch<Argument> inputs(segment_.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto [kind, index] = segment_.inputs[i];
    Tensor* tensor = kind == Kind::kDraw ? &draws[index] : &slots[index];
    if (kind == Kind::kVariable) {
      tensor = &ValueOf(*tensor);
      TFN_RETURN_IF_ERROR(Settle(i, *tensor));
    }
    inputs[i] =
        given_[i] != 0 ? Argument::Give(*tensor) : Argument::Lend(*tensor);
  }
  Scratch<Tensor> outputs(segment_.outputs.size());
  TFN_RETURN_IF_ERROR(RunProgram(inputs, absl::MakeSpan(outputs), unlock));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto [kind, index] = segment_.outputs[i];
    if (kind == Kind::kDraw) {
      TFN_ASSIGN_OR_RETURN(const Tensor count, outputs[i].In(nullptr));
      EndDraws(segment_.draws[index].stream, draws[index],
               count.elements<int64_t>()[0]);
    } else {
      (kind == Kind::kSlot ? slots[index] : ValueOf(slots[index])) =
          std::move(outputs[i]);
    }
  }
  return absl::OkStatus();
}

absl::Status CompiledSegment::RunLong(absl::Span<const Argument> inputs,
                                      absl::Span<Tensor> outputs,
                                      Unlock unlock) const {
  const bool may_repeat = has_loop_ && Interrupts::MayPass();
  Scratch<Tensor> snapshots(inputs.size());
  Scratch<Argument> arguments(inputs.begin(), inputs.end());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Kind kind = segment_.inputs[i].kind;
    if (kind == Kind::kVariable && !writes_) {
      arguments[i] = Argument::Lend(snapshots[i] = inputs[i].tensor());
    } else if (kind == Kind::kSlot && may_repeat) {
      arguments[i] = Argument::Lend(inputs[i].tensor());
    }
  }
  if (!writes_) unlock();
  absl::Status status = Execute(arguments, outputs);
  return absl::IsCancelled(status) && !may_repeat ? Final(std::move(status))
                                                  : status;
}

void CompiledSegment::ReturnDraws(const Tensor* draws) const {
  for (size_t i = segment_.draws.size(); i-- > 0;) {
    const auto [stream, is_run] = segment_.draws[i];
    is_run ? EndDraws(stream, draws[i], 0) : ReturnDraw(stream, draws[i]);
  }
}

std::string CompiledSegment::Explain() const {
  if (segment_.outputs.empty()) return "nothing to compute\n";
  return absl::StrCat(
      "for (", signature_, "):\n",
      checked_ != nullptr ? checked_->Explain() : executable_->Explain());
}

}  // namespace tfn
