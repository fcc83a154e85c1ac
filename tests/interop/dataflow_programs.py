"""Control flow and state as TensorFlow writes them. Each takes `tf`, a matrix and a count."""

import random

import numpy as np

_rows = np.random.default_rng(0).uniform(-1, 1, (5, 3)).astype(np.float32)
FEEDS = [(_rows[:2], np.int32(0)), (_rows, np.int32(1)), (-_rows[:4], np.int32(4))]


def branch(tf, x, n):
    return tf.cond(n > 0, lambda: (tf.sin(x), n + 1), lambda: (x * x, n))


def branches_on_one_predicate(tf, x, n):
    p = n > 0
    y = tf.cond(p, lambda: x * 2, lambda: x + 1)
    inner = lambda: tf.cond(p, lambda: y * x, lambda: -y)  # noqa: E731
    return tf.cond(p, inner, lambda: tf.cond(n < 0, lambda: x, lambda: y - x))


def cases(tf, x, n):
    arms = [(n > 2, lambda: x * 3), (n > 0, lambda: x[:1])]
    return tf.case(arms, lambda: -x), tf.switch_case(n, [lambda: x, lambda: x * x, lambda: x + 2])


def loop(tf, x, n):
    return tf.while_loop(lambda y, i: i < n, lambda y, i: (tf.tanh(y) * x, i + 1), (x, 0))


def nested_loops(tf, x, n):
    def outer(y, i):
        inner = lambda z, j: (tf.cond(j > 0, lambda: z * x, lambda: tf.sin(z)), j + 1)  # noqa: E731
        return tf.while_loop(lambda _, j: j <= i, inner, (y, 0))[0] + 1, i + 1

    return tf.while_loop(lambda _, i: i < n, outer, (x, 0))


def loop_in_branch(tf, x, n):
    return tf.cond(n > 1, lambda: loop(tf, x, n)[0], lambda: x)


def growing_state(tf, x, n):
    shapes = (tf.TensorShape([None, 3]), tf.TensorShape([]))
    grow = lambda y, i: (tf.concat([y, y * 2], 0), i + 1)  # noqa: E731
    return tf.while_loop(lambda _, i: i < n, grow, (x[:1], tf.constant(0)), shapes)


def state_that_starts_empty(tf, x, n):
    def grow(y, i):
        return tf.concat([y, [tf.cond(i > 0, lambda: y[-1] * 2, lambda: x[0])]], 0), i + 1

    shapes = (tf.TensorShape([None, 3]), tf.TensorShape([]))
    return tf.while_loop(lambda _, i: i < n, grow, (tf.zeros([0, 3]), tf.constant(0)), shapes)


def rows(tf, x, n):
    mapped = tf.map_fn(lambda row: tf.foldl(lambda a, b: a * b + 1, row), x)
    return tf.scan(lambda a, b: tf.tanh(a + b), x) * mapped[:, None]


def growing_array(tf, x, n):
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True, clear_after_read=False)
    write = lambda a, i: (a.write(i, x * tf.cast(i, tf.float32)), i + 1)  # noqa: E731
    array, _ = tf.while_loop(lambda _, i: i <= n, write, (array, 0))
    return array.stack(), array.size(), array.read(n), array.gather([n, 0]), array.concat()


def scattered_array(tf, x, n):
    array = tf.TensorArray(tf.float32, 3, clear_after_read=False).scatter([2, 0], x[:2])
    parts = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, tf.shape(x)[0] - 1])
    return array.write(1, x[0] * 2).stack(), parts.read(1)


def checked(tf, x, n):
    with tf.control_dependencies([tf.compat.v1.assert_less(n, 9, data=[x])]):
        return x + 1


def own_gradient(tf, x, n):
    return tf.custom_gradient(lambda y: (tf.round(y), lambda grad: grad))(x)


def _with_gradient(program):
    def both(tf, x, n):
        y = tf.nest.flatten(program(tf, x, n))[0]
        return y, tf.convert_to_tensor(tf.gradients(y * y, x)[0])

    both.__name__ = program.__name__ + "_gradient"
    return both


def _random_program(seed):
    def program(tf, x, n):
        choose = random.Random(seed)

        def build(values, count, depth):
            a, b = choose.choice(values), choose.choice(values)
            kind = choose.choice(["cond", "cond", "loop", "pair"]) if depth else None
            deeper = lambda *more, k=count: build([*values, *more], k, depth - 1)  # noqa: E731
            if kind == "cond":
                test = choose.choice([count > 0, n > 1, tf.reduce_sum(a) > 0])
                c, d = tf.cond(test, lambda: (deeper(), a), lambda: (b, deeper()))
                return c - d
            if kind == "loop":
                step = lambda y, i: (tf.reshape(deeper(y, k=i), tf.shape(x)), i + 1)  # noqa: E731
                shapes = (tf.TensorShape([None, 3]), tf.TensorShape([]))
                return tf.while_loop(lambda _, i: i < count, step, (a, tf.constant(0)), shapes)[0]
            return deeper(deeper()) if kind else tf.sin(a + 2 * b)

        return build([x], n, 3)

    program.__name__ = f"random_{seed}"
    return program


