// Writes programs as expressions: `Exp(x - top) / total`.

#ifndef CORE_PROGRAM_PROGRAM_BUILDER_H_
#define CORE_PROGRAM_PROGRAM_BUILDER_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/program/program.h"

namespace tfn {

class ProgramBuilder;

// A value of a program that is being built. What its accessors return is a
// copy, as the program moves when it grows.
class Term {
 public:
  Term() = default;
  Term(ProgramBuilder* builder, ValueId id) : builder_(builder), id_(id) {}

  explicit operator bool() const { return builder_ != nullptr; }
  ProgramBuilder& builder() const { return *builder_; }
  ValueId id() const { return id_; }

  Type type() const;
  DType dtype() const;
  Dims shape() const;
  int64_t rank() const;
  int64_t dim(int64_t axis) const;  // A negative axis counts from the end.
  int64_t num_elements() const;
  Tensor constant() const;  // Null if it is none.

 private:
  ProgramBuilder* builder_ = nullptr;
  ValueId id_ = -1;
};

// The caller has checked its user's arguments, and gives well-typed operands.
class ProgramBuilder {
 public:
  // Work on a few constant numbers is shape work, which decides the shapes of
  // later values. It is done at once, unless `fold_shape_work` is false.
  explicit ProgramBuilder(bool fold_shape_work = true)
      : fold_shape_work_(fold_shape_work) {}
  ProgramBuilder(const ProgramBuilder&) = delete;
  ProgramBuilder& operator=(const ProgramBuilder&) = delete;

  Term Input(Type type, bool weight = false);
  Term Constant(Tensor value);
  Term Scalar(DType dtype, double value);

  Term Emit(tfn_op op, absl::Span<const Term> inputs, DimsView params,
            Type output);
  std::vector<Term> EmitWithRegions(tfn_op op, absl::Span<const Term> inputs,
                                    std::vector<Program> regions,
                                    absl::Span<const Type> outputs);

  // A composite (see abi.h), which `define` writes in other primitives. It must
  // use no term but those that it is given.
  using Definition =
      absl::FunctionRef<std::vector<Term>(absl::Span<const Term>)>;
  std::vector<Term> EmitComposite(const char* name,
                                  absl::Span<const Term> inputs,
                                  DimsView params, Definition define);
  // A composite that primitives cannot express. Where no device claims it,
  // `kernel` computes it.
  std::vector<Term> EmitComposite(const char* name,
                                  absl::Span<const Term> inputs,
                                  DimsView params, Composite::Kernel kernel,
                                  absl::Span<const Type> outputs);

  // Of the instructions that follow.
  void set_origin(const Origin* origin) { origin_ = origin; }

  const Program& program() const { return program_; }
  // Drops the instructions after the first `count`.
  void Truncate(size_t count) { program_.instructions.resize(count); }
  // Reports, once, a value that was too large to exist.
  absl::Status TakeStatus();

  Program Finish(absl::Span<const Term> outputs);

 private:
  Instruction Start(tfn_op op, absl::Span<const Term> inputs, DimsView params);
  std::vector<Term> Add(Instruction instruction,
                        absl::Span<const Type> outputs);
  // Whether work on these values alone is done at once.
  bool CanFold(absl::Span<const ValueId> inputs) const;
  Tensor FoldShapeWork(const Instruction& instruction,
                       const Type& output) const;

  const bool fold_shape_work_;
  Program program_;
  const Origin* origin_ = nullptr;
  absl::Status status_;
};

// Primitives, with their output types worked out. Axes are not negative.
namespace prim {

Term Unary(tfn_op op, Term x);
Term Binary(tfn_op op, Term x, Term y);
Term Select(Term condition, Term x, Term y);
Term Cast(Term x, DType dtype);
// A scalar of the dtype of `x`.
Term Like(Term x, double value);

inline Term Exp(Term x) { return Unary(TFN_OP_EXP, x); }
inline Term Log(Term x) { return Unary(TFN_OP_LOG, x); }
inline Term Not(Term x) { return Unary(TFN_OP_NOT, x); }
inline Term Max(Term x, Term y) { return Binary(TFN_OP_MAX, x, y); }
inline Term Min(Term x, Term y) { return Binary(TFN_OP_MIN, x, y); }
inline Term And(Term x, Term y) { return Binary(TFN_OP_AND, x, y); }
inline Term Equal(Term x, Term y) { return Binary(TFN_OP_EQ, x, y); }
inline Term Less(Term x, Term y) { return Binary(TFN_OP_LT, x, y); }
inline Term LessEqual(Term x, Term y) { return Binary(TFN_OP_LE, x, y); }

Term Reshape(Term x, DimsView shape);
Term Strided(Term x, DimsView shape, int64_t offset, DimsView strides);
Term Transpose(Term x, DimsView permutation);
Term BroadcastTo(Term x, DimsView shape);
// `shape` elements on each axis, from `start`, in steps of `steps` (or of 1).
Term Slice(Term x, DimsView start, DimsView shape, DimsView steps = {});
Term SliceAxis(Term x, int64_t axis, int64_t start, int64_t size);
Term Concat(absl::Span<const Term> parts, int64_t axis);
// `padding` has before, after and between for each axis.
Term Pad(Term x, Term fill, DimsView padding);
Term Iota(ProgramBuilder& builder, DType dtype, int64_t count);
// A tensor of zeros, or of empty strings.
Term Zeros(ProgramBuilder& builder, DType dtype, DimsView shape);

// The axes ascend, and stay with size 1.
Term Reduce(tfn_op combiner, Term x, DimsView axes);
// Operands have rank 2 or more; the batch axes broadcast as in NumPy.
Term MatMul(Term a, Term b, bool transpose_a = false, bool transpose_b = false);
// Operands are laid out as the ABI says.
Term Gather(Term x, Term indices);
Term Scatter(tfn_op combiner, Term x, Term indices, Term updates);

}  // namespace prim

Term operator-(Term x);
Term operator+(Term x, Term y);
Term operator-(Term x, Term y);
Term operator*(Term x, Term y);
Term operator/(Term x, Term y);
inline Term operator+(Term x, double y) { return x + prim::Like(x, y); }
inline Term operator-(Term x, double y) { return x - prim::Like(x, y); }
inline Term operator*(Term x, double y) { return x * prim::Like(x, y); }
inline Term operator/(Term x, double y) { return x / prim::Like(x, y); }
inline Term operator-(double x, Term y) { return prim::Like(y, x) - y; }
inline Term operator/(double x, Term y) { return prim::Like(y, x) / y; }

}  // namespace tfn

#endif  // CORE_PROGRAM_PROGRAM_BUILDER_H_
