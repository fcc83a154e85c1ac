"""A user's program, for mypy to check and not to run.

Each `type: ignore` marks a mistake that mypy must find: it reports one that is not needed.
"""

from __future__ import annotations

import numpy as np

import tracefn as tf


class Layer(tf.Module):
    def __init__(self) -> None:
        super().__init__()
        self.w = tf.Variable(tf.ones([2, 2]))

    @tf.function(input_signature=[tf.TensorSpec([None, 2])])
    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(x @ self.w + 1)

    @staticmethod
    @tf.function
    def double(x: tf.Tensor) -> tf.Tensor:
        return 2 * x


def right(layer: Layer) -> float:
    with tf.GradientTape() as tape, tf.device("/CPU:0"):
        loss = tf.reduce_sum(layer(np.ones([1, 2], np.float32)) ** 2)
    tf.optimizers.Adam().apply(tape.gradient(loss, layer.variables), layer.variables)
    layer.w[0].assign([1, 2])
    tf.export_graph_def(Layer.double.get_concrete_function(loss), "double.pb")
    rank: int | None = loss.shape.rank
    return float(loss) + float(np.asarray(loss).sum() + np.from_dlpack(loss).sum()) + (rank or 0)


def wrong(layer: Layer, x: tf.Tensor) -> None:
    tf.matmul(x)  # type: ignore[call-arg]
    tf.tanh(x).nunpy()  # type: ignore[attr-defined]
    tf.nn.rellu(x)  # type: ignore[attr-defined]
    tf.nn.build.relu(x)  # type: ignore[attr-defined]
    (x + layer.w).assign(1)  # type: ignore[attr-defined]
    layer.__call__.get_concrete(x)  # type: ignore[attr-defined]
    tf.export_graph_def(Layer.double, "double.pb")  # type: ignore[arg-type]
    tf.function(Layer.double, autograph="no")  # type: ignore[call-overload]
