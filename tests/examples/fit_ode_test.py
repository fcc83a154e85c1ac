"""The solver and its gradient match a fine fixed-step solution in NumPy, and the fit works."""

import re
import sys

import fit_ode
import numpy as np
import pytest

import tracefn as tf


def exact(rates):
    """Runge and Kutta's classical method, on each column of rates."""

    def slope(t, y):
        food = np.interp(t, range(13), [*fit_ode.FOOD, fit_ode.FOOD[0]])
        return y * [rates[0] * food - rates[1] * y[1], rates[2] * y[0] - rates[3]]

    h, y, path = 1 / 20, np.outer(fit_ode.START, np.ones(rates.shape[1])), []
    for t in np.arange(fit_ode.MONTHS * 20) * h:
        a = slope(t, y)
        b = slope(t + h / 2, y + h / 2 * a)
        c = slope(t + h / 2, y + h / 2 * b)
        y = y + h / 6 * (a + 2 * b + 2 * c + slope(t + h, y + h * c))
        path.append(y)
    return np.array(path[19::20])


def test_the_solution_and_its_gradient():
    start = np.array([0.8, 0.6, 0.3, 0.5])
    rates = tf.Variable(start, dtype=tf.float32)
    with tf.GradientTape() as tape:
        path = fit_ode.solve(rates, 1e-6)
    np.testing.assert_allclose(path, exact(start[:, None])[..., 0], rtol=1e-3)
    change = exact(start[:, None] + 1e-5 * np.eye(4)) - exact(start[:, None] - 1e-5 * np.eye(4))
    np.testing.assert_allclose(tape.gradient(path, rates), change.sum((0, 1)) / 2e-5, rtol=2e-3)


def test_a_smaller_tolerance_takes_more_steps(monkeypatch):
    calls, interpolate = [], np.interp
    monkeypatch.setattr(np, "interp", lambda *a, **k: calls.append(a) or interpolate(*a, **k))
    fit_ode.solve(tf.constant(fit_ode.TRUE_RATES), 1e-3)
    coarse = len(calls)
    fit_ode.solve(tf.constant(fit_ode.TRUE_RATES), 1e-6)
    assert len(calls) - coarse > 5 * coarse > 0


def test_a_solution_that_diverges_is_an_error():
    with pytest.raises(tf.errors.InvalidArgumentError, match="diverged"):
        fit_ode.solve(tf.constant([1.0, -1.0, 1.0, 1.0]))


def test_the_fit_finds_the_rates(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["fit_ode.py"])
    fit_ode.main()
    found = re.findall(r"(\S+), and in truth", capsys.readouterr().out)
    assert [float(rate) for rate in found] == pytest.approx(fit_ode.TRUE_RATES, rel=0.03)
