"""Derivatives in forward and in reverse mode."""

from tracefn._autodiff.accumulator import ForwardAccumulator
from tracefn._autodiff.tape import GradientTape

__all__ = ["ForwardAccumulator", "GradientTape"]
