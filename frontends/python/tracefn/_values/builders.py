"""The core's builders, by name."""

import types

from tracefn import _core

# Each takes all of its arguments by position, with None for one that is not given, and then
# may take the name of the op. Python finds a module's attributes faster than any other object's.
build = types.ModuleType("builders")
vars(build).update({name: _core.builder(name) for name in _core.builder_names()})
