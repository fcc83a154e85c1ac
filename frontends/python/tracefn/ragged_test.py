"""Sparse and ragged tensors in traces. tests/interop compares their functions with TensorFlow's."""

import copy
import itertools
import pickle

import numpy as np
import pytest

import tracefn as tf
from tracefn._ops import build

ROWS = [[1.0, 2.0], [], [3.0], [4.0, 5.0, 6.0]]
NESTED = [[[1, 2], []], [], [[3], [4, 5, 6], [7]]]
SPEC = tf.RaggedTensorSpec([None, None])


def ragged(rows=ROWS, **options):
    return tf.ragged.constant(rows, **options)


def sparse(width=3):
    return tf.SparseTensor([[0, 1], [1, 0]], [1.0, 2.0], [2, width])


def listed(x):
    if isinstance(x, tf.SparseTensor):
        return [each.numpy().tolist() for each in (x.indices, x.values, x.dense_shape)]
    return x.to_list() if isinstance(x, tf.RaggedTensor) else x.numpy().tolist()


@pytest.fixture(params=["eager", "traced"])
def mode(request):
    return tf.function if request.param == "traced" else lambda function: function


def test_what_it_shows():
    x = ragged(NESTED)
    assert (x.shape, x.ragged_rank, x.dtype) == ([3, None, None], 2, tf.int32)
    assert repr(x) == f"<tf.RaggedTensor {NESTED}>"
    assert repr(ragged([[0.1], []])) == "<tf.RaggedTensor [[0.1], []]>"
    assert repr(tf.ragged.range([2000])) == "<tf.RaggedTensor [[0, 1, 2, ..., 1997, 1998, 1999]]>"
    assert [each.tolist() for each in ragged().numpy()] == ROWS
    assert ragged([[1], [2]]).numpy().shape == (2, 1)
    assert [listed(row) for row in x] == NESTED
    assert tf.RaggedTensor.from_tensor(tf.zeros([2, 3])).shape == [2, 3]


def test_slices_are_pythons():
    x, bounds = ragged(), [None, -9, -2, 0, 1, 9]
    for key in itertools.starmap(slice, itertools.product(bounds, bounds, [None, 2, -1, -2])):
        assert listed(x[key]) == ROWS[key]
        assert listed(x[:, key]) == [row[key] for row in ROWS]
    with pytest.raises(IndexError, match="row 4 is out of range"):
        x[4]


