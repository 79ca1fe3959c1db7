"""What the commands share: options, reading and checking a study, and results."""
