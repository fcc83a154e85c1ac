#include "core/compile/lower_control_flow.h"

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "core/compile/lower_scope.h"
#include "core/tensor/elements.h"

namespace tfn {
namespace {

// A burst copies the variables that it writes. With larger ones the host runs
// the loop, and they are updated in place.
constexpr size_t kMostBurstBytes = 256 << 10;

// Each further branch is a region inside the last, and regions are walked by
// recursion.
constexpr size_t kMostBranches = 128;

// The values that an instruction with regions takes from the program around it.
class Operands {
 public:
  explicit Operands(std::vector<Lowered> values) : values_(std::move(values)) {}

  std::vector<Term> Terms() const {
    std::vector<Term> terms;
    for (const Lowered& value : values_) {
      if (IsPassed(value)) terms.push_back(value.term);
    }
    return terms;
  }

  // Gives the scope's program an input for each term, and returns the values as
  // they are seen there.
  std::vector<Lowered> Enter(LowerScope& inner) const {
    std::vector<Lowered> entered = values_;
    for (Lowered& value : entered) {
      value.term = IsPassed(value) ? inner.Enter(value.term) : Term();
    }
    return entered;
  }

 private:
  // A region has constants of its own.
  static bool IsPassed(const Lowered& value) {
    return value.term && !value.info.constant;
  }

  std::vector<Lowered> values_;
};

struct Region {
  explicit Region(LowerScope& outer)
      : scope(outer.segment(), builder, &outer) {}

  absl::Status Lower(const Graph& graph, absl::Span<const Lowered> inputs) {
    own_inputs = builder.program().inputs.size();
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
  size_t own_inputs = 0;  // The program's first; the others are for cells.
  std::vector<Lowered> outputs;
};

absl::Status Mismatch(std::string_view what, const Type& a, const Type& b) {
  return Unimplemented(what, a.ToString(), " and ", b.ToString());
}

// The cells that an instruction's two regions use. Its operands are laid out as
// the written cells, the regions' own inputs, and then the other cells. Its
// results start with the written cells too.
class SharedCells {
 public:
  static absl::StatusOr<SharedCells> Of(LowerScope& outer,
                                        std::array<Region*, 2> regions) {
    std::set<CellId> written;
    std::set<CellId> read;
    for (Region* region : regions) {
      for (const auto& [id, cell] : region->scope.cells()) {
        if (!cell.entry) {
          return Unimplemented("it gives a variable its first value");
        }
        if (cell.value.type() != cell.entry.type()) {
          return Mismatch("a variable changes between ", cell.entry.type(),
                          cell.value.type());
        }
        (cell.written ? written : read).insert(id);
      }
    }
    for (CellId id : written) read.erase(id);
    return SharedCells(outer, std::move(written), std::move(read));
  }

  // The size of the variables that are written, or -1 if there is none.
  int64_t VariableBytes() const {
    int64_t bytes = -1;
    for (CellId id : written_) {
      if (id.kind != CellId::Kind::kVariable) continue;
      bytes = std::max<int64_t>(bytes, 0) +
              static_cast<int64_t>(outer_->cell(id).value.type().bytes());
    }
    return bytes;
  }

  // With `gives_cells`, the written ones come before the `outputs`.
  Program Finish(Region& region, std::vector<Term> outputs,
                 bool gives_cells = true) const {
    const auto entry = [&](CellId id) {
      return region.scope.cell(id).entry.id();
    };
    std::vector<ValueId> inputs;
    auto place = outputs.begin();
    for (CellId id : written_) {
      inputs.push_back(entry(id));
      if (gives_cells) {
        place = outputs.insert(place, region.scope.cell(id).value) + 1;
      }
    }
    std::copy_n(region.builder.program().inputs.begin(), region.own_inputs,
                std::back_inserter(inputs));
    for (CellId id : read_) inputs.push_back(entry(id));
    Program program = region.builder.Finish(outputs);
    for (size_t i = 0; i < written_.size(); ++i) {
      program.values[inputs[i]].weight = false;
    }
    program.inputs = std::move(inputs);
    return program;
  }

