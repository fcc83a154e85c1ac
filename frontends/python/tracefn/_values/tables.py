"""The core's tables, of which tf.lookup's classes and the traces that use them are views."""

from __future__ import annotations

import enum
import weakref
from collections.abc import Sequence
from typing import Any

from tracefn import _core, _pickling
from tracefn._core import Tensor
from tracefn._values import scopes

Kind = enum.IntEnum("Kind", "STATIC MUTABLE DENSE", start=0)

insert = _core.builder("table_insert")

_by_id: weakref.WeakValueDictionary[int, CoreTable] = weakref.WeakValueDictionary()


class CoreTable:
    """There is one for each table, so that all in a pickle or a deep copy share it."""

    def __init__(self, handle: Tensor) -> None:
        self.handle = handle
        self.kind, self.key_dtype, self.value_dtype = _core.table_type(handle)[:3]
        self.is_mutable = self.kind != Kind.STATIC
        _by_id[_core.table_id(handle)] = self

    def __reduce__(self) -> _pickling.Reduced:
        fields = _core.table_type(self.handle), _core.table_entries(self.handle)
        return _pickling.reduced("table", *fields)


def table_of(tensor: Tensor) -> CoreTable | None:
    """The table whose handle this is, if any."""
    number = _core.table_id(tensor)
    return _by_id.get(number) or CoreTable(tensor) if number else None


@_pickling.restores("table")
def _restore(table_type: Sequence[Any], entries: Sequence[Tensor]) -> CoreTable:
    table = CoreTable(_core.new_table(*table_type))
    with scopes.init_scope():
        if entries:
            (_core.fill_table if table.kind == Kind.STATIC else insert)(table.handle, *entries)
    return table
