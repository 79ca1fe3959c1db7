"""Figures. Each function draws on a matplotlib figure that it is given."""
