#include "core/ops/linalg/composites.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "core/ops/kit/op_kit.h"
#include "core/ops/linalg/eigen/dense.h"
#include "core/ops/linalg/tridiagonal_kernel.h"
#include "core/program/complex_terms.h"

namespace tfn {
namespace {

using dense::Matrix;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Up to this size, a real Cholesky factor or triangular solve has a definition,
// with a few primitives for each row, so that any device can run it.
constexpr int64_t kLargestUnrolled = 8;

// A kernel's work on one matrix of each stack. Kernels compute in 64 bits.
template <typename T>
struct Call {
  DimsView params;
  std::vector<Matrix<T>> in;
  std::vector<Matrix<T>> out;  // They start as zeros.
};

template <typename T>
void FillWith(Matrix<T> x, double value) {
  std::fill_n(x.data, x.size(), T(value));
}

template <typename From, typename To>
void CopyNumbers(const From* from, int64_t count, To* to) {
  std::transform(from, from + count, to,
                 [](From x) { return static_cast<To>(x); });
}

template <typename T>
absl::Status ForEachMatrix(DimsView params,
                           absl::Span<const Tensor* const> inputs,
                           absl::Span<Tensor* const> outputs,
                           absl::Status (*run)(const Call<T>&)) {
  const int64_t count = inputs[0]->shape()[0];
  if (count == 0) return absl::OkStatus();
  constexpr int64_t kParts = std::is_same_v<T, double> ? 1 : 2;
  std::vector<std::vector<T>> buffers;
  const auto matrix_for = [&](const Tensor* stack) {
    const Dims& shape = stack->shape();
    return Matrix<T>{buffers.emplace_back(shape[1] * shape[2]).data(), shape[1],
                     shape[2]};
  };
  Call<T> call = {params};
  for (const Tensor* stack : inputs) call.in.push_back(matrix_for(stack));
  for (const Tensor* stack : outputs) call.out.push_back(matrix_for(stack));
  const bool is_single = inputs[0]->dtype() == DType::kFloat32;
  for (int64_t at = 0; at < count; ++at) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int64_t size = call.in[i].size() * kParts;
      auto* const to = reinterpret_cast<double*>(call.in[i].data);
      if (is_single) {
        CopyNumbers(inputs[i]->elements<float>().data() + at * size, size, to);
      } else {
        CopyNumbers(inputs[i]->elements<double>().data() + at * size, size, to);
      }
    }
    for (const Matrix<T>& result : call.out) FillWith(result, 0);
    TFN_RETURN_IF_ERROR(run(call));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const int64_t size = call.out[i].size() * kParts;
      const auto* const from = reinterpret_cast<double*>(call.out[i].data);
      Tensor& to = *outputs[i];
      if (is_single) {
        CopyNumbers(from, size,
                    to.mutable_elements<float>().data() + at * size);
      } else {
        CopyNumbers(from, size,
                    to.mutable_elements<double>().data() + at * size);
      }
    }
  }
  return absl::OkStatus();
}

// A stack of complex matrices has a fourth axis, for the two parts.
template <auto kRun>
absl::Status KernelOf(DimsView params, absl::Span<const Tensor* const> inputs,
                      absl::Span<Tensor* const> outputs) {
  if constexpr (std::is_invocable_v<decltype(kRun), Call<double>>) {
    if (inputs[0]->rank() == 3)
      return ForEachMatrix<double>(params, inputs, outputs, kRun);
  }
  return ForEachMatrix<dense::Complex>(params, inputs, outputs, kRun);
}

