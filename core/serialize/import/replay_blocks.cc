// Replays the blocks of a plan. replay.cc has its single nodes.

#include "absl/strings/escaping.h"
#include "core/ops/math/math.h"
#include "core/ops/state/effects.h"
#include "core/serialize/import/replay.h"
#include "core/serialize/wire/attr_proto.h"
#include "core/threads/stack.h"
#include "core/trace/control_flow.h"

namespace tfn {

class Replayer::Walk {
 public:
  Walk(Replayer& replayer, const Plan& plan, ValueSpan arguments)
      : replayer_(replayer),
        plan_(plan),
        arguments_(arguments),
        outputs_(plan.steps.size()) {}

  absl::Status Run(const Block& block) {
    TFN_RETURN_IF_ERROR(CheckStack());
    for (const Block::Item& item : block.items) {
      TFN_RETURN_IF_ERROR(
          std::visit([this](const auto& each) { return Run(each); }, item));
    }
    return absl::OkStatus();
  }

  Value Get(const Source& source) const {
    if (source.step == Source::kArgument) return arguments_[source.index];
    TFN_ASSIGN_OR_RETURN(Value value,
                         replayer_.SelectOutput(plan_.steps[source.step],
                                                outputs_[source.step], source));
    return value;
  }

  // The same, for one who knows only the file's dtypes.
  Value Result(const Source& source) const {
    Value value = Get(source);
    if (source.step == Source::kArgument || IsIn(value.dtype(), kData)) {
      return value;
    }
    const wire::NodeDef& node = *plan_.steps[source.step].node;
    const OpDef* const op = FindOp(node.op());
    if (op == nullptr) return value;
    const std::optional<int> declared =
        DeclaredDType(op->outputs, node.attr(), source.index);
    const bool is_flow = value.dtype() == DType::kVariant &&
                         declared == static_cast<int>(wire::DT_FLOAT);
    return is_flow ? Constant(DType::kFloat32, 0) : AsDeclared(value, declared);
  }

 private:
  // Runs `work` for a step, whose name its nodes and its error get.
  absl::Status As(int32_t step, absl::FunctionRef<absl::Status()> work) {
    const std::string_view name = plan_.steps[step].node->name();
    const std::string escaped = absl::CHexEscape(name);
    const OriginScope origin(replayer_.source_, escaped);
    absl::Status status = work();
    if (status.ok()) return status;
    const std::string quoted = Quoted(name);
    return status.message().find(quoted) != std::string_view::npos
               ? status
               : Prefixed("node " + quoted, status);
  }

  Value Predicate(const Source& source) const {
    return AsDeclared(Get(source), wire::DT_BOOL);
  }

  absl::Status Run(int32_t index) {
    const Plan::Step& step = plan_.steps[index];
    Values inputs;
    for (const Source& source : step.inputs) inputs.push_back(Get(source));
    const bool is_partial = replayer_.is_partial_;
    if (!is_partial) TFN_RETURN_IF_ERROR(StatusOf(inputs));
    return As(index, [&]() -> absl::Status {
      TFN_ASSIGN_OR_RETURN(outputs_[index],
                           is_partial
                               ? replayer_.RunOrSkip(step, inputs)
                               : replayer_.RunNode(step, std::move(inputs)));
      return absl::OkStatus();
    });
  }

  absl::Status Run(const Block::Choice& choice) {
    const Plan::Step& step = plan_.steps[choice.merge];
    Values& outputs = outputs_[choice.merge];
    TFN_ASSIGN_OR_RETURN(
        outputs, replayer_.RunNode(step, {Get(step.inputs[choice.input])}));
    outputs.push_back(IntConstant(choice.input));
    return StatusOf(outputs);
  }

  absl::Status Run(const Block::Requirement& requirement) {
    const Outcome& outcome = requirement.outcome;
    return As(outcome.step, [&] {
      const Value index = Cast(Predicate(outcome.predicate), DType::kInt32);
      const Value last = IntConstant(outcome.count - 1);
      const Value taken = Select(Apply("Less", {index, IntConstant(0)}), last,
                                 Apply("Minimum", {index, last}));
      const std::string message = absl::StrCat(
          "output ", outcome.taken, " of this Switch is needed, but it took");
      return Assert(Apply("Equal", {taken, IntConstant(outcome.taken)}),
                    {Constant(Tensor::Scalar(message)), taken})
          .status();
    });
  }

