"""What the commands that call new samples with a locked model have in common."""
