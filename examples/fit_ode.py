"""Fits the rates of a predator-prey model by gradients through an adaptive-step solver.

The prey's growth follows the seasons, which ordinary Python looks up in the middle of the loop.
"""

import argparse

import numpy as np

import tracefn as tf

NAMES = "growth", "predation", "conversion", "death"
TRUE_RATES = 0.9, 0.5, 0.25, 0.6  # For each month.
START = 4.0, 1.0  # Prey and predators.
FOOD = 0.6, 0.7, 0.9, 1.2, 1.4, 1.5, 1.4, 1.2, 1.0, 0.8, 0.7, 0.6  # From January to December.
MONTHS = 12


@tf.py_function(Tout=tf.TensorSpec([], tf.float32))
def seasonal(growth: tf.Tensor, month: tf.Tensor) -> tf.Tensor:
    """The growth at a time of the year. The gradient passes through the product."""
    return growth * float(np.interp(float(month), range(12), FOOD, period=12))


def slope(t: tf.Tensor, y: tf.Tensor, rates: tf.Tensor) -> tf.Tensor:
    """The Lotka-Volterra equations."""
    prey, predators = tf.unstack(y)
    growth, predation, conversion, death = tf.unstack(rates)
    return y * tf.stack([seasonal(growth, t) - predation * predators, conversion * prey - death])


@tf.function
def solve(rates: tf.Tensor, tolerance: float = 1e-3) -> tf.Tensor:
    """The populations after each month, by Bogacki and Shampine's method of order 3."""
    t, step, y = tf.constant(0.0), tf.constant(0.1), tf.constant(START)
    k1 = slope(t, y, rates)
    path = tf.TensorArray(tf.float32, size=MONTHS)
    for month in tf.range(MONTHS):
        end = tf.cast(month + 1, tf.float32)
        while t < end:
            h = tf.minimum(step, end - t)
            k2 = slope(t + h / 2, y + h / 2 * k1, rates)
            k3 = slope(t + h * 3 / 4, y + h * 3 / 4 * k2, rates)
            proposal = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9
            k4 = slope(t + h, proposal, rates)
            # The gradient is that of the solution, not of the choice of steps.
            error = tf.stop_gradient(tf.norm(h * (-5 * k1 + 6 * k2 + 8 * k3 - 9 * k4) / 72))
            if error <= tolerance:
                t, y, k1 = t + h, proposal, k4
            step = tf.clip_by_value(0.9 * h * (tolerance / error) ** (1 / 3), step / 5, step * 5)
            tf.debugging.assert_greater(step, 1e-4, "the solution has diverged")
        path = path.write(month, y)
    return path.stack()


def misfit(rates: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
    """The mean square of the logarithm of the solution over the counts."""
    return tf.reduce_mean(tf.math.log(solve(rates) / counts) ** 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--steps", type=int, default=300, help="of the optimizer (default: %(default)s)")
    add("--noise", type=float, default=0.02, help="relative, in the counts (default: %(default)s)")
    options = parser.parse_args()

    tf.random.set_seed(0)
    noise = tf.random.normal([MONTHS, 2], stddev=options.noise)
    counts = solve(tf.constant(TRUE_RATES), tolerance=1e-6) * tf.exp(noise)
    log_rates = tf.Variable(tf.math.log([0.5, 0.5, 0.5, 0.5]))  # Keeps the rates positive.
    optimizer = tf.optimizers.Adam(0.05)

    @tf.function
    def improve() -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = misfit(tf.exp(log_rates), counts)
        optimizer.apply_gradients([(tape.gradient(loss, log_rates), log_rates)])
        return loss

    for step in range(options.steps):
        loss = improve()
        if step % 50 == 0 or step + 1 == options.steps:
            print(f"step {step:3}: misfit {loss:.5f}")
    for name, rate, truth in zip(NAMES, tf.exp(log_rates).numpy(), TRUE_RATES, strict=True):
        print(f"{name:10} {rate:.3f}, and in truth {truth}")


if __name__ == "__main__":
    main()
