"""Delimited text and workbooks, as lines, cells and numbers."""
