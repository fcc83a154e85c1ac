"""tf.function: what a trace depends on, how it is made and cached, and how a call finds it."""
