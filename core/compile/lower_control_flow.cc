#include "core/compile/lower_control_flow.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "core/tensor/elements.h"

namespace tfn {
namespace {

// What an instruction with regions takes from the program around it: the terms
// of `values`, and the present contents of the variables among them.
class Operands {
 public:
  Operands(const LowerScope& outer, std::vector<Lowered> values)
      : outer_(outer), values_(std::move(values)) {}

  std::vector<Term> Terms() const {
    std::vector<Term> terms;
    for (const Lowered& value : values_) {
      if (const Term term = Passed(value)) terms.push_back(term);
    }
    return terms;
  }

  // Gives the scope's program an input for each term, and returns the values as
  // they are seen there.
  std::vector<Lowered> Enter(LowerScope& inner) const {
    std::vector<Lowered> entered = values_;
    for (Lowered& value : entered) {
      const Term outside = Passed(value);
      value.term = {};
      if (!outside) continue;
      const bool weight = outer_.builder.program().values[outside.id()].weight;
      const Term inside = inner.builder.Input(outside.type(), weight);
      if (value.info.dtype == DType::kResource) {
        inner.variables[value.source].value = inside;
      } else {
        value.term = inside;
      }
    }
    return entered;
  }

 private:
  // A region has constants of its own.
  Term Passed(const Lowered& value) const {
    if (value.info.dtype == DType::kResource) {
      return outer_.variables[value.source].value;
    }
    return value.info.constant ? Term() : value.term;
  }

  const LowerScope& outer_;
  std::vector<Lowered> values_;
};

struct Region {
  explicit Region(const LowerScope& outer)
      : scope{
            outer.segment, builder, true,
            std::vector<SegmentState::VariableState>(outer.variables.size())} {}

  absl::Status Lower(const Graph& graph, absl::Span<const Lowered> inputs) {
    TFN_ASSIGN_OR_RETURN(outputs,
                         LowerContext::LowerGraph(scope, graph, inputs));
    return absl::OkStatus();
  }

  absl::StatusOr<Term> Output(size_t i) const {
    if (const Term term = scope.TermOf(outputs[i])) return term;
    return Unimplemented("it passes on a variable or a ragged list");
  }

  ProgramBuilder builder;
  LowerScope scope;
  std::vector<Lowered> outputs;
};

// Gives an unshaped list the element shape of a list that it must match.
bool Adopt(Term& term, const Type& other) {
  if (term.type().kind != Type::Kind::kUnshapedList ||
      other.kind != Type::Kind::kList) {
    return false;
  }
  term = WithElementShape(term, other.shape);
  return true;
}

absl::Status Mismatch(std::string_view what, const Type& a, const Type& b) {
  return Unimplemented(what, a.ToString(), " and ", b.ToString());
}

// Branch `first` if `index` names it, and else a choice among the later ones.
absl::StatusOr<std::vector<Lowered>> Choose(LowerScope& scope,
                                            std::vector<Lowered> arguments,
                                            Term index,
                                            absl::Span<const GraphPtr> branches,
                                            size_t first) {
  if (first + 1 == branches.size()) {
    return LowerContext::LowerGraph(scope, *branches[first], arguments);
  }
  arguments.push_back(Lowered::Of(index));
  const Operands operands(scope, std::move(arguments));
  Region yes(scope);
  Region no(scope);
  std::vector<Lowered> inner = operands.Enter(yes.scope);
  inner.pop_back();
  TFN_RETURN_IF_ERROR(yes.Lower(*branches[first], inner));
  inner = operands.Enter(no.scope);
  const Term inner_index = inner.back().term;
  inner.pop_back();
  TFN_ASSIGN_OR_RETURN(no.outputs, Choose(no.scope, std::move(inner),
                                          inner_index, branches, first + 1));

  std::vector<Term> yes_terms;
  std::vector<Term> no_terms;
  std::vector<Type> types;
  for (size_t i = 0; i < yes.outputs.size(); ++i) {
    TFN_ASSIGN_OR_RETURN(Term a, yes.Output(i));
    TFN_ASSIGN_OR_RETURN(Term b, no.Output(i));
    if (!Adopt(a, b.type())) Adopt(b, a.type());
    if (a.type() != b.type()) {
      return Mismatch("its branches give ", a.type(), b.type());
    }
    yes_terms.push_back(a);
    no_terms.push_back(b);
    types.push_back(a.type());
  }
  std::vector<Term> inputs = operands.Terms();
  inputs.insert(
      inputs.begin(),
      index.dtype() == DType::kBool
          ? index
          : prim::Equal(index, prim::Like(index, static_cast<double>(first))));
  std::vector<Program> regions;
  regions.push_back(yes.builder.Finish(yes_terms));
  regions.push_back(no.builder.Finish(no_terms));
  std::vector<Lowered> outputs;
  for (Term term : scope.builder.EmitWithRegions(TFN_OP_IF, inputs,
                                                 std::move(regions), types)) {
    outputs.push_back(Lowered::Of(term));
  }
  return outputs;
}

class Loop {
 public:
  Loop(LowerContext& c, const Graph& condition, const Graph& body)
      : c_(c), condition_(condition), body_(body) {}