// `sizes` has the rows and columns of each result.
std::vector<Term> Emit(const char* name, Composite::Kernel kernel,
                       std::vector<Term> inputs, DimsView params,
                       absl::Span<const Dims> sizes) {
  const bool is_complex = IsComplex(inputs[0].dtype());
  if (is_complex) std::ranges::transform(inputs, inputs.begin(), prim::AsPairs);
  std::vector<Type> types;
  for (const Dims& size : sizes) {
    Type& type = types.emplace_back(inputs[0].type());
    std::ranges::copy(size, type.shape.begin() + 1);
  }
  std::vector<Term> results =
      inputs[0].builder().EmitComposite(name, inputs, params, kernel, types);
  if (is_complex)
    std::ranges::transform(results, results.begin(), prim::FromPairs);
  return results;
}

template <typename T>
void SetIdentity(Matrix<T> x) {
  for (int64_t i = 0; i < std::min(x.rows, x.columns); ++i) x(i, i) = 1;
}

template <typename T>
void TakeAdjoint(Matrix<T> a) {
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j < i; ++j) std::swap(a(i, j), a(j, i));
  }
  if constexpr (!std::is_same_v<T, double>) {
    for (T& x : absl::MakeSpan(a.data, a.size())) x = std::conj(x);
  }
}

constexpr auto kCholesky = [](const auto& c) {
  const auto lower = c.out[0];
  if (lower.size() > 0 && !dense::Cholesky(c.in[0], lower)) {
    for (int64_t i = 0; i < lower.rows; ++i)
      std::fill_n(&lower(i, 0), i + 1, kNan);
  }
  return absl::OkStatus();
};

constexpr auto kTriangularSolve = [](const auto& c) {
  const auto a = c.in[0];
  const auto b = c.in[1];
  const auto x = c.out[0];
  const bool adjoint = c.params[1] != 0;
  if (adjoint) TakeAdjoint(a);
  // An upper triangle is a lower one for the unknowns in reverse order.
  const bool reverses = (c.params[0] != 0) == adjoint;
  const auto reverse = [&](auto each) {
    if (reverses) std::reverse(each.data, each.data + each.size());
  };
  reverse(a);
  reverse(b);
  dense::SolveLower(a, c.params[2] != 0, b, x);
  reverse(x);
  return absl::OkStatus();
};

constexpr auto kLu = [](const auto& c) {
  const auto factors = c.out[0];
  c.out[2](0, 0) =
      factors.size() > 0 ? dense::Lu(c.in[0], factors, c.out[1]) : 1;
  for (int64_t i = 0; i < factors.rows; ++i) {
    if (c.params[0] != 0 && factors(i, i) == 0.0)
      return InvalidArgument("the matrix is not invertible");
  }
  return absl::OkStatus();
};

constexpr auto kTridiagonalSolve = [](const auto& c) {
  const auto x = c.out[0];
  std::copy_n(c.in[1].data, x.size(), x.data);
  if (!SolveTridiagonal(c.in[0], x, c.params[0] != 0, c.params[1] != 0))
    FillWith(x, kNan);
  return absl::OkStatus();
};

constexpr auto kQr = [](const auto& c) {
  if (c.in[0].size() == 0) {
    SetIdentity(c.out[0]);
  } else {
    dense::Qr(c.in[0], c.out[0], c.out[1]);
  }
  return absl::OkStatus();
};

constexpr auto kSvd = [](const auto& c) {
  if (c.in[0].size() == 0) {
    SetIdentity(c.out[1]);
    SetIdentity(c.out[2]);
  } else if (!dense::Svd(c.in[0], c.out[0], c.out[1], c.out[2])) {
    for (const auto& result : c.out) FillWith(result, kNan);
  }
  return absl::OkStatus();
};

absl::Status EigStatus(bool is_found) {
  if (is_found) return absl::OkStatus();
  return InvalidArgument("found no eigenvalues: the matrix is not finite, or ",
                         "the iteration does not converge");
}

constexpr auto kSelfAdjointEig = [](const auto& c) {
  return EigStatus(c.in[0].size() == 0 ||
                   dense::SelfAdjointEig(c.in[0], c.out[0], c.out[1]));
};

