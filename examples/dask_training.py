"""Trains a model on data that is spread over the worker processes of a Dask cluster.

    python examples/dask_training.py [--scheduler ADDRESS]

At each step, the workers take the gradient on their shards, and this process applies the sum.
It needs `dask[distributed]`. Without an address, it starts two workers on this machine.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np
from dask_inference import connect

import tracefn as tf

STEPS = 40


class Regression(tf.Module):
    """Two dense layers, from 8 features to one number."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden = tf.Variable(tf.random.stateless_normal([8, 32], [1, 0], stddev=0.3))
        self.output = tf.Variable(tf.zeros([32, 1]))

    @tf.function(reduce_retracing=True)
    def loss_and_gradients(self, weights: Sequence[tf.Tensor], x: Any, y: Any) -> list[tf.Tensor]:
        """With these weights, the sum of the squared errors and then its gradients."""
        for variable, value in zip(self.variables, weights, strict=True):
            variable.assign(value)
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(tf.tanh(x @ self.hidden) @ self.output - y))
        return [loss, *tape.gradient(loss, self.variables)]


def on_shard(shard: tuple[Any, Any], model: Regression, weights: Sequence[tf.Tensor]) -> Any:
    """One worker's part of a step."""
    return model.loss_and_gradients(weights, *shard)


def train(client: Any, model: Regression, shards: list[tuple[Any, Any]], steps: int) -> list[float]:
    """Updates `model`, and returns the mean loss before each step."""
    optimizer = tf.optimizers.Adam(0.03)
    count = sum(len(x) for x, _ in shards)
    # The data and a replica of the model stay on the workers. Only weights and gradients travel.
    remote_shards = client.scatter(shards, hash=False)
    [replica] = client.scatter([model], broadcast=True, hash=False)
    losses = []
    for _ in range(steps):
        weights = [variable.read_value() for variable in model.variables]
        parts = client.gather(client.map(on_shard, remote_shards, model=replica, weights=weights))
        loss, *gradients = (tf.add_n(each) / count for each in zip(*parts, strict=True))
        optimizer.apply(gradients, model.variables)
        losses.append(float(loss))
    return losses


def make_data(count: int) -> tuple[Any, Any]:
    """Rows of features, and the number to learn from each."""
    x = np.random.default_rng(0).normal(size=(count, 8)).astype(np.float32)
    return x, np.sin(x[:, :1]) + 0.5 * x[:, 1:2]


def main() -> None:
    """Trains on four shards."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="that of a running cluster")
    address = parser.parse_args().scheduler
    x, y = make_data(4000)
    shards = list(zip(np.array_split(x, 4), np.array_split(y, 4), strict=True))
    with connect(address) as client:
        losses = train(client, Regression(), shards, STEPS)
    print(f"loss {losses[0]:.4f} at first, and {losses[-1]:.4f} after {STEPS} steps")


if __name__ == "__main__":
    main()
