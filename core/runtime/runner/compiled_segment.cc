#include "core/runtime/runner/compiled_segment.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "core/compile/graph_schedule.h"
#include "core/compile/work.h"
#include "core/runtime/partition.h"
#include "core/runtime/runner/scratch.h"
#include "core/tensor/environment.h"
#include "core/tensor/memory_limit.h"
#include "core/tensor/status.h"
#include "core/tensor/variable.h"

namespace tfn {
namespace {

using Kind = Segment::Place::Kind;

constexpr double kHeavyCycles = 2e7;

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

// How many of the first instructions must be ones at which a run can stop, for
// the rest to take well under a second. The rest may also take some passes over
// the variables that are written, as an optimizer does.
size_t StoppablePart(const Program& program, const Device& device,
                     int64_t written_elements) {
  constexpr double kPasses = 32;
  // A device with its own memory is taken for a GPU.
  double cycles = (device.memory() == nullptr ? 1e9 : 1e11) +
                  kPasses * static_cast<double>(written_elements);
  size_t count = program.instructions.size();
  while (count > 0 &&
         (cycles -= CyclesOf(program, program.instructions[count - 1])) > 0) {
    --count;
  }
  return count;
}

size_t OwnBytesOf(Program& program) {
  constexpr size_t kBytesPerInstruction = 1024;
  size_t bytes = kBytesPerInstruction * (4 + program.instructions.size());
  for (Program::Value& value : program.values) {
    if (value.constant && IsPlain(value.constant.dtype()) &&
        value.constant.Reclaim()) {
      bytes += value.constant.bytes();
    }
  }
  for (Instruction& instruction : program.instructions) {
    for (Program& region : instruction.regions) bytes += OwnBytesOf(region);
  }
  return bytes;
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

  self->own_bytes_ = OwnBytesOf(program);
  for (const auto& folded : places.folded) {
    if (folded.use_count() == 1) self->own_bytes_ += folded->bytes();
  }
  self->is_heavy_ = CyclesOf(program) > kHeavyCycles;
  self->is_long_ = self->is_heavy_ || IsLong(program);
  self->has_loop_ = HasLoop(program);
  self->can_stop_ = self->has_loop_ || self->is_heavy_;
  self->writes_ = !written.empty();
  self->signature_ =
      absl::StrJoin(program.inputs, ", ", [&](std::string* out, ValueId id) {
        out->append(program.type(id).ToString());
      });
  // A variable is overwritten only by a run that cannot fail half way.
  const auto can_fail = [&](const Instruction& instruction) {
    return CanFail(program, instruction);
  };
  int64_t written_elements = 0;
  for (const auto [slot, output] : written)
    written_elements += program.type(program.outputs[output]).num_elements();
  const size_t stoppable = StoppablePart(program, device, written_elements);
  if (!written.empty() &&
      (stoppable > 0 || std::ranges::any_of(program.instructions, can_fail))) {
    TFN_ASSIGN_OR_RETURN(self->checked_,
                         CheckedCall::Compile(program, stoppable, options));
    if (self->checked_ != nullptr) return self;
    for (int32_t& input : options.sharing) {
      if (input >= 0) self->given_[std::exchange(input, -1)] = 0;
    }
  } else if (!written.empty()) {
    self->can_stop_ = false;
  }
  TFN_ASSIGN_OR_RETURN(self->executable_,
                       Executable::Compile(std::move(program), options));
  return self;
}

absl::Status CompiledSegment::Run(Tensor* slots, Locks& locks) const {
  for (const Segment::Move& move : segment_.forwards)
    slots[move.to] = slots[move.from];
  Scratch<Tensor> draws(segment_.draws.size());
  for (size_t i = 0; i < draws.size(); ++i) {
    const auto [stream, is_run] = segment_.draws[i];
    draws[i] = is_run ? BeginDraws(stream) : TakeDraw(stream);
  }
  if (absl::Status status = Compute(slots, draws.data(), locks); !status.ok()) {
    if (segment_.is_burst || absl::IsCancelled(status))
      ReturnDraws(draws.data());
    return status;
  }
  for (int32_t slot : finished_) slots[slot] = Tensor();
  return absl::OkStatus();
}

absl::Status CompiledSegment::Compute(Tensor* slots, Tensor* draws,
                                      Locks& locks) const {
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
  TFN_RETURN_IF_ERROR(RunProgram(inputs, absl::MakeSpan(outputs), locks));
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
                                      Locks& locks) const {
  // To start again after an interrupt, it must keep its inputs whole.
  const bool may_repeat =
      can_stop_ && (writes_ || !device_.pauses()) && Interrupts::AreWatched();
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
  if (!writes_) locks.Unlock();
  if (!can_stop_) return Execute(arguments, outputs, kNeverCancelled);
  const auto pause = [&] { return Pause(inputs, arguments, locks); };
  const PauseScope scope(pause);
  absl::Status status = Execute(arguments, outputs, CurrentCancelFlag());
  if (!absl::IsCancelled(status)) return status;
  if (!scope.status().ok()) return scope.status();
  return may_repeat ? status : Final(std::move(status));
}

// Each of `inputs` that is a variable's is its value as it is now, and `in_use`
// is what the kernels were given.
absl::Status CompiledSegment::Pause(absl::Span<const Argument> inputs,
                                    absl::Span<const Argument> in_use,
                                    Locks& locks) const {
  // While these hold the values, no one else overwrites or frees them.
  std::vector<std::pair<size_t, Tensor>> values;
  bool may_repeat = writes_ || has_loop_;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Kind kind = segment_.inputs[i].kind;
    if (kind == Kind::kVariable) values.emplace_back(i, in_use[i].tensor());
    if (kind == Kind::kSlot && in_use[i].given()) may_repeat = false;
  }
  locks.Unlock();
  if (absl::Status status = CheckCancel(); !status.ok())
    return Final(std::move(status));
  locks.Lock();
  const bool are_stale = std::ranges::any_of(values, [&](const auto& value) {
    return inputs[value.first].tensor().identity() != value.second.identity();
  });
  if (!writes_) locks.Unlock();
  // Otherwise the run would undo a handler's write, or loop on without it.
  if (!are_stale || !may_repeat) return absl::OkStatus();
  Interrupts::Poll();
  return Postponed();
}

void CompiledSegment::ReturnDraws(const Tensor* draws) const {
  for (size_t i = segment_.draws.size(); i-- > 0;) {
    const auto [stream, is_run] = segment_.draws[i];
    is_run ? EndDraws(stream, draws[i], 0) : ReturnDraw(stream, draws[i]);
  }
}

size_t CompiledSegment::KeptBytes() const {
  if (checked_ != nullptr) return own_bytes_ + checked_->KeptBytes();
  return own_bytes_ + (executable_ != nullptr ? executable_->KeptBytes() : 0);
}

std::string CompiledSegment::Explain() const {
  if (segment_.outputs.empty()) return "nothing to compute\n";
  return absl::StrCat(
      "for (", signature_, "):\n",
      checked_ != nullptr ? checked_->Explain() : executable_->Explain());
}

}  // namespace tfn
