"""Seeded random functions: the recipes, with branches, loops, maps, TensorArrays and variables."""

from __future__ import annotations

import collections
import dataclasses
import random
import re

from tests.properties import exact_chains, recipes
from tests.properties.writer import (
    DTYPES,
    LARGEST_BATCH,
    SIZES,
    Shape,
    Value,
    Writer,
    broadcast,
    either,
    extent,
)

DEEPEST = 2


@dataclasses.dataclass(frozen=True)
class Graph:
    """The source of `graph(n, batch, *arguments)`, where `n` and `batch` are int32 scalars."""

    seed: int
    source: str
    arguments: list[Value]
    constants: list[Value]
    variables: list[Value]
    outputs: list[Value]
    writes_variables: bool
    loops_n_times: bool
    may_fail: bool


def state_like(name: str, x: Value) -> Value:
    """A value of the type of `x` that may hold anything exact."""
    return Value(name, x.dtype, x.shape, signed=False)


def successor(w: Writer, old: Value, source: Value | None = None) -> Value:
    """An exact value of the type of `old`. It is computed from `source`, if that is given."""
    if source is None:
        same = w.pick(lambda x: (x.dtype, x.shape) == (old.dtype, old.shape) and not x.error)
        if same and w.chance(0.6):
            return same
    x = source or w.exact()
    if broadcast(x.shape, old.shape) != old.shape:
        x = w.let(f"tf.reduce_max({w.number(x)})", w.number(x).dtype, (), signed=False)
    x = w.cast(x, old.dtype)
    if old.dtype == "bool":
        return w.like(old, f"{old} ^ {x}")
    return recipes.combine(w, w.one_of("+", "-", "maximum"), old, x)


def block(w: Writer, steps: int) -> None:
    """Adds some statements."""
    choices = recipes.RECIPES | exact_chains.RECIPES | {assignment: 0 if w.maps else 4}
    if w.depth < DEEPEST:
        choices |= {branch: 3, loop: 4, array: 1, call: 1, mapped: 2}
    for recipe in w.random.choices(list(choices), list(choices.values()), k=steps):
        w.offer(recipe(w))


def body(w: Writer, olds: list[Value]) -> list[Value]:
    """Fills a nested function, and gives results of the types of `olds`."""
    outer, w.fallible = w.fallible, None
    block(w, w.one_of(0, 1, 2, 2, 3))
    results = [successor(w, olds[0], w.fallible), *[successor(w, old) for old in olds[1:]]]
    w.fallible = outer or (w.fallible and results[0])
    return results


def bind(w: Writer, results: list[Value], code: str, could_fail: Value | None) -> Value:
    """Names the results of control flow. `could_fail` is what was fallible before it."""
    w.line(f"[{listed(results)}] = {code}")
    w.fallible = could_fail or (w.fallible and results[0])
    w.values += results[1:]
    return results[0]


def listed(values: list[Value]) -> str:
    """Their names, with commas between them."""
    return ", ".join(map(str, values))


def condition(w: Writer) -> str:
    """A bool scalar, of a counter or of data."""
    if w.chance(0.5):
        return f"tf.equal({w.one_of(*w.counters)} % 2, {w.one_of(0, 1)})"
    return f"tf.reduce_sum({w.cast(w.exact(), 'int32')}) % 3 > 0"


def branch(w: Writer) -> Value:
    """Two or three ways, whose results may be values from outside."""
    olds, before = [w.exact() for _ in range(w.one_of(1, 1, 2))], w.fallible
    names = [w.name("way") for _ in range(w.one_of(2, 2, 2, 3))]
    code = f"tf.switch_case({w.one_of(*w.counters)}, [{', '.join(names)}])"
    if len(names) == 2:
        code = f"tf.cond({condition(w)}, {', '.join(names)})"
    ways = []
    for name in names:
        with w.function(name):
            ways.append(body(w, olds))
            w.line(f"return [{listed(ways[-1])}]")
    results = [
        Value(w.name("x"), old.dtype, old.shape, **either(*values))
        for old, *values in zip(olds, *ways, strict=True)
    ]
    return bind(w, results, code, before)


def call(w: Writer) -> Value:
    """A traced function inside this one."""
    old, before, name = w.exact(), w.fallible, w.name("inner")
    parameter = dataclasses.replace(old, name=w.name("p"))
    with w.function(name, [parameter]):
        [result] = body(w, [w.offer(parameter)])
        w.line(f"return [{result}]")
    return bind(w, [dataclasses.replace(result, name=w.name("x"))], f"call({name}, {old})", before)


def mapped(w: Writer) -> Value:
    """A function of each row, whose branches, loops and indices may differ by row."""
    x, name, counter = w.exact(rank=1), w.name("row"), w.name("i")
    if extent(x.shape[0]) > LARGEST_BATCH:  # The oracle would be slow.
        x = w.like(x, f"{x}[:5]", (5, *x.shape[1:]))
    row = dataclasses.replace(x, name=w.name("p"), shape=x.shape[1:])
    # Without rows, a loop would not run an op that fails for all of them.
    outer = w.may_fail, w.fallible
    w.may_fail, w.maps = False, w.maps + 1
    with w.function(name, [row]):
        w.line(f"{counter} = tf.reduce_sum({w.cast(row, 'int32')}) % 5")
        w.counters += [counter, counter]
        [result] = body(w, [w.offer(row)])
        w.line(f"return {result}")
    (w.may_fail, w.fallible), w.maps = outer, w.maps - 1
    return w.let(f"each_row({name}, {x})", x.dtype, x.shape, signed=False)


