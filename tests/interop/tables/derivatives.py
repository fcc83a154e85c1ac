"""Forward mode, gradients without a tape, and the wrappers that change a gradient."""

from tests.interop.rows import Bad, Row, calls


def jvp(tf, function, x, tangent, **options):
    with tf.autodiff.ForwardAccumulator(x, tangent) as accumulator:
        y = function(x)
    return accumulator.jvp(y, **options)


def slope(tf, function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x)


def traced(tf, function, *arguments):
    return tf.function(function, autograph=False)(*arguments)


def powers(tf, x):
    return tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.sin(y) * x), (0, x))[1]


HELPERS = {"jvp": jvp, "slope": slope, "traced": traced, "powers": powers}
FORWARD = """
    jvp(tf, lambda a: tf.nn.softmax(a * a[0]), x23, y23)
    jvp(tf, lambda a: slope(tf, lambda b: tf.tanh(b) * b, a), x3, y3)
    jvp(tf, tf.stop_gradient, x3, y3, unconnected_gradients='zero')
"""
FROM_THE_GRAPH = """
    traced(tf, lambda a, b: tf.gradients([a * b, tf.sin(a)], [a, b], [b, None]), x3, y3)
    traced(tf, lambda a: tf.gradients((s := a * a) * a, [a, s], stop_gradients=s), x3)
    traced(tf, lambda a: tf.gradients(powers(tf, a), a), x3)
    traced(tf, lambda a: tf.hessians(tf.reduce_sum(tf.sin(a) * a[::-1]), a), x3)
"""
WRAPPERS = """
    tf.recompute_grad(lambda a, b: tf.tanh(a * b) * a)(x3, y3)
    tf.grad_pass_through(tf.round)(x3)
"""

ROWS = [
    *(Row(call, skip="second", **HELPERS) for call in calls(FORWARD)),
    *(Row(call, skip="gradient nothing static", **HELPERS) for call in calls(FROM_THE_GRAPH)),
    *(Row(call, skip="second", **HELPERS) for call in calls(WRAPPERS)),
    Bad("tf.autodiff.ForwardAccumulator([x3, x3], [y3, y3])"),
    Bad("traced(tf, lambda a: tf.gradients(a, a, [a, a]), x3)", **HELPERS),
]
