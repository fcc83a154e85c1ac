"""TensorFlow's functions over the core's builders."""

from tracefn._values.builders import build as build
