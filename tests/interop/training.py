"""Trains a network for some steps and prints its losses: training.py MODULE NETWORK.

MODULE is tracefn or tensorflow.
"""

import importlib
import json
import sys

import numpy as np

STEPS = 20


def dense(tf, weight):
    layers = [(weight(a, b), weight(b)) for a, b in [(784, 256), (256, 256), (256, 10)]]

    def logits(x):
        for w, b in layers[:-1]:
            x = tf.nn.relu(x @ w + b)
        return x @ layers[-1][0] + layers[-1][1]

    return logits, layers, (128, 784)


def convolutional(tf, weight):
    layers = [(weight(3, 3, a, b), weight(b)) for a, b in [(3, 32), (32, 64), (64, 64)]]
    head = weight(4 * 4 * 64, 10)

    def logits(x):
        for w, b in layers:
            x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, w, 1, "SAME"), b))
            x = tf.nn.max_pool2d(x, 2, 2, "VALID")
        return tf.reshape(x, [x.shape[0], -1]) @ head

    return logits, [layers, head], (32, 32, 32, 3)


def losses(tf, network):
    rng = np.random.default_rng(0)

    def weight(*shape):
        scale = np.prod(shape[:-1]) ** -0.5 if len(shape) > 1 else 0.1
        return tf.Variable((rng.standard_normal(shape) * scale).astype(np.float32))

    logits, weights, shape = network(tf, weight)
    weights = tf.nest.flatten(weights)
    # With a tiny epsilon, Adam would turn the rounding error of a gradient near 0 into a full step.
    optimizer = tf.optimizers.Adam(1e-4, epsilon=1e-4)

    @tf.function
    def step(x, labels):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits(x)))
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss

    batch = rng.standard_normal(shape).astype(np.float32), np.arange(shape[0]) % 10
    return [float(step(*batch)) for _ in range(STEPS)]


if __name__ == "__main__":
    print(json.dumps(losses(importlib.import_module(sys.argv[1]), globals()[sys.argv[2]])))
