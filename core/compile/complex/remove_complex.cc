#include "core/compile/complex/remove_complex.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "core/compile/complex/formulas.h"
#include "core/compile/complex/products.h"
#include "core/program/complex_terms.h"
#include "core/tensor/status.h"

namespace tfn {
namespace {

using prim::Parts;

bool HoldsComplex(const Program& program) {
  const auto is_complex = [](const Program::Value& value) {
    return IsComplex(value.type.dtype);
  };
  const auto has_inside = [](const Instruction& each) {
    return std::ranges::any_of(each.regions, HoldsComplex) ||
           (each.definition() != nullptr && HoldsComplex(*each.definition()));
  };
  return std::ranges::any_of(program.values, is_complex) ||
         std::ranges::any_of(program.instructions, has_inside);
}

bool HasParts(const Type& type) {
  return IsComplex(type.dtype) && !type.is_list();
}

Type PartType(const Type& type) {
  return {RealDTypeOf(type.dtype), type.shape};
}

// What stands for a value in the new program. A complex tensor always has its
// parts, on which arithmetic fuses. It is also `whole` if it has come from
// memory by ops that treat both parts alike, so that to move or update a few
// elements touches no others. The passes drop the form that goes unused.
struct Form {
  static Form OfWhole(Term whole, const Type& type) {
    if (!HasParts(type)) return {whole};
    return {prim::Reshape(whole, StoredType(type).shape),
            prim::Deinterleave(whole, type.shape)};
  }
  static Form OfParts(const Parts& parts, const Type& type) {
    return {{},
            {prim::BroadcastTo(parts.real, type.shape),
             prim::BroadcastTo(parts.imag, type.shape)}};
  }

  // Those that it has.
  std::vector<Term*> terms() {
    std::vector<Term*> all = {&whole, &parts.real, &parts.imag};
    std::erase_if(all, [](const Term* term) { return !*term; });
    return all;
  }

  Term whole;  // Has the StoredType.
  Parts parts;
};
using Forms = std::vector<Form>;

// Branches and loops give a complex tensor as its two parts.
void AppendSplit(const Form& form, std::vector<Term>& terms) {
  if (!form.parts.real) return terms.push_back(form.whole);
  terms.insert(terms.end(), {form.parts.real, form.parts.imag});
}

void AppendSplit(const Type& type, std::vector<Type>& types) {
  if (!HasParts(type)) return types.push_back(StoredType(type));
  types.insert(types.end(), 2, PartType(type));
}

// Writes the instructions of one program again, in a builder.
class Translator {
 public:
  Translator(const Program& from, ProgramBuilder& to)
      : from_(from), to_(to), forms_(from.values.size()) {}

  absl::StatusOr<Forms> Run(const Forms& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i)
      forms_[from_.inputs[i]] = inputs[i];
    for (const Instruction& each : from_.instructions) {
      to_.set_origin(each.origin);
      TFN_ASSIGN_OR_RETURN(const Forms results, Translate(each));
      TFN_RETURN_IF_ERROR(At(each, to_.TakeStatus()));
      for (size_t k = 0; k < results.size(); ++k)
        forms_[each.outputs[k]] = results[k];
    }
    return FormsOf(from_.outputs);
  }

  Term Whole(ValueId id) {
    Form& form = FormOf(id);
    if (form.whole) return form.whole;
    return prim::Reshape(prim::Interleave(form.parts),
                         StoredType(from_.type(id)).shape);
  }

 private:
  Form& FormOf(ValueId id) {
    Form& form = forms_[id];
    if (form.whole || form.parts.real) return form;
    const Program::Value& value = from_.values[id];
    const Type stored = StoredType(value.type);
    const Term constant = to_.Constant(
        HasParts(value.type) ? value.constant.View(stored.dtype, stored.shape)
                             : value.constant);
    return form = Form::OfWhole(constant, value.type);
  }

  Forms FormsOf(absl::Span<const ValueId> ids) {
    Forms forms;
    for (ValueId id : ids) forms.push_back(FormOf(id));
    return forms;
  }

