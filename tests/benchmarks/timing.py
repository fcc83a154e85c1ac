"""What the benchmarks share: timing a call, comparing results and printing tables."""

import statistics
import time

import numpy as np


def median_seconds(call, seconds=0.3):
    """The median over batches of calls, each of about 2 ms, for about `seconds` in all."""

    def mean_of(count):
        start = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - start) / count

    deadline = time.perf_counter() + seconds
    batch = max(1, int(2e-3 / mean_of(1)))
    samples = []
    while len(samples) < 3 or time.perf_counter() < deadline:
        samples.append(mean_of(batch))
    return statistics.median(samples)


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def digest(result):
    """The shape of a result and at most 1,000 of its elements, as JSON can hold them."""
    result = np.asarray(result)
    places = np.random.default_rng(0).integers(result.size or 1, size=1000)
    sample = result.ravel()[places] if result.size > 1000 else result.ravel()
    return [list(result.shape), sample.astype(np.float64).tolist()]


def agree(got, want, tolerance=1e-3):
    """Whether two lists of digests are of the same results."""
    for (shape, sample), (wanted_shape, wanted) in zip(got, want, strict=True):
        finite = [x * x for x in wanted if np.isfinite(x)] or [0]
        slack = tolerance * np.sqrt(np.mean(finite)) + 1e-7
        if shape != wanted_shape or not np.allclose(sample, wanted, tolerance, slack, True):
            return False
    return True


def summary(error):
    return f"{type(error).__name__}: {' '.join(str(error).split())[:160]}"


def figure(value, scale=1.0):
    """About three digits of `value * scale`, or a dash for None."""
    if value is None:
        return "–"
    value *= scale
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def table(header, rows):
    """Markdown, with all columns but the first aligned to the right."""
    lines = ["| " + " | ".join(row) + " |" for row in [header, *rows]]
    lines.insert(1, "|---|" + "--:|" * (len(header) - 1))
    return "\n".join(lines)
