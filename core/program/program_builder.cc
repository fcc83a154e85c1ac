#include "core/program/program_builder.h"

#include <algorithm>
#include <cassert>
#include <memory>
#include <string>
#include <utility>

#include "core/program/reference/reference.h"
#include "core/tensor/elements.h"
#include "core/threads/float_mode.h"

namespace tfn {
namespace {

bool IsShapeWork(const Type& type) {
  constexpr int64_t kMostIntegers = 2 * kMaxRank;
  constexpr int64_t kMostFloats = 4;
  // The reference kernels do not take complex numbers.
  return !type.is_list() && !IsComplex(type.dtype) &&
         type.num_elements() <=
             (IsFloat(type.dtype) ? kMostFloats : kMostIntegers);
}

Dims BroadcastShapes(const Dims& a, const Dims& b) {
  return a == b ? a : Broadcast(a, b).value().dims();
}

Term WithRank(Term x, int64_t rank) {
  Dims shape = x.shape();
  shape.insert(shape.begin(), rank - x.rank(), 1);
  return prim::Reshape(x, shape);
}

}  // namespace

Type Term::type() const { return builder_->program().type(id_); }
DType Term::dtype() const { return builder_->program().type(id_).dtype; }
Dims Term::shape() const { return builder_->program().type(id_).shape; }
int64_t Term::rank() const { return builder_->program().type(id_).rank(); }
int64_t Term::dim(int64_t axis) const {
  return builder_->program().type(id_).shape[axis < 0 ? axis + rank() : axis];
}
int64_t Term::num_elements() const {
  return builder_->program().type(id_).num_elements();
}
Tensor Term::constant() const {
  return builder_->program().values[id_].constant;
}

Term ProgramBuilder::Input(Type type, bool weight) {
  const ValueId id = program_.AddValue(std::move(type));
  program_.values[id].weight = weight;
  program_.inputs.push_back(id);
  return {this, id};
}

Term ProgramBuilder::Constant(Tensor value) {
  return {this, program_.AddConstant(std::move(value))};
}

Term ProgramBuilder::Scalar(DType dtype, double value) {
  return Constant(ScalarOf(dtype, value));
}

Instruction ProgramBuilder::Start(tfn_op op, absl::Span<const Term> inputs,
                                  DimsView params) {
  Instruction instruction{.op = op,
                          .params = Dims(params.begin(), params.end()),
                          .origin = origin_};
  for (Term input : inputs) {
    assert(&input.builder() == this);
    instruction.inputs.push_back(input.id());
  }
  return instruction;
}

Term ProgramBuilder::Emit(tfn_op op, absl::Span<const Term> inputs,
                          DimsView params, Type output) {
  Instruction instruction = Start(op, inputs, params);
  status_.Update(CheckShape(output.shape));
  if (Tensor folded = FoldShapeWork(instruction, output)) {
    return Constant(std::move(folded));
  }
  const ValueId id = program_.AddValue(std::move(output));
  instruction.outputs = {id};
  program_.instructions.push_back(std::move(instruction));
  return {this, id};
}

std::vector<Term> ProgramBuilder::EmitWithRegions(
    tfn_op op, absl::Span<const Term> inputs, std::vector<Program> regions,
    absl::Span<const Type> outputs) {
  Instruction instruction = Start(op, inputs, {});
  instruction.regions = std::move(regions);
  return Add(std::move(instruction), outputs);
}

std::vector<Term> ProgramBuilder::EmitComposite(const char* name,
                                                absl::Span<const Term> inputs,
                                                DimsView params,
                                                Definition define) {
  Instruction instruction = Start(TFN_OP_COMPOSITE, inputs, params);
  if (CanFold(instruction.inputs)) return define(inputs);
  ProgramBuilder inner(fold_shape_work_);
  inner.set_origin(origin_);
  std::vector<Term> arguments;
  for (Term input : inputs) arguments.push_back(inner.Input(input.type()));
  Program definition = inner.Finish(define(arguments));
  status_.Update(inner.TakeStatus());
  std::vector<Type> outputs;
  for (ValueId id : definition.outputs) outputs.push_back(definition.type(id));
  instruction.composite =
      std::make_shared<Composite>(Composite{name, std::move(definition)});
  return Add(std::move(instruction), outputs);
}

std::vector<Term> ProgramBuilder::EmitComposite(
    const char* name, absl::Span<const Term> inputs, DimsView params,
    Composite::Kernel kernel, absl::Span<const Type> outputs) {
  Instruction instruction = Start(TFN_OP_COMPOSITE, inputs, params);
  instruction.composite =
      std::make_shared<Composite>(Composite{name, std::nullopt, kernel});
  for (const Type& type : outputs) status_.Update(CheckShape(type.shape));
  return Add(std::move(instruction), outputs);
}

std::vector<Term> ProgramBuilder::Add(Instruction instruction,
                                      absl::Span<const Type> outputs) {
  std::vector<Term> results;
  for (const Type& type : outputs) {
    instruction.outputs.push_back(program_.AddValue(type));
    results.emplace_back(this, instruction.outputs.back());
  }
  program_.instructions.push_back(std::move(instruction));
  return results;
}

bool ProgramBuilder::CanFold(absl::Span<const ValueId> inputs) const {
  return fold_shape_work_ && status_.ok() &&
         std::ranges::all_of(inputs, [&](ValueId id) {
           const Program::Value& value = program_.values[id];
           return value.constant && IsShapeWork(value.type);
         });
}

Tensor ProgramBuilder::FoldShapeWork(const Instruction& instruction,
                                     const Type& output) const {
  if (!CanFold(instruction.inputs) || !IsShapeWork(output)) return {};
  const DefaultFloatMode mode;  // This also runs while a function is traced.
  return EvaluateOnConstants(program_, instruction, output);
}

absl::Status ProgramBuilder::TakeStatus() {
  return std::exchange(status_, absl::OkStatus());
}

Program ProgramBuilder::Finish(absl::Span<const Term> outputs) {
  for (Term output : outputs) program_.outputs.push_back(output.id());
  return std::move(program_);
}

Term operator-(Term x) { return prim::Unary(TFN_OP_NEG, x); }
Term operator+(Term x, Term y) { return prim::Binary(TFN_OP_ADD, x, y); }
Term operator-(Term x, Term y) { return prim::Binary(TFN_OP_SUB, x, y); }
Term operator*(Term x, Term y) { return prim::Binary(TFN_OP_MUL, x, y); }
Term operator/(Term x, Term y) { return prim::Binary(TFN_OP_DIV, x, y); }

namespace prim {

Term Unary(tfn_op op, Term x) {
  return x.builder().Emit(op, {x}, {}, x.type());
}

Term Binary(tfn_op op, Term x, Term y) {
  assert(x.dtype() == y.dtype());
  const bool compares = sdk::Is(op, sdk::kComparison);
  return x.builder().Emit(op, {x, y}, {},
                          {compares ? DType::kBool : x.dtype(),
                           BroadcastShapes(x.shape(), y.shape())});
}

Term Select(Term condition, Term x, Term y) {
  assert(condition.dtype() == DType::kBool && x.dtype() == y.dtype());
  return x.builder().Emit(
      TFN_OP_SELECT, {condition, x, y}, {},
      {x.dtype(), BroadcastShapes(condition.shape(),
                                  BroadcastShapes(x.shape(), y.shape()))});
}

Term Cast(Term x, DType dtype) {
  if (x.dtype() == dtype) return x;
  return x.builder().Emit(TFN_OP_CAST, {x}, {}, {dtype, x.shape()});
}

Term Like(Term x, double value) { return x.builder().Scalar(x.dtype(), value); }

Term Reshape(Term x, DimsView shape) {
  assert(NumElements(shape) == x.num_elements());
  if (DimsView(x.shape()) == shape) return x;
  if (const Tensor constant = x.constant()) {
    return x.builder().Constant(constant.View(x.dtype(), shape));
  }
  return x.builder().Emit(TFN_OP_RESHAPE, {x}, {},
                          {x.dtype(), Dims(shape.begin(), shape.end())});
}

Term Strided(Term x, DimsView shape, int64_t offset, DimsView strides) {
  const Dims dense = StridesOf(shape);
  const bool empty = NumElements(shape) == 0;
  bool in_order = NumElements(shape) == x.num_elements();
  // A stride or offset that nothing depends on is 0, so that equal views are
  // equal instructions.
  Dims params = {empty ? 0 : offset};
  for (size_t i = 0; i < shape.size(); ++i) {
    const bool matters = shape[i] > 1 && !empty;
    params.push_back(matters ? strides[i] : 0);
    in_order &= !matters || strides[i] == dense[i];
  }
  if (in_order) return Reshape(x, shape);
  return x.builder().Emit(TFN_OP_STRIDED, {x}, params,
                          {x.dtype(), Dims(shape.begin(), shape.end())});
}

Term Transpose(Term x, DimsView permutation) {
  const Dims dense = StridesOf(x.shape());
  Dims shape;
  Dims strides;
  for (int64_t axis : permutation) {
    shape.push_back(x.dim(axis));
    strides.push_back(dense[axis]);
  }
  return Strided(x, shape, 0, strides);
}

Term BroadcastTo(Term x, DimsView shape) {
  const Dims dense = StridesOf(x.shape());
  Dims strides(shape.size() - dense.size(), 0);
  for (int64_t i = 0; i < x.rank(); ++i) {
    strides.push_back(x.dim(i) == 1 ? 0 : dense[i]);
  }
  return Strided(x, shape, 0, strides);
}

Term Slice(Term x, DimsView start, DimsView shape, DimsView steps) {
  Dims strides = StridesOf(x.shape());
  int64_t offset = 0;
  for (size_t i = 0; i < strides.size(); ++i) {
    offset += start[i] * strides[i];
    if (!steps.empty() && shape[i] > 1) strides[i] *= steps[i];
  }
  return Strided(x, shape, offset, strides);
}

Term SliceAxis(Term x, int64_t axis, int64_t start, int64_t size) {
  Dims starts(x.rank(), 0);
  Dims shape = x.shape();
  starts[axis] = start;
  shape[axis] = size;
  return Slice(x, starts, shape);
}

Term Concat(absl::Span<const Term> parts, int64_t axis) {
  if (parts.size() == 1) return parts[0];
  Type type = parts[0].type();
  for (Term part : parts.subspan(1)) type.shape[axis] += part.dim(axis);
  return parts[0].builder().Emit(TFN_OP_CONCAT, parts, {axis}, std::move(type));
}

Term Pad(Term x, Term fill, DimsView padding) {
  Type type = x.type();
  for (size_t i = 0; i < type.shape.size(); ++i) {
    type.shape[i] +=
        padding[3 * i] + padding[3 * i + 1] +
        std::max<int64_t>(type.shape[i] - 1, 0) * padding[3 * i + 2];
  }
  if (type.shape == x.shape()) return x;
  return x.builder().Emit(TFN_OP_PAD, {x, fill}, padding, std::move(type));
}

Term Iota(ProgramBuilder& builder, DType dtype, int64_t count) {
  return builder.Emit(TFN_OP_IOTA, {}, {}, {dtype, {count}});
}

Term Zeros(ProgramBuilder& builder, DType dtype, DimsView shape) {
  return BroadcastTo(builder.Constant(Tensor::Zeros(dtype, {}).value()), shape);
}

Term Reduce(tfn_op combiner, Term x, DimsView axes) {
  Type type = x.type();
  Dims params = {combiner};
  for (int64_t axis : axes) {
    if (std::exchange(type.shape[axis], 1) != 1) params.push_back(axis);
  }
  if (params.size() == 1) return x;
  return x.builder().Emit(TFN_OP_REDUCE, {x}, params, std::move(type));
}

Term MatMul(Term a, Term b, bool transpose_a, bool transpose_b) {
  const int64_t rank = std::max(a.rank(), b.rank());
  a = WithRank(a, rank);
  b = WithRank(b, rank);
  Dims shape;
  for (int64_t i = 0; i < rank - 2; ++i) {
    shape.push_back(a.dim(i) == 1 ? b.dim(i) : a.dim(i));
  }
  shape.push_back(a.dim(transpose_a ? -1 : -2));
  shape.push_back(b.dim(transpose_b ? -2 : -1));
  return a.builder().Emit(TFN_OP_MATMUL, {a, b},
                          {transpose_a ? 1 : 0, transpose_b ? 1 : 0},
                          {a.dtype(), std::move(shape)});
}

Term Gather(Term x, Term indices) {
  return x.builder().Emit(
      TFN_OP_GATHER, {x, indices}, {},
      {x.dtype(), {x.dim(0), x.dim(1), indices.dim(1), x.dim(-1)}});
}

Term Scatter(tfn_op combiner, Term x, Term indices, Term updates) {
  return x.builder().Emit(TFN_OP_SCATTER, {x, indices, updates}, {combiner},
                          x.type());
}

}  // namespace prim
}  // namespace tfn
