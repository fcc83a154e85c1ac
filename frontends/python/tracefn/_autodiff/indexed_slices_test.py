import copy
import pickle

import numpy as np
import pytest

import tracefn as tf

TABLE = np.arange(12, dtype=np.float32).reshape(6, 2) / 4 - 1
IDS = [4, 1, 4]


@pytest.fixture(params=["eager", "traced"])
def mode(request):
    return tf.function if request.param == "traced" else lambda f: f


def close(got, wanted):
    np.testing.assert_allclose(np.asarray(got), np.asarray(wanted), rtol=1e-5, atol=1e-6)


def gradient_of(table, ids=IDS):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.gather(table, ids) ** 3)
    return tape.gradient(loss, table)


def dense_gradient(ids=IDS):
    counts = np.bincount(ids, minlength=len(TABLE))[:, None]
    return (3 * TABLE**2 * counts).astype(np.float32)


def in_loop(table, ids):
    h = tf.zeros([2])
    for i in ids:
        h = tf.tanh(h + tf.gather(table, i))
    return h


def in_nested_loops(table, ids):
    h = tf.zeros([2])
    for n in tf.range(tf.size(ids)):
        for i in ids[:n]:
            h = tf.tanh(h + tf.gather(table, i))
    return h


def in_loop_of_ragged_steps(table, ids):
    h = tf.zeros([2])
    for n in tf.range(tf.size(ids)):
        h = tf.tanh(h + tf.reduce_sum(tf.gather(table, ids[: n + 1]), 0))
    return h


def in_branches(table, ids):
    h = tf.zeros([2])
    for i in ids:
        if i > 2:
            h = h * 0.5 + tf.gather(table, i)
        elif i > 0:
            h = h * tf.reduce_sum(tf.gather(table, [i, 5]), 0)
    return h


LOOKUPS = {
    "gather": lambda t, ids: tf.gather(t, ids),
    "twice": lambda t, ids: tf.gather(t, ids) * tf.gather(t, tf.cast(ids[::-1], tf.int64)),
    "matrix of ids": lambda t, ids: tf.nn.embedding_lookup(t, [ids, ids], max_norm=0.9),
    "gather_nd": lambda t, ids: tf.gather_nd(t, ids[:, None]),
    "identity": lambda t, ids: tf.gather(tf.identity(t), ids, axis=-2),
    "many": lambda t, ids: tf.stack([tf.gather(t, i % 3) * i for i in range(40)]),
    "call": tf.function(lambda t, ids: tf.sin(tf.gather(t, ids))),
    "loop": tf.function(in_loop),
    "no iteration": tf.function(lambda t, ids: in_loop(t, ids[: ids[0] - 4])),
    "nested loops": tf.function(in_nested_loops),
    "ragged steps": tf.function(in_loop_of_ragged_steps),
    "branches": tf.function(in_branches),
    "map": lambda t, ids: tf.vectorized_map(lambda i: tf.gather(t, i) ** 2, ids),
}


@pytest.mark.parametrize("name", LOOKUPS)
def test_gathers_give_slices_with_two_orders_of_gradients(name, mode):
    def gradients(table, ids):
        with tf.GradientTape() as outer:
            outer.watch(table)
            with tf.GradientTape() as tape:
                tape.watch(table)
                loss = tf.reduce_sum(tf.sin(LOOKUPS[name](table, ids)))
            first = tape.gradient(loss, table)
            size = tf.reduce_sum(first * first)
        return first, outer.gradient(size, table)

    ids = tf.constant([4, 1, 0, 4])
    got, wanted = mode(gradients)(tf.Variable(TABLE), ids), mode(gradients)(tf.constant(TABLE), ids)
    assert type(got[0]) is tf.IndexedSlices and type(wanted[0]) is tf.Tensor
    assert got[0].shape == [6, 2] and got[0].dense_shape.numpy().tolist() == [6, 2]
    assert 3 not in got[0].indices.numpy()
    close(got[0], wanted[0])
    close(got[1], wanted[1])


