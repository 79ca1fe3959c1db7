"""Folds, and estimates from held-out samples."""
