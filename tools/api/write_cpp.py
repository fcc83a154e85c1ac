"""Writes the C++ functions and their header."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Iterator

from tools.api.records import GENERATED, Parameter, Record

_HEADER = """//
// Each op means what it means in TensorFlow. It runs at once, or is added to
// the current trace. docs/reference has an example of each.

#ifndef TRACEFN_OPS_H_
#define TRACEFN_OPS_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "tracefn/tensor.h"

namespace tracefn {
"""
_SOURCE = """
#include "tracefn/ops.h"

#include "frontends/cpp/bridge.h"

namespace tracefn {

using internal::Call;
using internal::CallMany;
"""
_PLAIN_TYPES = {
    "bool": "bool",
    "int": "int64_t",
    "float": "double",
    "string": "std::string_view",
    "dtype": "DType",
}
_CLASSES = {"operands": "Operands", "auxes": "Operands", "shape": "Shape"}
_DEFAULTS = {
    "None": "none",
    "True": "true",
    "False": "false",
    "[]": "{}",
    "tf.bool": "bool_",
    "-math.inf": "-std::numeric_limits<double>::infinity()",
}


def _name(parameter: Parameter) -> str:
    return parameter.name.rstrip("_")


def _declared(parameter: Parameter, with_default: bool) -> str:
    kind, default = parameter.kind or "", parameter.builder_default
    cpp_type = _PLAIN_TYPES.get(kind) or f"const {_CLASSES.get(kind, 'Operand')}&"
    if kind in _PLAIN_TYPES and parameter.optional:
        cpp_type = f"std::optional<{cpp_type}>"
    elif default == "None" and not parameter.optional:
        default = "False" if kind == "bool" else None
    elif default == "None" and kind in _CLASSES:
        default = "[]"
    if default is None or not with_default:
        return f"{cpp_type} {_name(parameter)}"
    return f"{cpp_type} {_name(parameter)} = {_DEFAULTS.get(default, default.removeprefix('tf.'))}"


def _result(record: Record) -> str:
    if record.fields:
        return record.cpp_record or "std::pair<Tensor, Tensor>"
    return {"one": "Tensor", "many": "std::vector<Tensor>", "nothing": "void"}[record.returns]


def _filled(head: str, items: list[str], tail: str) -> str:
    """The items after `head`, in lines that start under the first."""
    indent = " " * (len(head) if len(head) < 36 else 4)
    lines = [head]
    for item in [f"{each}," for each in items[:-1]] + ["".join([*items[-1:], tail])]:
        joined = lines[-1] + item if lines[-1] == head else f"{lines[-1]} {item}"
        lines[-1:] = [joined] if len(joined) <= 80 else [lines[-1], indent + item]
    return "\n".join(lines)


def signature(record: Record, with_defaults: bool = True, tail: str = ";") -> str:
    """Its declaration."""
    parameters = [_declared(each, with_defaults) for each in record.cpp]
    return _filled(f"{_result(record)} {record.name}(", parameters, ")" + tail)


def struct(record: Record) -> str:
    """The type of its results and an empty line, if it has one of its own."""
    if not record.cpp_record:
        return ""
    types = ["std::vector<Tensor>" if each[0] == "*" else "Tensor" for each in record.fields]
    fields = (f"  {t} {name.lstrip('*')};\n" for t, name in zip(types, record.fields, strict=True))
    return f"struct {record.cpp_record} {{\n{''.join(fields)}}};\n\n"


def _definition(record: Record) -> str:
    callee = f'Call{"Many" * (record.returns == "many")}("{record.name}", {{'
    start = "const auto all = " if record.fields else "return " * (record.returns != "nothing")
    lines = [_filled(f"  {start}{callee}", [*map(_name, record.cpp)], "});")]
    if record.fields:
        places = range(len(record.fields), 0, -1)
        parts = [
            f"{{all.begin(), all.end() - {back - 1}}}" if name[0] == "*" else f"all.end()[-{back}]"
            for name, back in zip(record.fields, places, strict=True)
        ]
        lines.append(f"  return {{{', '.join(parts)}}};")
    return "\n".join([signature(record, False, " {"), *lines, "}\n"])


def files(records: list[Record]) -> Iterator[tuple[str, str]]:
    """The path and the text of each."""
    header = [f"// {GENERATED}\n// clang-format off\n{_HEADER}"]
    for family, members in itertools.groupby(records, lambda record: record.family):
        header.append(f"// ---- {family}\n")
        for record in members:
            doc = "\n".join(textwrap.fill(each, 77) for each in record.doc.split("\n\n"))
            header.append(f"{struct(record)}{textwrap.indent(doc, '// ')}\n{signature(record)}\n")
    end = "}  // namespace tracefn\n"
    yield "frontends/cpp/tracefn/ops.h", "\n".join([*header, end, "#endif  // TRACEFN_OPS_H_\n"])
    source = [f"// {GENERATED}\n// clang-format off\n{_SOURCE}", *map(_definition, records), end]
    yield "frontends/cpp/ops.cc", "\n".join(source)
