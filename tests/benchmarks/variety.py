"""Other sizes and other kinds of program, to show whether the speed is general."""

import functools

import numpy as np
import workloads
from workloads import Workload, adam_step, sampler

VARIETY = {}
workload = functools.partial(workloads.workload, into=VARIETY)


def resized(name, build, flops, **sizes):
    VARIETY[name] = Workload(functools.partial(build, **sizes), flops)


resized("mlp_odd", workloads.mlp, 2 * 37 * 62693, batch=37, sizes=(301, 173, 59, 7))
resized("mlp_batched", workloads.mlp, 2 * 256 * 512 * 1306, batch=256)
resized("matmul_odd", workloads.matmul, 2 * 517 * 1031 * 263, m=517, k=1031, n=263)
resized("matmul_narrow", workloads.matmul, 2 * 8192 * 256 * 5, m=8192, k=256, n=5)
resized("lstm_batched", workloads.lstm, 2 * 50 * 24 * 168 * 512, steps=50, batch=24)
resized("norm_narrow", workloads.norm_softmax, 0, rows=40000, columns=10)
resized("resnet_odd", workloads.resnet_blocks, 2 * 8 * 13**2 * 9e4, side=13, width=100)
resized("transformer_short", workloads.transformer, 2 * 38 * 384 * 4646, tokens=19, depth=2)


@workload(flops=2 * 512 * 24 * 33 * 20)
def matmul_batched(tf):
    sample = sampler(tf)
    return lambda a, b: tf.matmul(a, b), (sample(512, 24, 33), sample(512, 33, 20))


@workload
def matmul_float64(tf):
    sample = sampler(tf, lambda x: tf.constant(x, tf.float64))
    return lambda a, b: tf.matmul(a, b), (sample(400, 400), sample(400, 400))


@workload
def heat_stencil(tf, side=256):
    def f(u, steps):
        for _ in tf.range(steps):
            around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
            u = tf.pad(0.2 * (u[1:-1, 1:-1] + around), [[1, 1], [1, 1]])
            u = tf.reshape(u, [side, side])
        return u

    return f, (sampler(tf)(side, side, scale=1), tf.constant(40))


@workload
def conjugate_gradient(tf, size=200):
    rng = np.random.default_rng(0)
    root = rng.standard_normal((size, size))

    def f(a, b):
        x, r, p = tf.zeros_like(b), b, b
        error = tf.reduce_sum(r * r)
        while error > 1e-16:
            q = tf.matmul(a, p)
            step = error / tf.reduce_sum(p * q)
            x, r = x + step * p, r - step * q
            previous, error = error, tf.reduce_sum(r * r)
            p = r + error / previous * p
        return x

    return f, (tf.constant(root @ root.T + 10 * np.eye(size)), tf.constant(root[:, :1]))


@workload
def mandelbrot(tf, side=128):
    def f(a, b):
        x, y, count = a, b, tf.zeros([side, side], tf.int32)
        for _ in tf.range(30):
            inside = x * x + y * y < 4.0
            x, y = tf.where(inside, x * x - y * y + a, x), tf.where(inside, 2 * x * y + b, y)
            count += tf.cast(inside, tf.int32)
        return tf.reduce_sum(count, 0)

    grid = np.mgrid[-2 : 1 : side * 1j, -1 : 1 : side * 1j].astype(np.float32)
    return f, tuple(map(tf.constant, grid))


@workload
def n_body(tf, bodies=700):
    def f(places, masses):
        apart = places[None] - places[:, None]
        pull = masses * tf.math.rsqrt(tf.reduce_sum(apart * apart, -1) + 0.01) ** 3
        return tf.reduce_sum(apart * pull[:, :, None], 1)

    sample = sampler(tf)
    return f, (sample(bodies, 3, scale=1), tf.abs(sample(bodies)))