@pytest.mark.parametrize(
    "use",
    [
        lambda t: tf.gather(t, IDS) * tf.reduce_sum(t),
        lambda t: tf.gather(t, [1, 1], axis=1),
        lambda t: tf.gather_nd(t, [[4, 1]]),
        tf.function(lambda t: in_loop(t, tf.constant(IDS)) * t),
        tf.function(lambda t: tf.map_fn(lambda i: tf.gather(t, i) * t, tf.constant(IDS), t.dtype)),
        tf.function(lambda t: tf.cond(t[0, 0] < 0, lambda: tf.gather(t, 1), lambda: t[2] * 2)),
    ],
)
def test_any_other_use_makes_the_gradient_a_tensor(use, mode):
    def gradient(table):
        with tf.GradientTape() as tape:
            tape.watch(table)
            loss = tf.sin(use(table))
        return tape.gradient(loss, table)

    got = mode(gradient)(tf.Variable(TABLE))
    assert type(got) is tf.Tensor
    close(got, gradient(tf.constant(TABLE)))


def test_a_variables_own_gathers(mode):
    table = tf.Variable(TABLE)

    def gradient():
        with tf.GradientTape() as tape:
            loss = table.sparse_read([4, 1]) ** 3, table.gather_nd([[4]]) ** 3
        return tape.gradient(loss, table)

    assert mode(gradient)().indices.numpy().tolist() == IDS
    close(mode(gradient)(), dense_gradient())
    with tf.autodiff.ForwardAccumulator(table, tf.constant(TABLE * 2)) as accumulator:
        rows = table.sparse_read([5]) + table.gather_nd([[1]])
    close(accumulator.jvp(rows), [2 * (TABLE[5] + TABLE[1])])


def test_complex_slices(mode):
    table = tf.Variable([1 + 2j, 3j])

    def step():
        with tf.GradientTape() as tape:
            y = tf.gather(table, [1, 1]) * (2 + 1j)
        g = tape.gradient(y, table)
        return g, table.scatter_sub(g).scatter_div(tf.IndexedSlices([1j, 2], [0, 0]))

    g, after = mode(step)()
    close(g, [0, 4 - 2j])
    close(after, [1 - 0.5j, -4 + 5j])


def test_a_tape_keeps_no_reading_that_would_make_a_scatter_copy():
    def step(shards):
        with tf.GradientTape() as tape:
            rows = tf.gather(shards[0], [1]) + tf.nn.embedding_lookup(shards, [7])
        return tape.gradient(rows, shards)

    graph = tf.function(step).get_concrete_function([tf.Variable(TABLE), tf.Variable(TABLE)]).graph
    assert "ReadVariableOp" not in {op.type for op in graph.get_operations()}


def test_a_reading_may_be_a_source_too():
    table = tf.Variable(TABLE)
    with tf.GradientTape() as tape:
        value = table.read_value()
        loss = tf.gather(value, IDS) ** 3
    for gradient in tape.gradient(loss, [table, value]):
        close(gradient, dense_gradient())


def test_shards_get_slices(mode):
    shards = [tf.Variable(part) for part in np.split(TABLE, [3, 5])]

    def step(ids):
        with tf.GradientTape() as tape:
            rows = tf.nn.embedding_lookup(shards, ids)
            loss = rows**3
        return rows, tape.gradient(loss, shards)

    ids = [4, 1, 4, 5, 3, 0]
    rows, gradients = mode(step)(tf.constant(ids))
    close(rows, TABLE[ids])
    assert {type(each) for each in gradients} == {tf.IndexedSlices}
    close(tf.concat(gradients, 0), dense_gradient(ids))
    for beyond in (-1, 6):
        with pytest.raises(tf.errors.InvalidArgumentError, match=rf"{beyond} is not in \[0, 6\)"):
            mode(step)(tf.constant([beyond]))


def carried(g):
    total = tf.zeros([6, 2])
    for _ in tf.range(2):
        total = g
    for _ in tf.range(2):
        g = g * 0.5
    return total + g


def collected(g):
    items = []
    for _ in tf.range(2):
        items.append(g)
    return tf.stack(items)


def differentiated(g):
    with tf.GradientTape() as tape:
        tape.watch(g)
        y = tf.clip_by_norm(-g + 1, 1.0) * tf.scalar_mul(2, g)
    return tape.gradient(y, g)