  // Returns the results that are no cells. `condition` is null for a WHILE.
  std::vector<Term> Emit(Term condition, absl::Span<const Term> operands,
                         std::vector<Program> regions) const {
    std::vector<Term> inputs;
    if (condition) inputs.push_back(condition);
    for (CellId id : written_) inputs.push_back(outer_->cell(id).value);
    inputs.insert(inputs.end(), operands.begin(), operands.end());
    for (CellId id : read_) inputs.push_back(outer_->cell(id).value);
    std::vector<Type> types;
    for (ValueId id : regions[1].outputs) types.push_back(regions[1].type(id));
    const std::vector<Term> results =
        outer_->builder().EmitWithRegions(condition ? TFN_OP_IF : TFN_OP_WHILE,
                                          inputs, std::move(regions), types);
    auto result = results.begin();
    for (CellId id : written_) outer_->Write(id, *result++);
    return {result, results.end()};
  }

 private:
  SharedCells(LowerScope& outer, std::set<CellId> written,
              std::set<CellId> read)
      : outer_(&outer), written_(std::move(written)), read_(std::move(read)) {}

  LowerScope* outer_;
  std::set<CellId> written_;
  std::set<CellId> read_;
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
  const Operands operands(std::move(arguments));
  Region yes(scope);
  Region no(scope);
  std::vector<Lowered> inner = operands.Enter(yes.scope);
  inner.pop_back();
  TFN_RETURN_IF_ERROR(yes.Lower(*branches[first], inner));
  inner = operands.Enter(no.scope);
  no.own_inputs = no.builder.program().inputs.size();
  const Term inner_index = inner.back().term;
  inner.pop_back();
  TFN_ASSIGN_OR_RETURN(no.outputs, Choose(no.scope, std::move(inner),
                                          inner_index, branches, first + 1));

  std::vector<Term> yes_terms;
  std::vector<Term> no_terms;
  for (size_t i = 0; i < yes.outputs.size(); ++i) {
    TFN_ASSIGN_OR_RETURN(Term a, yes.Output(i));
    TFN_ASSIGN_OR_RETURN(Term b, no.Output(i));
    if (!Adopt(a, b.type())) Adopt(b, a.type());
    if (a.type() != b.type()) {
      return Mismatch("its branches give ", a.type(), b.type());
    }
    yes_terms.push_back(a);
    no_terms.push_back(b);
  }
  TFN_ASSIGN_OR_RETURN(const SharedCells cells,
                       SharedCells::Of(scope, {&yes, &no}));
  std::vector<Program> regions;
  regions.push_back(cells.Finish(yes, std::move(yes_terms)));
  regions.push_back(cells.Finish(no, std::move(no_terms)));
  const Term holds =
      index.dtype() == DType::kBool
          ? index
          : prim::Equal(index, prim::Like(index, static_cast<double>(first)));
  std::vector<Lowered> outputs;
  for (Term term : cells.Emit(holds, operands.Terms(), std::move(regions))) {
    outputs.push_back(Lowered::Of(term));
  }
  return outputs;
}

class Loop {
 public:
  Loop(LowerContext& c, const Graph& condition, const Graph& body,
       bool is_burst)
      : c_(c), condition_(condition), body_(body), first_(is_burst ? 1 : 0) {}

  absl::Status Lower() {
    std::vector<Lowered> invariants;
    for (int i = 0; i < c_.num_inputs(); ++i) {
      carried_.push_back(i < first_ ||
                         body_.InputBehind(body_.outputs()[i - first_]) !=
                             i - first_);
      if (!carried_.back()) {
        invariants.push_back(c_.inputs()[i]);
      } else if (!state_.emplace_back(c_.input(i))) {
        return Unimplemented("it carries a variable or a ragged list");
      }
    }
    const Operands operands(std::move(invariants));
    const bool follows_assumption = c_.scope().segment().assumes;
    std::unique_ptr<Region> body;
    TFN_ASSIGN_OR_RETURN(std::vector<Term> next, LowerBody(operands, body));
    if (follows_assumption) {
      // Carrying this keeps the loop from starting on values that are wrong.
      body->scope.cell({CellId::Kind::kAssumption}).written = true;
    }
    Region condition(c_.scope());
    TFN_ASSIGN_OR_RETURN(const Term holds, LowerCondition(operands, condition));

    TFN_ASSIGN_OR_RETURN(const SharedCells cells,
                         SharedCells::Of(c_.scope(), {&condition, body.get()}));
    // Nothing would bound the work that a cancelled burst takes back.
    if (first_ == 0 && cells.VariableBytes() >= 0) {
      return Unimplemented("it is an inner loop that writes a variable");
    }
    if (std::cmp_greater(cells.VariableBytes(), kMostBurstBytes)) {
      return Unimplemented("it writes large variables");
    }
    std::vector<Program> regions;
    regions.push_back(cells.Finish(condition, {holds}, false));
    regions.push_back(cells.Finish(*body, std::move(next)));
    std::vector<Term> inputs = state_;
    for (Term term : operands.Terms()) inputs.push_back(term);
    std::vector<Term> results = cells.Emit({}, inputs, std::move(regions));
    if (first_ > 0 && c_.scope().segment().assumes) {
      results[0] =
          results[0] + c_.scope().cell({CellId::Kind::kAssumption}).value;
    }
    auto result = results.begin();
    for (int i = 0; i < c_.num_inputs(); ++i) {
      c_.SetOutput(i, carried_[i] ? Lowered::Of(*result++) : c_.inputs()[i]);
    }
    return absl::OkStatus();
  }

