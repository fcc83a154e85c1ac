"""Random graphs give the same results on every engine, and a fault in any would be seen."""

import collections
import json
import pathlib
import sys

import pytest

import tracefn as tf
from tests.properties import engines, graphs, search
from tests.vulkan import lavapipe

SETTINGS = {
    "TRACEFN_STRICT_PLACEMENT": "1",
    "TRACEFN_VULKAN_VALIDATE": "0",
    "LP_NUM_THREADS": "0",
    "MESA_SHADER_CACHE_DISABLE": "true",
}


def tally_of(*arguments, **settings):
    command = [sys.executable, "-B", "-m", "tests.properties.search", *arguments]
    lines = lavapipe.run(command, **SETTINGS | settings).splitlines()  # One for each thousand.
    return sum((collections.Counter(json.loads(line)) for line in lines), collections.Counter())


def test_a_thousand_graphs_agree():
    tally = tally_of("0", "1020")
    assert tally["failures"] == 0 and tally["distinct graphs"] >= 1000
    # A few graphs only pass their arguments on.
    for engine in engines.ENGINES:
        assert tally[f"ran on {engine}"] >= 990
    for event in ["refused calls", "aliased tensors", "native loops"]:
        assert tally[event] >= 30
    # Without AVX2 there are no chains.
    if "portable" not in tf.config.experimental.get_device_details(engines.CPU)["device_name"]:
        assert tally["native chains"] >= 30


def test_the_graphs_draw_complex_numbers_and_transforms():
    sources = [graphs.generate(seed).source for seed in range(300)]
    for word in ["tf.complex(", "each_row(", "tangent(", "tf.recompute_grad("]:
        assert sum(word in source for source in sources) >= 10, word


def test_a_driver_that_adds_for_subtracting_is_seen():
    with pytest.raises(AssertionError, match=r"Disagreement: gpu, call \d: \w+\[.*\] is .*, not "):
        tally_of("0", "20", "--family=1", "--engines=gpu", **lavapipe.mock("confused"))


def test_a_file_that_adds_for_subtracting_is_seen(monkeypatch, capsys):
    export = tf.export_graph_def

    def spoil(concrete, path):
        export(concrete, path)
        file = pathlib.Path(path)
        if file.suffix == ".pbtxt":
            file.write_text(file.read_text().replace('op: "Sub"', 'op: "AddV2"'))

    monkeypatch.setattr(tf, "export_graph_def", spoil)
    assert search.search(range(60), 1, ["reference", "cpu", "imported"])["failures"] > 0
    reports = [line for line in capsys.readouterr().err.splitlines() if line.startswith("seed")]
    assert all("Disagreement: imported" in line for line in reports)


def test_a_backend_that_did_not_run_is_not_counted(monkeypatch, tmp_path):
    run = engines.Trial._run
    monkeypatch.setattr(engines.Trial, "_run", lambda *a: run(*a[:-1], engines.REFERENCE))
    tally = collections.Counter()
    engines.check(graphs.generate(1), ["reference", "cpu", "imported"], tmp_path, tally)
    assert [tally[f"ran on {name}"] for name in ["reference", "cpu", "imported"]] == [1, 0, 0]
