"""Times input pipelines beside tf.data, each engine in a process of its own.

tools/python tests/benchmarks/datasets.py [--seconds 2] [--rounds 3]
"""

import argparse
import importlib
import json
import os
import pathlib
import subprocess
import sys
import tempfile
import time

import numpy as np
from timing import agree, digest, figure, table

ROOT = pathlib.Path(__file__).parents[2]
PYTHONS = {"tracefn": sys.executable, "tensorflow": ROOT / "tools" / "peer_python"}
BATCH = 32


def rows(tf, _):
    """Slices of 32 floats and a label, a shuffle, a small map and a batch."""
    x = np.random.default_rng(0).random((50_000, 32), np.float32)
    data = tf.data.Dataset.from_tensor_slices((x, np.arange(len(x))))
    return data.shuffle(1000, seed=1).map(lambda x, y: (x * 2 + 1, y)).batch(BATCH)


def photos(tf, folder):
    """JPEG files of 500 x 375, read, decoded and resized to 224 x 224 in parallel, and a batch."""

    def load(path):
        return tf.image.resize(tf.io.decode_jpeg(tf.io.read_file(path), 3), [224, 224]), path

    data = tf.data.Dataset.list_files(f"{folder}/*.jpg", shuffle=False).repeat(8)
    return data.map(load, tf.data.AUTOTUNE).batch(BATCH).prefetch(tf.data.AUTOTUNE)


PIPELINES = {"Slices, shuffle, map, batch": rows, "JPEG decode, resize, batch": photos}


def write_photos(folder):
    """Waves with some grain, which compress about as photographs do."""
    import tracefn as tf

    random = np.random.default_rng(0)
    y, x, _ = np.ogrid[:375, :500, :1]
    for number in range(BATCH):
        a, b = random.uniform(0.01, 0.1, (2, 3))
        pixels = 128 + 90 * np.sin(a * x) * np.cos(b * y) + random.normal(0, 6, (375, 500, 3))
        encoded = tf.io.encode_jpeg(pixels.clip(0, 255).astype(np.uint8), quality=90)
        tf.io.write_file(f"{folder}/{number:02}.jpg", encoded)


def measure(data, seconds):
    """The examples a second of whole passes from Python, and a digest of the first batch."""
    first = digest(next(iter(data))[0])
    count, start = 0, time.perf_counter()
    while count == 0 or time.perf_counter() - start < seconds:
        for _, labels in data:
            count += len(labels)
    return count / (time.perf_counter() - start), first


def run(engine, folder, seconds):
    command = [PYTHONS[engine], __file__, f"--engine={engine}", f"--folder={folder}"]
    settings = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"}
    if engine != "tracefn":
        settings.pop("PYTHONPATH", None)
    output = subprocess.check_output([*command, f"--seconds={seconds}"], env=settings)
    return json.loads(output.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2, help="for each measurement")
    parser.add_argument("--rounds", type=int, default=3, help="the best of them counts")
    parser.add_argument("--engine", help=argparse.SUPPRESS)
    parser.add_argument("--folder", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.engine:
        tf = importlib.import_module(options.engine)
        made = (build(tf, options.folder) for build in PIPELINES.values())
        print(json.dumps([measure(data, options.seconds) for data in made]))
        return
    with tempfile.TemporaryDirectory() as folder:
        write_photos(folder)
        rounds = [[run(e, folder, options.seconds) for e in PYTHONS] for _ in range(options.rounds)]
    lines = []
    for i, name in enumerate(PIPELINES):
        ours, theirs = (max(each[engine][i] for each in rounds) for engine in (0, 1))
        assert agree([ours[1]], [theirs[1]], 1e-2), f"{name}: the first batches differ"
        lines.append([name, figure(ours[0]), figure(theirs[0]), figure(ours[0] / theirs[0])])
    print(table(["Examples a second", "tracefn", "tf.data", "Ratio"], lines))


if __name__ == "__main__":
    main()
