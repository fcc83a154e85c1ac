"""Saves and loads TensorFlow's SavedModels."""
