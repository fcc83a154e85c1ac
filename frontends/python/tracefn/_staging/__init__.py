"""Traces branches and loops of Python code, with the Python state that the code changes."""
