"""Modules, and how Python objects go into SavedModels, checkpoints and GraphDefs, and back."""