constexpr auto kEig = [](const Call<dense::Complex>& c) {
  return EigStatus(c.in[0].size() == 0 ||
                   dense::Eig(c.in[0], c.out[0], c.out[1]));
};

// The param says that the root must be real.
constexpr auto kSquareRoot = [](const Call<dense::Complex>& c) {
  const Matrix<dense::Complex> root = c.out[0];
  if (root.size() == 0) return absl::OkStatus();
  bool is_found = dense::SquareRoot(c.in[0], root);
  if (is_found && c.params[0] != 0) {
    double real = 0;
    double imag = 0;
    for (const dense::Complex x : absl::MakeSpan(root.data, root.size())) {
      real = std::max(real, std::abs(x.real()));
      imag = std::max(imag, std::abs(x.imag()));
    }
    // Rounding can turn an eigenvalue of 0 into -epsilon, whose root is 1e-8i.
    is_found = imag <= 1e-6 * real;
  }
  if (!is_found) FillWith(root, kNan);
  return absl::OkStatus();
};

bool IsUnrolled(Term a) {
  return !IsComplex(a.dtype()) && a.num_elements() > 0 &&
         a.dim(1) <= kLargestUnrolled;
}

Term Block(Term x, int64_t row, int64_t column, int64_t rows, int64_t columns) {
  return prim::Slice(x, {0, row, column}, {x.dim(0), rows, columns});
}

Term UnrolledCholesky(Term rest) {
  ProgramBuilder& builder = rest.builder();
  const int64_t count = rest.dim(0);
  const int64_t n = rest.dim(1);
  Term fails = builder.Scalar(DType::kBool, 0);
  std::vector<Term> columns;
  for (int64_t left = n - 1; left >= 0; --left) {
    const Term pivot = Block(rest, 0, 0, 1, 1);
    fails = prim::Binary(TFN_OP_OR, fails,
                         prim::LessEqual(pivot, prim::Like(pivot, 0)));
    const Term root = prim::Unary(TFN_OP_SQRT, pivot);
    std::vector<Term> parts = {
        prim::Zeros(builder, rest.dtype(), {count, n - 1 - left, 1}), root};
    if (left > 0) {
      const Term below = parts.emplace_back(Block(rest, 1, 0, left, 1) / root);
      rest = Block(rest, 1, 1, left, left) -
             below * prim::Reshape(below, {count, 1, left});
    }
    columns.push_back(prim::Concat(parts, 1));
  }
  const Term j = prim::Iota(builder, DType::kInt32, n);
  const Term is_lower = prim::LessEqual(j, prim::Reshape(j, {n, 1}));
  return prim::Select(prim::And(fails, is_lower), prim::Like(rest, kNan),
                      prim::Concat(columns, 2));
}

Term UnrolledSolve(Term a, Term rest, prim::Triangle triangle) {
  if (triangle.adjoint) a = prim::Transpose(a, {0, 2, 1});
  const bool downward = triangle.lower != triangle.adjoint;
  const int64_t n = a.dim(1);
  std::vector<Term> rows(n);
  for (int64_t left = n - 1; left >= 0; --left) {
    const int64_t i = downward ? n - 1 - left : left;
    rows[i] = prim::SliceAxis(rest, 1, downward ? 0 : left, 1);
    if (!triangle.unit_diagonal) rows[i] = rows[i] / Block(a, i, i, 1, 1);
    if (left == 0) break;
    rest = prim::SliceAxis(rest, 1, downward ? 1 : 0, left) -
           Block(a, downward ? i + 1 : 0, i, left, 1) * rows[i];
  }
  return prim::Concat(rows, 1);
}

std::vector<Term> EmitEig(const char* name, Composite::Kernel kernel, Term a,
                          bool with_vectors) {
  const int64_t n = a.dim(1);
  return Emit(name, kernel, {a}, {with_vectors},
              {{1, n}, {n, with_vectors ? n : 0}});
}

}  // namespace

