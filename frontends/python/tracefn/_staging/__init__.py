"""Puts Python code into graphs: branches, loops, the state that they change, and callbacks."""