 private:
  // Returns the next state. A list takes its element shape from the first
  // write, which is in the body.
  absl::StatusOr<std::vector<Term>> LowerBody(const Operands& operands,
                                              std::unique_ptr<Region>& body) {
    std::vector<Term> next;
    for (bool reshaped = true; reshaped;) {
      body = std::make_unique<Region>(c_.scope());
      const std::vector<Lowered> inputs = Enter(operands, *body);
      TFN_RETURN_IF_ERROR(
          body->Lower(body_, absl::MakeConstSpan(inputs).subspan(first_)));
      reshaped = false;
      next.clear();
      if (first_ > 0) next.push_back(inputs[0].term - 1);
      for (size_t i = first_; i < carried_.size(); ++i) {
        if (!carried_[i]) continue;
        TFN_ASSIGN_OR_RETURN(Term term, body->Output(i - first_));
        reshaped |= Adopt(state_[next.size()], term.type());
        Adopt(term, state_[next.size()].type());
        next.push_back(term);
      }
    }
    for (size_t i = 0; i < state_.size(); ++i) {
      if (state_[i].type() != next[i].type()) {
        return Mismatch("its state changes between ", state_[i].type(),
                        next[i].type());
      }
    }
    return next;
  }

  absl::StatusOr<Term> LowerCondition(const Operands& operands,
                                      Region& region) const {
    const std::vector<Lowered> inputs = Enter(operands, region);
    TFN_RETURN_IF_ERROR(
        region.Lower(condition_, absl::MakeConstSpan(inputs).subspan(first_)));
    for (const auto& [id, cell] : region.scope.cells()) {
      if (cell.written) return Unimplemented("its condition has an effect");
    }
    TFN_ASSIGN_OR_RETURN(Term holds, region.Output(0));
    TFN_ASSIGN_OR_RETURN(holds, TruthOf(holds));
    if (first_ == 0) return holds;
    const Term turns = inputs[0].term;
    return prim::And(holds, prim::Less(prim::Like(turns, 0), turns));
  }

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
  const int first_;  // Of the node's inputs that the graphs take.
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
  if (branches.size() > kMostBranches) {
    return Unimplemented("it has many branches");
  }
  return SetOutputs(
      c, Choose(c.scope(), {c.inputs().begin() + 1, c.inputs().end()}, index,
                branches, 0));
}

absl::Status LowerLoop(LowerContext& c, const Graph& condition,
                       const Graph& body) {
  return Loop(c, condition, body, false).Lower();
}

absl::Status LowerBurst(LowerContext& c, const Graph& condition,
                        const Graph& body) {
  c.scope().segment().is_burst = true;
  c.scope().Define({CellId::Kind::kAssumption},
                   c.builder().Scalar(DType::kInt32, 0));
  return Loop(c, condition, body, true).Lower();
}

absl::StatusOr<Term> TruthOf(Term value) {
  TFN_RETURN_IF_ERROR(CheckCondition(value.type()));
  return prim::Cast(prim::Reshape(value, {}), DType::kBool);
}

absl::StatusOr<bool> TruthOf(const Tensor& value) {
  TFN_RETURN_IF_ERROR(CheckCondition({value.dtype(), value.shape()}));
  TFN_ASSIGN_OR_RETURN(const Tensor host, value.In(nullptr));
  if (!IsComplex(host.dtype())) return DoubleAt(host, 0) != 0;
  const Tensor parts = host.View(RealDTypeOf(host.dtype()), {2});
  return DoubleAt(parts, 0) != 0 || DoubleAt(parts, 1) != 0;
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
