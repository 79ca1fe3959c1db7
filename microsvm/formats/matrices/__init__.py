"""Expression files of every format."""