@workload
def k_means(tf, points=5000, clusters=30, features=16):
    def f(x, centres):
        nearest = tf.argmin(tf.reduce_sum(tf.square(x[:, None] - centres), -1), 1)
        sums = tf.math.unsorted_segment_sum(x, nearest, clusters)
        return sums / tf.math.unsorted_segment_sum(tf.ones([points, 1]), nearest, clusters)

    x = sampler(tf)(points, features, scale=1)
    return f, (x, x[:clusters])


@workload(converts=False)
def rnn_train(tf, steps=40, batch=16, features=24, hidden=96):
    variable = sampler(tf, tf.Variable)
    inward, around = variable(features, hidden), variable(hidden, hidden)
    bias, head = variable(hidden), variable(hidden, 10)

    def logits(xs):
        h = tf.zeros([batch, hidden])
        for t in tf.range(steps):
            # XLA needs a bound on the iterations whose values it keeps.
            tf.autograph.experimental.set_loop_options(maximum_iterations=steps)
            h = tf.tanh(tf.matmul(xs[t], inward) + tf.matmul(h, around) + bias)
        return tf.matmul(h, head)

    labels = tf.constant(np.arange(batch, dtype=np.int32) % 10)
    step = adam_step(tf, [inward, around, bias, head], logits)
    return step, (sampler(tf)(steps, batch, features, scale=1), labels)


@workload(converts=False)
def embedding_train(tf, words=50000, width=64, batch=512):
    table = sampler(tf, tf.Variable)(words, width, scale=0.3)

    def step(pairs, related):
        rows = tf.gather(table, pairs)
        with tf.GradientTape() as tape:
            tape.watch(rows)
            scores = tf.reduce_sum(rows[:, 0] * rows[:, 1], -1)
            loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(related, scores))
        table.scatter_nd_add(pairs[:, :, None], -1.0 * tape.gradient(loss, rows))
        return loss

    pairs = np.random.default_rng(0).integers(words, size=(batch, 2), dtype=np.int32)
    return step, (tf.constant(pairs), tf.constant(np.arange(batch, dtype=np.float32) % 2))


# Engines draw different numbers, so only the estimates can agree.
@workload(converts=False, tolerance=0.05)
def metropolis(tf, chains=32):
    def f(x, steps):
        squares = tf.zeros([chains])
        for _ in tf.range(steps):
            proposal = x + 2.0 * tf.random.normal([chains])
            accept = tf.random.uniform([chains]) < tf.exp(0.5 * (x * x - proposal * proposal))
            x = tf.where(accept, proposal, x)
            squares += x * x
        return tf.reduce_mean(squares) / tf.cast(steps, tf.float32)

    return f, (tf.zeros([chains]), tf.constant(1000))


@workload(converts=False)
def training_loop(tf, rows=4000, batch=8, features=20):
    variable = sampler(tf, tf.Variable)
    weights, bias = variable(features, 1), variable(1)

    def epoch(x, y):
        total = 0.0
        for start in tf.range(0, rows, batch):
            # XLA does not finish compiling `x[start : start + batch]`.
            inputs, labels = [tf.slice(z, [start, 0], [batch, z.shape[1]]) for z in (x, y)]
            with tf.GradientTape() as tape:
                logits = tf.matmul(inputs, weights) + bias
                loss = tf.reduce_mean(tf.square(tf.sigmoid(logits) - labels))
            slope, shift = tape.gradient(loss, [weights, bias])
            weights.assign_sub(0.01 * slope)
            bias.assign_sub(0.01 * shift)
            total += loss
        return total

    x = sampler(tf)(rows, features, scale=1)
    return epoch, (x, tf.cast(x[:, :1] > 0, tf.float32))


@workload(converts=False)
def running_counts(tf, events=5000):
    seen, large = tf.Variable(0.0), tf.Variable(0)

    def f(values):
        for value in values:
            seen.assign(0.99 * seen + value)
            if value > 1.0:
                large.assign_add(1)
        return seen + tf.cast(large, tf.float32)

    return f, (sampler(tf)(events, scale=1),)
