"""Times the same programs under tracefn, TensorFlow, XLA, LiteRT, ONNX Runtime and JAX.

Each engine has a process of its own and all cores. They take turns on one program after another,
so that all see the machine in the same state. A time is the best round's median for one call, with
its result read as a NumPy array. It counts only if the results of the first call and of a later one
agree with TensorFlow's. The exit status is 1 if tracefn's do not.
"""

import argparse
import contextlib
import json
import math
import os
import pathlib
import select
import signal
import subprocess
import sys
import tempfile
import time

import report
from engines import ALL, ENGINES, stem
from timing import agree

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PEAK = "tests/benchmarks/peak"
PATIENCE = 60  # Seconds, for an engine that never finishes compiling.
REST = 0.04  # Seconds, in which an engine's threads stop spinning.


def python_command(engine, *arguments):
    python = sys.executable if engine == "tracefn" else ROOT / "tools" / "peer_python"
    return [python, "-B", *map(str, arguments)]


def run_python(engine, *arguments, environment=()):
    """Runs a script of this folder with the Python that has the engine. Returns what it prints."""
    done = subprocess.run(
        python_command(engine, *arguments),
        env=os.environ | dict(environment),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        sys.exit(f"{engine} failed:\n{done.stderr[-3000:]}")
    return done.stdout


class Worker:
    """An engine's process, which starts when it is needed."""

    def __init__(self, engine, folder, command=None, **environment):
        self.command = command or python_command(engine, HERE / "engines.py", engine, folder)
        self.environment = os.environ | dict(ENGINES[engine].environment) | environment
        self.engine, self.folder, self.process = engine, folder, None

    def ask(self, request):
        log = self.folder / f"{self.engine}.log"
        if self.process is None:
            with log.open("w") as errors:
                self.process = subprocess.Popen(
                    self.command,
                    env=self.environment,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    start_new_session=True,
                )
        with contextlib.suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), f"{json.dumps(request)}\n".encode())
        is_ready = select.select([self.process.stdout], [], [], PATIENCE)[0]
        if is_ready and (answer := self.process.stdout.readline()):
            return json.loads(answer)
        self.close()
        why = f"it died: {log.read_text()[-160:]}" if is_ready else f"no answer in {PATIENCE} s"
        return {"error": why}

    def close(self):
        if self.process is not None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.communicate()
        self.process = None


def needs_peak(options):
    return len(options.engines) == len(ENGINES) or not (options.keep / "peak").exists()


def prepare(options):
    """Does what is slow but needs no quiet machine, unless it has been done."""
    if needs_peak(options) and not (ROOT / "bazel-bin" / PEAK).exists():
        target = "//" + ":".join(PEAK.rsplit("/", 1))
        subprocess.run(["tools/bazel", "build", "--config=quiet", target], cwd=ROOT, check=True)
    names = [
        name
        for name in options.names
        if ALL[name].converts and not stem(options.keep, name).with_suffix(".npz").exists()
    ]
    if names and any(ENGINES[engine].suffix for engine in options.engines):
        print(f"converting {len(names)} programs for LiteRT and ONNX Runtime", file=sys.stderr)
        run_python("convert", HERE / "engines.py", "convert", options.keep, *names)


def result_file(options, name, engine):
    return stem(options.keep, name).with_suffix(f".{engine}.json")


def measure(options, workers, name):
    """Each engine's figures, or else its error."""

    def ask(worker, request):
        time.sleep(REST if len(workers) > 1 else 0)
        return worker.ask(request)

    rows = {worker: ask(worker, name) for worker in workers}
    for _ in range(options.rounds):
        for worker, row in rows.items():
            if "error" not in row:
                answer = ask(worker, options.seconds)
                best = min(each.get("seconds", math.inf) for each in (row, answer))
                rows[worker] = answer if "error" in answer else row | {"seconds": best}
    return {worker.engine: row for worker, row in rows.items()}


def kept_rows(options, name):
    paths = {engine: result_file(options, name, engine) for engine in ENGINES}
    return {engine: json.loads(path.read_text()) for engine, path in paths.items() if path.exists()}


def checked(rows, tolerance):
    """The rows, with an error in place of the times of those that disagree with the first."""
    right = [row for row in rows.values() if "results" in row]
    for row in right:
        if not agree(row["results"], right[0]["results"], tolerance):
            row["error"] = "its result is wrong"
            del row["seconds"], row["first"]
    return rows


def peak_flops(options):
    path = options.keep / "peak"
    if needs_peak(options):
        path.write_bytes(subprocess.check_output([ROOT / "bazel-bin" / PEAK]))
    return float(path.read_text())


def parse(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="PROGRAM", help=f"by default all: {', '.join(ALL)}")
    add(
        "--engines",
        type=lambda text: [engine for engine in text.split(",") if engine],
        default=list(ENGINES),
        help=f"those to time, with commas: {','.join(ENGINES)}. Others' times come from --keep",
    )
    add("--keep", type=pathlib.Path, default=scratch, help="a folder for conversions and times")
    add("--prepare", action="store_true", help="only convert, into the folder of --keep")
    add("--rounds", type=int, default=4)
    add("--seconds", type=float, default=0.06, help="of timing, for a program in a round")
    add("--docs", action="store_true", help="rewrite the tables and the chart of docs/")
    options = parser.parse_args()
    if options.prepare and options.keep == scratch:
        parser.error("--prepare needs --keep")
    if options.docs and options.names:
        parser.error("--docs needs all programs")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    options.names = options.names or list(ALL)
    for unknown in (set(options.names) - set(ALL)) | (set(options.engines) - set(ENGINES)):
        parser.error(f"there is no program or engine `{unknown}`; see --help")
    return options


def main(scratch):
    options = parse(scratch)
    options.keep.mkdir(parents=True, exist_ok=True)
    prepare(options)
    if options.prepare:
        return 0
    peak = peak_flops(options)
    with contextlib.ExitStack() as stack:
        workers = [Worker(engine, options.keep) for engine in options.engines]
        for worker in workers:
            stack.callback(worker.close)
        for number, name in enumerate(options.names, 1):
            if sys.stderr.isatty():
                print(f"\r{number} of {len(options.names)}: {name:20}", end="\r", file=sys.stderr)
            for engine, row in measure(options, workers, name).items():
                result_file(options, name, engine).write_text(json.dumps(row))
    results = {
        name: checked(kept_rows(options, name), ALL[name].tolerance) for name in options.names
    }
    sections = report.sections(results, peak)
    print("\n\n".join(sections.values()), *report.problems(results), sep="\n")
    picture = ROOT / "docs" if options.docs else options.keep
    if picture != scratch:
        (picture / "performance.svg").write_text(report.chart(results))
        print(f"the chart is {picture / 'performance.svg'}", file=sys.stderr)
    if options.docs:
        report.rewrite(ROOT / "docs" / "performance.md", sections)
    return int(any("error" in rows.get("tracefn", {}) for rows in results.values()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(pathlib.Path(folder)))