AS_A_TENSOR = """
    g + 1, 2 * g, g / g[4], g**2, -g, abs(g), g > 0.5, g == g, g @ tf.ones([2, 1]), TABLE - g
    g[4], g[1:, ::-1], list(g), len(g), g.shape.as_list(), g.ndim, tf.size(g)
    tf.reduce_sum(g, 0), tf.add(g, [1, 2]), tf.stack([g, g]), tf.add_n([g, g]), tf.identity(g)
    tf.constant(TABLE) * g, tf.cast(g, tf.float64), tf.convert_to_tensor([g]), tf.zeros_like(g)
    tf.clip_by_norm(g, 0.5), tf.clip_by_norm(g, 0.5, [1]), tf.clip_by_norm(g, 0.5, [0])
    tf.clip_by_norm(g, TABLE[:, :1] + 2, [1]), tf.clip_by_value(g, 0.1, 2), tf.scalar_mul(3, g)
    tf.linalg.global_norm([g, None, TABLE]), *tf.clip_by_global_norm([g, TABLE], 1.0)[0]
    tf.cond(g[0, 0] < 1, lambda: g, lambda: tf.ones([6, 2])), tf.cond(g[0, 0] < 1, lambda: -g, lambda: g)
    tf.while_loop(lambda x: x[1, 0] < 9, lambda x: [x * 2 + 1], [g], [tf.TensorShape([6, 2])])
    tf.while_loop(lambda x: x[1, 0] < 0, lambda x: [g], [-tf.ones([6, 2])])
    tf.map_fn(tf.sin, g), tf.map_fn(lambda _: g, TABLE), tf.scan(lambda a, x: a + x, TABLE, g)
    tf.vectorized_map(tf.sin, g), tf.vectorized_map(lambda _: g, TABLE)
    tf.numpy_function(np.sort, [g], tf.float32), tf.py_function(lambda x: x + 1, [g], tf.float32)
    tf.function(tf.sin, input_signature=[tf.TensorSpec([None, 2])])(g), tf.TensorArray(g.dtype, 1).write(0, g).stack()
    tf.function(carried)(g), tf.function(collected)(g), differentiated(g)
    tf.custom_gradient(lambda x: (x, lambda dy: dy))(g)
"""


@pytest.mark.parametrize("code", [line.strip() for line in AS_A_TENSOR.strip().splitlines()])
def test_slices_do_what_their_tensor_does(code, mode):
    table, ids = tf.Variable(TABLE + 0.1), tf.constant([5, 1, 4, 5])

    def run(convert):
        results = eval(f"[{code}]", globals() | {"g": convert(gradient_of(table, ids))})
        return [tf.convert_to_tensor(each) for each in tf.nest.flatten(results)]

    got, wanted = mode(run)(lambda g: g), run(tf.convert_to_tensor)
    for pair in zip(got, wanted, strict=True):
        assert pair[0].dtype == pair[1].dtype
        close(*pair)


def test_slices_have_a_value_outside_a_trace():
    g = gradient_of(tf.Variable(TABLE))
    for array in g.numpy(), np.array(g), np.from_dlpack(g), pickle.loads(pickle.dumps(g)).numpy():
        close(array, dense_gradient())
    close(copy.deepcopy(g), g)
    close(tf.Variable(g).assign_sub(g), 0 * TABLE)
    assert tf.is_tensor(g) and not tf.function(lambda x: hasattr(x, "numpy"))(g)


def test_what_keeps_slices():
    g = gradient_of(tf.Variable(TABLE))
    clipped = tf.clip_by_global_norm([g], 1.0)[0][0]
    for result in -g, tf.identity(g), tf.scalar_mul(2, g), tf.clip_by_norm(g, 1.0), clipped:
        assert result.indices.numpy().tolist() == IDS
    assert type(tf.add_n([g])) is type(tf.convert_to_tensor(g)) is tf.Tensor


def test_slices_as_targets_and_from_custom_gradients(mode):
    table = tf.Variable(TABLE)

    @tf.custom_gradient
    def cubes(x):
        def gradient(dy, variables):
            return dy, [gradient_of(variables[0])]

        return x + tf.reduce_sum(table), gradient

    def run():
        with tf.GradientTape(persistent=True) as tape:
            g, y = gradient_of(table), cubes(tf.constant(1.0))
        return tape.gradient(g, table, TABLE), tape.jacobian(g, table), tape.gradient(y, table)

    weighted, hessian, custom = mode(run)()
    close(weighted, 2 * dense_gradient())
    close(np.einsum("ijkl,kl->ij", hessian, TABLE), weighted)
    close(custom, dense_gradient())