  std::vector<Term> Wholes(absl::Span<const ValueId> ids) {
    std::vector<Term> terms;
    for (ValueId id : ids) terms.push_back(Whole(id));
    return terms;
  }

  bool AnyComplex(absl::Span<const ValueId> ids) const {
    return std::ranges::any_of(
        ids, [&](ValueId id) { return IsComplex(from_.type(id).dtype); });
  }

  static absl::Status Meaningless(const Instruction& each) {
    return At(each, Unimplemented("`", each.name(),
                                  "` is not defined for complex numbers"));
  }

  absl::StatusOr<Forms> Translate(const Instruction& each) {
    if (sdk::Is(each.op, sdk::kControl)) return Control(each);
    const bool is_real = !AnyComplex(each.inputs) && !AnyComplex(each.outputs);
    if (each.composite != nullptr)
      return is_real ? RealComposite(each) : ComplexComposite(each);
    const Type& type = from_.type(each.outputs[0]);
    if (is_real || sdk::Is(each.op, sdk::kList))
      return Forms{OnWholes(each, each.params)};
    if (each.op == TFN_OP_CAST) return Forms{Cast(each.inputs[0], type)};
    if (each.op == TFN_OP_MATMUL) return Forms{MatMul(each)};
    if (each.op == TFN_OP_EQ || each.op == TFN_OP_NE) {
      const Parts each_part = OnParts(each);
      return Forms{{prim::Binary(each.op == TFN_OP_EQ ? TFN_OP_AND : TFN_OP_OR,
                                 each_part.real, each_part.imag)}};
    }
    if (std::optional<Form> form = Linear(each)) return Forms{*form};
    if (std::optional<Parts> parts = Nonlinear(each))
      return Forms{Form::OfParts(*parts, type)};
    return Meaningless(each);
  }

  // The same primitive, on the stored forms.
  Form OnWholes(const Instruction& each, DimsView params) {
    const Type& type = from_.type(each.outputs[0]);
    return Form::OfWhole(
        to_.Emit(each.op, Wholes(each.inputs), params, StoredType(type)), type);
  }

  // The same primitive, once for each part.
  Parts OnParts(const Instruction& each) {
    const Forms inputs = FormsOf(each.inputs);
    const auto on = [&](Term Parts::* part) {
      std::vector<Term> terms;
      for (const Form& input : inputs)
        terms.push_back(input.parts.real ? input.parts.*part : input.whole);
      return to_.Emit(each.op, terms, each.params,
                      PartType(from_.type(each.outputs[0])));
    };
    return {on(&Parts::real), on(&Parts::imag)};
  }

  // A primitive that treats both parts alike, or nullopt if it is none.
  std::optional<Form> Linear(const Instruction& each) {
    const Type& type = from_.type(each.outputs[0]);
    const Form first = FormOf(each.inputs[0]);
    const bool are_whole = std::ranges::all_of(each.inputs, [&](ValueId id) {
      return static_cast<bool>(FormOf(id).whole);
    });
    const auto in_both_forms = [&](bool can_be_whole) -> Form {
      return {can_be_whole ? OnWholes(each, each.params).whole : Term(),
              OnParts(each)};
    };
    switch (each.op) {
      case TFN_OP_RESHAPE:
        if (from_.type(each.inputs[0]).dtype != type.dtype)
          return OnWholes(each, {});
        return in_both_forms(are_whole);
      case TFN_OP_NEG:
      case TFN_OP_ADD:
      case TFN_OP_SUB:
        return in_both_forms(are_whole && from_.type(each.inputs[0]) ==
                                              from_.type(each.inputs.back()));
      case TFN_OP_STRIDED:
        return Form{are_whole ? StridedPairs(each) : Term(), OnParts(each)};
      case TFN_OP_CONCAT:
        return in_both_forms(are_whole);
      case TFN_OP_SCATTER:
        if (each.params[0] != 0 && each.params[0] != TFN_OP_ADD) break;
        [[fallthrough]];
      case TFN_OP_GATHER:
        return first.whole ? OnWholes(each, each.params) : in_both_forms(false);
      case TFN_OP_REDUCE:
      case TFN_OP_SCAN:
        if (each.params[0] != TFN_OP_ADD) break;
        [[fallthrough]];
      case TFN_OP_SELECT:
      case TFN_OP_PAD:
        return in_both_forms(false);
      default:
        break;
    }
    return std::nullopt;
  }

