#include "tests/conformance/control.h"

#include <utility>

namespace tfn::conformance {
namespace {

Program Region(const Terms& arguments, const Body& body) {
  ProgramBuilder builder(/*fold_shape_work=*/false);
  Terms inputs;
  for (Term argument : arguments)
    inputs.push_back(builder.Input(argument.type()));
  return builder.Finish(body(inputs));
}

// The outputs have the types of those of the second region.
Terms Nest(tfn_op op, const Terms& inputs, Program first, Program second) {
  std::vector<Type> types;
  for (ValueId id : second.outputs) types.push_back(second.type(id));
  return inputs[0].builder().EmitWithRegions(
      op, inputs, {std::move(first), std::move(second)}, types);
}

}  // namespace

Terms If(Term condition, const Terms& arguments, const Body& yes,
         const Body& no) {
  Terms inputs = arguments;
  inputs.insert(inputs.begin(), condition);
  return Nest(TFN_OP_IF, inputs, Region(arguments, yes), Region(arguments, no));
}

Terms While(const Terms& inputs, const Body& condition, const Body& body) {
  return Nest(TFN_OP_WHILE, inputs, Region(inputs, condition),
              Region(inputs, body));
}

Terms Counted(const Terms& inputs, const Body& body) {
  return While(
      inputs, [](const Terms& v) { return Terms{prim::Less(v[0], v.back())}; },
      [&](const Terms& v) {
        Terms next = body(v);
        next.insert(next.begin(), v[0] + 1);
        return next;
      });
}

Term SoftmaxComposite(Term x) {
  return x.builder().EmitComposite(
      "softmax", {x}, {}, [](absl::Span<const Term> v) {
        const Dims last = {v[0].rank() - 1};
        const Term e = prim::Exp(v[0] - prim::Reduce(TFN_OP_MAX, v[0], last));
        return Terms{e * (1 / prim::Reduce(TFN_OP_ADD, e, last))};
      })[0];
}

Term New(Term length, DType dtype, const Dims& shape) {
  return length.builder().Emit(TFN_OP_LIST_NEW, {length}, {},
                               {dtype, shape, Type::Kind::kList});
}
Term Length(Term list) {
  return list.builder().Emit(TFN_OP_LIST_LENGTH, {list}, {}, {DType::kInt32});
}
Term Resize(Term list, Term length) {
  return list.builder().Emit(TFN_OP_LIST_RESIZE, {list, length}, {},
                             list.type());
}
Term Get(Term list, Term index) {
  return list.builder().Emit(TFN_OP_LIST_GET, {list, index}, {},
                             {list.dtype(), list.shape()});
}
Term Set(Term list, Term index, Term element) {
  return list.builder().Emit(TFN_OP_LIST_SET, {list, index, element}, {},
                             list.type());
}

}  // namespace tfn::conformance