def test_per_example_gradients():
    table = tf.Variable(TABLE)

    def look_up(ids):
        h = in_branches(table, ids)
        for n in tf.range(ids[0]):
            h = tf.sin(h + tf.gather(table, ids[n]))
        return h

    def gradient(ids):
        with tf.GradientTape() as tape:
            loss = tf.function(look_up)(ids)
        return tape.gradient(loss, table)

    ids = tf.constant([[3, 4, 1], [2, 5, 0]])
    close(tf.vectorized_map(gradient, ids, warn=False), [gradient(row).numpy() for row in ids])


def test_mistakes():
    bare = tf.IndexedSlices([[1.0, 2.0]], [0])
    assert bare.shape.rank is None and bare.dense_shape is None and bare == bare
    with pytest.raises(ValueError, match="needs a `dense_shape`"):
        tf.convert_to_tensor(bare)
    with pytest.raises(ValueError, match="only if a tape watched it"):
        tf.GradientTape().gradient(tf.constant(1.0), bare)
    with pytest.raises(ValueError, match="must have the shape"):
        tf.scalar_mul([2.0], bare)
    with pytest.raises(ValueError, match=r"is float32\[7, ?2\], but the variable"):
        tf.optimizers.SGD().apply([tf.IndexedSlices(TABLE[:1], [0], [7, 2])], [tf.Variable(TABLE)])


SPEC = tf.IndexedSlicesSpec([None, 2], tf.float32, tf.int32, tf.int32)


def test_signatures():
    double = tf.function(lambda g: tf.scalar_mul(2, g), input_signature=[SPEC])
    for ids in IDS, [0]:
        result = double(gradient_of(tf.Variable(TABLE), ids))
        assert result.indices.numpy().tolist() == ids
        close(result, 2 * dense_gradient(ids))
    assert double.experimental_get_tracing_count() == 1
    assert double.get_concrete_function().structured_input_signature == ((SPEC,), {})
    assert SPEC.is_compatible_with(result) and SPEC.value_type is tf.IndexedSlices
    assert tf.function(lambda g: g.values).get_concrete_function(SPEC)(result).shape == [1, 2]
    for wrong in TABLE, tf.IndexedSlices(TABLE, range(6)), tf.IndexedSlices([[1.0]], [0], [6, 1]):
        with pytest.raises(TypeError, match="input_signature"):
            double(wrong)


def test_a_loop_carries_slices_that_grow():
    @tf.function
    def repeat(g):
        for _ in tf.range(2):
            parts = (tf.concat([x, x], 0) for x in (g.values, g.indices))
            g = tf.IndexedSlices(*parts, [6, 2])
        return g

    result = repeat(gradient_of(tf.Variable(TABLE)))
    assert result.indices.numpy().tolist() == IDS * 4
    close(result, 4 * dense_gradient())


def test_saved_models(tmp_path):
    model = tf.Module()
    table = model.table = tf.Variable(TABLE)
    ids = [tf.TensorSpec([None], tf.int32, "ids")]
    model.look_up = tf.function(lambda ids: table.sparse_read(ids), input_signature=ids)
    model.gradient = tf.function(lambda ids: {"g": gradient_of(table, ids)}, input_signature=ids)
    model.step = tf.function(lambda g: table.scatter_sub(g), input_signature=[SPEC])
    tf.saved_model.save(model, tmp_path, model.gradient)
    loaded = tf.saved_model.load(tmp_path)
    g = loaded.gradient(IDS)["g"]
    assert g.indices.numpy().tolist() == IDS and g.shape == [6, 2]
    close(loaded.signatures["serving_default"](ids=IDS)["g"], dense_gradient())
    with tf.GradientTape() as tape:
        rows = loaded.look_up(IDS)
    assert tape.gradient(rows, loaded.table).indices.numpy().tolist() == IDS
    close(loaded.step(g), TABLE - dense_gradient())


def test_a_graph_def_freezes_a_variable_that_is_gathered_from(tmp_path):
    table, ids = tf.Variable(TABLE), tf.constant(IDS)
    look_up = tf.function(lambda i: table.sparse_read(i) + table.gather_nd(i[:, None]))
    tf.export_graph_def(look_up.get_concrete_function(ids), tmp_path / "graph.pb")
    close(tf.load_graph_def(tmp_path / "graph.pb")(ids), [2 * TABLE[IDS]])


