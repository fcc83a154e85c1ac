"""Turns Python objects into what SavedModels and checkpoints hold, and back."""
