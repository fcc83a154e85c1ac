"""Shows that each stage in the life of a graph takes time in proportion to its length.

tools/python tests/benchmarks/chain.py

It fails if all stages together take more than 12 times as long for 100,000 ops as for 10,000. The times are
the CPU's, and the best of a few processes.
"""

import gc
import multiprocessing
import sys
import tempfile
import time

from timing import figure, table

import tracefn as tf

LENGTHS = (10_000, 100_000)
MOST_RATIO = 12
ROUNDS = 3


def chain(x, length):
    y = x
    for _ in range(length // 4):
        y = tf.tanh(-(y * x)) + x
    return y


def stages(length, path):
    """Does each stage, and then gives its name."""
    x = tf.fill([4], 0.5)
    concrete = tf.function(chain).get_concrete_function(x, length)
    yield "trace"
    tf.export_graph_def(concrete, path)
    yield "export"
    loaded = tf.load_graph_def(path)
    yield "load"
    concrete(x)
    yield "compile and run"
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = concrete(x)
    tape.gradient(y, x)
    yield "differentiate, compile and run"
    del concrete, loaded, tape
    gc.collect()
    yield "free"


def measure(length):
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        list(stages(4, f"{folder}/chain.pb"))  # What only the first graph pays.
        gc.freeze()
        start = time.process_time()
        for name in stages(length, f"{folder}/chain.pb"):
            seconds[name] = time.process_time() - start
            start += seconds[name]
    return seconds


def main():
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        runs = pool.map(measure, LENGTHS * ROUNDS, chunksize=1)
    best = {name: [min(run[name] for run in runs[i::2]) for i in (0, 1)] for name in runs[0]}
    best["all"] = [sum(column) for column in zip(*best.values(), strict=True)]
    rows = [[name, figure(a, 1e3), figure(b, 1e3), figure(b / a)] for name, (a, b) in best.items()]
    print(table(["ms", *(f"{length:,} ops" for length in LENGTHS), "Ratio"], rows))
    return best["all"][1] > MOST_RATIO * best["all"][0]


if __name__ == "__main__":
    sys.exit(main())
