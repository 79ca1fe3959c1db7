"""The normalisation steps, and the features that they give each fit."""
