"""The check mode, which runs each call both eagerly and traced."""

from __future__ import annotations

import contextlib
import inspect
import os
import re
import types
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from tracefn import _core, random
from tracefn._function.concrete import ConcreteFunction
from tracefn._function.function import eagerly, intercept_calls
from tracefn._ops import generated as ops
from tracefn._staging.tensor_array import TensorArray
from tracefn._values import dtypes, nests
from tracefn._values.scopes import init_scope
from tracefn._values.variable import Variable, _by_id

# Relative to an element's size plus the root mean square of its tensor.
_TOLERANCES = {2: 1e-2, 4: 1e-3, 8: 1e-9}  # By the bytes of a float.
_DRAWS = re.compile("Random|TruncatedNormal|Multinomial")  # In the names of ops.
_state_when_traced: weakref.WeakKeyDictionary[Any, dict[str, str]] = weakref.WeakKeyDictionary()


def check_functions(check: bool) -> None:
    """Makes each call of a tf.function run eagerly too, from the same variables and random state.

    The first difference in a result or a variable raises AssertionError. Python's side effects
    then happen on every call, and prints and callbacks twice. TRACEFN_CHECK=1 does the same.
    """
    intercept_calls(_checked_call if check else None)


def _checked_call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    state = dict(_python_state(function.python_function, args))
    concrete, call_traced = function._resolve(args, kwargs)
    old_state = _state_when_traced.setdefault(concrete, state)

    def report(difference: str) -> AssertionError:
        changes = [
            f"`{name}` was {old_state[name]} and is now {value}"
            for name, value in state.items()
            if old_state.get(name, value) != value
        ]
        cause = f"Since it was traced, {'; '.join(changes)}. " if changes else ""
        file, line = _core.source_line()
        return AssertionError(
            f"{file}:{line}: `{function.__name__}` differs from its eager run: {difference}. "
            f"{cause}A trace reads Python state only once: pass what changes as an argument, or "
            "keep it in a tf.Variable."
        )

    with init_scope():
        variables = list(_by_id.values())
        before = [variable.read_value() for variable in variables]
        draws = _may_draw(concrete)
        seed = int(random.uniform([], 0, 2**31 - 1, dtypes.int32)) if draws else None
        eager, eager_error = None, None
        if draws:
            random.set_seed(seed)
        try:
            request = function._request(args, kwargs, False)
            call = request.call_with(request.tensors())
            with eagerly():
                eager = function.python_function(*call.args, **call.kwargs)
            eager = nests.map_leaves(_snapshot, eager, expand=True)
        except Exception as error:
            eager_error = error
        finally:
            after = [variable.read_value() for variable in variables]
            for variable, value in zip(variables, before, strict=True):
                variable.assign(value)
    if draws:
        random.set_seed(seed)
    try:
        traced = call_traced()
    except Exception as error:
        if eager_error is None:
            raise report(f"only the traced call raised {error!r}") from error
        raise
    if eager_error is not None:
        raise report(f"only the eager call raised {eager_error!r}") from eager_error
    with init_scope():
        differences = list(_differences("the result", eager, traced))
        for variable, value in zip(variables, after, strict=True):
            differences += _differences(f"the variable {variable.name!r}", value, variable)
    if differences:
        raise report(differences[0])
    return traced


def _may_draw(concrete: ConcreteFunction) -> bool:
    """Whether a call may take random numbers. What a callback does is not in the graph."""
    return bool(concrete._callbacks() or _DRAWS.search(str(concrete.graph)))


def _snapshot(leaf: Any) -> Any:
    return leaf.read_value() if isinstance(leaf, Variable) else leaf


def _differences(name: str, eager: Any, traced: Any) -> Iterator[str]:
    if isinstance(eager, TensorArray) and isinstance(traced, TensorArray):
        eager, traced = ([x.read(i) for i in range(int(x.size()))] for x in (eager, traced))
    ours, theirs = (nests.children(each, expand=True) for each in (eager, traced))
    if ours is not None and theirs is not None and ours.keys() == theirs.keys():
        for key in ours:
            yield from _differences(f"{name}[{key!r}]", ours[key], theirs[key])
    elif theirs is not None or traced is None or eager is None:
        if eager is not traced:
            yield f"{name} is {eager!r} eagerly but {traced!r} when traced"
    elif isinstance(eager, list) and not eager and traced.shape[:1] == [0]:
        return
    else:
        yield from _tensor_differences(name, _core.convert(eager, None, traced.dtype), traced)


def _tensor_differences(name: str, eager: Any, traced: Any) -> Iterator[str]:
    if (eager.dtype, eager.shape) != (traced.dtype, traced.shape):
        ours, theirs = (f"{each.dtype.name}{each.shape.as_list()}" for each in (eager, traced))
        yield f"{name} is {ours} eagerly but {theirs} when traced"
        return
    if eager.dtype.is_floating:
        want, got = (np.asarray(ops.cast(each, dtypes.float64)) for each in (eager, traced))
        finite = want[np.isfinite(want)]
        tolerance = _TOLERANCES[eager.dtype.size]
        with np.errstate(over="ignore"):
            scale = min(np.sqrt(np.mean(finite**2)), np.abs(finite).max()) if finite.size else 0.0
        equal = np.isclose(got, want, tolerance, tolerance * max(scale, 1e-4), equal_nan=True)
    else:
        want, got = np.asarray(eager), np.asarray(traced)
        equal = want == got
    for index in np.argwhere(np.logical_not(equal))[:1]:
        at = tuple(index)
        place = f" at {index.tolist()}" if at else ""
        yield f"{name}{place} is {want[at]} eagerly but {got[at]} when traced"


def _python_state(function: Any, args: tuple[Any, ...]) -> Iterator[tuple[str, str]]:
    """The plain values that a function can reach by one name or one attribute."""
    named = {f"argument {index}": value for index, value in enumerate(args)}
    if not isinstance(function, types.FunctionType):
        named["self"] = getattr(function, "__self__", function)
    code = inspect.unwrap(getattr(function, "__func__", function))
    if isinstance(code, types.FunctionType):
        named |= {x: code.__globals__[x] for x in code.__code__.co_names if x in code.__globals__}
        for name, cell in zip(code.__code__.co_freevars, code.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):
                named[name] = cell.cell_contents
    for name, value in named.items():
        parts = {} if name.startswith("argument ") else {name: value}
        if isinstance(value, dict) and parts:
            parts |= {f"{name}[{key!r}]": part for key, part in value.items()}
        elif not isinstance(value, types.ModuleType):
            parts |= {f"{name}.{key}": part for key, part in getattr(value, "__dict__", {}).items()}
        for path, part in parts.items():
            if part is None or isinstance(part, (int, float, str)):
                yield path, repr(part)


if os.environ.get("TRACEFN_CHECK", "") not in ("", "0"):
    check_functions(True)
