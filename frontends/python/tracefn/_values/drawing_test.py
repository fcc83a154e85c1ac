import re
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import tracefn as tf
from tracefn._values import drawing

VECTOR = tf.TensorSpec([None], tf.float32)


def lines_of(label):
    """As Graphviz reads a label: as XML, and then with its own escapes."""
    return [text.replace("\\\\", "\\") for text in ElementTree.fromstring(label).itertext()]


class Picture:
    """Each box has its lines, and the titles of the frames around it."""

    def __init__(self, drawable):
        self.boxes, self.frames, self.arrows, frames = {}, {}, [], []
        for line in drawable.to_dot().split("\n"):
            label = re.search(r"label=<(<table.*)>\]?;$", line)
            if arrow := re.match(r" *(n\d+) -> (n\d+)", line):
                if "invis" not in line:
                    self.arrows.append((self.boxes[arrow[1]][0], self.boxes[arrow[2]][0]))
            elif box := re.match(r" *(n\d+) \[", line):
                self.boxes[box[1]] = lines_of(label[1])
                self.frames[self.boxes[box[1]][0]] = frames.copy()
            elif "labeljust" in line:
                frames.append(lines_of(label[1])[0])
            elif label:
                self.caption = lines_of(label[1])
            elif line.endswith("  }"):
                frames.pop()

    def box(self, title):
        (lines,) = (lines for lines in self.boxes.values() if lines[0] == title)
        return lines[1:]


def concrete(body, *specs):
    return tf.function(body).get_concrete_function(*(specs or [VECTOR]))


def test_frames_shapes_places_and_callbacks():
    scale = tf.Variable(2.0, name="scale")

    def look_up(x):
        return x

    @tf.function
    def inner(x):
        with tf.device("/device:REFERENCE:0"):
            return tf.tanh(x)

    def f(x):
        while tf.reduce_sum(x) < 100:
            if tf.size(x) > 3:
                x = inner(x)
            else:
                x = tf.ensure_shape(tf.numpy_function(look_up, [x * scale], tf.float32), [None])
        tf.print(x)
        return {"answer": x}

    picture = Picture(concrete(f))
    assert picture.frames["go on?"] == ["While", "condition"]
    assert picture.frames["Tanh"] == ["While", "body", "If", "then", "inner"]
    assert picture.frames["look_up"] == ["While", "body", "If", "else"]
    line = inner.python_function.__code__.co_firstlineno + 3
    assert picture.box("Tanh") == ["float32[None]", f"drawing_test.py:{line}", "on REFERENCE:0"]
    assert picture.box("look_up")[-1] == "host callback"
    assert picture.box("PrintV2")[-1] == "on the host"
    assert picture.box("Greater")[0] == "right = 3"
    assert picture.caption == ["f", "on CPU:0 unless marked"]
    path = ["x", "x", "Mul", "look_up", "EnsureShape", "result", "next x", "answer"]
    assert {*zip(path, path[1:], strict=False), ("scale", "Mul")} <= set(picture.arrows)


def test_a_large_graph_asks_for_a_quick_layout_and_keeps_its_labels():
    def differences(length):
        def f(x):
            for _ in range(length):
                x = tf.subtract(*tf.split(tf.tile(x, [2]), 2))
            return x

        return concrete(f)

    assert "2 × float32[None]" in Picture(differences(1)).box("Split")
    small, large = differences(1).to_dot(), differences(60).to_dot()
    assert "nslimit" not in small and "[label=< :1 as right>" in small
    assert "nslimit" in large and large.count("[xlabel=< :1 as right>") == 60


