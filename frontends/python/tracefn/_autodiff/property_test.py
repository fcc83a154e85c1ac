"""Random programs with nested control flow have the same gradients however they are taken."""

import os
import random

import numpy as np
import pytest

import tracefn as tf

PROGRAMS = int(os.environ.get("TRACEFN_TEST_PROGRAMS", "120"))
WIDTH = 2


class Program:
    """Maps three vectors to three vectors. It also reads a matrix of rows and two variables."""

    def __init__(self, seed, callbacks):
        self.random = random.Random(seed)
        self.callbacks = callbacks
        self.variables = [tf.Variable(np.full(WIDTH, value)) for value in (0.7, -0.4)]
        self.run = self.block(depth=3)
        self.results = self.random.sample(range(3), self.random.randint(1, 2))

    def loss(self, a, b, c, rows, count):
        state = self.run([a, b, c], rows, count)
        return tf.add_n([tf.reduce_sum(tf.sin(state[i])) for i in self.results])

    def block(self, depth):
        kinds = [self.assign] * 3
        if depth:
            kinds += [self.branch, self.loop, self.call, self.array, self.switch]
        steps = [self.random.choice(kinds)(depth - 1) for _ in range(self.random.randint(1, 3))]

        def run(state, rows, count):
            for step in steps:
                state = step(list(state), rows, count)
            return state

        return run

    def assign(self, _):
        target, i, j = (self.random.randrange(3) for _ in range(3))
        variable = self.random.choice(self.variables)

        def callback(x):
            y = tf.py_function(lambda t: tf.sin(t * variable), [x], tf.float64)
            return tf.reshape(y, tf.shape(x))

        formulas = [
            lambda s, rows, count: tf.sin(s[i] * s[j]),
            lambda s, rows, count: s[i],
            lambda s, rows, count: tf.tanh(s[i] * variable) + s[j],
            lambda s, rows, count: s[i] * rows[count % 3],
            lambda s, rows, count: tf.gather(rows, [count % 3, 0])[1] - s[j],
            lambda s, rows, count: tf.stop_gradient(s[i]) * s[j],
            lambda s, rows, count: tf.ones_like(s[i]),
            lambda s, rows, count: tf.nn.softmax(s[i]) * tf.reduce_mean(s[j]),
        ] + [lambda s, rows, count: callback(s[i])] * self.callbacks
        formula = self.random.choice(formulas)

        def run(state, rows, count):
            state[target] = formula(state, rows, count)
            return state

        return run

    def branch(self, depth):
        yes, no = self.block(depth), self.block(depth)
        return lambda s, rows, count: tf.cond(
            count % 2 == 0, lambda: yes(s, rows, count), lambda: no(s, rows, count)
        )

    def switch(self, depth):
        blocks = [self.block(depth), self.assign(depth), self.assign(depth)]
        return lambda s, rows, count: tf.switch_case(
            count % 3, [lambda block=block: block(list(s), rows, count) for block in blocks]
        )

    def loop(self, depth):
        body = self.block(depth)
        return lambda s, rows, count: tf.while_loop(
            lambda i, _: i < count, lambda i, s: (i + 1, body(s, rows, i + 1)), (0, s)
        )[1]

    def call(self, depth):
        body = self.block(depth)
        traced = tf.function(body, autograph=False)
        return lambda *arguments: (traced if tf.inside_function() else body)(*arguments)

    def array(self, depth):
        body = self.block(depth)
        read_only = self.random.random() < 0.5

        def run(state, rows, count):
            def turn(i, array, s):
                s = body([array.read(i), *s[1:]], rows, i)
                return i + 1, array.write(i + 1, s[0]), s

            array = tf.TensorArray(tf.float64, size=0, dynamic_size=True).write(0, state[0])
            _, array, state = tf.while_loop(lambda i, *_: i < count, turn, (0, array, state))
            last = array.read(count) if read_only else tf.reduce_sum(array.stack(), 0)
            return [state[1], state[2], last]

        return run


def gradients(program, loss, order, *arguments):
    sources = [*arguments[:4], *program.variables]
    with tf.GradientTape() as tape:
        tape.watch(arguments[:4])
        if order == 1:
            target = loss(*arguments)
        else:
            inner = gradients(program, loss, order - 1, *arguments)
            target = tf.add_n([tf.reduce_sum(tf.sin(g)) for g in inner])
    return tape.gradient(target, sources, unconnected_gradients="zero")


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_traced_gradients_are_the_eager_ones(seed):
    order = 2 if seed % 3 == 0 else 1
    program = Program(seed, callbacks=seed % 3 == 1)
    rng = np.random.default_rng(seed)
    shapes = [[WIDTH]] * 3 + [[3, WIDTH]]
    values = [tf.constant(rng.standard_normal(shape)) for shape in shapes]
    signature = [tf.TensorSpec(s if seed % 2 else [None] * len(s), tf.float64) for s in shapes]
    trace = tf.function(input_signature=[*signature, tf.TensorSpec([], tf.int32)], autograph=False)
    inside = trace(lambda *arguments: gradients(program, program.loss, order, *arguments))
    loss = trace(program.loss)
    for count in (0, 2, 3):
        arguments = [*values, tf.constant(count)]
        want = gradients(program, program.loss, order, *arguments)
        for got in (inside(*arguments), gradients(program, loss, order, *arguments)):
            for g, w in zip(got, want, strict=True):
                np.testing.assert_allclose(g, w, rtol=1e-8, atol=1e-10)
