"""Measures what `import tracefn` adds to `import numpy`, with byte code cached as after an install.

tools/python tests/benchmarks/importing.py
"""

import os
import statistics
import subprocess
import sys
import tempfile

from timing import figure, table

RUNS = 15
PROGRAM = """
import time

def sample():
    with open("/proc/self/statm") as file:
        return time.perf_counter(), time.thread_time(), 4096 * int(file.read().split()[1])

samples = [sample()]
import numpy
samples.append(sample())
import tracefn
samples.append(sample())
print(*(b - a for i in (0, 1) for a, b in zip(samples[i], samples[i + 1])))
"""


def main():
    with tempfile.TemporaryDirectory() as cache:
        settings = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-c", PROGRAM]
        runs = [subprocess.check_output(command, env=settings).split() for _ in range(1 + RUNS)]
    medians = [statistics.median(map(float, column)) for column in zip(*runs[1:], strict=True)]
    rows = [
        [name, *map(figure, medians[start : start + 3], (1e3, 1e3, 1e-6))]
        for name, start in (("`import numpy`", 0), ("Then `import tracefn`", 3))
    ]
    print(table(["Median", "Elapsed ms", "CPU ms", "Resident MB"], rows))


if __name__ == "__main__":
    main()