def test_each_branch_of_a_case_and_what_is_constant_or_unused():
    def f(i, x):
        tf.exp(x)
        return tf.switch_case(i, [lambda: -x, lambda: x, lambda: tf.constant([1.0, 2.0])]), 7

    picture = Picture(concrete(f, tf.TensorSpec([], tf.int32), VECTOR).graph)
    assert picture.frames["Neg"] == ["Case", "branch 0"]
    assert picture.box("result")[-1] == "branch 2: constant float32[2]"
    assert picture.box("Exp")[-1] == "unused"
    assert {("i", "which?"), ("x", "result"), ("7", "output 1")} <= set(picture.arrows)


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ('a"b', 'a"b'),
        ("</b><script>&amp;]]>", "</b><script>&amp;]]>"),
        ("\\N\\", "\\N\\"),
        ("größe 数 🙂", "größe 数 🙂"),
        ("a\nb\r\0\x1b[0m", r"a\nb\r\x00\x1b[0m"),
        ("\uffff\u202e", r"\xef\xbf\xbf\xe2\x80\xae"),
        pytest.param("é" * 50_000 + "z", "é" * 36 + "…" + "é" * 35 + "z", id="long"),
    ],
)
def test_names_stay_text(name, shown, monkeypatch):
    def f(x):
        return {name: tf.tanh(x, name=name)}

    f.__name__ = name
    function = concrete(f, tf.TensorSpec([2], name=name))
    picture = Picture(function)
    assert picture.caption[0] == shown and shown in picture.box("Tanh")
    assert picture.arrows == [(shown, "Tanh"), ("Tanh", shown)]
    monkeypatch.setenv("PATH", "")
    page = ElementTree.fromstring(f"<div>{function._repr_html_()}</div>")
    assert [each.tag for each in page.iter()] == ["div", "p", "code", "pre"]


def test_calls_that_double_at_each_level_are_not_all_drawn():
    def twice(g):
        return tf.function(lambda x: g(g(x)))

    f = tf.function(tf.tanh)
    for _ in range(24):
        f = twice(f)
    dot = concrete(f).to_dot()
    assert "not drawn here" in dot and dot.count("<b>Tanh") < 3000


def test_a_graph_that_is_drawn_while_it_is_traced_still_runs():
    def f(x):
        y = x + 1
        assert "AddV2" in y.graph.to_dot()
        return y * 2

    assert concrete(f)(np.float32([1])).numpy() == [4]


def test_loaded_models_draw_themselves(tmp_path):
    model = tf.Module()
    model.bias = tf.Variable(1.0, name="bias")
    model.f = tf.function(lambda x: {"sum": x + model.bias}, input_signature=[VECTOR])
    tf.saved_model.save(model, tmp_path / "model", signatures=model.f)
    signature = tf.saved_model.load(tmp_path / "model").signatures["serving_default"]
    assert {("x", "AddV2"), ("bias", "AddV2")} <= set(Picture(signature).arrows)
    assert Picture(signature).box("sum") == ["float32[None]"]
    tf.export_graph_def(model.f.get_concrete_function(), tmp_path / "f.pb")
    assert Picture(tf.load_graph_def(tmp_path / "f.pb")).box("AddV2")[0] == "with 1"


@pytest.fixture
def graphviz(tmp_path, monkeypatch):
    """Puts a script on the PATH in the place of `dot`."""

    def install(code):
        (tmp_path / "dot").write_text(f"#!{sys.executable} -S\nimport sys, time\n{code}")
        (tmp_path / "dot").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    return install


def test_a_notebook_gets_what_graphviz_makes(graphviz):
    graphviz("sys.stdout.write(f'<?xml?><svg>{sys.argv[1]} {sys.stdin.read()}</svg>')")
    function = concrete(tf.tanh)
    assert function._repr_svg_() == f"<svg>-Tsvg {function.to_dot()}</svg>"
    assert function.graph._repr_svg_() == function._repr_svg_()
    assert function._repr_html_() is None


@pytest.mark.parametrize(
    ("code", "length", "seconds", "reason"),
    [
        (None, 1, 60, "Install Graphviz"),
        ("sys.exit('<no fonts>')", 1, 60, "&lt;no fonts&gt;"),
        ("time.sleep(600)", 1, 0.05, "needs more than"),
        ("time.sleep(600)", 2000, 600, "2002 boxes is too large"),
    ],
)
def test_a_notebook_gets_a_listing_otherwise(code, length, seconds, reason, graphviz, monkeypatch):
    def chain(x):
        for _ in range(length):
            x = tf.tanh(x)
        return x

    if code:
        graphviz(code)
    monkeypatch.setattr(drawing, "_MOST_SECONDS", seconds)
    function = concrete(chain)
    assert function._repr_svg_() is None
    page = function._repr_html_()
    assert reason in page and "Tanh(x)" in page and len(page) < 10_000