  // Null if there is no room for the axis of the pairs.
  Term StridedPairs(const Instruction& each) {
    const Type& type = from_.type(each.outputs[0]);
    if (type.rank() >= static_cast<int64_t>(kMaxRank)) return {};
    Dims shape = type.shape;
    shape.push_back(2);
    Dims strides(each.params.begin() + 1, each.params.end());
    for (int64_t& stride : strides) stride *= 2;
    strides.push_back(1);
    return prim::Reshape(prim::Strided(Whole(each.inputs[0]), shape,
                                       2 * each.params[0], strides),
                         StoredType(type).shape);
  }

  std::optional<Parts> Nonlinear(const Instruction& each) {
    std::vector<Parts> in;
    for (const Form& input : FormsOf(each.inputs)) in.push_back(input.parts);
    if (sdk::IsElementwise(each.op)) return complex::Elementwise(each.op, in);
    const DimsView p = each.params;
    if (p.empty() || p[0] != TFN_OP_MUL) return std::nullopt;
    switch (each.op) {
      case TFN_OP_REDUCE:
        return complex::ReduceProduct(in[0], p.subspan(1));
      case TFN_OP_SCAN:
        return complex::ScanProduct(in[0], p[1], p[2] != 0, p[3] != 0);
      case TFN_OP_SCATTER:
        return complex::ScatterProduct(in[0], Whole(each.inputs[1]), in[2],
                                       each.origin);
      default:
        return std::nullopt;
    }
  }

  Form MatMul(const Instruction& each) {
    Term a = Whole(each.inputs[0]);
    if (each.params[0] != 0) {
      Type turned = from_.type(each.inputs[0]);
      Dims order(turned.rank());
      std::iota(order.begin(), order.end(), 0);
      std::swap(order.rbegin()[0], order.rbegin()[1]);
      const auto [real, imag] = FormOf(each.inputs[0]).parts;
      const Parts parts = {prim::Transpose(real, order),
                           prim::Transpose(imag, order)};
      turned.shape = parts.real.shape();
      a = prim::Reshape(prim::Interleave(parts), StoredType(turned).shape);
    }
    return Form::OfWhole(
        complex::MatMul(a, FormOf(each.inputs[1]).parts, each.params[1] != 0),
        from_.type(each.outputs[0]));
  }

  Form Cast(ValueId id, const Type& type) {
    const Form from = FormOf(id);
    const auto cast = [&](Term x) {
      return prim::Cast(x, RealDTypeOf(type.dtype));
    };
    if (!from.parts.real) {
      const Term real = cast(from.whole);
      return Form::OfParts({real, prim::Like(real, 0)}, type);
    }
    const Parts parts = {cast(from.parts.real), cast(from.parts.imag)};
    if (IsComplex(type.dtype))
      return {from.whole ? cast(from.whole) : Term(), parts};
    return {type.dtype == DType::kBool
                ? prim::Binary(TFN_OP_OR, parts.real, parts.imag)
                : parts.real};
  }

  absl::StatusOr<Forms> ComplexComposite(const Instruction& each) {
    const Forms inputs = FormsOf(each.inputs);
    if (each.name() == prim::kPartsOf)
      return Forms{{inputs[0].parts.real}, {inputs[0].parts.imag}};
    if (each.name() == prim::kFromParts)
      return Forms{{{}, {inputs[0].whole, inputs[1].whole}}};
    if (each.definition() == nullptr) return Meaningless(each);
    return Translator(*each.definition(), to_).Run(inputs);
  }

