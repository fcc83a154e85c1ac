"""Shows that loops cost the same for each iteration, however many there are.

tools/python tests/benchmarks/scaling.py
"""

import numpy as np
from side_by_side import median_seconds

import tracefn as tf

WIDTH = 16
ROWS = tf.TensorSpec([None, WIDTH])
MIX = tf.constant(np.eye(WIDTH, dtype=np.float32) / 2)


def growing_array(rows):
    out = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
    for row in rows:
        out = out.write(out.size(), row * 2)
    return out.stack()


def recurrence(rows):
    state = tf.zeros([WIDTH])
    out = tf.TensorArray(tf.float32, size=tf.shape(rows)[0])
    for t in tf.range(tf.shape(rows)[0]):
        state = tf.tanh(tf.matmul(state[None], MIX)[0] + rows[t])
        out = out.write(t, state)
    return out.stack()


def recurrence_gradient(rows):
    with tf.GradientTape() as tape:
        tape.watch(rows)
        outputs = recurrence(rows)
    return tape.gradient(outputs, rows)


def main():
    counts = (1_000, 10_000, 100_000)
    print(f"| ns an iteration | {' | '.join(f'{n:,}' for n in counts)} |")
    print("|---|" + "--:|" * len(counts))
    for body in (growing_array, recurrence, recurrence_gradient):
        function = tf.function(body, input_signature=[ROWS])
        cells = []
        for count in counts:
            rows = tf.random.normal([count, WIDTH])
            seconds = median_seconds(lambda f=function, x=rows: f(x))
            cells.append(f"{seconds / count * 1e9:,.0f}")
        print(f"| `{body.__name__}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
