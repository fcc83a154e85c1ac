"""Compares tf.random.Generator with that of real TensorFlow, which runs under $PEER_PYTHON."""

import json

import numpy as np
import pytest

import tracefn as tf
from tests.interop import generators
from tests.interop.peer import run_peer


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("generators")


@pytest.fixture(scope="module")
def peer(folder):
    generators.write(tf, folder / "ours")
    answers = json.loads(run_peer("generators.py", folder).splitlines()[-1])
    return dict(zip(("read", "from_scratch", "parameters"), answers, strict=True))


def assert_same(ours, theirs):
    for mine, other in zip(ours, theirs, strict=True):
        for got, want in zip(mine, other, strict=True):
            if isinstance(np.array(want, object).ravel()[:1].sum(), float):
                np.testing.assert_allclose(got, want, rtol=1e-5, atol=2e-6)
            else:
                assert got == want


def test_each_way_to_make_one_gives_the_same_numbers(peer):
    assert_same(generators.from_scratch(tf), peer["from_scratch"])


def test_files_pass_both_ways(peer, folder):
    draw = generators.model(tf).draw
    first, second = generators.numbers(draw()), generators.numbers(draw())
    assert_same([first, first, second], peer["read"])
    assert_same([first, first, second], generators.read(tf, folder / "theirs"))


def test_the_methods_have_the_same_parameters(peer):
    assert generators.parameters(tf) == peer["parameters"]
