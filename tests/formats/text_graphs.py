"""Pieces of GraphDefs in the text form."""


def node(name, op, *inputs, field="node", **attrs):
    parts = [f"input: '{each}'" for each in inputs]
    parts += [f"attr {{ key: '{key}' value {{ {value} }} }}" for key, value in attrs.items()]
    return f"{field} {{ name: '{name}' op: '{op}' {' '.join(parts)} }}\n"


def inner(name, op, *inputs, **attrs):
    """A node of a function."""
    return node(name, op, *inputs, field="node_def", **attrs)


def tensor(dtype, sizes, values=""):
    shape = " ".join(f"dim {{ size: {size} }}" for size in sizes)
    return f"tensor {{ dtype: DT_{dtype} tensor_shape {{ {shape} }} {values} }}"


def const(name, dtype, sizes=(), values="", field="node"):
    value = tensor(dtype, sizes, values)
    return node(name, "Const", field=field, dtype=f"type: DT_{dtype}", value=value)


def func(name):
    return f"func {{ name: '{name}' }}"


def function(name, nodes, result, gives="FLOAT"):
    """Of a float `x`."""
    return (
        f"function {{ signature {{ name: '{name}' input_arg {{ name: 'x' type: DT_FLOAT }}"
        f" output_arg {{ name: 'y' type: DT_{gives} }} }} {nodes}"
        f" ret {{ key: 'y' value: '{result}' }} }}\n"
    )


def library(*functions):
    return f"library {{ {''.join(functions)} }}\n"


X = node("x", "Placeholder", dtype="type: DT_FLOAT")
