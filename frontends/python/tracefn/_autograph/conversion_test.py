"""Which functions are converted, and that Python's own meaning survives it."""

import asyncio
import functools
import importlib.util
import linecache
import traceback

import pytest

import tracefn as tf
from tracefn._autograph._testing import agree, plain

experimental = tf.autograph.experimental


def load(path, text):
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def sign(x):
    return 1 if x > 0 else -1


def passing_on(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


class Base:
    def scale(self, x):
        return x * 2 if x > 0 else x


class Derived(Base):
    def __init__(self, x):
        self.__offset = 1 if x > 0 else 100

    @passing_on
    def scale(self, x):
        __result = x
        if x != 5:
            __result = super().scale(x) if x < 9 else self.__offset
        return __result

    def __call__(self, x, *, by=1):
        return self.scale(x) * by


def test_methods_constructors_partials_and_decorators():
    agree(lambda x: functools.partial(Derived(x), by=3)(x), -1, 2, 5, 10)


def test_functions_given_to_other_functions():
    agree(
        lambda x: (list(map(sign, [x, -x])), tf.cond(x > 0, lambda: sign(x - 2), lambda: x)), 1, 3
    )


def test_classes_and_annotations_inside_the_function():
    def f(x: "tf.Tensor"):
        class Local:
            limit = 2 if sign(1) > 0 else 0

            def clip(self, value: int) -> int:
                result: int = self.limit
                unset: int  # noqa: F842
                if value < result:
                    result = value
                return result

        return Local().clip(x), Local.__qualname__.count("f.<locals>.Local")

    agree(f, 1, 5)


def test_lambdas_on_one_line(tmp_path):
    text = "fs = [lambda x: 1 if x > 0 else 2, lambda x: 3 if x > 0 else 4,\n lambda k: lambda x: x or k]"
    first, second, make = load(tmp_path / "lambdas.py", text).fs
    for function in (first, second, make(7)):
        agree(function, 0, 1)


def test_python_values_keep_their_meaning():
    def f(values):
        log = []

        class Noisy:
            def __bool__(self):
                log.append("bool")
                return False

        for value in values:
            try:
                try:
                    if Noisy() and value:
                        continue
                    if value == 2:
                        return log.append("return")
                    log.append(10 // value)
                finally:
                    if value == 2:
                        raise KeyError
            except (ZeroDivisionError, KeyError) as error:
                log.append(type(error).__name__)
                continue
            finally:
                log.append("finally")
        else:
            log.append(sorted(locals()))
        return log, eval("value"), [(last := v) for v in values if v], last, 1 < value < 9 != 9

    assert tf.autograph.to_graph(f)([1, 0, 2, 5]) == f([1, 0, 2, 5])


def test_generators_and_coroutines_on_python_values():
    def echo(limit):
        total = 0
        while total < limit:
            total += (yield total) or 1
        return total

    async def halve(n):
        return n // 2 if n else await asyncio.sleep(0)

    def f():
        generator = echo(5)
        return next(generator), generator.send(3), list(generator), asyncio.run(halve(8))

    assert tf.autograph.to_graph(f)() == f()


def test_tracebacks_show_the_users_lines():
    def f(x):
        for _ in tf.range(2):
            if x > 0:
                x = x + tf.ones([2], tf.float32)
        return x

    with pytest.raises(TypeError) as caught:
        tf.function(f)(tf.constant(1))
    last = traceback.extract_tb(caught.tb)[-1]
    assert (last.name, last.line) == ("f", "x = x + tf.ones([2], tf.float32)")


def test_a_notebook_cell():
    text = "import tracefn as t\ndef f(x):\n    if t.abs(x) > 1:\n        x = -x\n    return x\n"
    linecache.cache["<cell-1>"] = len(text), None, text.splitlines(True), "<cell-1>"
    scope = {"t": tf}
    exec(compile("\n" + text.partition("\n")[2], "<cell-1>", "exec"), scope)
    agree(scope["f"], 1, 2)


def test_source_with_odd_layout(tmp_path):
    text = '''from math import floor as rounder
class A:
    def f(self, x):
        text = """
at the margin"""
        if x > len(text) + rounder.__name__.count("o"):
# a comment
            x = 0
        return x
'''
    agree(load(tmp_path / "layout.py", text).A().f, 1, 99)


def test_missing_source_is_named():
    scope = {}
    exec("def plain(x):\n    return abs(x)\ndef branch(x):\n    return x or 1", scope)
    agree(scope["plain"], -1)
    with pytest.raises(TypeError, match="cannot find the source of `branch`"):
        tf.function(lambda x: scope["branch"](x))(tf.constant(1))


def test_changed_source_is_never_used(tmp_path):
    text = "def f(x):\n    return abs(x) + 1\ndef g(x):\n    return x + 1 if x else x\n"
    module = load(tmp_path / "edited.py", text)
    (tmp_path / "edited.py").write_text(text.replace("+", "-"))
    agree(module.f, 1)
    with pytest.raises(TypeError, match="edited.py has changed"):
        tf.function(module.g)(tf.constant(1))


def test_a_reloaded_module_is_read_again(tmp_path):
    text = "def f(x):\n    return x + 1 if x else x\n"
    agree(load(tmp_path / "reloaded.py", text).f, 1)
    agree(load(tmp_path / "reloaded.py", text.replace("1", "22")).f, 1)


def test_do_not_convert():
    def f(x):
        @experimental.do_not_convert()
        def local(x):
            return x or 1

        return local(x)

    for function in (f, lambda x: experimental.do_not_convert(sign)(x)):
        with pytest.raises(TypeError, match="bool"):
            tf.function(function)(tf.constant(1))


def test_to_graph_and_to_code():
    def calling(x):
        return sign(x) if x != 0 else 0

    converted = tf.function(tf.autograph.to_graph(calling), autograph=False)
    assert plain(converted(tf.constant(-3))) == -1
    with pytest.raises(TypeError, match="bool"):
        tf.function(tf.autograph.to_graph(calling, recursive=False), autograph=False)(
            tf.constant(1)
        )
    code = tf.autograph.to_code(tf.function(calling))
    assert code.startswith("def calling(x):") and " if " not in code
    compile(code, "<converted>", "exec")
    with pytest.raises(ValueError, match="Python function"):
        tf.autograph.to_code(len)


def test_features(capfd):
    def f(x):
        print("x is", x)

    traced = tf.function(
        f, experimental_autograph_options=(experimental.Feature.BUILTIN_FUNCTIONS,)
    )
    traced(tf.constant(1)), traced(tf.constant(2))
    assert capfd.readouterr().out == "x is 1\nx is 2\n"
    with pytest.raises(TypeError, match="Feature"):
        tf.function(f, experimental_autograph_options="LISTS")(1)
