"""vectorized_map and Jacobians. rules_test.py has the batching rule of each op."""

from tests.interop.rows import Bad, Row


def halved(tf, x):
    """Halves `x` until it is small, which takes each row its own number of steps."""
    return tf.while_loop(lambda t: tf.reduce_sum(t * t) > 0.5, lambda t: [t / 2], [x])[0]


def jacobian(tf, method, function, x, **options):
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = function(x)
    return getattr(tape, method)(y, x, **options)


ROWS = [
    Row("tf.vectorized_map(lambda t: tf.tanh(tf.matmul(t, w23)), x422)", skip="nothing"),
    Row("tf.vectorized_map(lambda t: {'a': t[0] * t[1], 'b': y2 * 2}, (x32, z12))", skip="nothing"),
    Row(
        "tf.vectorized_map(lambda t: tf.cond(t > 0, lambda: tf.sqrt(t), lambda: t * y), x5)",
        skip="nothing second import",
    ),
    Row(
        "tf.vectorized_map(lambda t: halved(tf, t), x42)",
        skip="ranks gradient import",
        halved=halved,
    ),
    Row(
        "jacobian(tf, 'jacobian', lambda t: tf.sin(tf.matmul(t, w24)), x12)",
        skip="nothing",
        jacobian=jacobian,
    ),
    Row(
        "jacobian(tf, 'batch_jacobian', lambda t: tf.sin(tf.matmul(t, w23)), x42, parallel_iterations=2)",
        skip="ranks gradient import",
        jacobian=jacobian,
    ),
    Bad("tf.vectorized_map(lambda t: tf.unique(t)[0], x23, fallback_to_while_loop=False)"),
]
