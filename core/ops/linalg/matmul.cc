// Matrix products.

#include <algorithm>
#include <string>

#include "core/ops/kit/axes.h"
#include "core/ops/kit/op_kit.h"
#include "core/ops/linalg/linalg.h"
#include "core/program/complex_terms.h"
#include "core/trace/expand_context.h"

namespace tfn {
namespace {

// The names of the attributes that transpose the operands. Those of the ops
// that take batches also conjugate them.
struct Flags {
  std::string_view a;
  std::string_view b;
};

absl::Status InferProduct(InferContext& c, bool batched, bool ta, bool tb) {
  PartialShape a = c.shape(0);
  PartialShape b = c.shape(1);
  if (!batched) {
    TFN_ASSIGN_OR_RETURN(a, c.ShapeOfRank(0, 2));
    TFN_ASSIGN_OR_RETURN(b, c.ShapeOfRank(1, 2));
  } else if ((a.has_rank() && a.rank() < 2) || (b.has_rank() && b.rank() < 2)) {
    return ValueError("operands need rank 2 or more: ", a, " x ", b);
  }
  if (!MergeSizes(a.dim(ta ? -2 : -1), b.dim(tb ? -1 : -2), "").ok()) {
    return InvalidArgument("inner sizes differ: ", a, ta ? " transposed" : "",
                           " x ", b, tb ? " transposed" : "");
  }
  if (!a.has_rank() || !b.has_rank()) return absl::OkStatus();
  const auto batch_of = [](const PartialShape& shape) {
    return DimsView(shape.dims()).first(shape.rank() - 2);
  };
  const absl::StatusOr<PartialShape> batch =
      Broadcast(batch_of(a), batch_of(b));
  if (!batch.ok())
    return InvalidArgument("batch sizes do not broadcast: ", a, " x ", b);
  Dims dims = batch->dims();
  dims.push_back(a.dim(ta ? -1 : -2));
  dims.push_back(b.dim(tb ? -2 : -1));
  return c.Output(std::move(dims));
}

// The rows of all matrices of a batch, as one matrix.
Term AllRows(Term x) {
  const Dims shape = x.shape();
  return prim::Reshape(
      x, {NumElements(DimsView(shape).first(x.rank() - 1)), x.dim(-1)});
}

absl::Status LowerProduct(LowerContext& c, bool conjugates, bool ta, bool tb) {
  Term a = conjugates && ta ? prim::Conj(c.input(0)) : c.input(0);
  const Term b = conjugates && tb ? prim::Conj(c.input(1)) : c.input(1);
  if (a.dim(ta ? -2 : -1) == 1) {
    // An outer product has no sums, so it can fuse with the work around it.
    const auto turned = [](Term x) {
      Dims shape = x.shape();
      std::swap(shape[x.rank() - 2], shape.back());
      return prim::Reshape(x, shape);
    };
    return c.Output((ta ? turned(a) : a) * (tb ? turned(b) : b));
  }
  if (b.rank() == 2 && !ta)
    a = AllRows(a);  // One large product is faster than many.
  return c.Output(prim::Reshape(prim::MatMul(a, b, ta, tb), c.output_shape()));
}

void ProductGradient(GradientContext& c, bool conjugates, bool ta, bool tb) {
  const Value a = conjugates ? c.input(0) : Conj(c.input(0));
  const Value b = conjugates ? c.input(1) : Conj(c.input(1));
  const auto times = conjugates ? Product : Matmul;
  const Value g = c.grad();
  const auto da = [&] {
    return ta ? times(b, g, tb, true) : times(g, b, false, !tb);
  };
  const auto db = [&](const Value& x, const Value& dy) {
    return tb ? times(dy, x, true, ta) : times(x, dy, !ta, false);
  };
  if (b.rank() == 2) {
    c.Add(0, da);
  } else {
    c.AddBroadcast(0, da);
  }
  const int64_t inner = a.shape().dim(-1);
  const int64_t columns = g.shape().dim(-1);
  if (a.rank() == 2) {
    // `a` has no batch, so `b` has all of the result's.
    c.Add(1, [&] { return db(a, g); });
  } else if (b.rank() == 2 && !ta && inner > 0 && columns > 0) {
    c.Add(1, [&] {
      return db(Reshape(a, Dims{-1, inner}), Reshape(g, Dims{-1, columns}));
    });
  } else {
    c.AddBroadcast(1, [&] { return db(a, g); });
  }
}

// Against a shared operand, the rows of the other join one large product.
// Einsum does that for any layout, and so does its gradient.
void BatchProduct(BatchContext& c, bool conjugates, bool ta, bool tb) {
  const Value a = conjugates && ta ? Conj(c.input(0)) : c.input(0);
  const Value b = conjugates && tb ? Conj(c.input(1)) : c.input(1);
  if ((c.is_batched(0) && c.is_batched(1) && a.rank() == b.rank()) ||
      (b.rank() == 2 && !ta)) {
    return c.SetOutput(Matmul(a, b, ta, tb));
  }
  const auto outer = [&](int i) {
    return absl::StrCat(c.is_batched(i) ? "r" : "",
                        c.row_rank(i) > 2 ? "..." : "");
  };
  const std::string equation = absl::StrCat(
      outer(0), ta ? "ji," : "ij,", outer(1), tb ? "kj" : "jk",
      c.row_rank(0) > 2 || c.row_rank(1) > 2 ? "->r...ik" : "->rik");
  c.SetOutput(Apply("Einsum", {a, b}, {{"equation", equation}}));
}

void DefineProduct(std::string_view name, std::string_view signature,
                   Flags flags, bool batched) {
  RegisterOp({
      .name = name,
      .signature = signature,
      .types = {{"T", kArithmetic}},
      .attrs = {{flags.a, false}, {flags.b, false}},
      .op_class = OpClass::kBilinear,
      .infer =
          [=](InferContext& c) {
            return InferProduct(c, batched, c.attr<bool>(flags.a),
                                c.attr<bool>(flags.b));
          },
      .lower =
          [=](LowerContext& c) {
            return LowerProduct(c, batched, c.attr<bool>(flags.a),
                                c.attr<bool>(flags.b));
          },
      .gradient =
          [=](GradientContext& c) {
            ProductGradient(c, batched, c.attr<bool>(flags.a),
                            c.attr<bool>(flags.b));
          },
      .batch =
          [=](BatchContext& c) {
            BatchProduct(c, batched, c.attr<bool>(flags.a),
                         c.attr<bool>(flags.b));
          },
  });
}

Value MatrixTranspose(const Value& x, bool conjugate) {
  if (!x.shape().has_rank() || x.rank() >= 2)
    return SwapAxes(conjugate ? Conj(x) : x, -2, -1);
  return ValueError("matrix_transpose: the input needs rank 2 or more, but is ",
                    x.shape());
}

Value Tensordot(const Value& a, const Value& b, DimsView a_axes,
                DimsView b_axes) {
  const int64_t count = std::ssize(a_axes);
  const Value left = WithAxesMoved(a, Joined({a_axes}), false);
  const Value right = WithAxesMoved(b, Joined({b_axes}), true);
  TFN_RETURN_IF_ERROR(Prefixed("tensordot", StatusOf({left, right})));
  bool fits = count == std::ssize(b_axes);
  for (int64_t i = 0; fits && i < count; ++i)
    fits =
        MergeSizes(left.shape().dim(i - count), right.shape().dim(i), "").ok();
  if (!fits) {
    return ValueError("tensordot: the axes ", ListText(a_axes), " of ",
                      a.shape(), " do not fit the axes ", ListText(b_axes),
                      " of ", b.shape());
  }
  const Value rows = count == 0 ? Shape(left) : Before(Shape(left), -count);
  const Value columns = From(Shape(right), count);
  const Value inner = ReduceProd(Before(Shape(right), count));
  const Value product =
      Matmul(Reshape(left, Stack({ReduceProd(rows), inner})),
             Reshape(right, Stack({inner, ReduceProd(columns)})));
  return Reshape(product, Concat({rows, columns}, 0));
}

Value MatmulOf(const Value& a, const Value& b, bool transpose_a,
               bool transpose_b, bool adjoint_a, bool adjoint_b,
               std::optional<DType> output_type) {
  if ((transpose_a && adjoint_a) || (transpose_b && adjoint_b))
    return ValueError(
        "matmul: an operand may be transposed or adjoint, but not both");
  const auto operand = [&](const Value& x, bool transpose) {
    const Value typed = output_type ? Cast(x, *output_type) : x;
    return transpose ? Conj(typed) : typed;
  };
  return Product(operand(a, transpose_a), operand(b, transpose_b),
                 transpose_a || adjoint_a, transpose_b || adjoint_b);
}

Value Matvec(const Value& a, const Value& b, bool transpose_a, bool adjoint_a) {
  return Squeeze(
      MatmulOf(a, ExpandDims(b, -1), transpose_a, false, adjoint_a, false, {}),
      {-1});
}

Expansion MultiplyAs(const ExpandContext& c, DType dtype,
                     std::string_view transpose_a,
                     std::string_view transpose_b) {
  return Product(Cast(c[0], dtype), Cast(c[1], dtype),
                 c.attr<bool>(transpose_a), c.attr<bool>(transpose_b));
}

const Registration kRegistration([] {
  DefineProduct("MatMul", "a: T, b: T -> product: T",
                {"transpose_a", "transpose_b"}, false);
  for (std::string_view name : {"BatchMatMul", "BatchMatMulV2"}) {
    DefineProduct(name, "x: T, y: T -> output: T", {"adj_x", "adj_y"}, true);
  }
  RegisterExpansion({.name = "BatchMatMulV3",
                     .signature = "x: Ta, y: Tb -> output: Tout",
                     .attrs = {{"Tout", AttrKind::kDType},
                               {"adj_x", false},
                               {"adj_y", false}}},
                    [](const ExpandContext& c) {
                      return MultiplyAs(c, c.attr<DType>("Tout"), "adj_x",
                                        "adj_y");
                    });
  RegisterExpansion({.name = "SparseMatMul",
                     .signature = "a: Ta, b: Tb -> product: float32",
                     // The hints about sparsity change no result.
                     .attrs = {{"transpose_a", false},
                               {"transpose_b", false},
                               {"a_is_sparse", false},
                               {"b_is_sparse", false}}},
                    [](const ExpandContext& c) {
                      return MultiplyAs(c, DType::kFloat32, "transpose_a",
                                        "transpose_b");
                    });
  RegisterApi(
      {.names = "tf.matmul tf.linalg.matmul",
       .parameters =
           "a: cast_to(output_type), b: cast_to(output_type), "
           "transpose_a=False, transpose_b=False, adjoint_a=False, "
           "adjoint_b=False, a_is_sparse: ignored = False, b_is_sparse: "
           "ignored = False, output_type=None, grad_a: ignored = False, "
           "grad_b: ignored = False, name=None",
       .doc = "The matrix product over the last two axes, in `output_type` if "
              "that is given.\n\nThe other axes are broadcast. An adjoint "
              "is a conjugate transpose. The hints about sparsity "
              "and gradients change no result.",
       .example = "tf.matmul([[1, 2]], [[3], [4]]) -> [[11]]"},
      MatmulOf);
  RegisterApi(
      {.names = "tf.linalg.matvec",
       .parameters = "a, b, transpose_a=False, adjoint_a=False, a_is_sparse: "
                     "ignored = False, b_is_sparse: ignored = False, name=None",
       .doc =
           "The product of the matrices `a` and the vectors `b`. See `matmul`.",
       .example = "tf.linalg.matvec([[1, 2], [3, 4]], [1, 1]) -> [3, 7]"},
      Matvec);
  RegisterApi(
      {.names = "tf.linalg.matrix_transpose",
       .parameters = "a, name='matrix_transpose', conjugate=False",
       .doc = "Swaps the last two axes, and with `conjugate` conjugates.",
       .example = "tf.linalg.matrix_transpose([[1, 2]]) -> [[1], [2]]"},
      MatrixTranspose);
  RegisterApi({.names = "tf.linalg.adjoint",
               .parameters = "matrix, name=None",
               .doc = "The conjugate transpose of each matrix.",
               .example = "tf.linalg.adjoint([[1, 2]]) -> [[1], [2]]"},
              Adjoint);
  RegisterApi(
      {.names = "tf.tensordot tf.linalg.tensordot",
       .parameters = "a, b, axes, name=None",
       .doc = "The sum of products over some axes of `a` and as many of "
              "`b`.\n\nIn Python, `axes` is the pair of those, or one number "
              "`n` for the last `n` axes of `a` and the first `n` of `b`.",
       .example = "tf.tensordot([1, 2], [3, 4], 1) -> 11",
       .cpp_parameters = "a, b, a_axes, b_axes"},
      Tensordot);
});

}  // namespace

Value Matmul(const Value& a, const Value& b, bool transpose_a,
             bool transpose_b) {
  if (a.rank() == 2 && b.rank() == 2) {
    return Apply("MatMul", {a, b},
                 {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}});
  }
  return Product(transpose_a ? Conj(a) : a, transpose_b ? Conj(b) : b,
                 transpose_a, transpose_b);
}

Value Product(const Value& a, const Value& b, bool adjoint_a, bool adjoint_b) {
  const bool conjugates = IsComplex(a.dtype()) && (adjoint_a || adjoint_b);
  if (a.rank() == 2 && b.rank() == 2 && !conjugates)
    return Matmul(a, b, adjoint_a, adjoint_b);
  return Apply("BatchMatMulV2", {a, b},
               {{"adj_x", adjoint_a}, {"adj_y", adjoint_b}});
}

Value Adjoint(const Value& x) { return MatrixTranspose(x, true); }

}  // namespace tfn
