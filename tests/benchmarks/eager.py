"""Times eager ops on small arrays, beside NumPy.

tools/python tests/benchmarks/eager.py
"""

import timeit

import numpy as np
from timing import figure, table

import tracefn

# tracefn's statement, and NumPy's if it is not the same with `np` for `tf`.
CASES = [
    ("x + y", None),
    ("x * 2.0", None),
    ("tf.exp(x)", None),
    ("tf.where(mask, x, y)", None),
    ("tf.nn.relu(x)", "np.maximum(x, 0)"),
    ("tf.reduce_sum(x)", "x.sum()"),
    ("tf.reduce_mean(x, 1)", "x.mean(1)"),
    ("tf.argmax(x, 1)", "x.argmax(1)"),
    ("tf.matmul(x, y)", None),
    ("tf.reshape(x, [2, 8])", "x.reshape([2, 8])"),
    ("tf.expand_dims(x, 0)", None),
    ("tf.transpose(x)", None),
    ("tf.transpose(x)", "x.T"),
    ("tf.concat([x, y], 0)", "np.concatenate([x, y], 0)"),
    ("tf.stack([x, y])", None),
    ("tf.cast(x, tf.int32)", "x.astype(np.int32)"),
    ("tf.zeros([4, 4])", None),
    ("tf.range(5)", "np.arange(5)"),
    ("tf.gather(x, rows)", "x.take(rows, 0)"),
    ("x[1]", None),
    ("x[1, 2]", None),
    ("x[1:3, ::2]", None),
    ("v + x", None),
    ("v.assign_add(x)", "np.add(v, x, v)"),
]


def best_seconds(statements):
    """Takes turns between pairs of a statement and its names, which evens out any noise."""
    timers = [timeit.Timer(statement, globals=names) for statement, names in statements]
    rounds = [[timer.timeit(1000) / 1000 for timer in timers] for _ in range(15)]
    return np.min(rounds, 0)


def main():
    x = np.arange(16, dtype=np.float32).reshape(4, 4)
    arrays = {"x": x, "y": x.T.copy(), "mask": x > 5, "rows": np.array([2, 0])}
    ours = {name: tracefn.constant(array) for name, array in arrays.items()}
    ours |= {"tf": tracefn, "v": tracefn.Variable(x)}
    theirs = arrays | {"np": np, "v": x.copy()}
    rows = []
    for statement, other in CASES:
        other = other or statement.replace("tf.", "np.")
        pairs = [(other, theirs), (statement, ours)]
        want, got = (eval(*pair) for pair in pairs)
        np.testing.assert_allclose(got, want, rtol=1e-5)
        times = best_seconds(pairs)
        cells = [figure(times[1], 1e9), f"`{other}`", figure(times[0], 1e9)]
        rows.append([f"`{statement}`", *cells, figure(times[1] / times[0])])
    print(table(["tracefn", "ns", "NumPy", "ns", "Ratio"], rows))


if __name__ == "__main__":
    main()
