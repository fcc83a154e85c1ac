#include "core/runtime/schedule.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/runtime/direct_call.h"
#include "core/runtime/indented.h"
#include "core/tensor/status.h"

namespace tfn::runtime {
namespace {

// "sin (model.py:3: Sin)".
std::string Mention(const Instruction& instruction) {
  std::string text(instruction.name());
  if (instruction.origin != nullptr) {
    absl::StrAppend(&text, " (", instruction.origin->ToString(), ")");
  }
  return text;
}

class Scheduler {
 public:
  Scheduler(Program program, Partition& partition,
            const Executable::Options& options)
      : options_(options),
        partition_(partition),
        schedule_{.program = std::move(program), .device = options.device},
        program_(schedule_.program),
        facts_(program_.values.size()) {}

  absl::StatusOr<Schedule> Build() &&;

 private:
  struct Facts {
    // Where the value is made, if that is known before it runs.
    std::optional<Memory*> home;
    std::array<SlotId, 2> copies = {-1, -1};  // On the host; on the device.
    size_t last_stage = 0;                    // That reads it.
    ValueId overwrites = -1;                  // What the caller hinted at.
  };

  void GatherFacts(const std::vector<Stage>& stages);
  SlotId SlotIn(ValueId id, Memory* memory);
  Step& AddStep(Step step);
  void AddKernel(const Stage& stage, size_t number);
  std::string FallbackReasons(const Stage& stage) const;
  void AddReference(const Instruction& instruction, std::string reason);
  absl::Status AddControl(Instruction& instruction, std::string reason);
  Sharing HintsFor(absl::Span<const ValueId> inputs,
                   absl::Span<const ValueId> outputs) const;
  void FindLastReads(bool can_fail);
  absl::Status CompileKernels();

