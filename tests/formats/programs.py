"""Writes a file in each stored format: tools/python tests/formats/programs.py FOLDER.

A release adds a folder beside this file, named after its version. None is ever written again.
"""

import pathlib
import sys
import tempfile
from typing import Any

import tracefn as tf


class Model(tf.Module):
    """Has a loop, a branch, a list, a call, a write, nested arguments and an asset."""

    def __init__(self, asset: pathlib.Path | None = None) -> None:
        self.weights = {"kernel": tf.Variable([[1.0, 2.0], [3.0, 4.0]], name="kernel")}
        self.calls = [tf.Variable(0, dtype=tf.int64, trainable=False)]
        self.words = asset and tf.saved_model.Asset(asset)

    @tf.function(input_signature=[tf.TensorSpec([None, 2]), tf.TensorSpec([], tf.int32)])
    def powers(self, x: Any, n: Any) -> Any:
        """The sums of x times the first n powers of the kernel, and whether n is even."""
        sums = tf.TensorArray(tf.float32, size=n)
        for i in tf.range(n):
            x = tf.matmul(x, self.weights["kernel"])
            sums = sums.write(i, tf.reduce_sum(x))
        if n % 2 == 0:
            word = tf.constant("even")
        else:
            word = tf.constant("odd")
        return {"sums": sums.stack(), "word": word}

    @tf.function
    def count(self, pair: Any, step: int = 2) -> Any:
        """Adds to `calls`."""
        return self.calls[0].assign_add(step), self.powers(*pair)["sums"]


def save_model(folder: pathlib.Path) -> None:
    """With the signature "serving_default"."""
    with tempfile.TemporaryDirectory() as scratch:
        asset = pathlib.Path(scratch, "words.txt")
        asset.write_text("one two\n")
        model = Model(asset)
        model.count((tf.ones([1, 2]), tf.constant(1)))
        tf.saved_model.save(model, folder, signatures=model.powers)


def training() -> tuple[Any, Any]:
    """A checkpoint, and a function that takes one step of Adam and gives the weight."""
    w, adam = tf.Variable([1.0, -2.0]), tf.optimizers.Adam(0.5)
    other = [
        tf.Variable(tf.zeros([2], dtype)) for dtype in (tf.string, tf.bool, tf.float16, tf.uint64)
    ]

    def step(gradient: list[float]) -> list[float]:
        adam.apply_gradients([(tf.constant(gradient), w)])
        return list(w.numpy())

    return tf.train.Checkpoint(w=w, adam=adam, other=other), step


def save_checkpoint(folder: pathlib.Path) -> str:
    """After one step."""
    checkpoint, step = training()
    step([4.0, -1.0])
    values = [b"", b"\xff\0a"], [True, False], [0.5, -3], [2**64 - 1, 7]
    for variable, value in zip(checkpoint.other, values, strict=True):
        variable.assign(tf.constant(value, variable.dtype))
    return str(checkpoint.save(folder / "step"))


if __name__ == "__main__":
    target = pathlib.Path(sys.argv[1])
    save_model(target / "model")
    save_checkpoint(target / "checkpoints")
    for name in ("graph.pb", "graph.pbtxt"):
        tf.export_graph_def(Model().powers.get_concrete_function(), target / name)
