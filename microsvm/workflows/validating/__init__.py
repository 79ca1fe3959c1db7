"""What `loocv` and `compare` have in common."""
