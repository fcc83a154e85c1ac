import collections
import itertools
import json
import re
import sys
import threading
import time

import numpy as np
import pytest

import tracefn as tf
from tracefn.profiler.experimental import Profile, ProfilerOptions, Trace, start, stop

X = np.eye(16, dtype=np.float32)


def line_of(function, offset):
    return f"{__file__}:{function.__code__.co_firstlineno + offset}"


def end_of(event):
    return event.start_ns + event.duration_ns


def only(profile, kind):
    return [each for each in profile.events() if each.kind == kind]


def timeline(profile, path):
    """Its slices. Those of each track must nest, or Perfetto drops some."""
    profile.save(path)
    events = json.loads(path.read_bytes())["traceEvents"]
    slices = [each for each in events if each["ph"] == "X"]
    ends = collections.defaultdict(list)
    for each in slices:
        begin, duration = round(each["ts"] * 1000), round(each["dur"] * 1000)
        open_ends = ends[each["tid"]] = [end for end in ends[each["tid"]] if end > begin]
        assert all(begin + duration <= end for end in open_ends)
        open_ends.append(begin + duration)
    assert ends.keys() == {each["tid"] for each in events if each["name"] == "thread_name"}
    return slices


def test_all_kinds_of_work_have_their_lines_and_true_times(tmp_path):
    def nap(x):
        time.sleep(0.02)
        return x

    def step(x):
        y = x @ x
        y = tf.numpy_function(nap, [y], tf.float32)
        with tf.device("/device:REFERENCE:0"):
            return tf.exp(y)

    before = time.monotonic_ns()
    with Profile() as profile, Trace("step", step_num=3) as mark:
        mark.set_metadata(loss=0.5)
        tf.function(step)(X)
    elapsed = time.monotonic_ns() - before
    (mark,), (trace,), (call,), (host,), (callback,) = (
        only(profile, kind) for kind in ["mark", "trace", "call", "host", "callback"]
    )
    product, power = only(profile, "kernel")
    assert (product.op, product.device, product.source) == (
        "MatMul",
        "/device:CPU:0",
        line_of(step, 1),
    )
    assert (power.name, power.device, power.source) == (
        "exp",
        "/device:REFERENCE:0",
        line_of(step, 4),
    )
    assert (callback.name, callback.source, host.name) == ("nap", line_of(step, 2), "PyFunc")
    assert callback.duration_ns >= 20e6 and callback.thread == threading.get_native_id()
    first, second = only(profile, "compile")
    for earlier, later in itertools.pairwise([trace, first, product, callback, second, power]):
        assert end_of(earlier) <= later.start_ns
    assert mark.start_ns <= call.start_ns <= first.start_ns
    assert end_of(power) <= end_of(call) <= end_of(mark) <= elapsed

    slices = timeline(profile, tmp_path / "trace.json")
    assert [round(each["ts"] * 1000) for each in slices] == [e.start_ns for e in profile.events()]
    assert slices[0]["args"] == {"step_num": "3", "loss": "0.5"}


def test_the_table_counts_each_moment_once():
    def nap():
        time.sleep(0.01)

    f = tf.function(lambda: tf.numpy_function(nap, [], []))
    f()
    with Profile() as profile:
        f(), f()
    by_kernel, by_line = str(profile).split("By source line")
    rows = re.findall(r"([\d.]+)% .*  (\S+)\n", by_kernel)
    shares = {what: float(share) for share, what in rows}
    assert shares.keys() == {"nap", "PyFunc", "<lambda>"}
    napping, calling = (sum(e.duration_ns for e in only(profile, k)) for k in ["callback", "call"])
    assert shares["nap"] >= 100 * napping / calling - 0.06
    assert sum(shares.values()) == pytest.approx(100, abs=0.2)
    assert re.search(r"profiler_test\.py:\d+ +.*callback nap", by_line)
    assert re.search(r"% +4 .*\(2 more\)", profile.table(rows=1))


def test_an_eager_op_has_its_line():
    def work(x):
        return tf.tanh(x)

    x = tf.constant(X)
    with Profile() as profile:
        work(x)
    assert [(e.op, e.source) for e in only(profile, "kernel")] == [("Tanh", line_of(work, 1))]


@tf.function
def count(n):
    x = tf.constant(0.0)
    for _ in tf.range(n):
        x = tf.sin(x + 1)
    return x


def test_each_iteration_of_a_compiled_loop_is_an_event_unless_asked(tmp_path):
    n = tf.constant(5)
    with Profile() as profile:
        count(n)
    assert sum("sin" in each.name for each in only(profile, "kernel")) == 5
    assert len({each["tid"] for each in timeline(profile, tmp_path / "trace.json")}) == 1
    with Profile(options=ProfilerOptions(device_tracer_level=0)) as profile:
        count(n)
    assert len(only(profile, "kernel")) == 1


def test_a_full_timeline_leaves_the_table_whole():
    with Profile() as profile:
        count(tf.constant(510_000))
    assert "timeline was full" in str(profile)
    assert re.search(r"% +510000 .*sin", str(profile))


def test_marks_may_overlap_and_have_any_name(tmp_path):
    name = 'a"\\\n\0\x1b🙂'
    first, second = Trace(name, **{name: name}), Trace("\udcff")
    with Profile() as profile:
        first.__enter__(), second.__enter__()
        first.__exit__(), second.__exit__()
    a, b = timeline(profile, tmp_path / "trace.json")
    assert (a["name"], a["args"], b["name"]) == (name, {name: name}, "\\udcff")
    assert r"\n\x00\x1b🙂" in str(profile)


def test_only_what_lies_within_it_is_recorded():
    outer = Trace("began before")
    with Profile():
        outer.__enter__()
    with Profile() as profile:
        outer.__exit__()
    tf.tanh(X)
    with Profile(options=ProfilerOptions(delay_ms=10**7)) as delayed:
        tf.tanh(X)
    assert profile.events() == delayed.events() == []


def test_a_failed_call_and_a_stop_from_a_callback_do_no_harm():
    stopped = []
    start()
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.function(tf.gather)(X, tf.constant(99))
    tf.function(lambda: tf.numpy_function(lambda: stopped.append(stop()), [], []))()
    assert [each.name for each in only(stopped[0], "call")] == ["gather"]


def test_start_and_stop_are_as_in_tensorflow(tmp_path):
    for save in [True, True, False]:
        start(tmp_path / "logs")
        with pytest.raises(tf.errors.AlreadyExistsError):
            start(tmp_path / "logs")
        tf.tanh(X)
        stop(save)
    assert ["tanh" in path.read_text() for path in tmp_path.glob("logs/*/*")] == [True] * 4
    with pytest.raises(tf.errors.UnavailableError):
        stop()
    with pytest.raises(NotADirectoryError):
        start(f"{sys.executable}/logs")
    with pytest.raises(RuntimeError, match="has not started"):
        Profile().table()
