"""Makes the public modules show what they promise, which is what their `__all__` lists."""

from __future__ import annotations

import sys
import types


def publish(module_name: str) -> None:
    """Does so for a module and those that it exports.

    `dir` and completion then leave out what a module only imports. A function or a class gets its
    public path, by which a pickle names it, so that it can move between private modules.
    """
    module = sys.modules[module_name]
    vars(module)["__dir__"] = lambda: [
        name for name in vars(module) if name in module.__all__ or name.startswith("__")
    ]
    for name in module.__all__:
        value = getattr(module, name)
        if isinstance(value, types.ModuleType):
            publish(value.__name__)
        elif isinstance(value, (type, types.FunctionType)):
            if "._" in value.__module__ and value.__qualname__ == name:
                value.__module__ = module_name
