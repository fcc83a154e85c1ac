"""Products and diagonals."""

from tests.interop.rows import FLOATS, SOME, Bad, Row

KINDS = f"{FLOATS} int32 int64"
EQUATIONS = {
    "ij,jk->ik": "x23, y34",
    "ij,kj": "x23, y43",
    "ji,jk->ki": "x32, y34",
    "i,i->": "x3, y3",
    "i,j->ij": "x3, y2",
    "ij,ij->ij": "x23, y23",
    "bij, bjk -> bik": "x234, y242",
    "bqhd,bkhd->bhqk": "x2324, y2524",
    "abc,cde->abde": "x234, y423",
    "ab,cd->ca": "x23, y42",
    "...ij,...jk->...ik": "x2123, y332",
    "...ij,jk": "x223, y32",
    "i...,...i->...": "x32, y413",
    "a...b,b->...a": "x2343, y3",
    "ij->ji": "x23",
    "ijk->j": "x234",
    "Ba": "x23",
    "ii": "x33",
    "ii->i": "x33",
    "iij,jk->ik": "x332, y24",
    "...ii->...i": "x233",
    ",ij->ij": "x, y23",
    "ij,jk,kl->il": "x23, y34, z42",
    "i,ij,j,k->k": "x2, y23, z3, w2",
    "...i,...ij,...j->...": "x23, y234, z14",
    "ij,jk->ki": "x20, y03",
}

ROWS = [
    Row("tf.matmul(x23, y34)", f"{KINDS} uint8 bool"),
    Row("tf.matmul(x32, y43, True, True), tf.matmul(x32, y34, adjoint_a=True), x32 @ z21"),
    Row("x2123 @ y332, tf.matmul(x2123, z43, transpose_b=True), tf.linalg.matmul(w22, x2123)"),
    Row("tf.matmul(x20, y03), tf.matmul([[1, 2]], [[3], [4]]), tf.matmul(z23, np.ones((3, 1)))"),
    Row("tf.matmul(x23, y32, a_is_sparse=True), tf.matmul(x23, y32, grad_a=True)", skip="static"),
    Row("tf.matmul(x23 * 9, y32 * 9, output_type=tf.int32)", "int8 uint8 int32"),
    Bad("tf.matmul(x23, y23)"),
    Bad("tf.matmul(x3, y3)"),
    Bad("tf.matmul(x223, y332)"),
    Bad("tf.matmul(x23, i32)"),
    Bad("tf.matmul(x33, y33, transpose_a=True, adjoint_a=True)"),
    Row("tf.linalg.matvec(x23, y3)", KINDS),
    Row("tf.linalg.matvec(x232, y3, True), tf.linalg.matvec(z23, w43)"),
    Bad("tf.linalg.matvec(x23, y2)"),
    *(Row(f"tf.einsum('{equation}', {operands})") for equation, operands in EQUATIONS.items()),
    Row("tf.einsum('ij,jk', x23, y32, optimize='optimal', name='product')", KINDS),
    Bad("tf.einsum('i->ii', x3)"),
    Bad("tf.einsum('ij,jk->ik', x23, y23)"),
    Bad("tf.einsum('ij,jk->ik', x23)"),
    Bad("tf.einsum('ij->ik', x23)"),
    Bad("tf.einsum('ijk->i', x23)"),
    Bad("tf.einsum('ii->i', x23)"),
    Bad("tf.einsum('...i->i', x23)"),
    Bad("tf.einsum('i.j->i', x23)"),
    Row("tf.tensordot(x234, y42, 1)", KINDS),
    Row("tf.tensordot(x23, y23, 2), tf.tensordot(x23, z2, 0), tf.tensordot(x23, y23, [0, 0])"),
    Row("tf.tensordot(x234, y423, [[-1, 0], [0, 1]]), tf.tensordot(x234, z2, [[], []])"),
    Row("tf.tensordot(x20, y03, 1), tf.tensordot([1, 2], [3, 4], 1)"),
    Row("tf.tensordot(x23, y32, tf.constant([[1], [0]]))"),
    Bad("tf.tensordot(x23, y23, 1)"),
    Bad("tf.tensordot(x23, y23, -1)"),
    Bad("tf.tensordot(x23, y23, 3)"),
    Bad("tf.tensordot(x23, y23, [[0, 1], [0]])"),
    Row("tf.linalg.matrix_transpose(x234), tf.linalg.matrix_transpose(y23, conjugate=True)", SOME),
    Bad("tf.linalg.matrix_transpose(x3)"),
    Row("tf.linalg.band_part(x234, 1, 0)", f"{SOME} float16"),
    Row("[tf.linalg.band_part(x43, a, b) for a, b in [(-1, 0), (0, -1), (-1, -1), (4, 1)]]"),
    Row(
        "tf.linalg.band_part(x33, i, j), tf.linalg.band_part(x33, k, -1), tf.linalg.band_part(y03, 0, 0)"
    ),
    Bad("tf.linalg.band_part(x3, 0, 0)"),
    Bad("tf.linalg.band_part(x33, 4, 0)"),
    Row("tf.linalg.diag(x23)", "float32 int64 bool"),
    Row(
        "tf.linalg.diag(x3, k=1), tf.linalg.diag(x3, k=-2, padding_value=9), tf.linalg.diag([1, 2])"
    ),
    Row("tf.linalg.diag(x2, k=-1, num_rows=3, num_cols=4), tf.linalg.diag(x2, num_rows=4)"),
    Row("tf.linalg.diag(x2, k=1, num_cols=5), tf.linalg.diag(y0)"),
    *(
        row
        for align in ("RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT")
        for row in (
            Row(f"tf.linalg.diag(x243, k=(-2, 1), align='{align}')"),
            Row(f"tf.linalg.diag_part(x234, k=(-2, 3), padding_value=7, align='{align}')"),
        )
    ),
    Bad("tf.linalg.diag(x)"),
    Bad("tf.linalg.diag(x3, num_rows=2)"),
    Bad("tf.linalg.diag(x3, num_rows=4, num_cols=4)"),
    Bad("tf.linalg.diag(x23, k=(-1, 1))"),
    Bad("tf.linalg.diag(x23, k=(1, 0))"),
    Bad("tf.linalg.diag(x3, align='UP')"),
    Row("tf.linalg.diag_part(x234)", "float32 int64 bool"),
    Row(
        "tf.linalg.diag_part(x43, k=-2), tf.linalg.diag_part(x43, k=(1, 2)), tf.linalg.diag_part(y03)"
    ),
    Row("tf.linalg.diag_part(x33, k=i), tf.linalg.diag(y2, k=i)", skip="gradient"),
    Bad("tf.linalg.diag_part(x3)"),
    Bad("tf.linalg.diag_part(x33, k=3)"),
    Row("tf.linalg.trace(x33), tf.linalg.trace(y234)", KINDS),
    Bad("tf.linalg.trace(x3)"),
]
