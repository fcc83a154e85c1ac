"""Resizing, cropping and box selection."""
