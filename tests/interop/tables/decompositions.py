"""Decompositions, solvers and functions of matrices."""

import numpy as np

from tests.interop.rows import SOME, Bad, Row

REAL = "float64 float32"
BOTH = f"{REAL} complex128"
NAN = [[1, np.nan], [np.nan, 1]]
SINGULAR = [[1, 2], [2, 4]]


def positive(tf, x):
    """Well-conditioned positive definite matrices."""
    return tf.matmul(x, x, adjoint_b=True) + tf.eye(tf.shape(x)[-2], dtype=x.dtype)


def dominant(tf, x):
    return x + 8 * tf.eye(tf.shape(x)[-1], dtype=x.dtype)


def sizes(tf, results):
    """What does not depend on the signs or phases of vectors."""
    return [tf.abs(each) for each in results]


GIVEN = {"positive": positive, "dominant": dominant, "sizes": sizes}


def row(code, dtypes=BOTH, **options):
    used = {name: each for name, each in GIVEN.items() if f"{name}(" in code}
    return Row(code, dtypes, tolerance=50, **used, **options)


ROWS = [
    row("tf.linalg.cholesky(positive(tf, x233)), tf.linalg.cholesky(positive(tf, y_9_9))"),
    # Where TensorFlow fails, it leaves the upper triangle uninitialised.
    row(
        "tf.linalg.band_part(tf.linalg.cholesky(a), -1, 0)",
        "float32",
        skip="gradient",
        a=[SINGULAR, NAN, [[4, 7], [2, 2]]],
    ),
    row("tf.linalg.cholesky_solve(dominant(tf, x233), y232)", "float64"),
    row(
        "[tf.linalg.triangular_solve(dominant(tf, x233), y232, lower, adjoint)"
        " for lower, adjoint in [(True, False), (True, True), (False, False), (False, True)]]"
    ),
    row(
        "tf.linalg.triangular_solve(dominant(tf, x33), y232),"
        " tf.linalg.triangular_solve(dominant(tf, z2133), y232, adjoint=True)",
        "float64",
    ),
    row(
        "tf.linalg.solve(x233, y232, adjoint=True), tf.linalg.solve(z22, w21)", "float64 complex128"
    ),
    row("tf.linalg.inv(x233), tf.linalg.inv(y22, adjoint=True)"),
    row("tf.linalg.det(x233), tf.linalg.slogdet(x233), tf.linalg.logdet(y44)", REAL),
    row("tf.linalg.det(x233), tf.abs(tf.linalg.slogdet(x233)[1])", "complex128", skip="second"),
    row("tf.linalg.slogdet(x233)", "complex64", skip="gradient"),
    row("tf.linalg.det(a), tf.linalg.slogdet(a)", "float32", skip="gradient", a=[SINGULAR, NAN]),
    row("tf.linalg.lu(x244), tf.linalg.lu(y33, tf.int64).p", skip="gradient"),
    row("tf.linalg.lu_solve(dominant(tf, x33), [2, 0, 1], y32)", "float64"),
    row("tf.linalg.lu_solve(dominant(tf, x222), [[1, 0], [0, 1]], y3121)", "float64"),
    row("sizes(tf, [*tf.linalg.qr(x243), *tf.linalg.qr(y23, full_matrices=True)])"),
    row("tf.linalg.qr(x42, full_matrices=True)", "float64", skip="gradient"),
    row("sizes(tf, [*tf.linalg.svd(x243), *tf.linalg.svd(y24)])", REAL),
    row("sizes(tf, tf.linalg.svd(x23)), tf.norm(x23, 2, (0, 1))", "complex128", skip="second"),
    row("sizes(tf, tf.linalg.svd(x32, full_matrices=True))", "float64", skip="ranks"),
    row("tf.linalg.svd(x234, compute_uv=False), tf.linalg.svd(x234, True)[0]"),
    row("tf.linalg.svd(a)", "float32", skip="gradient", a=NAN),
    row("sizes(tf, tf.linalg.eigh(x233)), tf.linalg.eigvalsh(y44)"),
    row("sizes(tf, [*tf.linalg.eig(positive(tf, x233) + y33), tf.eigvals(dominant(tf, z22))])"),
    row("tf.linalg.sqrtm(dominant(tf, x233))", REAL),
    # TensorFlow's complex gradients of these are wrong. linalg_test.py checks ours.
    row(
        "tf.linalg.sqrtm(x33), tf.linalg.tridiagonal_solve(x34, y24, 'compact', True, True)",
        "complex128",
        skip="gradient",
    ),
    row("tf.matrix_square_root(a)", "float32", skip="gradient", a=[[[1, 2], [2, 1]], NAN]),
    row("tf.linalg.expm(x33)", "float32"),
    row("tf.linalg.expm(x233 * a)", "float64 complex128", a=[[[0.01]], [[3]]]),
    row("tf.linalg.pinv(x243), tf.linalg.pinv(y23, 0.9)", REAL),
    row(
        "tf.linalg.matrix_rank(a), tf.linalg.matrix_rank(x234), tf.linalg.matrix_rank(a, 6.0)",
        REAL,
        a=SINGULAR,
    ),
    row("tf.linalg.lstsq(x243, y242), tf.linalg.lstsq(z23, w21)"),
    row("tf.linalg.lstsq(x43, y42, 0.5), tf.linalg.lstsq(z23, w21, 0.5)", "float64"),
    row("tf.linalg.lstsq(a, y22, fast=False)", skip="gradient", a=SINGULAR),
    row("tf.raw_ops.MatrixSolveLs(matrix=x43, rhs=y42, l2_regularizer=0.5)", "float64"),
    row("tf.linalg.tridiagonal_solve(x235, y252)", REAL),
    row(
        "tf.linalg.tridiagonal_solve((x3, y4 + 5, z4), w4, 'sequence', partial_pivoting=False),"
        " tf.linalg.tridiagonal_solve(x44, y24, 'matrix', True, True, perturb_singular=True)",
        "float64",
        skip="ranks",
    ),
    row("tf.linalg.tridiagonal_solve(0 * x32, y21)", "float32", skip="gradient"),
    row(
        "tf.linalg.cholesky(x00), tf.linalg.inv(y033), tf.linalg.det(z200), tf.linalg.eigh(x00),"
        " tf.linalg.solve(x00, w02), tf.linalg.qr(w02), tf.linalg.svd(w02), tf.linalg.expm(x00)",
        "float32",
        skip="gradient",
    ),
    Row("tf.linalg.cross(x23, y23)", "float32 int32"),
    Row("tf.linalg.adjoint(x234), tf.linalg.matrix_transpose(y23, conjugate=True)", "complex64"),
    Row(
        "tf.matmul(x32, y34, adjoint_a=True), tf.matmul(x32, z42, transpose_b=True),"
        " tf.matmul(w232, x32, transpose_a=True), tf.matmul(w232, z42, adjoint_b=True),"
        " tf.linalg.matvec(w232, v3, adjoint_a=True), tf.einsum('bij,ik->jkb', w232, y34)",
        "complex64",
    ),
    Row("tf.linalg.set_diag(x234, y23), tf.linalg.set_diag(z33, y23, k=(-1, 0))", SOME),
    Row("tf.linalg.tensor_diag(x23), tf.linalg.tensor_diag_part(y2323)", "float32 complex64"),
    row("tf.linalg.normalize(x23), tf.linalg.normalize(x23, 1, 0), tf.norm(x23, 3, 1)"),
    row("tf.norm(x234, 2, (-2, -1)), tf.norm(x234, 2, (2, 0), True)", REAL, skip="nothing"),
    row("tf.math.l2_normalize(x23, 1), tf.norm(x23, np.inf, (0, 1))", "complex128"),
    Row("tf.math.reduce_variance(x23, 1), tf.math.reduce_std(x23)", "complex64"),
    *(Bad(f"tf.linalg.{name}(x23)") for name in ["cholesky", "det", "eigh", "expm", "inv", "lu"]),
    *(Bad(f"tf.linalg.{name}(x3)") for name in ["qr", "svd", "pinv", "matrix_rank"]),
    *(Bad(f"tf.linalg.{name}(a)", a=SINGULAR) for name in ["inv", "lu"]),
    *(Bad(f"tf.linalg.{name}(a)", a=NAN) for name in ["eig", "eigvalsh"]),
    Bad("tf.linalg.solve(a, y21)", a=SINGULAR),
    Bad("tf.linalg.solve(x33, y21)"),
    Bad("tf.linalg.triangular_solve(x233, y331)"),
    Bad("tf.linalg.lu_solve(x33, [0, 1, 2], y21)"),
    Bad("tf.linalg.eig(i22)"),
    Bad("tf.linalg.cross(x3, y23)"),
    Bad("tf.linalg.tensor_diag(x)"),
    Bad("tf.linalg.tridiagonal_solve(x24, y41)"),
    Bad("tf.linalg.tridiagonal_solve(x34, y41, 'banded')"),
    Bad("tf.linalg.tridiagonal_solve(x34, y41, partial_pivoting=False, perturb_singular=True)"),
]
