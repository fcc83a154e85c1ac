"""Functions with custom gradients, written once for either `tf`. Each rule is not the true one."""

import numpy as np

X = np.array([0.4, -1.3, 2.2], np.float32)


def _rules(tf, root):
    @tf.custom_gradient
    def rounded(x):
        return tf.round(x), lambda dy: dy

    @tf.custom_gradient
    def keeps(x):
        inner = tf.sin(x)
        return inner + 1, lambda dy: dy * inner * x

    @tf.custom_gradient
    def dense(x):
        def backward(dy, variables):
            return 2 * dy * root.w, [tf.reduce_sum(3 * dy * x)]

        return x * root.w, backward

    @tf.custom_gradient
    def several(x, y, n):
        return (x + y, x * y, n + 1), lambda a, b, _: (tf.concat([a[1:], b[:1]], 0), None, None)

    @tf.custom_gradient
    def twice(x):
        return tf.square(x), lambda dy: dy * keeps(x)

    @tf.custom_gradient
    def branches(x):
        return x + 0, lambda dy: tf.cond(x[0] > 0, lambda: dy * x, lambda: -dy)

    @tf.custom_gradient
    def loops(x):
        def backward(dy):
            return tf.while_loop(lambda i, g: i < 2, lambda i, g: (i + 1, g * x), (0, dy))[1]

        return x + 0, backward

    outside = tf.constant([5.0, 6.0, 7.0])
    return {
        "straight": lambda x: 3 * rounded(x) * x,
        "forward_values": lambda x: keeps(keeps(x)),
        "variable": lambda x: tf.sin(dense(x)),
        "captured_tensor": tf.custom_gradient(lambda x: (x * x, lambda dy: dy * outside * x)),
        "several_results": lambda x: several(x * x, x, tf.size(x))[0] * x,
        "rule_in_a_rule": lambda x: twice(x),
        "branch_in_a_rule": lambda x: branches(x) * x,
        "loop_in_a_rule": lambda x: loops(x) * x,
    }


def _places(tf):
    def loop(f):
        return lambda x: tf.while_loop(
            lambda i, y: i < tf.size(x) - 1,
            lambda i, y: (i + 1, tf.ensure_shape(f(y), x.shape) / 2),
            (0, x),
        )[1]

    def branch(f):
        return lambda x: tf.cond(x[0] > 0, lambda: f(x), lambda: -f(x * 2))

    def call(f):
        inner = tf.function(f, autograph=False)
        return lambda x: inner(x) + inner(x / 2)

    return {"call": call, "branch": branch, "loop": loop, "all": lambda f: loop(branch(call(f)))}


RULES = (
    "straight forward_values variable captured_tensor several_results rule_in_a_rule "
    "branch_in_a_rule loop_in_a_rule"
).split()
NAMES = RULES + [
    f"{rule} in {place}"
    for rule in ("forward_values", "variable")
    for place in ("call", "branch", "loop", "all")
]
# TensorFlow cannot save a rule that gets its variable through a branch or a loop.
NOT_SAVED_AGAIN = [f"variable in {place}" for place in ("branch", "loop", "all")]


def model(tf, name):
    """A module with the variable `w` and the function `f`, of a vector of any length."""
    root = tf.Module()
    root.w = tf.Variable(1.5)
    rule, _, place = name.partition(" in ")
    f = _rules(tf, root)[rule]
    f = _places(tf)[place](f) if place else f
    root.f = tf.function(lambda x: f(x), [tf.TensorSpec([None])], autograph=False)
    return root


def derivatives(tf, f, variables=(), second=True):
    """The result, its gradients, and the gradients of the first of those."""
    x = tf.constant(X)
    sources, zero = [x, *variables], tf.UnconnectedGradients.ZERO

    def first():
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x)
        return [y, *tape.gradient(y, sources, unconnected_gradients=zero)]

    if second:
        with tf.GradientTape() as tape:
            tape.watch(x)
            found = first()
        found += tape.gradient(found[1], sources, unconnected_gradients=zero)
    else:
        found = first()
    return [np.array(each.numpy()) for each in found]
