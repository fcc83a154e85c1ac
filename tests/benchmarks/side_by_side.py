"""Times the workloads under tracefn, TensorFlow and XLA, and prints a Markdown table.

    tools/python tests/benchmarks/side_by_side.py [WORKLOAD ...]

Each engine has a process of its own and all cores, and they take turns for two rounds. A time is
the better round's median for one call, with its result read as a NumPy array. An engine whose first
result differs from TensorFlow's gets no time.
"""

import importlib
import json
import os
import pathlib
import statistics
import subprocess
import sys
import time

import numpy as np
from workloads import WORKLOADS

PEER_PYTHON = pathlib.Path(__file__).resolve().parents[2] / "tools" / "peer_python"
ROUNDS = 2
SECONDS = 0.5  # Of timing, for a workload in a round.

# The column, the module, the options of tf.function and the environment. A column shows the best
# of its engines.
ENGINES = [
    ("TensorFlow", "tensorflow", {}, {"TF_ENABLE_ONEDNN_OPTS": "0"}),
    ("TensorFlow", "tensorflow", {}, {"TF_ENABLE_ONEDNN_OPTS": "1"}),
    ("XLA", "tensorflow", {"jit_compile": True}, {}),
    ("tracefn", "tracefn", {}, {}),
]


def median_seconds(call):
    def mean_of(count):
        start = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - start) / count

    batch = max(1, int(2e-3 / mean_of(2)))
    deadline = time.perf_counter() + SECONDS
    samples = []
    while len(samples) < 3 or time.perf_counter() < deadline:
        samples.append(mean_of(batch))
    return statistics.median(samples)


def measure(tf, options, name):
    body, arguments = WORKLOADS[name](tf)
    function = tf.function(body, **options)
    try:
        first = function(*arguments).numpy().ravel()
    except tf.errors.InvalidArgumentError:
        if not options:
            raise
        return None  # XLA cannot compile a callback.
    sample = first[:: max(1, first.size // 1000)].tolist()
    return sample, median_seconds(lambda: function(*arguments).numpy())


def run_engine(index, names):
    _, module, _, environment = ENGINES[index]
    python = sys.executable if module == "tracefn" else PEER_PYTHON
    done = subprocess.run(
        [python, "-B", __file__, "--engine", str(index), *names],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        sys.exit(f"{module} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def agree(got, want):
    scale = np.sqrt(np.mean(np.square(want)))
    return len(got) == len(want) and np.allclose(got, want, rtol=1e-3, atol=1e-3 * scale)


def microseconds(seconds):
    return "–" if seconds is None else f"{seconds * 1e6:,.{0 if seconds >= 1e-5 else 2}f}"


def main(names):
    if unknown := set(names) - set(WORKLOADS):
        sys.exit(f"there is no workload {unknown.pop()}; there are: {', '.join(WORKLOADS)}")
    runs = [
        (ENGINES[i][0], run_engine(i, names)) for _ in range(ROUNDS) for i in range(len(ENGINES))
    ]
    columns = list(dict.fromkeys(column for column, _ in runs))
    print(f"| Workload, µs a call | {' | '.join(columns)} | Best peer / tracefn |")
    print("|---|" + "--:|" * (len(columns) + 1))
    for name in names:
        want = runs[0][1][name][0]
        right = [(c, run[name][1]) for c, run in runs if run[name] and agree(run[name][0], want)]
        times = [min((t for c, t in right if c == column), default=None) for column in columns]
        if times[-1] is None:
            sys.exit(f"tracefn's result for {name} differs from TensorFlow's")
        ratio = min(filter(None, times[:-1])) / times[-1]
        print(f"| `{name}` | {' | '.join(map(microseconds, times))} | {ratio:,.2f} |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--engine"]:
        _, module, options, _ = ENGINES[int(sys.argv[2])]
        tf = importlib.import_module(module)
        json.dump({name: measure(tf, options, name) for name in sys.argv[3:]}, sys.stdout)
    else:
        main(sys.argv[1:] or list(WORKLOADS))
