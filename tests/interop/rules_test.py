"""Checks each op's forward rule against its reverse rule, and its batching rule against a loop.

It runs the rows of the tables and their gradients, and needs no TensorFlow. coverage_test.py sees
to it that each op has a row, and core/autodiff/rules_test.cc that each has both rules. The
rows that are only imported get the same checks in ops_test.py.
"""

import pytest

import tracefn as tf
from tests.interop import rows
from tests.interop.rules import check_batching, check_forward


def is_selected(case):
    """Rules seldom depend on the dtype, but for complex numbers they may need a conjugate."""
    first_complex = next((each for each in case.row.dtypes if "complex" in each), None)
    is_runnable = case.inputs and not case.row.fails and not case.row.only_imported
    return is_runnable and (case.is_first or (case.dtype == first_complex and case.sources))


CASES = list(filter(is_selected, rows.cases()))


def run_checks(checks):
    failures = []
    for label, check, *arguments in checks:
        try:
            check(*arguments)
        except Exception as error:
            text = " ".join(str(error).split("\nassert ")[0].split())
            failures.append(f"{label}: {type(error).__name__}: {text[:300]}")
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)


def needs_no_sizes(case):
    try:
        return "ranks" in case.levels and bool(case.trace(tf, "ranks", min(case.order, 1)))
    except (TypeError, ValueError, tf.errors.UnimplementedError):
        return False


def alone(names):
    return [[name] for name in names] if len(names) > 1 else []


@pytest.mark.parametrize("case", [each for each in CASES if each.sources], ids=lambda x: x.name)
def test_forward(case):
    checks = [(f"along {x}", check_forward, case, x, 0) for x in alone(case.sources)]
    run_checks([*checks, ("along all", check_forward, case, case.sources, case.order - 1)])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_batching(case):
    names, order = list(case.inputs), min(case.order, 1)
    checks = [("over all", check_batching, case, names, case.order)]
    if case.is_first:
        checks += [(f"over {x}", check_batching, case, x, order) for x in alone(names)]
    if case.is_first and needs_no_sizes(case):
        checks.append(("knowing ranks", check_batching, case, names, order, False))
    run_checks(checks)
