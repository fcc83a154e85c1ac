"""Branches, loops, TensorArrays, tapes and nests."""

from typing import Any

from tests.interop.rows import V1, Bad, Row

ARRAY = "tf.TensorArray(x.dtype, 3)"


def taped(tf: Any, method: str, function: Any, source: Any, *more: Any, **options: Any) -> Any:
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(source)
        target = function(source)
    return getattr(tape, method)(target, source, *more, **options)


def custom(tf: Any, value: Any) -> Any:
    return tf.custom_gradient(lambda t: (tf.round(t), lambda g: g * t))(value)


def checked(tf: Any, value: Any) -> Any:
    """`value` doubled, by code that has an effect."""
    with tf.control_dependencies([tf.debugging.assert_less(value, 99.0)]):
        return value * 2


def switch_n(tf: Any, value: Any, index: Any) -> Any:
    """What TensorFlow makes of a `switch_case` when it lowers a graph."""
    graph = tf.compat.v1.get_default_graph()
    count = {"num_outs": tf.compat.v1.AttrValue(i=3)}
    arms = graph.create_op("_SwitchN", [value, index], name="arms", attrs=count).outputs
    return tf.raw_ops.Merge(inputs=[arm * (n + 2.0) for n, arm in enumerate(arms)])


def scoped(tf: Any, value: Any) -> Any:
    with tf.init_scope():
        is_eager = tf.executing_eagerly()
    return value * float(is_eager)


