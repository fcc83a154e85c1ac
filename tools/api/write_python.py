"""Writes the Python functions, and the list of them for each public module."""

from __future__ import annotations

import collections
import textwrap
from collections.abc import Iterator

from tools.api.records import GENERATED, TENSOR_KINDS, Parameter, Record

_FOLDER = "frontends/python/tracefn/_ops/generated"
_IMPORTS = """from __future__ import annotations

import math
from typing import Any, NamedTuple

from tracefn._core import Tensor
from tracefn._ops import adapters, build
from tracefn._values import dtypes
"""
_TYPES = {"bool": "bool", "int": "int", "float": "float", "string": "str"}


def _in_package(default: str) -> str:
    return default.replace("tf.bool", "tf.bool_").replace("tf.", "dtypes.")


def _declared(parameter: Parameter) -> str:
    kind = "string" if parameter.name == "name" else parameter.kind
    annotation = "Any" if parameter.note else _TYPES.get(kind or "", "Any")
    if annotation != "Any" and (parameter.default == "None" or parameter.optional):
        annotation += " | None"
    default = "" if parameter.default is None else f" = {_in_package(parameter.default)}"
    return f"{'*' * parameter.star}{parameter.name}: {annotation}{default}"


def _passed(parameter: Parameter) -> str:
    """As in TensorFlow, None stands for the default of a parameter that is no tensor."""
    value = name = parameter.name
    if other := parameter.note_arguments:
        return f"{name} if {other} is None else adapters.{parameter.note}({name}, {other})"
    if parameter.note:
        value = f"adapters.{parameter.note}({name})"
    default = parameter.builder_default
    if parameter.optional or default in (None, "None"):
        return value
    is_plain = not parameter.note and parameter.kind not in (*TENSOR_KINDS, "bool")
    if parameter.default == "None" or is_plain:
        return f"{_in_package(str(default))} if {name} is None else {value}"
    return value


def _check(function: str, parameter: Parameter) -> str | None:
    name, given = parameter.name, parameter.note_arguments
    if parameter.note in ("only", "checked"):
        differs = "is not" if parameter.default == "None" else "!="
        check = f"require({function!r}, {name!r}, {name}, {given})"
        if parameter.note == "checked":
            check = f"{given}({name})"
        if parameter.default is None:
            return f"adapters.{check}"
        return f"if {name} {differs} {parameter.default}:\n    adapters.{check}"
    if parameter.builder_default == "None" and parameter.kind == "int" and not parameter.optional:
        return f'if {name} is None:\n    raise TypeError("{function} needs `{name}`")'
    return None


def _wrapped(head: str, items: list[str], tail: str, indent: str = "") -> str:
    line = f"{indent}{head}({', '.join(items)}){tail}"
    if len(line) <= 100:
        return line
    lines = "".join(f"{indent}    {item},\n" for item in items)
    return f"{indent}{head}(\n{lines}{indent}){tail}"


def _result(record: Record) -> tuple[str, str, str]:
    """Its type, and what goes before and after the call of the builder."""
    if record.is_adapted and record.fields:
        return "Any", "return ", ""
    if record.python_record:
        return record.python_record, f"return {record.python_record}(*", ")"
    if record.fields:
        return f"tuple[{', '.join(['Tensor'] * len(record.fields))}]", "return tuple(", ")"
    if record.returns == "nothing":
        return "None", "", ""
    return "Tensor" if record.returns == "one" else "list[Tensor]", "return ", ""


def _function(record: Record) -> Iterator[str]:
    public = record.paths[0].rpartition(".")[2]
    if record.python_record:
        # A field such as `count` hides a method of tuples, as it does in TensorFlow.
        fields = "".join(
            f"\n    {field}: Tensor" + "  # type: ignore[assignment]" * hasattr(tuple, field)
            for field in record.fields
        )
        yield f'class {record.python_record}(NamedTuple):\n    """What `{public}` gives."""\n{fields}'
    if record.is_adapted:
        callee, arguments = "adapters", [each.name for each in record.python]
    else:
        callee, arguments = "build", [_passed(each) for each in record.cpp]
        arguments += [each.name for each in record.python if each.name == "name"]
    result, before, after = _result(record)
    assert record.example
    doc = "\n\n".join(textwrap.fill(each, 92) for each in record.doc.split("\n\n"))
    body = [f'"""{doc}\n\n    {"  # ".join(record.example)}\n"""']
    body += filter(None, (_check(public, each) for each in record.python))
    yield "\n".join(
        [
            _wrapped(f"def {record.name}", [*map(_declared, record.python)], f" -> {result}:"),
            textwrap.indent("\n".join(body), "    "),
            _wrapped(f"{before}{callee}.{record.name}", arguments, after, "    "),
        ]
    )
    if public != record.name:
        yield f'{record.name}.__name__ = {record.name}.__qualname__ = "{public}"'


def _module(doc: str, *parts: str) -> str:
    return f'# {GENERATED}\n# isort: skip_file\n# fmt: off\n"""{doc}"""\n\n' + "\n\n".join(parts)


def _all(names: list[str]) -> str:
    return "__all__ = [\n" + "".join(f'    "{name}",\n' for name in sorted(names)) + "]\n"


def files(records: list[Record]) -> Iterator[tuple[str, str]]:
    """The path and the text of each."""
    records = [each for each in records if each.paths]
    parts = [f"{part}\n" for record in records for part in _function(record)]
    names = _all([record.name for record in records])
    yield f"{_FOLDER}/__init__.py", _module("The functions of all ops.", _IMPORTS, *parts, names)
    modules = collections.defaultdict[str, dict[str, str]](dict)
    for record in records:
        for module, _, name in (path.rpartition(".") for path in record.paths):
            modules[module][name] = record.name
    for module, members in modules.items():
        imports = "".join(f"    {members[name]} as {name},\n" for name in sorted(members))
        imports = f"from tracefn._ops.generated import (\n{imports})"
        text = _module(f"The ops in `{module}`.", imports, _all([*members]))
        yield f"{_FOLDER}/{module.replace('.', '_')}.py", text