# The rest is for TensorFlow 1 alone.


def hand_made_merge(tf, x, n):
    raw = tf.raw_ops
    arms = [raw.Switch(data=x, pred=tf.equal(n % 3, k))[1] * (k + 1.0) for k in range(3)]
    return list(raw.Merge(inputs=arms))


def result_inside_a_branch(tf, x, n):
    return tf.raw_ops.Switch(data=x, pred=n >= 0)[1]


def unsupported_arm_of_a_default(tf, x, n):
    training = tf.compat.v1.placeholder_with_default(False, [])
    return tf.cond(training, lambda: tf.math.real(tf.signal.rfft(x)), lambda: x)


def one_draw_for_two_results(tf, x, n):
    def draw():
        noise = tf.random.uniform([])
        return noise, noise * 2

    a, b = tf.cond(n > 0, draw, lambda: (1.0, 2.0))
    return b - 2 * a


def _updates(resource):
    def program(tf, x, n):
        raw, prefix = tf.raw_ops, "Resource" if resource else ""
        row, last = x[0], []

        def variable(value):
            made = tf.compat.v1.Variable(tf.zeros([3]), use_resource=resource)
            last.append(tf.compat.v1.assign(made, value))
            return made

        v, a, b = variable(row), variable(row * row), variable(tf.abs(row))
        ref = lambda each: each.handle if resource else each  # noqa: E731
        parts = {"indices": [2, 0], "updates": row[:2]}
        rates = {"var": ref(v), "lr": 0.5, "grad": row}
        steps = [
            ("ApplyGradientDescent", {"var": ref(v), "alpha": 0.1, "delta": row}),
            ("ApplyMomentum", rates | {"accum": ref(a), "momentum": 0.9, "use_nesterov": True}),
            ("ApplyAdagradV2", rates | {"accum": ref(b), "epsilon": 0.1}),
            (
                "ApplyRMSProp",
                rates | {"ms": ref(b), "mom": ref(a), "rho": 0.8, "momentum": 0.5, "epsilon": 0.1},
            ),
            (
                "ApplyAdam",
                rates
                | {"m": ref(a), "v": ref(b), "beta1_power": 0.5, "beta2_power": 0.7}
                | {"beta1": 0.6, "beta2": 0.8, "epsilon": 0.01},
            ),
            ("ScatterAdd", parts | {"resource" if resource else "ref": ref(v)}),
            ("ScatterNdUpdate", {"ref": ref(a), "indices": [[1]], "updates": row[:1]}),
        ]
        if resource:
            steps.append(("ApplyKerasMomentum", rates | {"accum": ref(a), "momentum": 0.9}))
        for op, arguments in steps:
            with tf.control_dependencies(last):
                last = [getattr(raw, prefix + op)(**arguments)]
        with tf.control_dependencies(last):
            add = lambda: tf.identity(tf.compat.v1.assign_add(b, row))  # noqa: E731
            return [v.read_value() + 0, a.read_value() + 0, tf.cond(n > 0, add, lambda: row)]

    program.__name__ = f"updates_{'resource' if resource else 'reference'}"
    return program


DIFFERENTIATED = [branch, branches_on_one_predicate, loop, nested_loops, loop_in_branch, rows]
_ANY_VERSION = [
    *DIFFERENTIATED,
    *[cases, growing_state, state_that_starts_empty, growing_array, scattered_array, checked],
    *map(_with_gradient, [branch, branches_on_one_predicate]),
    *map(_random_program, range(12)),
]
_FIRST = [
    *[hand_made_merge, result_inside_a_branch, unsupported_arm_of_a_default],
    *[one_draw_for_two_results, _updates(resource=False), _updates(resource=True)],
]
_SECOND = [
    _with_gradient(program)
    for program in [cases, loop, nested_loops, loop_in_branch, rows, growing_state, growing_array]
] + [_with_gradient(scattered_array), own_gradient]

# "lowered" is TensorFlow 2's control flow as freezing writes it, with Switch and Merge.
FILES = {
    f"{program.__name__}.{form}.pb": (form, program)
    for form, chosen in [
        ("v1", _ANY_VERSION + _FIRST),
        ("lowered", _ANY_VERSION),
        ("v2", _SECOND),
    ]
    for program in chosen
}
