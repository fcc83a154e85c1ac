"""Times the examples' sentence encoder and text generator beside the peers.

The method is that of side_by_side.py. The exit status is 1 if tracefn's results are wrong.
"""

import argparse
import contextlib
import pathlib
import sys
import tempfile

import report
from engines import ENGINES
from language_engines import CASES
from side_by_side import HERE, Worker, checked, measure, python_command, run_python
from timing import figure, table

SCRIPT = HERE / "language_engines.py"
CHOICES = [engine for engine in ENGINES if engine != "jax"]


def parse(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="CASE", help=f"by default all: {', '.join(CASES)}")
    add("--engines", default=",".join(CHOICES), help="with commas (default: %(default)s)")
    add("--keep", type=pathlib.Path, default=scratch, help="a folder for 2 GB of conversions")
    add("--rounds", type=int, default=4)
    add("--seconds", type=float, default=0.2, help="of timing, for a case in a round")
    options = parser.parse_args()
    options.names, options.engines = options.names or list(CASES), options.engines.split(",")
    for unknown in (set(options.names) - set(CASES)) | (set(options.engines) - set(CHOICES)):
        parser.error(f"there is no case or engine `{unknown}`; see --help")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    return options


def main(scratch):
    options = parse(scratch)
    options.keep.mkdir(parents=True, exist_ok=True)
    missing = [name for name in options.names if not (options.keep / f"{name}.npz").exists()]
    if missing and any(ENGINES[engine].suffix for engine in options.engines):
        print(f"converting {len(missing)} cases for LiteRT and ONNX Runtime", file=sys.stderr)
        run_python("convert", SCRIPT, "convert", options.keep, *missing)
    with contextlib.ExitStack() as stack:
        # The examples' libraries are in the peers' environment, so tracefn runs there too.
        workers = [
            Worker(engine, options.keep, python_command("peer", SCRIPT, engine, options.keep))
            for engine in options.engines
        ]
        for worker in workers:
            stack.callback(worker.close)
        results = {
            name: checked(measure(options, workers, name), CASES[name].tolerance)
            for name in options.names
        }
    lines = [
        [f"`{name}`"]
        + [figure(report.value(rows, engine), 1e3) for engine in options.engines]
        + [figure(report.speedup(rows)[0])]
        for name, rows in results.items()
    ]
    titles = [ENGINES[engine].title for engine in options.engines]
    print(table(["ms a call", *titles, "Fastest peer / tracefn"], lines))
    for name, rows in results.items():
        for engine, row in rows.items():
            if "error" in row:
                print(f"{engine} has no time for {name}: {row['error']}")
    return int(any("error" in rows.get("tracefn", {}) for rows in results.values()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(pathlib.Path(folder)))