def test_operators_take_any_operand_on_either_side():
    x, column = ragged(), np.array([[1], [2], [3], [4]], "f")
    expected = [[2, 3], [], [6], [8, 9, 10]]
    for result in x + column, column + x, tf.constant(column) + x, tf.Variable(column) + x:
        assert listed(result) == expected
    assert listed(x == ragged()) == [[True] * len(row) for row in ROWS]
    assert listed(1 / ragged([[2], [4]])) == [[0.5], [0.25]]
    assert listed((x > 1) & ~(x > 4)) == [[False, True], [], [True], [True, False, False]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Unable to broadcast"):
        x + ragged([[1.0], [2.0], [3.0], [4.0, 5.0, 6.0]])


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda: tf.constant(ragged()), ValueError, "to_tensor"),
        (lambda: tf.transpose(ragged()), ValueError, "transpose cannot take a RaggedTensor"),
        (lambda: tf.exp(sparse()), ValueError, "exp cannot take a SparseTensor"),
        (lambda: bool(ragged()), TypeError, "bool"),
        (lambda: ragged().with_values([1.0]), ValueError, "incompatible"),
        (lambda: tf.SparseTensor([[0, 1]], [1, 2], [2, 2]), ValueError, "`values` of"),
        (lambda: tf.RaggedTensor.from_row_splits([1], [0.0, 1.0]), ValueError, "int32 or int64"),
        (lambda: tf.RaggedTensor.from_sparse(sparse()), tf.errors.OpError, "right-ragged"),
        (lambda: tf.ragged.range([2**62], dtype=tf.int64), tf.errors.OpError, "too long"),
        (lambda: ragged([[[1], [2, 3]]], ragged_rank=1), ValueError, "differ in shape"),
    ],
)
def test_mistakes(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("splits", [[], [1, 2], [0, 3], [0, 9, 2], [0, -1, 2]])
def test_host_ops_check_splits_that_were_not_validated(splits):
    x = tf.RaggedTensor._assemble([tf.ones([2]), tf.constant(splits, tf.int64)], SPEC._static)
    for call in x.to_sparse, lambda: x.to_tensor(shape=[2, 2]), lambda: SPEC._box(x):
        with pytest.raises(tf.errors.InvalidArgumentError, match="row splits must ascend"):
            call()


def test_rows_that_differ_are_unequal():
    x, y = ragged([[1]]), ragged([[1, 2]])
    assert [bool(x == y), bool(x != y)] == [False, True]


@pytest.mark.parametrize(
    "function, shape",
    [
        (lambda x: x[1:, :2], [3, None, 2]),
        (lambda x: x[0], [None, 2]),
        (lambda x: x * tf.ones([4, 1, 1]), [4, None, 2]),
        (lambda x: tf.reduce_mean(x, 1), [4, 2]),
        (lambda x: tf.stack([x, x], 1), [4, 2, None, 2]),
        (lambda x: tf.tile(x, [2, 1, 3]), [8, None, 6]),
        (lambda x: x.to_tensor(shape=[None, 5, None]), [4, 5, 2]),
        (lambda x: tf.RaggedTensor.from_tensor(tf.zeros([2, 3, 1]), ragged_rank=2), [2, 3, 1]),
    ],
)
def test_static_shapes(function, shape):
    spec = tf.RaggedTensorSpec([4, None, 2], ragged_rank=1)
    assert tf.function(function).get_concrete_function(spec).structured_outputs.shape == shape


def test_some_functions_take_sparse_tensors():
    x = sparse()
    assert [listed(f(x)) for f in (tf.shape, tf.size, tf.rank)] == [[2, 3], 6, 2]
    assert listed(tf.square(tf.cast(x, tf.int32)).values) == [1, 4]
    assert listed((x * [[10.0], [100.0]] / 2).values) == [5, 100]


def test_a_slice_of_the_shape_has_the_axes_that_are_not_ragged():
    x = tf.RaggedTensor.from_row_lengths(tf.zeros([3, 4, 5]), [1, 2])

    def slices(x):
        shape = tf.shape(x)
        return shape[:1], shape[-2:], shape[::2], shape[tf.constant(3) :], shape[:0]

    traced = tf.function(slices, [tf.RaggedTensorSpec([None] * 4, ragged_rank=1)])
    for function in slices, traced:
        assert [listed(each) for each in function(x)] == [[2], [4, 5], [2, 4], [5], []]
    assert listed(tf.zeros(tf.shape(x)[:1])) == [0, 0]
    with pytest.raises(ValueError, match="axis 1 is ragged"):
        tf.shape(x)[:2]
    with pytest.raises(ValueError, match="must be constant"):
        tf.function(lambda end: tf.shape(x)[:end])(tf.constant(1))


def test_specs():
    spec = tf.type_spec_from_value(ragged(NESTED))
    assert spec == tf.RaggedTensorSpec([3, None, None], tf.int32) and len({spec, spec}) == 1
    wide = spec.most_specific_common_supertype([tf.RaggedTensorSpec([2, None, None], tf.int32)])
    assert wide.shape == [None] * 3 and spec.is_subtype_of(wide) and not wide.is_subtype_of(spec)
    assert wide.is_compatible_with(ragged(NESTED)) and not wide.is_compatible_with(ragged())
    assert spec.most_specific_common_supertype([SPEC]) is None
    assert tf.type_spec_from_value(sparse()) == tf.SparseTensorSpec([2, 3])
    assert tf.type_spec_from_value([1, 2]) == tf.TensorSpec([2], tf.int32)
    assert not tf.TensorSpec(None).is_compatible_with(sparse())
    for each in spec, tf.SparseTensorSpec([2]), tf.TensorSpec([2]):
        assert isinstance(each, tf.TypeSpec) and each._batch(5)._unbatch() == each


@pytest.mark.parametrize("make", [ragged, sparse])
def test_nests_copies_and_pickles(make):
    x = make()
    assert tf.nest.flatten(x)[0] is x
    flat = tf.nest.flatten(x, expand_composites=True)
    spec = tf.type_spec_from_value(x)
    for each in x, spec:
        assert listed(tf.nest.pack_sequence_as(each, flat, expand_composites=True)) == listed(x)
    assert listed(copy.deepcopy(x)) == listed(pickle.loads(pickle.dumps(x))) == listed(x)
    assert pickle.loads(pickle.dumps(spec)) == spec


def test_one_trace_serves_any_number_of_values():
    f = tf.function(lambda x, y: (x * 2, y * 2.0))
    f(ragged(), sparse())
    x, y = f(ragged([[1.0], [], [], []]), tf.SparseTensor([[0, 0]], [4.0], [2, 3]))
    assert f.experimental_get_tracing_count() == 1
    assert listed(x) == [[2], [], [], []] and listed(y) == [[[0, 0]], [8], [2, 3]]


def test_input_signatures_and_concrete_functions():
    seen = []

    def body(x, y):
        seen.append((x.shape, y.shape))
        return tf.reduce_sum(x, 1), y

    specs = SPEC, tf.SparseTensorSpec([2, None])
    signed = tf.function(body, input_signature=specs)
    concrete = tf.function(body).get_concrete_function(*specs)
    for f, width in itertools.product([signed, concrete], [3, 4]):
        total, y = f(ragged(ROWS[:width]), sparse(width))
        assert listed(total) == [3, 0, 3, 15][:width] and y.shape == [2, width]
        for wrong in (tf.zeros([2, 2]), sparse()), (ragged(NESTED), sparse()), (ragged(), ragged()):
            with pytest.raises(TypeError):
                f(*wrong)
    assert seen == [([None, None], [2, None])] * 2
    assert concrete.structured_input_signature == (specs, {})
    assert [each.name for each in concrete.inputs] == ["x:0", "x_1:0", "y:0", "y_1:0", "y_2:0"]
    assert listed(pickle.loads(pickle.dumps(concrete))(ragged(), sparse())[0]) == [3, 0, 3, 15]


def test_a_spec_with_a_row_length_takes_only_rows_of_that_length():
    f = tf.function(lambda x: x.to_tensor(), input_signature=[tf.RaggedTensorSpec([None, 1])])
    assert listed(f(ragged([[1.0], [2.0]]))) == [[1], [2]]
    with pytest.raises(TypeError, match="not the kind of value"):
        f(ragged())


def test_branches_keep_only_what_holds_for_both():
    @tf.function
    def f(p, x):
        y = x if p else tf.RaggedTensor.from_tensor(tf.zeros([1, 2]))
        z = tf.cond(p, lambda: sparse(3), lambda: sparse(4))
        assert (y.shape, z.shape) == ([None, None], [2, None])
        return y, z

    assert listed(f(tf.constant(True), ragged())[0]) == ROWS
    y, z = f(tf.constant(False), ragged())
    assert listed(y) == [[0, 0]] and z.shape == [2, 4]
    with pytest.raises((TypeError, ValueError), match="a RaggedTensor of float32"):
        tf.function(lambda p: tf.cond(p, ragged, sparse))(tf.constant(True))


def test_loops_widen_what_they_carry(mode):
    def wider(y):
        return tf.SparseTensor(y.indices, y.values, y.dense_shape + [0, 1])

    def f(x):
        grown, y = tf.RaggedTensor.from_tensor(tf.zeros([1, 1])), sparse()
        for row in x:
            grown, y = tf.concat([grown, [row]], 0), wider(y)
        z = tf.while_loop(lambda z: z.dense_shape[1] < 5, lambda z: [wider(z)], [sparse()])[0]
        return grown, grown.to_tensor(), y, z

    grown, dense, y, z = mode(f)(ragged())
    assert listed(grown) == [[0], *ROWS] and dense.shape == [5, 3]
    assert (y.shape, z.shape) == ([2, 7], [2, 5])


def test_map_fn(mode):
    def f(x, nested, y):
        rows = tf.RaggedTensorSpec([None], tf.int32, 0)
        return (
            tf.map_fn(tf.square, x),
            tf.map_fn(tf.reduce_sum, x, fn_output_signature=tf.float32),
            tf.map_fn(lambda row: row[::-1], nested),
            *tf.map_fn(
                lambda n: (tf.range(n), n), tf.range(3), fn_output_signature=(rows, tf.int32)
            ),
            tf.map_fn(lambda row: row * 2.0, y),
            tf.foldl(lambda total, row: total + tf.reduce_sum(row), x, 0.0),
            tf.map_fn(tf.square, x[:0]),
        )

    assert list(map(listed, mode(f)(ragged(), ragged(NESTED), sparse()))) == [
        [[1, 4], [], [9], [16, 25, 36]],
        [3, 0, 3, 15],
        [row[::-1] for row in NESTED],
        [[], [0], [0, 1]],
        [0, 1, 2],
        [[[0, 1], [1, 0]], [2, 4], [2, 3]],
        21,
        [],
    ]


def test_py_function(mode):
    def f(x, y):
        specs = [SPEC, tf.SparseTensorSpec()]
        return tf.py_function(lambda x, y: (ragged(x.to_list()[2:]), y), [x, y], specs)

    x, y = mode(f)(ragged(), sparse())
    assert listed(x) == ROWS[2:] and listed(y) == listed(sparse())


def test_a_gradient_has_the_form_of_its_source(mode):
    def f(x, y, unused):
        with tf.GradientTape() as tape:
            tape.watch([x, y])
            targets = [tf.map_fn(tf.square, x), x.to_tensor(), y * 3.0]
        return tape.gradient(targets, [x, y, unused])

    x, y, unused = mode(f)(ragged(), sparse(), ragged())
    assert listed(x) == [[3, 5], [], [7], [9, 11, 13]]
    assert listed(y) == [[[0, 1], [1, 0]], [3, 3], [2, 3]] and unused is None


def test_embeddings_of_ragged_ids_have_gradients():
    table = tf.Variable(tf.ones([9, 2]))
    with tf.GradientTape() as tape:
        ids = ragged([[1, 5], [5]])
        pooled = tf.reduce_mean(tf.nn.embedding_lookup(table, ids) + tf.gather(table, ids), 1)
    assert listed(tf.convert_to_tensor(tape.gradient(pooled, table))[:, 0])[:6] == [
        0,
        1,
        0,
        0,
        0,
        3,
    ]


def test_print(capfd):
    tf.function(tf.print)(ragged([[1], []]))
    assert capfd.readouterr().err == "tf.RaggedTensor(values=[1], row_splits=[0 1 1])\n"


@pytest.mark.parametrize("rows", [ROWS, NESTED, [[b"ab", b""], [b"c"]], [[True], []]])
def test_boxes_stack(rows):
    x = ragged(rows)
    spec = tf.type_spec_from_value(x)
    boxes = spec._box_rows(x)
    assert listed(spec._unbox(boxes)) == listed(spec._unbox(spec._box(x))) == rows
    assert listed(spec._unbatch()._unbox(boxes[0])) == rows[0]
    assert listed(spec._batch(2)._unbox(tf.stack([boxes, boxes]))) == [rows, rows]


@pytest.mark.parametrize("rows", [NESTED, [[b"ab", b""], [b"c"]]])
def test_a_damaged_box_is_an_error_or_a_valid_tensor(rows):
    x = ragged(rows)
    box = tf.type_spec_from_value(x)._box(x).numpy()

    def unbox(data):
        flat, *splits = build.unbox_ragged([data, box], x.ragged_rank + 1, x.dtype, tf.int64)
        return lambda: tf.RaggedTensor.from_nested_row_splits(flat, splits)

    for end in range(len(box)):
        with pytest.raises(tf.errors.InvalidArgumentError):
            unbox(box[:end])
        for byte in b"\x00", b"\x7f", b"\xff":
            try:
                validated = unbox(box[:end] + byte + box[end + 1 :])
            except tf.errors.OpError:
                continue
            assert validated().shape[0] == 2
