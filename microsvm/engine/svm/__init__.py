"""Kernels, the solver, and what follows from one solution."""
