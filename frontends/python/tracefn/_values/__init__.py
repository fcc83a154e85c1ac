"""Tensors, variables, dtypes, shapes and nests, and the scopes and devices in which ops run."""
