"""Writes the reference pages: one for each family of ops, and their index."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from tools.api import write_cpp
from tools.api.records import GENERATED, Record

_INDEX = """# Ops in Python and C++

Each op has TensorFlow's name, parameters and meaning, apart from the
[differences](../differences.md). A parameter that only Python has names the op, or is a hint that
changes no result; a value that tracefn cannot honour is an error. C++ names are in the namespace
`tracefn`, and Python's None is `none` there.
"""


def _entry(record: Record) -> str:
    parts = [f"## {record.name}", record.doc]
    if record.example:
        parameters = ", ".join(
            "*" * each.star + each.name + ("" if each.default is None else f"={each.default}")
            for each in record.python
        )
        first, *others = record.paths
        also = f"; also {', '.join(f'`{path}`' for path in others)}" if others else ""
        parts.append(f"`{first}({parameters})`{also}")
        parts.append(f"```python\n{'  # '.join(record.example)}\n```")
    parts.append(f"```cpp\n{write_cpp.struct(record)}{write_cpp.signature(record)}\n```")
    return "\n\n".join(parts) + "\n"


def files(records: list[Record]) -> Iterator[tuple[str, str]]:
    """The path and the text of each."""
    index = [f"<!-- {GENERATED} -->\n", _INDEX]
    for family, group in itertools.groupby(records, lambda record: record.family):
        members = list(group)
        page = [f"<!-- {GENERATED} -->\n", f"# Ops: {family}\n", *map(_entry, members)]
        yield f"docs/reference/{family}.md", "\n".join(page)
        links = ",\n".join(f"[{each.name}]({family}.md#{each.name})" for each in members)
        index.append(f"## {family}\n\n{links}\n")
    yield "docs/reference/README.md", "\n".join(index)