  const Executable::Options& options_;
  Partition& partition_;
  Schedule schedule_;
  Program& program_;
  std::vector<Facts> facts_;
  // In the order of their steps.
  std::vector<std::pair<const Stage*, Program>> kernel_programs_;
};

absl::StatusOr<Schedule> Scheduler::Build() && {
  const bool can_fail = std::ranges::any_of(
      program_.instructions,
      [&](const Instruction& each) { return CanFail(program_, each); });
  const std::vector<Stage> stages = partition_.Stages();
  GatherFacts(stages);
  for (size_t number = 0; number < stages.size(); ++number) {
    if (stages[number].device != nullptr) {
      AddKernel(stages[number], number);
      continue;
    }
    for (int32_t i : stages[number].instructions) {
      Instruction& instruction = program_.instructions[i];
      if (instruction.regions.empty()) {
        AddReference(instruction, partition_.reason(i));
      } else {
        TFN_RETURN_IF_ERROR(AddControl(instruction, partition_.reason(i)));
      }
    }
  }
  FindLastReads(can_fail);
  TFN_RETURN_IF_ERROR(CompileKernels());
  AssignArena(schedule_);
  return std::move(schedule_);
}

void Scheduler::GatherFacts(const std::vector<Stage>& stages) {
  schedule_.slots.reserve(facts_.size() + program_.inputs.size());
  for (ValueId id = 0; id < std::ssize(facts_); ++id) {
    schedule_.slots.push_back({id});
    const Program::Value& value = program_.values[id];
    if (value.constant || !IsPlain(value.type.dtype)) facts_[id].home = nullptr;
  }
  for (size_t number = 0; number < stages.size(); ++number) {
    for (int32_t i : stages[number].instructions) {
      for (ValueId id : program_.instructions[i].inputs) {
        facts_[id].last_stage = number;
      }
    }
  }
  for (size_t k = 0; k < program_.outputs.size(); ++k) {
    Facts& facts = facts_[program_.outputs[k]];
    facts.last_stage = stages.size();
    if (k < options_.sharing.size() && options_.sharing[k] >= 0) {
      facts.overwrites = program_.inputs[options_.sharing[k]];
    }
  }
}

SlotId Scheduler::SlotIn(ValueId id, Memory* memory) {
  if (facts_[id].home == memory) return id;
  SlotId& copy = facts_[id].copies[memory == nullptr ? 0 : 1];
  if (copy < 0) {
    copy = static_cast<SlotId>(schedule_.slots.size());
    schedule_.slots.push_back({id});
    schedule_.steps.push_back({.kind = Step::Kind::kCopy,
                               .inputs = {id},
                               .outputs = {copy},
                               .memory = memory});
  }
  return copy;
}

// Takes a step whose inputs are values, and which reads them in its `memory`.
Step& Scheduler::AddStep(Step step) {
  for (SlotId& input : step.inputs) input = SlotIn(input, step.memory);
  for (SlotId output : step.outputs) facts_[output].home = step.memory;
  return schedule_.steps.emplace_back(std::move(step));
}

Sharing Scheduler::HintsFor(absl::Span<const ValueId> inputs,
                            absl::Span<const ValueId> outputs) const {
  Sharing hints;
  for (ValueId id : outputs) {
    const auto found = facts_[id].overwrites < 0
                           ? inputs.end()
                           : std::ranges::find(inputs, facts_[id].overwrites);
    hints.push_back(found == inputs.end()
                        ? -1
                        : static_cast<int32_t>(found - inputs.begin()));
  }
  return hints;
}

// A line for each kind of instruction and reason, with its first place.
std::string Scheduler::FallbackReasons(const Stage& stage) const {
  std::string text;
  if (stage.device == options_.device) return text;
  absl::flat_hash_set<std::pair<std::string_view, std::string_view>> seen;
  for (int32_t i : stage.instructions) {
    const Instruction& instruction = program_.instructions[i];
    const std::string& reason = partition_.reason(i);
    if (!reason.empty() && seen.emplace(instruction.name(), reason).second)
      absl::StrAppend(&text, Mention(instruction), " falls back: ", reason,
                      "\n");
  }
  return text;
}

void Scheduler::AddKernel(const Stage& stage, size_t number) {
  Step step{.memory = stage.device->memory(),
            .device = stage.device,
            .instruction_count = stage.instructions.size(),
            .reason = FallbackReasons(stage)};
  Program& part = kernel_programs_.emplace_back(&stage, Program()).second;
  absl::flat_hash_map<ValueId, ValueId> renamed;
  // Gives `id` its number in the part, and says whether it is new there.
  const auto rename = [&](ValueId& id) {
    const auto [entry, is_new] = renamed.try_emplace(id, part.values.size());
    if (is_new) part.values.push_back(program_.values[id]);
    id = entry->second;
    return is_new;
  };
  for (int32_t i : stage.instructions) {
    Instruction& instruction =
        part.instructions.emplace_back(std::move(program_.instructions[i]));
    for (ValueId& id : instruction.inputs) {
      const ValueId outer = id;
      if (rename(id) && !part.values[id].constant) {
        part.inputs.push_back(id);
        step.inputs.push_back(outer);
      }
    }
    for (ValueId& id : instruction.outputs) {
      const ValueId outer = id;
      rename(id);
      if (facts_[outer].last_stage > number) {
        part.outputs.push_back(id);
        step.outputs.push_back(outer);
      }
    }
  }
  step.sharing = ProposeSharing(part, HintsFor(step.inputs, step.outputs));
  AddStep(std::move(step));
}

void Scheduler::AddReference(const Instruction& instruction,
                             std::string reason) {
  Step step{.kind = Step::Kind::kReference,
            .inputs = instruction.inputs,
            .outputs = instruction.outputs,
            .sharing = Sharing(instruction.outputs.size(), -1),
            .instruction = &instruction,
            .reason = std::move(reason)};
  const tfn_op op = instruction.op;
  const ValueId result = instruction.outputs[0];
  if (op == TFN_OP_RESHAPE) {
    const Program::Value& source = program_.values[instruction.inputs[0]];
    program_.values[result].weight = source.weight || source.constant;
    facts_[result].home = facts_[instruction.inputs[0]].home;
    step.kind = Step::Kind::kView;
    schedule_.steps.push_back(std::move(step));
    return;
  }
  if (op == TFN_OP_SCATTER || op == TFN_OP_LIST_SET ||
      op == TFN_OP_LIST_RESIZE) {
    step.sharing = {0};
  }
  AddStep(std::move(step));
}

absl::Status Scheduler::AddControl(Instruction& instruction,
                                   std::string reason) {
  const bool loops = instruction.op == TFN_OP_WHILE;
  Step step{.kind = loops ? Step::Kind::kWhile : Step::Kind::kIf,
            .inputs = instruction.inputs,
            .outputs = instruction.outputs,
            .instruction = &instruction,
            .reason = std::move(reason)};
  const auto arguments =
      absl::MakeConstSpan(instruction.inputs).subspan(loops ? 0 : 1);
  const size_t state = loops ? instruction.outputs.size() : 0;
  if (!loops) step.inputs[0] = SlotIn(instruction.inputs[0], nullptr);
  for (size_t i = state; loops && i < arguments.size(); ++i) {
    // Copied here once, an invariant is not copied in each iteration.
    const Type& type = program_.type(arguments[i]);
    const bool on_host = IsIndexScalar(type) || !IsPlain(type.dtype);
    step.inputs[i] =
        SlotIn(arguments[i], on_host ? nullptr : options_.device->memory());
  }

  for (Program& region : instruction.regions) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Program::Value& outer = program_.values[arguments[i]];
      bool& weight = region.values[region.inputs[i]].weight;
      weight = i >= state && (weight || outer.weight || outer.constant);
    }
    Executable::Options options{.device = options_.device,
                                .strict = options_.strict};
    if (!loops) {
      const Sharing hints = HintsFor(arguments, instruction.outputs);
      options.sharing.assign(hints.begin(), hints.end());
    } else if (!step.regions.empty()) {
      for (size_t k = 0; k < state; ++k) {
        options.sharing.push_back(static_cast<int32_t>(k));
      }
    }
    TFN_ASSIGN_OR_RETURN(step.regions.emplace_back(),
                         Executable::Compile(std::move(region), options));
  }
  instruction.regions.clear();
  schedule_.steps.push_back(std::move(step));
  return absl::OkStatus();
}

