"""Random programs with nested control flow give the same results eagerly and traced.

TRACEFN_PROPERTY_SEEDS=FIRST:LAST chooses other seeds.
"""

import contextlib
import linecache
import os
import random
import textwrap

import numpy as np
import pytest

import tracefn as tf

# Each is a tensor or a Python int, depending on the path.
PLACES = ["a", "b", "k", "m", "box.n", "table['n']", "pair[1]"]
RESULT = "(a, b, k, m, box.n, table['n'], pair[1], len(seen), sum(seen), x, y, {})"
PROLOGUE = """\
k, m, y, flag, seen = 0, 3, 0.5, False, []
box, table, pair = Box(a), {'n': 1}, [a, b]
array = tf.TensorArray(tf.int32, 4, element_shape=[])
def bump(amount):
    nonlocal m
    m = (m + amount) % 17
"""


class Box:
    def __init__(self, n):
        self.n = n

    def add(self, amount):
        if amount > 5:
            return self.n
        self.n = (self.n + amount) % 23
        return -self.n


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = 0
        self.counters = []  # Those of the enclosing loops.
        self.in_helper = self.in_finally = False
        self.helpers = 0
        helpers = [self.helper() for _ in range(self.random.randrange(3))]
        body = PROLOGUE + self.block(3, 3) + self.ending()
        self.text = "".join(helpers) + "def f(a, b, x, xs, v):\n" + indent(body)

    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def fresh(self):
        self.names += 1
        return f"i{self.names}"

    def helper(self):
        self.in_helper = True
        body = "k, m, flag = 1, 2, True\n" + self.block(2, 2) + self.ending()
        self.in_helper = False
        self.helpers += 1
        return f"def helper{self.helpers}(a, b, xs):\n" + indent(body)

    def ending(self):
        if self.in_helper:
            return f"return {self.integer(1)}\n"
        return f"return {RESULT.format(self.integer(1))}, flag, array.stack()\n"

    def place(self):
        return self.pick(*(PLACES[:4] if self.in_helper else PLACES))

    def integer(self, depth):
        if depth == 0:
            return self.pick(self.place, self.place, str(self.random.randrange(7)), *self.counters)

        def part():
            return self.integer(depth - 1)

        return self.pick(
            lambda: self.integer(0),
            lambda: f"({part()} {self.pick('+', '-')} {part()})",
            lambda: f"({part()} * {part()} % 19)",
            lambda: f"({part()} {self.pick('//', '%')} {self.pick('2', '3', '-4')})",
            lambda: f"({part()} if {self.condition(depth - 1)} else {part()})",
            lambda: f"({part()} {self.pick('and', 'or')} {part()})",
            lambda: f"{self.pick('min', 'max')}({part()}, {part()})",
            lambda: self.pick(f"abs({part()})", f"int({part()})", f"xs[{part()} % len(xs)]"),
            lambda: self.call(part) if self.helpers else f"int({self.condition(0)})",
            lambda: f"sum([q + {part()} for q in xs{self.pick('', ' if q > a')}])",
        )

    def call(self, part):
        return f"helper{self.random.randint(1, self.helpers)}({part()}, {part()}, xs)"

    def condition(self, depth):
        def number():
            return self.integer(min(depth, 1))

        def compare():
            return f"{number()} {self.pick('<', '>', '<=', '>=', '==', '!=')} {number()}"

        if depth == 0:
            return self.pick(compare, compare, compare, "flag", lambda: f"{number()} % 2 == 0")
        return self.pick(
            compare,
            compare,
            lambda: f"({self.condition(depth - 1)} {self.pick('and', 'or')} {self.condition(0)})",
            lambda: f"(not {self.condition(depth - 1)})",
            lambda: f"{number()} <= {number()} < {number()}",
            lambda: f"{number()} {self.pick('in', 'not in')} (1, {number()})",
            lambda: f"bool({number()})",
        )

    def test(self):
        return self.pick(
            lambda: self.condition(1),
            lambda: self.condition(1),
            lambda: self.condition(2),
            lambda: self.integer(1),
            lambda: f"{self.condition(0)} and (k := {self.integer(1)} % 11) > 2",
        )

    def block(self, depth, length=2):
        return "".join(self.statement(depth) for _ in range(self.random.randint(1, length)))

    def statement(self, depth):
        if depth == 0 or self.random.random() < 0.3:
            return self.simple()
        kinds = [self.branch] * 4 + [self.for_loop] * 3 + [self.while_loop] * 2 + [self.managed]
        return self.random.choice(kinds)(depth - 1)

    def simple(self):
        choices = [
            lambda: f"{self.place()} = {self.integer(2)} % 29",
            lambda: f"{self.place()} = {self.integer(1)} % 13",
            lambda: f"{self.place()} {self.pick('+=', '-=')} {self.integer(1)} % 5",
            lambda: f"flag = {self.condition(1)}",
            "a, b = b, a",
        ]
        if not self.in_helper:
            choices += [
                lambda: f"x = x * 0.5 + float({self.integer(1)})",
                lambda: f"y {self.pick('+= x', '+= 0.25', '*= 0.5')}",
                lambda: f"seen.append({self.integer(1)})",
                lambda: f"bump({self.integer(0)})",
                lambda: f"k = box.add({self.integer(0)})",
                lambda: f"{self.pick('', 'array = ')}array.write({self.integer(0)} % 4, a)",
            ]
        if not self.in_helper and not self.in_finally:  # It would be skipped after a `raise`.
            choices.append(lambda: f"v.assign_add({self.integer(1)})")
        return self.pick(*choices) + "\n"

    def jump(self):
        if self.in_finally:
            return ""
        choices = ["", "", "", self.ending]
        if self.counters:
            choices += ["break\n", "continue\n"] * 2
        if self.random.random() < 0.08:
            name = self.fresh()
            choices = [
                f"raise ValueError('<{name}>')\n",
                f"assert {self.condition(0)}, '<{name}>'\n",
            ]
        return self.pick(*choices)

    def branch(self, depth):
        headers = [f"if {self.test()}"]
        headers += [f"elif {self.test()}"] * (self.random.random() < 0.25)
        headers += ["else"] * (self.random.random() < 0.5)
        return "".join(f"{each}:\n" + indent(self.block(depth) + self.jump()) for each in headers)

    def loop(self, header, counters, depth, first=""):
        self.counters += counters
        body = first + self.block(depth)
        if self.random.random() < 0.4 and (jump := self.jump()):
            body += f"if {self.test()}:\n" + indent(jump) + self.pick("", self.simple)
        del self.counters[-len(counters) :]
        text = f"{header}:\n" + indent(body)
        if self.random.random() < 0.2:
            text += "else:\n" + indent(self.block(depth, 1) + self.jump())
        return text

    def for_loop(self, depth):
        one, two, bound = self.fresh(), self.fresh(), f"{self.integer(1)} % 4"
        items = self.pick(
            *(f"tf.range({bound})", f"range({bound})", f"range({bound}, -1, -2)", "range(2)", "xs"),
            *("tf.range(1, 6, 2)", f"xs[:{bound}]", "reversed(xs)"),
            *("enumerate(xs)", f"enumerate(xs[{bound}:], 1)", f"zip(xs, tf.range({bound}))"),
        )
        names = [one, two] if items.startswith(("enumerate", "zip")) else [one]
        return self.loop(f"for {', '.join(names)} in {items}", names, depth)

    def while_loop(self, depth):
        name = self.fresh()
        start = f"{name} = {self.pick('0', 'a % 3', 'tf.constant(0)')}\n"
        test = self.pick(f"{name} < 3", f"{name} < b % 4", f"{name} < 3 and {self.condition(1)}")
        if self.random.random() < 0.2 and not self.in_finally:
            first = f"{name} += 1\nif {name} > b % 3:\n    break\n"
            return start + self.loop("while True", [name], depth, first)
        return start + self.loop(f"while {test}", [name], depth, f"{name} += 1\n")

    def managed(self, depth):
        body = indent(self.block(depth) + self.pick("", "", "", self.jump).replace("raise ", ""))
        if self.random.random() < 0.4:
            return "with contextlib.nullcontext():\n" + body
        text = "try:\n" + body
        if self.random.random() < 0.5:
            text += "except KeyError:\n    k = 0\nelse:\n" + indent(self.simple())
        was_in_finally, self.in_finally = self.in_finally, True
        text += "finally:\n" + indent(self.block(0))
        self.in_finally = was_in_finally
        return text


