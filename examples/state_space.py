"""Fits a state-space model to a noisy oscillation, and plots the result.

A Kalman filter gives the likelihood, a tape its gradient, and the Hessian the standard errors.
"""

import argparse
import math

import numpy as np
from matplotlib.figure import Figure

import tracefn as tf

NAMES = "period", "lifetime", "kicks", "noise"
TRUTH = 24.0, 40.0, 0.15, 0.6  # The first two are in steps.


def transition(period: tf.Tensor, lifetime: tf.Tensor) -> tf.Tensor:
    """The matrix that turns and damps the state in one step."""
    turn, decay = 2 * math.pi / period, 1 / lifetime
    return tf.linalg.expm(tf.stack([[-decay, turn], [-turn, -decay]]))


@tf.function
def kalman(logs: tf.Tensor, readings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Minus the log likelihood; and the mean and the deviation of the signal after each reading."""
    period, lifetime, kicks, noise = tf.unstack(tf.exp(logs))
    a, h = transition(period, lifetime), tf.constant([[1.0, 0.0]])
    mean, spread, loss = tf.zeros([2, 1]), tf.eye(2), tf.zeros([])
    path = tf.TensorArray(tf.float32, size=len(readings))
    for t in tf.range(len(readings)):
        mean, spread = a @ mean, a @ spread @ tf.transpose(a) + kicks**2 * tf.eye(2)
        root = tf.linalg.cholesky(h @ spread @ tf.transpose(h) + noise**2)
        surprise = tf.linalg.triangular_solve(root, readings[t] - h @ mean)
        gain = tf.transpose(tf.linalg.triangular_solve(root, h @ spread))
        mean, spread = mean + gain @ surprise, spread - gain @ tf.transpose(gain)
        loss += tf.reduce_sum(surprise**2 / 2 + tf.math.log(root))
        path = path.write(t, [mean[0, 0], tf.sqrt(spread[0, 0])])
    return loss, path.stack()


def simulate(steps: int) -> tuple[tf.Tensor, tf.Tensor]:
    """The signal, and its readings."""
    period, lifetime, kicks, noise = tf.unstack(TRUTH)
    a, generator = transition(period, lifetime), tf.random.Generator.from_seed(1)
    states = tf.scan(lambda x, kick: a @ x + kick, generator.normal([steps, 2, 1], stddev=kicks))
    return states[:, 0, 0], states[:, 0, 0] + generator.normal([steps], stddev=noise)


def fit(readings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The logarithms of the parameters, and their standard errors."""
    # The peak of the spectrum is a first guess at the period.
    peak = 1 + int(tf.argmax(tf.abs(tf.signal.rfft(readings))[1:]))
    logs = tf.Variable(tf.math.log([len(readings) / peak, 10.0, 0.5, 0.5]))
    optimizer = tf.optimizers.Adam(0.05)
    for _ in range(300):
        with tf.GradientTape() as tape:
            loss, _ = kalman(logs, readings)
        optimizer.apply_gradients([(tape.gradient(loss, logs), logs)])
    with tf.GradientTape() as outer:
        with tf.GradientTape() as tape:
            loss, _ = kalman(logs, readings)
        slope = tape.gradient(loss, logs)
    covariance = tf.linalg.inv(outer.jacobian(slope, logs))
    return logs.read_value(), tf.sqrt(tf.linalg.diag_part(covariance))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", default="state_space.png", help="(default: %(default)s)")
    options = parser.parse_args()

    signal, readings = simulate(1000)
    logs, errors = fit(readings)
    for name, value, error, truth in zip(NAMES, np.exp(logs), errors.numpy(), TRUTH, strict=True):
        print(f"{name:8} {value:6.2f} ± {value * error:.2f}, and in truth {truth}")

    steps = np.arange(200)
    mean, deviation = kalman(logs, readings)[1].numpy()[steps].T
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(readings.numpy()[steps], ".", color="0.6", label="readings")
    axes.plot(signal.numpy()[steps], "k", linewidth=1, label="true signal")
    axes.plot(mean, label="filtered, ± 2 deviations")
    axes.fill_between(steps, mean - 2 * deviation, mean + 2 * deviation, alpha=0.2)
    axes.set(xlabel="step", ylabel="value")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(options.plot)
    print("the plot is", options.plot)


if __name__ == "__main__":
    main()
