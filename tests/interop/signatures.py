"""Describes a package's public functions, in a form that can be compared with another's."""

import enum
import functools
import inspect
from typing import Any

# The public modules that have no ops. Each other one is compared, as a new one will be.
WITHOUT_OPS = "autograph compat config data experimental profiler saved_model train".split()
CLASSES = ["GradientTape", "TensorArray"]


def resolve(tf: Any, path: str) -> Any:
    """What `tf` has at a path like "math.add", or None."""
    return functools.reduce(lambda at, word: getattr(at, word, None), path.split("."), tf)


def modules(module: Any, path: str = "") -> list[str]:
    """The paths of tracefn's public modules of ops, with "" for the top one."""
    found = [path]
    for name in module.__all__:
        inner = f"{path}.{name}".lstrip(".")
        if inspect.ismodule(getattr(module, name)) and inner not in WITHOUT_OPS:
            found += modules(getattr(module, name), inner)
    return found


def functions(tf: Any) -> list[str]:
    """The paths of tracefn's public functions and methods."""
    paths = [
        f"{module}.{name}".lstrip(".")
        for module in modules(tf)
        for name in (resolve(tf, module) if module else tf).__all__
    ]
    paths += [f"{c}.{name}" for c in CLASSES for name in vars(resolve(tf, c)) if name[0] != "_"]
    return [path for path in paths if inspect.isfunction(resolve(tf, path))]


def parameters(function: Any) -> list[str]:
    """Each with its default, as "axis=None"."""
    described = []
    for each in inspect.signature(function).parameters.values():
        default = each.default.value if isinstance(each.default, enum.Enum) else each.default
        default = None if type(default) is object else default  # Stands for "not given".
        default = default.__name__ if inspect.isfunction(default) else default
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        described.append(stars + each.name + ("" if default is each.empty else f"={default!r}"))
    return described


def aliases(tf: Any, path: str, among: list[str]) -> list[str]:
    """The paths in the modules `among` at which the same function has the same name."""
    others = [f"{module}.{path.split('.')[-1]}".lstrip(".") for module in among]
    return [other for other in others if resolve(tf, other) is resolve(tf, path)]