  absl::StatusOr<Forms> RealComposite(const Instruction& each) {
    const Composite& composite = *each.composite;
    std::vector<Type> types;
    for (ValueId id : each.outputs) types.push_back(from_.type(id));
    const std::vector<Term> inputs = Wholes(each.inputs);
    if (!composite.definition) {
      return Joined(each.outputs,
                    to_.EmitComposite(composite.name, inputs, each.params,
                                      composite.kernel, types));
    }
    absl::Status status;
    const auto define = [&](absl::Span<const Term> in) {
      const Program& body = *composite.definition;
      Translator inner(body, in.empty() ? to_ : in[0].builder());
      const absl::StatusOr<Forms> outputs =
          inner.Run(inner.Joined(body.inputs, in));
      status = outputs.status();
      return outputs.ok() ? inner.Wholes(body.outputs) : std::vector<Term>();
    };
    const std::vector<Term> results =
        to_.EmitComposite(composite.name, inputs, each.params, define);
    TFN_RETURN_IF_ERROR(status);
    return Joined(each.outputs, results);
  }

  // The reverse of AppendSplit.
  Forms Joined(absl::Span<const ValueId> ids,
               absl::Span<const Term> terms) const {
    Forms forms;
    size_t next = 0;
    for (ValueId id : ids) {
      if (HasParts(from_.type(id))) {
        forms.push_back({{}, {terms[next], terms[next + 1]}});
        next += 2;
      } else {
        forms.push_back({terms[next++]});
      }
    }
    return forms;
  }

  // A region that takes the terms that `arguments` have.
  static absl::StatusOr<Program> Region(const Program& region,
                                        Forms arguments) {
    if (!HoldsComplex(region)) return region;
    ProgramBuilder builder;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const bool weight = region.values[region.inputs[i]].weight;
      for (Term* term : arguments[i].terms())
        *term = builder.Input(term->type(), weight);
    }
    TFN_ASSIGN_OR_RETURN(const Forms results,
                         Translator(region, builder).Run(arguments));
    std::vector<Term> outputs;
    for (const Form& result : results) AppendSplit(result, outputs);
    return builder.Finish(outputs);
  }

  // What is only read goes in with all its forms, and a loop's state as parts.
  absl::StatusOr<Forms> Control(const Instruction& each) {
    Forms arguments = FormsOf(each.inputs);
    const bool is_loop = each.op == TFN_OP_WHILE;
    for (size_t k = 0; is_loop && k < each.outputs.size(); ++k) {
      if (arguments[k].parts.real) arguments[k].whole = {};
    }
    std::vector<Term> inputs;
    for (Form& argument : arguments) {
      for (const Term* term : argument.terms()) inputs.push_back(*term);
    }
    if (!is_loop) arguments.erase(arguments.begin());
    std::vector<Type> types;
    for (ValueId id : each.outputs) AppendSplit(from_.type(id), types);
    std::vector<Program> regions;
    for (const Program& region : each.regions) {
      TFN_ASSIGN_OR_RETURN(regions.emplace_back(), Region(region, arguments));
    }
    return Joined(each.outputs, to_.EmitWithRegions(each.op, inputs,
                                                    std::move(regions), types));
  }

  const Program& from_;
  ProgramBuilder& to_;
  Forms forms_;
};

}  // namespace

absl::Status RemoveComplex(Program& program) {
  if (!HoldsComplex(program)) return absl::OkStatus();
  ProgramBuilder builder;
  const auto read_as = [&](Term x, const Type& type) {
    return x.type() == type ? x : builder.Emit(TFN_OP_RESHAPE, {x}, {}, type);
  };
  Forms inputs;
  for (ValueId id : program.inputs) {
    const Program::Value& value = program.values[id];
    const Term input = builder.Input(value.type, value.weight);
    inputs.push_back(
        Form::OfWhole(read_as(input, StoredType(value.type)), value.type));
  }
  Translator translator(program, builder);
  TFN_RETURN_IF_ERROR(translator.Run(inputs).status());
  std::vector<Term> outputs;
  for (ValueId id : program.outputs)
    outputs.push_back(read_as(translator.Whole(id), program.type(id)));
  TFN_RETURN_IF_ERROR(builder.TakeStatus());
  program = builder.Finish(outputs);
  return absl::OkStatus();
}

}  // namespace tfn
