"""The tables and the chart of side_by_side.py, from each program's row for each engine."""

import math
import pathlib
import platform
import re
import statistics

from engines import ALL, CORES, ENGINES, can_run
from science import SCIENCE
from timing import figure, table
from variety import VARIETY
from workloads import WORKLOADS

SETS = {"workloads": WORKLOADS, "variety": VARIETY, "science": SCIENCE}


def value(rows, engine, key="seconds"):
    return rows.get(engine, {}).get(key)


def speedup(rows):
    """The fastest peer's time over tracefn's, and that peer; or two Nones."""
    peers = [(value(rows, e), e) for e in rows if e != "tracefn" and value(rows, e)]
    if not peers or not value(rows, "tracefn"):
        return None, None
    seconds, engine = min(peers)
    return seconds / value(rows, "tracefn"), engine


def speed_table(results, peak):
    engines = [e for e in ENGINES if e != "jax" or any(can_run(e, name) for name in results)]
    lines = []
    for name, rows in results.items():
        ours = value(rows, "tracefn")
        share = f"{ALL[name].flops / ours / peak:.0%}" if ours and ALL[name].flops else ""
        times = [figure(value(rows, engine), 1e6) for engine in engines]
        lines.append([f"`{name}`", *times, figure(speedup(rows)[0]), share])
    if ratios := [ratio for ratio, _ in map(speedup, results.values()) if ratio]:
        mean = figure(statistics.geometric_mean(ratios))
        lines.append(["Geometric mean", *[""] * len(engines), mean, ""])
    titles = [ENGINES[engine].title for engine in engines]
    return table(["µs a call", *titles, "Fastest peer / tracefn", "Of peak"], lines)


def first_call_table(results):
    def excess(rows, engine):
        first = value(rows, engine, "first")
        return first and max(first - value(rows, engine), 1e-6)

    lines = []
    for name, rows in results.items():
        theirs = min(filter(None, (excess(rows, e) for e in ("tf", "onednn"))), default=None)
        ours = excess(rows, "tracefn")
        times = [figure(seconds, 1e3) for seconds in (theirs, excess(rows, "xla"), ours)]
        lines.append([f"`{name}`", *times, figure(theirs and ours and theirs / ours)])
    return table(["Extra ms", "TensorFlow", "XLA", "tracefn", "TensorFlow / tracefn"], lines)


def machine(results, peak):
    model = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    versions = {row.get("version", "") for rows in results.values() for row in rows.values()} - {""}
    return (
        f"{CORES} cores of an {model[1] if model else platform.machine()}, with a measured peak of "
        f"{peak / 1e9:.0f} GFLOP/s in float32.\nPython {platform.python_version()}; "
        f"from PyPI, {', '.join(sorted(versions))}."
    )


def sections(results, peak):
    """Markdown, by the name of the place that it has in the docs."""
    parts = {"machine": machine(results, peak)}
    for title, members in SETS.items():
        if chosen := {name: rows for name, rows in results.items() if name in members}:
            parts[title] = speed_table(chosen, peak)
    chosen = {name: rows for name, rows in results.items() if name in WORKLOADS}
    return parts | {"first calls": first_call_table(chosen or results)}


def problems(results):
    for name, rows in results.items():
        for engine, row in rows.items():
            if "error" in row and can_run(engine, name):
                yield f"{engine} has no time for {name}: {row['error']}"


def rewrite(path, parts):
    """Replaces what lies between `<!-- name -->` and `<!-- end -->` with each part."""
    text = path.read_text()
    for name, part in parts.items():
        start = text.index(f"<!-- {name} -->\n")
        text = f"{text[:start]}<!-- {name} -->\n{part}\n{text[text.index('<!-- end -->', start) :]}"
    path.write_text(text)


def chart(results):
    """An SVG of bars from 1, on a logarithmic axis, with a panel for each set of programs."""
    ticks, step, panel = (0.5, 1, 2, 5, 10, 20, 50), 20, 470
    shapes = []

    def text(x, y, words, style=""):
        shapes.append(f'<text x="{x:.0f}" y="{y}" {style}>{words}</text>')

    def x_of(left, ratio):
        ratio = min(max(ratio, ticks[0]), ticks[-1])
        return left + 140 + 220 * math.log(ratio / ticks[0], ticks[-1] / ticks[0])

    text(
        16,
        26,
        "How many times faster tracefn is than the fastest peer (bars end at 50)",
        'font-size="16"',
    )
    height = 0
    panels = [
        ("Benchmark workloads", WORKLOADS, 0, 84),
        ("Transforms and numerics", SCIENCE, 0, 84 + step * len(WORKLOADS) + 60),
        ("Other sizes and programs", VARIETY, panel, 84),
    ]
    for title, members, left, top in panels:
        bars = [(*speedup(rows), name) for name, rows in results.items() if name in members]
        bars = sorted((bar for bar in bars if bar[0]), reverse=True)
        bottom = top + step * len(bars)
        height = max(height, bottom + 16)
        text(x_of(left, ticks[0]), top - 28, title, 'font-weight="bold"')
        for tick in ticks:
            line = f"M{x_of(left, tick):.0f} {top - 4}V{bottom}"
            shapes.append(f'<path d="{line}" stroke="{"#555" if tick == 1 else "#e2e2e2"}"/>')
            text(x_of(left, tick), top - 9, tick, 'text-anchor="middle" fill="#666"')
        for i, (ratio, peer, name) in enumerate(bars):
            y = top + step * i
            start, end = sorted([x_of(left, 1), x_of(left, ratio)])
            shapes.append(
                f'<rect x="{start:.1f}" y="{y + 3}" width="{max(end - start, 1):.1f}" height="14" '
                f'fill="{"#2b6cb0" if ratio >= 1 else "#c05621"}"/>'
            )
            text(x_of(left, ticks[0]) - 8, y + 14, name, 'text-anchor="end"')
            rival = ENGINES["tf" if peer == "onednn" else peer].title
            text(end + 5, y + 14, f"{figure(ratio)}x {rival}")
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * panel}" height="{height}" '
        'font-family="sans-serif" font-size="12" fill="#1a1a1a">\n'
        f'<rect width="{2 * panel}" height="{height}" fill="#fff"/>\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )
