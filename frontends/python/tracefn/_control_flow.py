"""Branches and loops as functions. Outside a trace they run at once."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tracefn import _core, _dtypes, _nest, debugging
from tracefn._core import Tensor
from tracefn._number import Number
from tracefn._ops import arrays as array_ops
from tracefn._ops import creation, elementwise, indexing
from tracefn._shape import TensorShape, TensorSpec
from tracefn._staging import context as contexts
from tracefn._staging import flags, holders, scope
from tracefn._staging.branches import choose
from tracefn._staging.forms import Shape
from tracefn._staging.loop import Loop, Use
from tracefn._staging.scope import Slot
from tracefn._tensor_array import TensorArray
from tracefn.nest import flatten, is_nested, map_structure

Branch = Callable[[], Any]


def _callable(name: str, function: Any) -> Callable[..., Any]:
    """`function`, converted if its caller was."""
    if not callable(function):
        raise TypeError(f"`{name}` must be callable, but is {function!r}")
    context = contexts.thread.context
    return function if context is None else context.convert(function)


def _as_tensors(nest: Any) -> Any:
    """`nest` with tensors for its leaves, apart from None and TensorArrays."""
    if nest is None or isinstance(nest, TensorArray):
        return nest
    parts = _nest.children(nest, expand=True, sort=False)
    if parts is None:
        return _core.convert(nest)
    return _nest.rebuild(nest, {key: _as_tensors(part) for key, part in parts.items()})


def _take(branch: Branch) -> Any:
    """Runs a branch that is known to be the one. A trace gives tensors, as it would if not."""
    result = branch()
    return _as_tensors(result) if _core.is_tracing() else result


def _choose(selector: Number | Tensor, branches: Sequence[Branch]) -> Any:
    with contexts.opened() as context:
        return _as_tensors(choose(context, selector, branches, "the result"))


def cond(
    pred: Any, true_fn: Branch | None = None, false_fn: Branch | None = None, name: Any = None
) -> Any:
    """What `true_fn()` gives if `pred` holds, else what `false_fn()` gives. Only one runs."""
    branches = _callable("true_fn", true_fn), _callable("false_fn", false_fn)
    condition = flags.truth(pred)
    if isinstance(condition, Number):
        return _choose(condition, branches)
    return _take(branches[not condition])


def case(
    pred_fn_pairs: Sequence[tuple[Any, Branch]],
    default: Branch | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str = "case",
) -> Any:
    """Runs the function of the first predicate that holds, or else `default`.

    With `exclusive`, at most one may hold. Unless `strict`, a list of one result is unpacked.
    """
    if not isinstance(pred_fn_pairs, (list, tuple)) or not all(
        isinstance(pair, tuple) and len(pair) == 2 for pair in pred_fn_pairs
    ):
        raise TypeError("`pred_fn_pairs` must be a list of (predicate, function) tuples")
    if not pred_fn_pairs and default is None:
        raise ValueError("case needs a pair or a `default`")
    functions = [_callable("pred_fn_pairs", function) for _, function in pred_fn_pairs]
    predicates = [flags.predicate(flags.truth(pred)) for pred, _ in pred_fn_pairs]
    if predicates and (exclusive or default is None):
        count = elementwise.add_n([elementwise.cast(pred, _dtypes.int32) for pred in predicates])
        if exclusive:
            debugging.Assert(count <= 1, ["more than one predicate of an exclusive case holds"])
        if default is None:
            debugging.Assert(count >= 1, ["no predicate of a case without `default` holds"])
    if default is not None:
        functions.append(_callable("default", default))
    index = _core.convert(len(functions) - 1)
    for position in reversed(range(len(functions) - 1)):
        index = indexing.where(predicates[position], position, index)

    def unpacking(function: Branch) -> Branch:
        def branch() -> Any:
            result = function()
            return result[0] if type(result) in (list, tuple) and len(result) == 1 else result

        return branch

    return switch_case(index, functions if strict else list(map(unpacking, functions)))


def switch_case(
    branch_index: Any, branch_fns: Any, default: Branch | None = None, name: str = "switch_case"
) -> Any:
    """Runs the function at `branch_index`, or if there is none `default`, or else the last.

    `branch_fns` is a list of functions or of (index, function) pairs, or a dict.
    """
    pairs = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    if not pairs:
        raise ValueError("switch_case needs at least one function in `branch_fns`")
    pairs = [each if isinstance(each, tuple) else (i, each) for i, each in enumerate(pairs)]
    pairs.sort(key=operator.itemgetter(0))
    if [key for key, _ in pairs] != list(range(len(pairs))):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the branch indices must be 0 to {len(pairs) - 1}, but are {keys}")
    functions = [_callable("branch_fns", function) for _, function in pairs]
    if default is not None:
        functions.append(_callable("default", default))
    index = _core.convert(branch_index)
    if not index.dtype.is_integer:
        raise TypeError(f"`branch_index` must be an integer, but is {index.dtype.name}")
    if not _core.is_symbolic(index):
        return _take(functions[int(index) if 0 <= int(index) < len(functions) else -1])
    if index.dtype != _dtypes.int32:
        wide = elementwise.clip_by_value(elementwise.cast(index, _dtypes.int64), -1, len(functions))
        index = elementwise.cast(wide, _dtypes.int32)
    return _choose(flags.scalar(index, "`branch_index`"), functions)


def _conform(new: Any, old: Any, path: _nest.Path = ()) -> Any:
    """The next value of loop variables, in the containers and the dtypes of their last."""
    place = f"loop_vars{_nest.path_text(path)}"
    if old is None or isinstance(old, TensorArray):
        if type(new) is not type(old):
            raise TypeError(f"{place} is {old!r} before an iteration, but {new!r} after it")
        return new
    parts = _nest.children(old, expand=True)
    if parts is None:
        tensor = _core.convert(new, None, old.dtype)
        if tensor.dtype != old.dtype:
            raise TypeError(
                f"{place} is {old.dtype.name} before an iteration, but {tensor.dtype.name} after it"
            )
        return tensor
    given = _nest.children(new, expand=True)
    if given is not None and isinstance(new, (list, tuple)) and len(given) == len(parts):
        given = dict(zip(parts, new, strict=True))
    if given is None or given.keys() != parts.keys():
        raise ValueError(
            f"{place} has the parts {list(parts)}, but the loop's body gives another structure: "
            f"{new!r}"
        )
    return _nest.rebuild(
        old, {k: _conform(given[k], part, (*path, k)) for k, part in parts.items()}
    )


def _declared_shapes(invariants: Any, state: Any, path: _nest.Path = ()) -> dict[Any, Any]:
    """By the path of a tensor in `state`."""
    if invariants is None or state is None or isinstance(state, TensorArray):
        return {}
    parts = _nest.children(state, expand=True)
    if parts is None:
        is_spec = isinstance(invariants, TensorSpec)
        return {path: invariants.shape if is_spec else TensorShape(invariants)}
    given = _nest.children(invariants, expand=True)
    if given is None or len(given) != len(parts):
        raise ValueError("`shape_invariants` must have the structure of `loop_vars`")
    return {
        inner: shape
        for (key, part), invariant in zip(parts.items(), given.values(), strict=True)
        for inner, shape in _declared_shapes(invariant, part, (*path, key)).items()
    }


def _with_shapes(state: Any, shapes: dict[Any, Any], path: _nest.Path = ()) -> Any:
    if path in shapes:
        return (
            state
            if state.shape.is_subtype_of(shapes[path])
            else array_ops.ensure_shape(state, shapes[path])
        )
    if not any(each[: len(path)] == path for each in shapes):
        return state
    parts = _nest.children(state, expand=True) or {}
    return _nest.rebuild(state, {k: _with_shapes(v, shapes, (*path, k)) for k, v in parts.items()})


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    """Repeats `loop_vars = body(*loop_vars)` while `cond(*loop_vars)`, and returns them.

    Shapes widen by themselves; those in `shape_invariants` must hold. Iterations run in order,
    whatever `parallel_iterations` and `swap_memory` say. Without `back_prop`, gradients stop.
    """
    test, step = _callable("cond", cond), _callable("body", body)
    if not isinstance(loop_vars, (list, tuple)):
        raise TypeError(f"`loop_vars` must be a list or a tuple, but is {loop_vars!r}")
    if not loop_vars:
        raise ValueError("`loop_vars` must have at least one variable")
    if parallel_iterations < 1:
        raise TypeError(f"`parallel_iterations` must be positive, but is {parallel_iterations}")
    initial = _as_tensors(loop_vars)
    shapes = _declared_shapes(shape_invariants, initial)
    state = {"loop_vars": _with_shapes(initial, shapes)}
    if maximum_iterations is not None:
        limit = flags.scalar(_core.convert(maximum_iterations), "`maximum_iterations`")
        state["count"] = creation.zeros_like(limit)

    def proceeds() -> flags.Flag:
        holds = flags.truth(test(*state["loop_vars"]))
        return flags.both(holds, "count" not in state or flags.truth(state["count"] < limit))

    def advance() -> None:
        old = state["loop_vars"]
        new = step(*old)
        if len(old) == 1 and not (isinstance(new, (list, tuple)) and len(new) == 1):
            new = [new]
        state["loop_vars"] = _with_shapes(_conform(new, old), shapes)
        if "count" in state:
            state["count"] += 1

    if _core.is_tracing():
        _trace_loop(state, shapes, proceeds, advance)
    else:
        while proceeds():
            advance()
    return state["loop_vars"] if back_prop else _without_gradients(state["loop_vars"])


def _without_gradients(nest: Any) -> Any:
    return _nest.map_leaves(
        lambda x: array_ops.stop_gradient(x) if isinstance(x, Tensor) else x, nest
    )


def _trace_loop(
    state: dict[str, Any],
    shapes: dict[Any, Any],
    proceeds: Callable[[], flags.Flag],
    advance: Callable[[], None],
) -> None:
    def widened(path: _nest.Path, leaf: Any) -> Shape:
        shape = shapes.get(path, TensorShape(leaf.shape))
        return None if shape.rank is None else tuple(shape.as_list())

    with contexts.opened() as context:
        context.made(state)
        loop, holder = Loop(context), holders.Items(state)
        for key in state:
            loop.expect(Slot(holder, key), widened)
        is_last = False
        while not is_last:
            loop.open()
            context.record(state, holder)
            try:
                try:
                    advance()
                except Exception as error:
                    if not scope.is_raised_by_user(error):
                        raise
                    scope.fail_unless(context, False, error)
            except BaseException:
                loop.abandon()
                raise
            is_last = loop.close(
                lambda slot: Use.STRICTLY if slot.holder.target is state else Use.ANYWHERE
            )
        loop.emit(proceeds)


class _Elements:
    """A nest of tensors, gone over along their first axis."""

    def __init__(self, elems: Any, reverse: bool = False) -> None:
        self.nest = _as_tensors(elems)
        tensors = flatten(self.nest)
        if not tensors or any(each.shape.rank == 0 for each in tensors):
            raise ValueError("`elems` must be a tensor, or a nest of them, of rank 1 or more")
        lengths = {each.shape[0] for each in tensors if each.shape.rank is not None} - {None}
        if len(lengths) > 1:
            raise ValueError(f"the tensors of `elems` differ in length: {sorted(lengths)}")
        self.known_length = lengths.pop() if lengths else None
        is_known = self.known_length is not None
        self.length = (
            _core.convert(self.known_length) if is_known else array_ops.shape(tensors[0])[0]
        )
        self._reverse = reverse

    def index(self, step: Any) -> Any:
        return self.length - 1 - step if self._reverse else step

    def at(self, index: Any) -> Any:
        return _nest.map_leaves(lambda each: each[index], self.nest)

    def loop(self, first: int, body: Callable[[Any, Any], Any], state: Any) -> Any:
        """The last `state = body(index, state)`."""
        return while_loop(
            lambda step, _: step < self.length,
            lambda step, state: (step + 1, body(self.index(step), state)),
            (first, state),
        )[1]

    def arrays(self, specs: Any, infer_shape: bool) -> Any:
        """A TensorArray for each dtype, spec or tensor in a nest."""

        def array(spec: Any) -> Any:
            is_shaped = isinstance(spec, (TensorSpec, Tensor))
            shape = spec.shape if is_shaped and infer_shape else None
            dtype = spec.dtype if is_shaped else spec
            return TensorArray(dtype, self.length, infer_shape=infer_shape, element_shape=shape)

        return _nest.map_leaves(array, specs)

    def stacked(self, arrays: Any) -> Any:
        def stack(array: Any) -> Tensor:
            rows = array.stack()
            if not rows.shape.rank or rows.shape[0] is not None or self.known_length is None:
                return rows
            return array_ops.ensure_shape(rows, [self.known_length, *rows.shape[1:]])

        return _nest.map_leaves(stack, arrays)


def _write(arrays: Any, index: Any, values: Any) -> Any:
    if not is_nested(arrays):
        return arrays.write(index, values)
    return map_structure(lambda a, v: a.write(index, v), arrays, values, check_types=False)


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """Stacks what `fn` gives for each slice of `elems` along the first axis.

    `fn_output_signature` (or `dtype`) is a nest of dtypes or specs for the result of `fn`. It is
    needed if that differs from `elems` in structure or dtype.
    """
    function, elements = _callable("fn", fn), _Elements(elems)
    signature = dtype if fn_output_signature is None else fn_output_signature
    if signature is None:
        signature = _nest.map_leaves(operator.attrgetter("dtype"), elements.nest)
    arrays = elements.loop(
        0,
        lambda index, arrays: _write(arrays, index, function(elements.at(index))),
        elements.arrays(signature, infer_shape),
    )
    return elements.stacked(arrays) if back_prop else _without_gradients(elements.stacked(arrays))


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Stacks every accumulator of `foldl`, or with `reverse` of `foldr`."""
    function, elements = _callable("fn", fn), _Elements(elems, reverse)
    start = elements.index(0)
    first = elements.at(start) if initializer is None else _as_tensors(initializer)
    arrays = elements.arrays(first, infer_shape)
    if initializer is None:
        arrays = _write(arrays, start, first)

    def body(index: Any, state: Any) -> Any:
        accumulator = _conform(function(state[0], elements.at(index)), state[0])
        return accumulator, _write(state[1], index, accumulator)

    result = elements.stacked(elements.loop(int(initializer is None), body, (first, arrays))[1])
    return result if back_prop else _without_gradients(result)


def _fold(fn: Any, elements: _Elements, initializer: Any, back_prop: bool) -> Any:
    function = _callable("fn", fn)
    result = elements.loop(
        int(initializer is None),
        lambda index, accumulator: function(accumulator, elements.at(index)),
        elements.at(elements.index(0)) if initializer is None else initializer,
    )
    return result if back_prop else _without_gradients(result)


def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """Repeats `accumulator = fn(accumulator, slice)` over the first axis of `elems`.

    Without `initializer`, the first slice is the first accumulator.
    """
    return _fold(fn, _Elements(elems), initializer, back_prop)


def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """As `foldl`, from the last slice to the first."""
    return _fold(fn, _Elements(elems, reverse=True), initializer, back_prop)