@pytest.mark.parametrize(
    "make",
    [
        tf.optimizers.SGD,
        lambda: tf.optimizers.SGD(0.1, weight_decay=0.5),
        lambda: tf.optimizers.SGD(0.1, clipnorm=0.5),
        lambda: tf.optimizers.SGD(0.1, clipvalue=3.0),
        lambda: tf.optimizers.SGD(0.1, global_clipnorm=0.5),
        lambda: tf.optimizers.SGD(0.1, 0.9, True),
        lambda: tf.optimizers.AdamW(0.1, amsgrad=True, clipnorm=0.5),
    ],
)
def test_optimizers_take_slices_for_their_tensor(make, mode):
    def train(convert):
        table, optimizer = tf.Variable(TABLE), make()
        step = mode(lambda ids: optimizer.apply([convert(gradient_of(table, ids))], [table]))
        for ids in [5, 1, 5], [0, 0, 2]:
            step(tf.constant(ids))
        return table

    wanted = train(lambda g: g + 0)
    close(train(lambda g: g), wanted)
    close(train(tf.convert_to_tensor), wanted)


def test_a_step_on_a_segment_sum_drops_negative_ids():
    table, optimizer = tf.Variable(TABLE), tf.optimizers.SGD(1.0)

    @tf.function
    def step(rows, ids):
        optimizer.apply([tf.math.unsorted_segment_sum(rows, ids, 6)], [table])

    step(tf.constant([[np.nan, 1.0], [2.0, 3.0]]), tf.constant([-1, 2]))
    close(TABLE - table, np.outer(np.arange(6) == 2, [2, 3]))


def test_a_step_makes_no_tensor_like_the_table():
    table, optimizer = tf.Variable(tf.ones([1009, 2])), tf.optimizers.SGD(clipnorm=1.0)

    @tf.function
    def step(ids):
        with tf.GradientTape() as tape:
            loss = tf.function(in_loop)(table, ids[:2]), tf.gather(table, ids)
        optimizer.apply([tape.gradient(loss, table)], [table])

    graph = step.get_concrete_function(tf.constant(IDS)).graph
    large = {op.type for op in graph.get_operations() for x in op.outputs if x.shape == [1009, 2]}
    assert not large


def test_a_step_updates_each_of_several_tables_in_place():
    tables, optimizer = [tf.Variable(tf.ones([5000, 4])) for _ in range(3)], tf.optimizers.SGD(0.5)

    @tf.function
    def step(ids):
        with tf.GradientTape() as tape:
            loss = [tf.gather(table, ids) for table in tables]
        optimizer.apply(tape.gradient(loss, tables), tables)
        return ids

    ids = tf.constant(IDS)
    assert step(ids).numpy().tolist() == IDS
    assert step.get_concrete_function(ids).explain().count("updated in place") == 3
    with pytest.raises(tf.errors.InvalidArgumentError):
        step(ids * 2000)
    for table in tables:
        close(table[:5, 0], [1, 0.5, 1, 1, 0])


def gradient_for(source, f):
    with tf.GradientTape() as tape:
        tape.watch(source)
        y = f(source)
    return tape.gradient(y, source)


@pytest.mark.parametrize(
    "square",
    [
        tf.function(lambda g: g * g),
        lambda g: tf.identity(g) ** 2,
        lambda g: tf.cond(g.values[0, 0] > 0, lambda: g, lambda: g) ** 2,
        lambda g: tf.while_loop(lambda i, x: i < 1, lambda i, x: (i + 1, x * x), (0, g))[1],
    ],
)
def test_a_tape_follows_watched_slices_that_are_taken_apart(mode, square):
    table = tf.Variable(TABLE)
    got = mode(lambda: gradient_for(gradient_of(table), lambda g: square(g) + g))()
    close(got, 2 * dense_gradient() + 1)


def test_slices_outlive_a_trace_that_watched_them():
    slices = gradient_of(tf.Variable(TABLE))
    close(tf.function(lambda: gradient_for(slices, tf.square))(), 2 * dense_gradient())
    close(slices * 2, 2 * dense_gradient())


def test_slices_as_a_primal():
    slices = gradient_of(tf.Variable(TABLE))
    with tf.autodiff.ForwardAccumulator(slices, tf.ones(TABLE.shape)) as forward:
        y = slices * slices
    close(forward.jvp(y), 2 * dense_gradient())
