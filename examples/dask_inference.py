"""Runs one model over many batches, on the worker processes of a Dask cluster.

    python examples/dask_inference.py [--scheduler ADDRESS]

It needs `dask[distributed]`. Without an address, it starts two workers on this machine.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np
from dask.distributed import Client

import tracefn as tf


class Network(tf.Module):
    """Two dense layers, from 16 features to the logits of 4 classes."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden = tf.Variable(tf.random.stateless_normal([16, 64], [1, 0], stddev=0.25))
        self.output = tf.Variable(tf.random.stateless_normal([64, 4], [2, 0], stddev=0.125))

    @tf.function(input_signature=[tf.TensorSpec([None, 16])])
    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        """The logits for each row."""
        return tf.nn.relu(x @ self.hidden) @ self.output


def connect(address: str | None = None) -> Any:
    """A client of the scheduler at `address`, or of a new cluster that only this machine sees."""
    if address is not None:
        return Client(address)
    return Client(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        env={"TRACEFN_NUM_THREADS": "1"},  # The workers share this machine's cores.
    )


def predict(batch: Any, network: Network) -> tf.Tensor:
    """The chance of each class, for each row."""
    return tf.nn.softmax(network(batch))


def predict_all(client: Any, network: Network, batches: Sequence[Any]) -> tf.Tensor:
    """As `predict` on all the batches together."""
    # Each worker gets the network once, and so traces it once.
    [remote] = client.scatter([network], broadcast=True, hash=False)
    return tf.concat(client.gather(client.map(predict, batches, network=remote)), axis=0)


def main() -> None:
    """Compares the cluster's result with this process's."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="that of a running cluster")
    address = parser.parse_args().scheduler
    network = Network()
    rows = np.random.default_rng(0).normal(size=(10_000, 16)).astype(np.float32)
    with connect(address) as client:
        chances = predict_all(client, network, np.array_split(rows, 12))
    difference = tf.reduce_max(tf.abs(chances - predict(rows, network)))
    print(f"{len(chances)} rows; largest difference from one process: {difference:.1e}")


if __name__ == "__main__":
    main()
