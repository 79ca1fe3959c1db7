"""What is known about the samples: classes, patients and other columns."""
