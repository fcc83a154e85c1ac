import ast
import builtins
import math
import pathlib

import numpy as np
import pytest

import tracefn as tf
from tools.api import generate, records

EXAMPLES = {each.name: each.example for each in records.read() if each.example}


def test_the_generated_files_are_up_to_date():
    wanted = generate.files()
    found = {path: pathlib.Path(path) for path in wanted.keys() | generate.present()}
    stale = [
        p for p, file in found.items() if not file.exists() or file.read_text() != wanted.get(p)
    ]
    assert not stale, "Run tools/generate."


def assert_matches(got, want):
    if isinstance(want, list):
        for pair in zip(got, want, strict=True):
            assert_matches(*pair)
        return
    got = np.asarray(got).item()
    assert type(got) is type(want)
    assert got == (pytest.approx(want, rel=3e-4, abs=0) if type(want) is float else want)


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_gives_what_it_says(name, traced):
    expression, value = EXAMPLES[name]
    run = eval(f"lambda: {expression}", {"tf": tf, "math": math})
    run = tf.function(run, autograph=False) if traced else run
    if value.endswith("Error"):
        # What is known while tracing is a ValueError, as in TensorFlow.
        error = getattr(builtins, value, None) or getattr(tf.errors, value)
        with pytest.raises((error, *[ValueError] * traced)):
            run()
    else:
        assert_matches(run(), ast.literal_eval(value))


@pytest.mark.parametrize(
    "change, message",
    [
        ({"parameters": "x, y"}, "builder of 1 parameters"),
        ({"example": ""}, "needs a doc and an example"),
    ],
)
def test_a_faulty_record_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        records._record("abs", tf._core.describe_builders()["abs"] | change)
