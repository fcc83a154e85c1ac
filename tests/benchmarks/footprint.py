"""Measures what a new input shape costs, and the memory that two models take at their peak.

tools/python tests/benchmarks/footprint.py
"""

import ctypes
import pathlib
import re
import statistics
import subprocess
import sys
import types

import numpy as np
import workloads
from timing import figure, median_seconds, table, timed

import tracefn as tf

# The bytes of the largest set of activations that the model needs at once.
ACTIVATIONS = {
    "mobilenet": 4 * (224**2 * 3 + 112**2 * (32 + 64)),
    "transformer": 4 * 128 * 384 * (1 + 1 + 4 + 1),
}


def new_shapes():
    body, (x,) = workloads.mlp(tf)
    function = tf.function(body, input_signature=[tf.TensorSpec([None, x.shape[1]])])
    function(x), function(tf.tile(x, [2, 1]))
    extra = []
    for batch in range(3, 65):
        rows = tf.tile(x, [batch, 1])
        first = timed(lambda rows=rows: function(rows))[1]
        extra.append(first - median_seconds(lambda rows=rows: function(rows), 0))
    return statistics.median(extra), max(extra)


def resident(field):
    status = pathlib.Path("/proc/self/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", status)[1])


def peak_memory(name):
    """The bytes of the weights, and how far calls raise the process's peak above those."""
    tensors = []

    def constant(array):
        tensors.append(tf.constant(array))
        return tensors[-1]

    tf.function(lambda x: tf.matmul(x, x) + 1)(tf.ones([256, 256]))  # Starts the backend.
    counting = types.SimpleNamespace(**vars(tf) | {"constant": constant})
    body, (x,) = workloads.WORKLOADS[name].build(counting)
    weights = sum(4 * np.prod(tensor.shape) for tensor in tensors if tensor is not x)
    ctypes.CDLL(None).malloc_trim(0)  # Or freed memory would hide what is allocated next.
    pathlib.Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = resident("VmRSS")
    function = tf.function(body)
    for _ in range(5):
        function(x)
    return weights, resident("VmHWM") - before


def main():
    usual, worst = (figure(seconds, 1e3) for seconds in new_shapes())
    print(f"A new batch size for `mlp` costs {usual} ms more than a call; at worst, {worst} ms.\n")
    rows = []
    for name, activations in ACTIVATIONS.items():
        printed = subprocess.check_output([sys.executable, "-B", __file__, name])
        weights, more = map(int, printed.split())
        least = 2 * weights + activations
        sizes = [figure(size, 2**-20) for size in (weights, least, weights + more)]
        rows.append([f"`{name}`", *sizes, figure((weights + more) / least)])
    print(table(["MiB", "Weights", "With a packed copy and activations", "Peak", "Ratio"], rows))


if __name__ == "__main__":
    print(*peak_memory(sys.argv[1])) if sys.argv[1:] else main()
