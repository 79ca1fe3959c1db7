"""Calling samples from another laboratory or platform."""
