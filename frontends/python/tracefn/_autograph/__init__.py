"""Rewrites the source of a function, so that its `if`, `for` and `while` can be staged."""
