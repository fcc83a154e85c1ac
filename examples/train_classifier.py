"""Trains a small network to tell three spirals apart.

Run it with: tools/python examples/train_classifier.py
"""

from __future__ import annotations

from typing import Any

import numpy as np

import tracefn as tf

CLASSES = 3
STEPS = 600


def spirals(count: int, seed: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Noisy points on the spirals, and the spiral of each."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(CLASSES, size=count)
    radius = rng.uniform(0.1, 1, count)
    angle = 2 * np.pi * labels / CLASSES + 5 * radius + rng.normal(0, 0.2, count)
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
    return tf.constant(points, tf.float32), tf.constant(labels)


class Network(tf.Module):
    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        self.layers = [
            (tf.Variable(tf.random.normal([a, b], stddev=(2 / a) ** 0.5)), tf.Variable(tf.zeros(b)))
            for a, b in zip(sizes, sizes[1:], strict=False)
        ]

    @tf.function
    def __call__(self, x: Any) -> Any:
        for weights, bias in self.layers[:-1]:
            x = tf.nn.relu(x @ weights + bias)
        weights, bias = self.layers[-1]
        return x @ weights + bias


def main() -> None:
    tf.random.set_seed(0)
    network = Network([2, 32, 32, CLASSES])
    optimizer = tf.optimizers.Adam(0.01)

    @tf.function
    def step(points: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, network(points))
            loss = tf.reduce_mean(losses)
        variables = network.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        return loss

    training = spirals(600, seed=1)
    for number in range(STEPS):
        loss = step(*training)
        if number % 100 == 0:
            print(f"step {number}: loss {loss:.4f}")

    points, labels = spirals(1000, seed=2)
    is_right = tf.argmax(network(points), axis=1) == labels
    print(f"accuracy on held-out points: {tf.reduce_mean(tf.cast(is_right, tf.float32)):.3f}")


if __name__ == "__main__":
    main()
