"""Workers, cores and memory."""