  absl::Status Run(const Block::Branch& branch) {
    std::vector<Branch> arms;
    for (const Block& arm : branch.arms) {
      arms.emplace_back([&]() -> absl::StatusOr<Values> {
        TFN_RETURN_IF_ERROR(Run(arm));
        Values results;
        for (int32_t merge : branch.merges) {
          results.insert(results.end(), outputs_[merge].begin(),
                         outputs_[merge].end());
        }
        return results;
      });
    }
    return As(branch.merges[0], [&]() -> absl::Status {
      const Value predicate = EagerIfKnown(Predicate(branch.predicate));
      TFN_ASSIGN_OR_RETURN(const Values results,
                           predicate.dtype() == DType::kBool && arms.size() == 2
                               ? Cond(predicate, arms[1], arms[0])
                               : Case(predicate, arms));
      for (size_t i = 0; i < branch.merges.size(); ++i) {
        outputs_[branch.merges[i]] = {results[2 * i], results[2 * i + 1]};
      }
      return absl::OkStatus();
    });
  }

  absl::Status Run(const Block::Loop& loop) {
    using enum Block::Loop::Part;
    const Value no_index =
        Unimplemented("the value_index of a loop's Merge cannot be read");
    Values initial;
    for (const Block::Loop::Variable& variable : loop.variables) {
      const Value value = Get(variable.initial);
      outputs_[variable.merge] = {value, no_index};
      if (variable.changes) initial.push_back(value);
    }
    const auto run_part = [&](Block::Loop::Part part, ValueSpan state) {
      for (const Block::Loop::Variable& variable : loop.variables) {
        if (!variable.changes) continue;
        outputs_[variable.merge][0] = state[0];
        state.remove_prefix(1);
      }
      outputs_[loop.condition] = {Tensor::Scalar(part == kBody)};
      return Run(loop.parts[part]);
    };
    const auto test = [&](ValueSpan state) -> Value {
      TFN_RETURN_IF_ERROR(run_part(kTest, state));
      return outputs_[loop.condition][0];
    };
    const auto body = [&](ValueSpan state) -> absl::StatusOr<Values> {
      TFN_RETURN_IF_ERROR(run_part(kBody, state));
      Values next;
      for (const Block::Loop::Variable& variable : loop.variables) {
        if (variable.changes) next.push_back(Get(variable.next));
      }
      return next;
    };
    return As(loop.condition, [&]() -> absl::Status {
      TFN_ASSIGN_OR_RETURN(const Values last, WhileOfFile(test, body, initial));
      return run_part(kExit, last);
    });
  }

  Replayer& replayer_;
  const Plan& plan_;
  ValueSpan arguments_;
  // By step. Those of a block are overwritten when it, or one beside it, runs.
  std::vector<Values> outputs_;
};

absl::StatusOr<Values> Replayer::Run(const Plan& plan, ValueSpan arguments) {
  TFN_ASSIGN_OR_RETURN(Values results, RunBlocks(plan, arguments));
  TFN_RETURN_IF_ERROR(StatusOf(results));
  return results;
}

absl::StatusOr<Values> Replayer::RunBlocks(const Plan& plan,
                                           ValueSpan arguments) try {
  TFN_RETURN_IF_ERROR(
      ChargeWork(1 + (std::ssize(arguments) + std::ssize(plan.results)) / 32));
  TFN_RETURN_IF_ERROR(CheckRanks(arguments));
  Walk walk(*this, plan, arguments);
  TFN_RETURN_IF_ERROR(walk.Run(plan.block));
  Values results;
  for (const Source& source : plan.results) {
    results.push_back(walk.Result(source));
  }
  return results;
} catch (const absl::BadStatusOrAccess& failure) {
  // From Tensor::Of, for a list of numbers whose length the file decided.
  return failure.status();
}

}  // namespace tfn
