"""Testing each gene against shuffled labels."""
