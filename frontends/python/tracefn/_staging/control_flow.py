"""Branches and loops as functions. Outside a trace they run at once."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tracefn import _core, debugging
from tracefn._core import Tensor
from tracefn._ops import generated as ops
from tracefn._staging import context as contexts
from tracefn._staging import flags, holders, scope
from tracefn._staging.branches import choose
from tracefn._staging.forms import Shape, sizes_of
from tracefn._staging.loop import Loop, Use
from tracefn._staging.numbers import Number
from tracefn._staging.scope import Slot
from tracefn._staging.tensor_array import TensorArray
from tracefn._values import dtypes, nests
from tracefn._values.composites import CompositeSpec, CompositeTensor, are_alike
from tracefn._values.indexed_slices import IndexedSlices
from tracefn._values.shape import TensorShape, TensorSpec
from tracefn._values.tensor import is_tensor

Branch = Callable[[], Any]
_ARRAYS = TensorArray, _core.TensorArray  # The second are in the state of a RowLoop.


def body_function(name: str, function: Any) -> Callable[..., Any]:
    """`function`, converted if its caller was."""
    if not callable(function):
        raise TypeError(f"`{name}` must be callable, but is {function!r}")
    context = contexts.thread.context
    return function if context is None else context.convert(function)


def as_tensors(nest: Any, path: nests.Path = ()) -> Any:
    """`nest` with tensors for its leaves, apart from None, TensorArrays and settings."""
    if nest is None or isinstance(nest, _ARRAYS):
        return nest
    parts = nests.children(nest, expand=True, sort=False)
    if parts is None:
        return nest if _is_setting(nest, path) else _core.convert(nest)
    return nests.rebuild(nest, {key: as_tensors(part, (*path, key)) for key, part in parts.items()})


def _is_setting(leaf: Any, path: nests.Path) -> bool:
    """Whether it is a Python value that a container has besides its items."""
    return nests.Attribute in map(type, path) and not is_tensor(leaf)


def _take(branch: Branch) -> Any:
    """Runs a branch that is known to be the one. A trace gives tensors, as it would if not."""
    result = branch()
    return as_tensors(result) if _core.is_tracing() else result


def _choose(selector: Number | Tensor, branches: Sequence[Branch]) -> Any:
    with contexts.opened() as context:
        return as_tensors(choose(context, selector, branches, "the result", as_tensors=True))


def cond(
    pred: Any, true_fn: Branch | None = None, false_fn: Branch | None = None, name: Any = None
) -> Any:
    """What `true_fn()` gives if `pred` holds, else what `false_fn()` gives. Only one runs."""
    branches = body_function("true_fn", true_fn), body_function("false_fn", false_fn)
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
    functions = [body_function("pred_fn_pairs", function) for _, function in pred_fn_pairs]
    predicates = [flags.predicate(flags.truth(pred)) for pred, _ in pred_fn_pairs]
    if predicates and (exclusive or default is None):
        count = ops.add_n([ops.cast(pred, dtypes.int32) for pred in predicates])
        if exclusive:
            debugging.Assert(count <= 1, ["more than one predicate of an exclusive case holds"])
        if default is None:
            debugging.Assert(count >= 1, ["no predicate of a case without `default` holds"])
    if default is not None:
        functions.append(body_function("default", default))
    index = _core.convert(len(functions) - 1)
    for position in reversed(range(len(functions) - 1)):
        index = ops.where(predicates[position], position, index)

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
    functions = [body_function("branch_fns", function) for _, function in pairs]
    if default is not None:
        functions.append(body_function("default", default))
    index = _core.convert(branch_index)
    if not index.dtype.is_integer:
        raise TypeError(f"`branch_index` must be an integer, but is {index.dtype.name}")
    if not _core.is_symbolic(index):
        return _take(functions[int(index) if 0 <= int(index) < len(functions) else -1])
    if index.dtype != dtypes.int32:
        wide = ops.clip_by_value(ops.cast(index, dtypes.int64), -1, len(functions))
        index = ops.cast(wide, dtypes.int32)
    return _choose(flags.scalar(index, "`branch_index`"), functions)


def conform(new: Any, old: Any, path: nests.Path = ()) -> Any:
    """The next value of loop variables, in the containers and the dtypes of their last."""
    place = f"loop_vars{nests.path_text(path)}"
    if old is None or isinstance(old, _ARRAYS):
        if type(new) is not type(old):
            raise TypeError(f"{place} is {old!r} before an iteration, but {new!r} after it")
        return new
    if are_alike(new, old):
        return new
    parts = None if isinstance(old, IndexedSlices) else nests.children(old, expand=True)
    if parts is None:
        if _is_setting(old, path):
            return new
        tensor = _core.convert(new, None, old.dtype)
        if tensor.dtype != old.dtype:
            raise TypeError(
                f"{place} is {old.dtype.name} before an iteration, but {tensor.dtype.name} after it"
            )
        return tensor
    given = nests.children(new, expand=True)
    if given is not None and isinstance(new, (list, tuple)) and len(given) == len(parts):
        given = dict(zip(parts, given.values(), strict=True))
    if given is None or given.keys() != parts.keys():
        raise ValueError(
            f"{place} has the parts {list(parts)}, but the loop's body gives another structure: "
            f"{new!r}"
        )
    if type(new) is type(old) and not nests.have_same_facts(new, old):
        raise ValueError(f"{place} is {old!r} before an iteration, but {new!r} after it")
    return nests.rebuild(old, {k: conform(given[k], part, (*path, k)) for k, part in parts.items()})


def declared_shapes(invariants: Any, state: Any, path: nests.Path = ()) -> dict[Any, Any]:
    """By the path of a tensor in `state`."""
    if invariants is None or isinstance(state, TensorArray):
        return {}
    if isinstance(state, CompositeTensor) and not isinstance(invariants, CompositeSpec):
        return {}  # A shape says nothing of its parts, and slices may yet become a whole tensor.
    parts = nests.children(state, expand=True)
    if parts is None:
        if not is_tensor(state):
            return {}
        is_spec = isinstance(invariants, TensorSpec)
        return {path: invariants.shape if is_spec else TensorShape(invariants)}
    given = nests.children(invariants, expand=True)
    if given is not None and len(given) != len(parts):
        parts = nests.items(parts)
    if given is None or len(given) != len(parts):
        raise ValueError("`shape_invariants` must have the structure of `loop_vars`")
    return {
        inner: shape
        for (key, part), invariant in zip(parts.items(), given.values(), strict=True)
        for inner, shape in declared_shapes(invariant, part, (*path, key)).items()
    }


def _with_shapes(state: Any, shapes: dict[Any, Any], path: nests.Path = ()) -> Any:
    if isinstance(state, TensorArray):
        return state
    if path in shapes:
        return (
            state
            if state.shape.is_subtype_of(shapes[path])
            else ops.ensure_shape(state, shapes[path])
        )
    parts = nests.children(state, expand=True) if shapes else None
    if parts is None:
        return state
    return nests.rebuild(state, {k: _with_shapes(v, shapes, (*path, k)) for k, v in parts.items()})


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
    test, step = body_function("cond", cond), body_function("body", body)
    if not isinstance(loop_vars, (list, tuple)):
        raise TypeError(f"`loop_vars` must be a list or a tuple, but is {loop_vars!r}")
    if not loop_vars:
        raise ValueError("`loop_vars` must have at least one variable")
    if parallel_iterations < 1:
        raise TypeError(f"`parallel_iterations` must be positive, but is {parallel_iterations}")
    initial = as_tensors(loop_vars)
    shapes = declared_shapes(shape_invariants, initial)
    state = {"loop_vars": _with_shapes(initial, shapes)}
    if maximum_iterations is not None:
        limit = flags.scalar(_core.convert(maximum_iterations), "`maximum_iterations`")
        state["count"] = ops.zeros_like(limit)

    def proceeds() -> flags.Flag:
        holds = flags.truth(test(*state["loop_vars"]))
        return flags.both(holds, "count" not in state or flags.truth(state["count"] < limit))

    def advance() -> None:
        old = state["loop_vars"]
        new = step(*old)
        if len(old) == 1 and not (isinstance(new, (list, tuple)) and len(new) == 1):
            new = [new]
        state["loop_vars"] = _with_shapes(conform(new, old), shapes)
        if "count" in state:
            state["count"] += 1

    if _core.is_tracing():
        _trace_loop(state, shapes, proceeds, advance)
    else:
        while proceeds():
            advance()
    return state["loop_vars"] if back_prop else without_gradients(state["loop_vars"])


def without_gradients(nest: Any) -> Any:
    """`nest`, with gradients stopped at its tensors."""

    def stop(leaf: Any) -> Any:
        if isinstance(leaf, CompositeTensor):
            return leaf._map(ops.stop_gradient)
        return ops.stop_gradient(leaf) if isinstance(leaf, Tensor) else leaf

    return nests.map_leaves(stop, nest)


def _trace_loop(
    state: dict[str, Any],
    shapes: dict[Any, Any],
    proceeds: Callable[[], flags.Flag],
    advance: Callable[[], None],
) -> None:
    def widened(path: nests.Path, leaf: Any) -> Shape:
        return sizes_of(shapes.get(path, TensorShape(leaf.shape)))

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
