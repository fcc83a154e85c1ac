#include "core/ops/list/list_copies.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/compile/inspect.h"
#include "core/ops/list/list_kit.h"

namespace tfn {
namespace {

constexpr std::string_view kSharesBytes = "the host needs no copy for it";

// `target` after `target = step(target, source, row)` for each of the rows.
Term ForEachRow(LowerContext& c, int64_t rows, Term target, Term source,
                absl::FunctionRef<Term(Term, Term, Term)> step) {
  const std::vector<Term> inputs = {c.builder().Scalar(DType::kInt32, 0),
                                    target, source};
  std::vector<Program> regions;
  for (const bool is_body : {false, true}) {
    ProgramBuilder region;
    region.set_origin(&c.node().origin);
    const Term row = region.Input(inputs[0].type());
    const Term to = region.Input(target.type());
    const Term from = region.Input(source.type());
    const Term count = prim::Like(row, static_cast<double>(rows));
    regions.push_back(is_body ? region.Finish({row + 1, step(to, from, row)})
                              : region.Finish({prim::Less(row, count)}));
  }
  return c.builder().EmitWithRegions(TFN_OP_WHILE, inputs, std::move(regions),
                                     {inputs[0].type(), target.type()})[1];
}

}  // namespace

absl::Status LowerListStack(LowerContext& c) {
  if (!c.in_region()) return Unimplemented(kSharesBytes);
  TFN_ASSIGN_OR_RETURN(const Term list, c.List(0));
  const std::optional<int64_t> known = KnownLength(list);
  const int64_t expected = c.attr<int64_t>("num_elements");
  const int64_t rows = known.value_or(expected);
  if (list.type().kind != Type::Kind::kList || !c.info(1).constant ||
      !std::in_range<int32_t>(rows) || rows < 0 ||
      (expected != kUnknown && expected != rows) ||
      (!known && !c.may_assume())) {
    return Unimplemented("the shape of the stacked list depends on the data");
  }
  TFN_RETURN_IF_ERROR(CheckElement(list.dtype(), list.shape(), c.output_dtype(),
                                   ShapeIn(c.info(1).constant)));
  Dims shape = list.shape();
  shape.insert(shape.begin(), rows);
  TFN_RETURN_IF_ERROR(CheckShape(shape));
  if (!known) {
    const Term length =
        c.builder().Emit(TFN_OP_LIST_LENGTH, {list}, {}, {DType::kInt32});
    c.Assume(
        prim::Equal(length, prim::Like(length, static_cast<double>(rows))));
  }
  const int64_t size = list.num_elements();
  const Term all = ForEachRow(
      c, rows, prim::Zeros(c.builder(), list.dtype(), {1, 1, rows, size}), list,
      [&](Term to, Term from, Term row) {
        const Term element = to.builder().Emit(TFN_OP_LIST_GET, {from, row}, {},
                                               {from.dtype(), from.shape()});
        return prim::Scatter(0, to, prim::Reshape(row, {1, 1, 1}),
                             prim::Reshape(element, {1, 1, 1, size}));
      });
  return c.Output(prim::Reshape(all, shape));
}

absl::Status LowerListOfRows(LowerContext& c) {
  if (!c.in_region()) return Unimplemented(kSharesBytes);
  const Term x = c.input(0);
  if (x.rank() == 0 || !std::in_range<int32_t>(x.dim(0))) {
    return InvalidArgument("a list cannot hold the rows of ",
                           x.type().ToString());
  }
  const int64_t rows = x.dim(0);
  Dims shape = x.shape();
  shape.erase(shape.begin());
  const Term empty = c.builder().Emit(
      TFN_OP_LIST_NEW,
      {c.builder().Scalar(DType::kInt32, static_cast<double>(rows))}, {},
      {x.dtype(), shape, Type::Kind::kList});
  return c.Output(ForEachRow(
      c, rows, empty, prim::Reshape(x, {1, 1, rows, NumElements(shape)}),
      [&](Term to, Term from, Term row) {
        const Term element = prim::Gather(from, prim::Reshape(row, {1, 1, 1}));
        return to.builder().Emit(TFN_OP_LIST_SET,
                                 {to, row, prim::Reshape(element, shape)}, {},
                                 to.type());
      }));
}

}  // namespace tfn