ROWS = [
    Row("tf.cond(x > 0, lambda: x3 * x, lambda: tf.sin(x3 + x))"),
    Row("tf.cond(p, lambda: {'a': x2, 'b': [y]}, lambda: {'a': -x2, 'b': [y * y]})"),
    Bad("tf.cond(p, lambda: x2)"),
    Bad("tf.cond(p, x2, y2)"),
    Row("tf.case([(x > 9, lambda: y2), (x > -9, lambda: y2 * x)], lambda: -y2)"),
    Row("tf.case([(x > 9, lambda: y2), (x < -9, lambda: -y2)], lambda: y2 * x, exclusive=True)"),
    Bad("tf.case([(x < 9, lambda: y2), (x > -9, lambda: y2)], lambda: y2, exclusive=True)"),
    Row("[tf.switch_case(n, [lambda: x2, lambda: x2 * x2, lambda: -x2]) for n in (i, i - 5)]"),
    Row("tf.switch_case(i + 1, {0: lambda: x2, 1: lambda: x2 * x2}, lambda: tf.exp(x2))"),
    Bad("tf.switch_case(i, {0: lambda: x2, 2: lambda: x2})"),
    Bad("tf.switch_case(x, [lambda: x2])"),
    Row(
        "tf.while_loop(lambda n, t: n < 3, lambda n, t: (n + 1, tf.sin(t) * x2), (0, x2))",
        skip="second",
    ),
    Row(
        "tf.while_loop(lambda t: True, lambda t: [t * x2], [x2], maximum_iterations=i + 1)",
        skip="second",
    ),
    Bad("tf.while_loop(lambda t: t < 3, lambda t: [t + 1], [])"),
    Row(
        "tf.map_fn(lambda t: t * y2, x32), tf.map_fn(lambda t: t[0] * t[1], (x32, z3), fn_output_signature=x32.dtype)",
        skip="second",
    ),
    Row("tf.map_fn(lambda t: (t > 0, tf.argmax(t)), x32, (tf.bool, tf.int64))", skip="gradient"),
    Bad("tf.map_fn(lambda t: t, x)"),
    Bad("tf.map_fn(lambda t: t[0], (x32, y22), fn_output_signature=tf.float32)"),
    Row(
        "tf.scan(lambda a, b: a * b, x32), tf.scan(lambda a, b: tf.sin(a + b), x32, y2, reverse=True)",
        skip="second",
    ),
    Row(
        "tf.foldl(lambda a, b: a * b + 1, x32), tf.foldr(lambda a, b: a * 2 + b, x32, y2)",
        skip="second",
    ),
    Row("tf.foldl(lambda a, b: a * 2 + b, np.int32([1, 2]), 5)"),
    Row(
        f"{ARRAY}.write(0, x).write(2, y).write(1, x).stack()",
        "float32 int64 bool string",
        skip="second",
    ),
    Row(
        f"{ARRAY}.unstack(y32).read(i), {ARRAY}.unstack(y32).gather([2, 0]), {ARRAY}.size()",
        skip="second",
    ),
    Row(f"{ARRAY}.scatter([2, 0, 1], y322).concat()", skip="second"),
    Row("tf.TensorArray(tf.float32, 0, True).write(0, x2).write(1, y2).stack()", skip="second"),
    Row("tf.TensorArray(tf.float32, 0, element_shape=[2]).stack()"),
    Bad(f"{ARRAY}.write(3, x)"),
    Bad(f"{ARRAY}.write(0, x).read(3)"),
    Bad(f"{ARRAY}.write(0, i)"),
    Bad(f"{ARRAY}.write(0, x).write(1, y2)"),
    Row("taped(tf, 'gradient', lambda t: [t * t, tf.sin(t)], x3, [y3, z3])", taped=taped),
    Row("taped(tf, 'gradient', lambda t: y3 * 2, x3, unconnected_gradients='zero')", taped=taped),
    Row(
        "taped(tf, 'jacobian', lambda t: tf.sin(t @ y32), x23)", skip="gradient import", taped=taped
    ),
    Row(
        "taped(tf, 'batch_jacobian', lambda t: tf.sin(t @ y32), x23)",
        skip="gradient import",
        taped=taped,
    ),
    Bad("taped(tf, 'batch_jacobian', lambda t: t[:1], x23)", taped=taped),
    Bad("taped(tf, 'gradient', lambda t: t, x3, unconnected_gradients='one')", taped=taped),
    Row("custom(tf, x3 * y3)", skip="second", custom=custom),
    Row("tf.nest.map_structure(tf.add, {'b': x2, 'a': (y,)}, {'a': (y,), 'b': x2})"),
    Row("tf.nest.pack_sequence_as({'b': 0, 'a': [0]}, tf.nest.flatten([[x], y2]))['b']"),
    Bad("tf.nest.assert_same_structure([x, y], [x])"),
    Bad("tf.nest.assert_same_structure([x], (x,))"),
    Bad("tf.nest.pack_sequence_as([0, 0], [x])"),
    Row("tf.nest.assert_same_structure([x, {'a': y}], [y, {'a': 1}]), x"),
    Row("tf.constant([tf.nest.is_nested(a) for a in ([], (x,), {}, 'ab', x2, range(2), {1})])"),
    # With an effect inside, a branch, a loop or a call is another op.
    *(
        Row(code, skip="second", checked=checked)
        for code in (
            "tf.cond(p, lambda: checked(tf, x2), lambda: -checked(tf, x2))",
            "tf.switch_case(i, [lambda: checked(tf, x2), lambda: -checked(tf, x2)])",
            "tf.while_loop(lambda n, t: n < 3, lambda n, t: (n + 1, checked(tf, t)), (i, x2))",
            "tf.function(lambda t: checked(tf, t), autograph=False)(x2)",
        )
    ),
    Row("tf.function(lambda a, b: tf.sin(a) * b, autograph=False)(x2, y)"),
    V1("tf.cond(p, lambda: x2 * 2, lambda: -y2)", holds="Switch Merge"),
    V1(
        "tf.while_loop(lambda n, t: n < 5, lambda n, t: (n + 1, t * y2), (i, x2))",
        holds="Enter Exit LoopCond NextIteration",
    ),
    V1("switch_n(tf, x2, i)", holds="_SwitchN", switch_n=switch_n),
    # Code on the host.
    Row("tf.py_function(lambda t: t * t, [x3], x3.dtype)", skip="import export second"),
    Row("tf.numpy_function(np.cumsum, [x3], x3.dtype)", skip="import export gradient"),
    Row("tf.print('x is', x3), x3 * 2"),
    # What is known while tracing.
    Row("scoped(tf, x3)", scoped=scoped),
    Row("tf.constant(tf.executing_eagerly() != tf.inside_function())"),
    Row("tf.constant([tf.is_tensor(a) for a in (x, 1, np.ones(2), [x])])"),
    Row("tf.constant([tf.is_symbolic_tensor(a) == tf.inside_function() for a in (x, 1 + x)])"),
    Row("tf.constant(tf.get_static_value(tf.constant([1, 2]))) * i"),
    Row("[tf.zeros([], tf.as_dtype(a)) for a in ('half', 3, np.int8, float, tf.bool)]"),
]