Term AsStack(Term x) {
  const Dims shape = x.shape();
  const int64_t count = NumElements(DimsView(shape).first(x.rank() - 2));
  return prim::Reshape(Widen(x), {count, x.dim(-2), x.dim(-1)});
}

absl::Status OutputStacks(LowerContext& c, absl::Span<const Term> stacks) {
  for (int i = 0; i < c.num_outputs(); ++i) {
    c.SetOutput(i, prim::Reshape(prim::Cast(stacks[i], c.output_dtype(i)),
                                 c.output_shape(i)));
  }
  return absl::OkStatus();
}

namespace prim {

Term Cholesky(Term a) {
  if (!IsUnrolled(a)) {
    return Emit("cholesky", KernelOf<kCholesky>, {a}, {},
                {{a.dim(1), a.dim(1)}})[0];
  }
  return a.builder().EmitComposite("cholesky", {a}, {},
                                   [](absl::Span<const Term> x) {
                                     return std::vector{UnrolledCholesky(x[0])};
                                   })[0];
}

Term TriangularSolve(Term a, Term b, Triangle triangle) {
  if (b.num_elements() == 0) return b;
  const Dims params = {triangle.lower, triangle.adjoint,
                       triangle.unit_diagonal};
  if (!IsUnrolled(a)) {
    return Emit("triangular_solve", KernelOf<kTriangularSolve>, {a, b}, params,
                {{b.dim(1), b.dim(2)}})[0];
  }
  return a.builder().EmitComposite(
      "triangular_solve", {a, b}, params, [&](absl::Span<const Term> x) {
        return std::vector{UnrolledSolve(x[0], x[1], triangle)};
      })[0];
}

LuFactors Lu(Term a, bool must_invert) {
  const int64_t n = a.dim(1);
  const std::vector<Term> results =
      Emit("lu", KernelOf<kLu>, {a}, {must_invert}, {{n, n}, {1, n}, {1, 1}});
  return {results[0], Cast(PartsOf(results[1]).real, DType::kInt32),
          results[2]};
}

Term TridiagonalSolve(Term diagonals, Term b, bool pivots, bool perturbs) {
  if (b.num_elements() == 0) return b;
  return Emit("tridiagonal_solve", KernelOf<kTridiagonalSolve>, {diagonals, b},
              {pivots, perturbs}, {{b.dim(1), b.dim(2)}})[0];
}

std::vector<Term> Qr(Term a, bool full) {
  const int64_t inner = full ? a.dim(1) : std::min(a.dim(1), a.dim(2));
  return Emit("qr", KernelOf<kQr>, {a}, {full},
              {{a.dim(1), inner}, {inner, a.dim(2)}});
}

std::vector<Term> Svd(Term a, bool full, bool with_vectors) {
  const int64_t count = std::min(a.dim(1), a.dim(2));
  const auto vectors = [&](int64_t size) {
    return Dims{size, !with_vectors ? 0 : full ? size : count};
  };
  return Emit("svd", KernelOf<kSvd>, {a}, {full, with_vectors},
              {{1, count}, vectors(a.dim(1)), vectors(a.dim(2))});
}

std::vector<Term> SelfAdjointEig(Term a, bool with_vectors) {
  return EmitEig("eigh", KernelOf<kSelfAdjointEig>, a, with_vectors);
}

std::vector<Term> Eig(Term a, bool with_vectors) {
  return EmitEig("eig", KernelOf<kEig>, a, with_vectors);
}

Term SquareRoot(Term a) {
  const bool is_real = !IsComplex(a.dtype());
  const Term root = Emit("sqrtm", KernelOf<kSquareRoot>,
                         {is_real ? Cast(a, ComplexDTypeOf(a.dtype())) : a},
                         {is_real}, {{a.dim(1), a.dim(1)}})[0];
  return is_real ? PartsOf(root).real : root;
}

}  // namespace prim
}  // namespace tfn
