"""Puts Python code into graphs: branches and loops with the state that they change, and callbacks."""