def indent(text):
    return textwrap.indent(text, "    ")


def outcome(function, arguments, variable):
    variable.assign(0)
    try:
        results = tf.nest.flatten(function(*arguments, variable))
    except (ValueError, AssertionError, tf.errors.InvalidArgumentError) as error:
        if "<i" not in str(error):
            raise
        return str(error).partition("<i")[2].partition(">")[0]
    return [np.asarray(each) for each in [*results, variable]]


def check(seed):
    """Returns how many calls gave results, and not a raised error."""
    program, file = Program(seed), f"<program {seed}>"
    linecache.cache[file] = len(program.text), None, program.text.splitlines(True), file
    scope = {"tf": tf, "Box": Box, "contextlib": contextlib}
    exec(compile(program.text, file, "exec"), scope)
    traced, variable, rng = tf.function(scope["f"]), tf.Variable(0), np.random.default_rng(seed)
    completed = 0
    try:
        for _ in range(3):
            a, b, *xs = rng.integers(-3, 9, 5).tolist()
            arguments = [tf.constant(each) for each in (a, b, rng.random(), xs)]
            eager, got = (outcome(f, arguments, variable) for f in (scope["f"], traced))
            if isinstance(eager, str) or isinstance(got, str):
                # A function that raises on every path does so while it is traced.
                assert isinstance(eager, str) and isinstance(got, str), (eager, got)
                assert eager == got or not traced.pretty_printed_concrete_signatures()
                continue
            completed += 1
            for index, (want, value) in enumerate(zip(eager, got, strict=True)):
                assert want.shape == value.shape
                if want.dtype.kind == "f":
                    np.testing.assert_allclose(value, want, 1e-4, 1e-4, err_msg=f"result {index}")
                else:
                    np.testing.assert_array_equal(value, want, err_msg=f"result {index}")
    except Exception as error:
        lines = enumerate(program.text.splitlines(), 1)
        listing = "\n".join(f"{number:3} {line}" for number, line in lines)
        raise AssertionError(f"seed {seed}, a={a} b={b} xs={xs}:\n{listing}") from error
    finally:
        del linecache.cache[file]
    return completed


SEEDS = range(*map(int, os.environ.get("TRACEFN_PROPERTY_SEEDS", "0:500").split(":")))


@pytest.mark.parametrize("first", SEEDS[::50])
def test_eager_and_traced_agree(first):
    completed = sum(check(seed) for seed in range(first, first + 50))
    assert completed > 100
