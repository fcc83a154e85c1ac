"""Checks the graphs of a range of seeds, and prints a JSON line of counts for each thousand.

tools/lavapipe tools/python -m tests.properties.search 0 50000
"""

from __future__ import annotations

import argparse
import collections
import json
import sys
import tempfile
import time
import traceback
from collections.abc import Sequence

from tests.properties import engines, graphs

FAMILY = 10
SHARD = 1000


def search(seeds: range, family: int, names: Sequence[str]) -> collections.Counter[str]:
    """Prints each graph that fails, and gives the counts."""
    tally: collections.Counter[str] = collections.Counter(failures=0)
    start = time.process_time()
    sources = set()
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            graph = graphs.generate(seed, family)
            sources.add(graph.source)
            try:
                engines.check(graph, names, folder, tally)
            except Exception as error:
                tally["failures"] += 1
                text = "".join(traceback.format_exception_only(error))
                print(f"seed {seed}: {text}{graph.source}\n", file=sys.stderr, flush=True)
    tally["distinct graphs"] = len(sources)
    tally["core seconds"] = round(time.process_time() - start)
    return tally


def main() -> int:
    """The command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int, help="the seed after the last")
    parser.add_argument("--family", type=int, default=FAMILY, help="graphs that start alike")
    parser.add_argument("--engines", nargs="+", choices=engines.ENGINES, default=engines.ENGINES)
    options = parser.parse_args()
    failures = 0
    for first in range(options.first, options.end, SHARD):
        seeds = range(first, min(first + SHARD, options.end))
        tally = search(seeds, options.family, options.engines)
        print(json.dumps({"first": seeds.start, "end": seeds.stop, **tally}), flush=True)
        failures += tally["failures"]
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
