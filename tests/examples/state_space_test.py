"""The state-space example: its likelihood is the Gaussian's, and its fit finds the truth."""

import re
import sys

import matplotlib.image
import numpy as np
import state_space

import tracefn as tf


def test_the_filter_gives_the_likelihood_of_the_joint_distribution():
    (period, lifetime, kicks, noise), steps = state_space.TRUTH, 30
    a = state_space.transition(tf.constant(period), tf.constant(lifetime)).numpy()
    # Each reading is a sum over the first state and the kicks so far.
    weights = np.zeros([steps, steps + 1, 2])
    for t, s in np.argwhere(np.tri(steps, steps + 1, 1)):
        weights[t, s] = np.linalg.matrix_power(a, t + 1 - s)[0] * (kicks if s else 1)
    covariance = np.einsum("tsi,usi->tu", weights, weights) + noise**2 * np.eye(steps)
    y = state_space.simulate(steps)[1].numpy()
    want = (y @ np.linalg.solve(covariance, y) + np.linalg.slogdet(covariance)[1]) / 2
    loss, _ = state_space.kalman(tf.math.log(state_space.TRUTH), tf.constant(y))
    np.testing.assert_allclose(loss, want, rtol=1e-4)


def test_the_truth_is_within_three_standard_errors(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(sys, "argv", ["state_space.py", "--plot", str(tmp_path / "fit.png")])
    state_space.main()
    values, errors = np.float64(re.findall(r"(\S+) ± (\S+),", capsys.readouterr().out)).T
    assert (np.abs(values - state_space.TRUTH) < 3 * errors).all()
    assert (errors < 0.5 * values).all()
    assert matplotlib.image.imread(tmp_path / "fit.png").std() > 0