def loop(w: Writer) -> Value:
    """A counted loop that its data may end early, and that may fill a TensorArray."""
    starts, before = [w.exact() for _ in range(w.one_of(1, 1, 2, 3))], w.fallible
    state = [state_like(w.name("s"), x) for x in starts]
    i, rows, test, step = w.name("i"), w.name("rows"), w.name("test"), w.name("step")
    collects = w.chance(0.35)
    trips = w.one_of(1, 2, 3) if w.depth or w.chance(0.3) else "n"
    w.loops_n_times |= trips == "n"
    parameters = [i, *state, *[rows] * collects]
    with w.function(test, parameters):
        w.values, w.counters = [*state], [i]
        early = not collects and w.chance(0.25)
        w.line(f"return ({i} < {trips})" + (f" & ({condition(w)})" if early else ""))
    with w.function(step, parameters):
        w.values += state
        w.counters += [i, i]
        results = body(w, state)
        row = w.pick(lambda x: None not in x.shape) or w.leaf("float32", [3])
        w.line(
            f"return [{i} + 1, {listed(results)}" + f", {rows}.write({i}, {row})" * collects + "]"
        )
    initial = f"0, {listed(starts)}"
    if collects:
        size = trips if w.chance(0.5) else "0, dynamic_size=True"
        initial += f", tf.TensorArray(tf.{row.dtype}, {size}, element_shape={list(row.shape)})"
    final = w.name("final")
    w.line(f"{final} = tf.while_loop({test}, {step}, [{initial}])")
    first = bind(
        w, [state_like(w.name("x"), x) for x in state], f"{final}[1:{len(state) + 1}]", before
    )
    if collects:
        # It has three rows whatever the count was.
        padded = f"tf.concat([{final}[-1].stack(), tf.zeros({[3, *row.shape]}, tf.{row.dtype})], 0)"
        w.offer(w.like(row, f"tf.ensure_shape({padded}[:3], {[3, *row.shape]})", (3, *row.shape)))
    return first


def array(w: Writer) -> Value:
    """A TensorArray outside any loop."""
    x = w.any(rank=1)
    if not x.shape[0]:
        return w.like(x, f"tf.identity({x})")
    rows, count = w.name("rows"), x.shape[0]
    y = w.leaf(x.dtype, x.shape[1:])
    w.line(f"{rows} = tf.TensorArray(tf.{x.dtype}, {count}).unstack({x})")
    read = w.like(x, f"{rows}.read({w.one_of(*w.counters)} % {count})", x.shape[1:])
    w.line(f"{rows} = {rows}.write(({w.one_of(*w.counters)} + 1) % {count}, {y})")
    w.offer(read)
    return w.let(f"tf.ensure_shape({rows}.stack(), {x.shape})", x.dtype, x.shape, **either(x, y))


def assignment(w: Writer) -> Value:
    """Writes a variable, and gives a snapshot from before or after."""
    w.writes_variables = True
    mutable = [v for v in w.variables if v.name.startswith("m")]
    if mutable and w.chance(0.6):
        v = w.random.choice(mutable)
    else:
        like = w.pick(lambda x: None not in x.shape) or Value("", "float32", (3,))
        v = state_like(w.name("m"), like)
        w.variables.append(v)
    old = w.like(v, f"{v}.read_value()")
    new = successor(w, old)
    method = "assign" if v.dtype == "bool" else w.one_of("assign", "assign_add", "assign_sub")
    w.line(f"{v}.{method}({new})")
    return old if w.chance(0.5) else w.like(v, f"{v}.read_value()")


def first_shape(w: Writer) -> Shape:
    """Mostly small, but some have several tiles, and a few are worth vectors and threads."""
    shape: list[int | None] = [*w.random.choices(SIZES, k=w.one_of(0, 1, 2, 2, 2, 3, 3))]
    if w.chance(0.15):
        shape = w.one_of([40, 37], [3, 600], [5, 9, 32], [2, 6, 7, 8], [1, 12, 13, 16], [132, 128])
    if shape and w.chance(0.3):
        shape[0] = None
    elif shape and w.chance(0.02):
        shape[-1] = 0
    return tuple(shape)


def unused(w: Writer) -> list[Value]:
    """The values in scope that no line reads."""
    words = collections.Counter(re.findall(r"\w+", " ".join(w.lines)))
    return [x for x in w.values if words[x.name] <= x.name.startswith("x")]


def generate(seed: int, family: int = 1) -> Graph:
    """The graph of a seed. Each `family` of seeds starts alike, and so shares shaders."""
    w = Writer(seed // family)
    x = w.offer(w.leaf(w.one_of(*DTYPES), first_shape(w)))
    twin = dataclasses.replace(x, name=w.name("a"))
    if w.chance(0.5):
        w.arguments.append(w.offer(twin))
    block(w, w.random.randint(3, 12))
    outputs = [*unused(w), *[w.any()] * w.chance(0.5)]
    w.random = random.Random(f"rest of {seed}")
    block(w, w.one_of(1, 1, 2))
    outputs += [x for x in unused(w) if x not in outputs]
    outputs += [w.fallible] if w.fallible else []
    if w.chance(0.3):
        outputs.append(w.one_of(*w.arguments, *outputs))
    w.line(f"return [{listed(outputs)}]")
    source = "\n".join([f"def graph(n, batch, {listed(w.arguments)}):", *w.lines])
    return Graph(
        seed,
        source,
        w.arguments,
        w.constants,
        w.variables,
        outputs,
        w.writes_variables,
        w.loops_n_times,
        w.fallible is not None,
    )
