"""Gradient tapes and custom gradients, over those of the core."""