  absl::Status Lower() {
    std::vector<Lowered> invariants;
    for (int i = 0; i < c_.num_inputs(); ++i) {
      carried_.push_back(body_.InputBehind(body_.outputs()[i]) != i);
      if (!carried_.back()) {
        invariants.push_back(c_.inputs()[i]);
      } else if (!state_.emplace_back(c_.input(i))) {
        return Unimplemented("it carries a variable or a ragged list");
      }
    }
    const Operands operands(c_.scope(), std::move(invariants));

    // A list takes its element shape from the first write, which is in the
    // body.
    std::unique_ptr<Region> body;
    std::vector<Term> next;
    for (bool reshaped = true; reshaped;) {
      body = std::make_unique<Region>(c_.scope());
      TFN_RETURN_IF_ERROR(body->Lower(body_, Enter(operands, *body)));
      reshaped = false;
      next.clear();
      for (size_t i = 0; i < carried_.size(); ++i) {
        if (!carried_[i]) continue;
        TFN_ASSIGN_OR_RETURN(Term term, body->Output(i));
        reshaped |= Adopt(state_[next.size()], term.type());
        Adopt(term, state_[next.size()].type());
        next.push_back(term);
      }
    }
    std::vector<Type> types;
    for (size_t i = 0; i < state_.size(); ++i) {
      if (types.emplace_back(state_[i].type()) != next[i].type()) {
        return Mismatch("its state changes between ", types[i], next[i].type());
      }
    }

    Region condition(c_.scope());
    TFN_RETURN_IF_ERROR(
        condition.Lower(condition_, Enter(operands, condition)));
    TFN_ASSIGN_OR_RETURN(Term holds, condition.Output(0));
    TFN_ASSIGN_OR_RETURN(holds, TruthOf(holds));

    std::vector<Program> regions;
    regions.push_back(condition.builder.Finish({holds}));
    regions.push_back(body->builder.Finish(next));
    std::vector<Term> inputs = state_;
    for (Term term : operands.Terms()) inputs.push_back(term);
    const std::vector<Term> results = c_.builder().EmitWithRegions(
        TFN_OP_WHILE, inputs, std::move(regions), types);
    auto result = results.begin();
    for (int i = 0; i < c_.num_inputs(); ++i) {
      c_.SetOutput(i, carried_[i] ? Lowered::Of(*result++) : c_.inputs()[i]);
    }
    return absl::OkStatus();
  }

 private:
  // The node's inputs as a region sees them. Its program takes the state first.
  std::vector<Lowered> Enter(const Operands& operands, Region& region) const {
    std::vector<Lowered> inputs(carried_.size());
    auto state = state_.begin();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (carried_[i])
        inputs[i] = Lowered::Of(region.builder.Input((state++)->type()));
    }
    const std::vector<Lowered> invariants = operands.Enter(region.scope);
    auto invariant = invariants.begin();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!carried_[i]) inputs[i] = *invariant++;
    }
    return inputs;
  }

  LowerContext& c_;
  const Graph& condition_;
  const Graph& body_;
  std::vector<bool> carried_;
  std::vector<Term> state_;
};

absl::Status CheckCondition(const Type& type) {
  if (type.num_elements() == 1 && !type.is_list() && IsPlain(type.dtype)) {
    return absl::OkStatus();
  }
  return ValueError("a condition must be one number or bool, but is ",
                    type.ToString());
}

absl::Status SetOutputs(LowerContext& c,
                        absl::StatusOr<std::vector<Lowered>> outputs) {
  TFN_RETURN_IF_ERROR(outputs.status());
  for (int i = 0; i < c.num_outputs(); ++i)
    c.SetOutput(i, std::move((*outputs)[i]));
  return absl::OkStatus();
}

}  // namespace

absl::Status LowerInline(LowerContext& c, const Graph& graph,
                         int first_argument) {
  return SetOutputs(
      c, LowerContext::LowerGraph(c.scope(), graph,
                                  c.inputs().subspan(first_argument)));
}

size_t ChosenBranch(const Tensor& index, size_t count) {
  if (index.dtype() == DType::kBool) return IntAt(index, 0) != 0 ? 0 : 1;
  return std::min<size_t>(IntAt(index, 0), count - 1);
}

absl::Status LowerBranches(LowerContext& c, Term index,
                           absl::Span<const GraphPtr> branches) {
  if (const Tensor known = index.constant()) {
    return LowerInline(c, *branches[ChosenBranch(known, branches.size())], 1);
  }
  return SetOutputs(
      c, Choose(c.scope(), {c.inputs().begin() + 1, c.inputs().end()}, index,
                branches, 0));
}

absl::Status LowerLoop(LowerContext& c, const Graph& condition,
                       const Graph& body) {
  return Loop(c, condition, body).Lower();
}

absl::StatusOr<Term> TruthOf(Term value) {
  TFN_RETURN_IF_ERROR(CheckCondition(value.type()));
  return prim::Cast(prim::Reshape(value, {}), DType::kBool);
}

absl::StatusOr<bool> TruthOf(const Tensor& value) {
  TFN_RETURN_IF_ERROR(CheckCondition({value.dtype(), value.shape()}));
  TFN_ASSIGN_OR_RETURN(const Tensor host, value.In(nullptr));
  return DoubleAt(host, 0) != 0;
}

Term WithElementShape(Term list, DimsView shape) {
  ProgramBuilder& builder = list.builder();
  const Term length =
      builder.Emit(TFN_OP_LIST_LENGTH, {list}, {}, {DType::kInt32});
  return builder.Emit(
      TFN_OP_LIST_NEW, {length}, {},
      {list.dtype(), Dims(shape.begin(), shape.end()), Type::Kind::kList});
}

}  // namespace tfn