void Scheduler::FindLastReads(bool can_fail) {
  std::vector<int> reads(schedule_.slots.size(), 0);  // From here to the end.
  for (ValueId id : program_.outputs) ++reads[id];
  bool only_views_follow = true;
  for (size_t i = schedule_.steps.size(); i-- > 0;) {
    Step& step = schedule_.steps[i];
    step.may_consume = can_fail || only_views_follow;
    only_views_follow &= step.kind == Step::Kind::kView;
    for (SlotId slot : step.outputs) {
      if (reads[slot] == 0) step.dead.push_back(slot);
    }
    for (SlotId slot : step.inputs) {
      if (reads[slot]++ == 0) step.dead.push_back(slot);
    }
    for (SlotId slot : step.inputs) step.last_reads.push_back(reads[slot] == 1);
    for (int32_t& input : step.sharing) {
      if (input >= 0 && !step.last_reads[input]) input = -1;
    }
  }
}

absl::Status Scheduler::CompileKernels() {
  absl::Status refusal;
  auto next = kernel_programs_.begin();
  for (Step& step : schedule_.steps) {
    if (step.kind != Step::Kind::kKernel) continue;
    auto& [stage, part] = *next++;
    auto kernel = CompileKernel(*step.device, std::move(part), step.sharing);
    // Going on finds all refusals in one attempt.
    if (absl::IsUnimplemented(kernel.status())) {
      refusal = kernel.status();
      partition_.Refuse(*stage, refusal.message());
      continue;
    }
    TFN_ASSIGN_OR_RETURN(step.kernel, std::move(kernel));
  }
  return refusal;
}

std::string ExplainStep(const Schedule& schedule, const Step& step) {
  if (step.kind == Step::Kind::kKernel) {
    return ExplainKernel(*step.kernel, step.instruction_count, *step.device,
                         step.reason);
  }
  if (step.kind == Step::Kind::kCopy) {
    return absl::StrCat(
        "bring ", schedule.type(step.outputs[0]).ToString(), " to ",
        step.memory == nullptr ? "the host" : step.memory->device_name(), "\n");
  }
  std::string text = Mention(*step.instruction);
  if (step.kind == Step::Kind::kView) return text + " as a view\n";
  absl::StrAppend(
      &text,
      step.regions.empty() ? " on the reference kernels" : " in the core", ": ",
      step.reason, "\n");
  const bool loops = step.kind == Step::Kind::kWhile;
  for (size_t i = 0; i < step.regions.size(); ++i) {
    const auto names = loops ? std::array{"condition", "body"}
                             : std::array{"if true", "if false"};
    absl::StrAppend(&text, "  ", names[i], ":\n",
                    Indented(step.regions[i]->Explain(), 4));
  }
  return text;
}

}  // namespace

absl::StatusOr<Schedule> MakeSchedule(Program program, Partition& partition,
                                      const Executable::Options& options) {
  return Scheduler(std::move(program), partition, options).Build();
}

std::string Explain(const Schedule& schedule) {
  std::string text;
  int number = 0;
  for (const Step& step : schedule.steps) {
    // With one memory, such a step does nothing unless an input is elsewhere.
    if (step.kind == Step::Kind::kCopy &&
        schedule.device->memory() == nullptr) {
      continue;
    }
    absl::StrAppend(&text, number++, ": ", ExplainStep(schedule, step));
  }
  return absl::StrCat(text, "arena: ", schedule.arena_bytes, " bytes\n");
}

}  // namespace tfn::runtime
