"""What a tensor loop reads until it ends, with no length known before."""

from __future__ import annotations


class Stream:
    """A dataset or an iterator. `iter` gives an object whose `_has_next()` is a bool tensor."""

    __slots__ = ()
