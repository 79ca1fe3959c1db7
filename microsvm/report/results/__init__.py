"""What each command found, as tables, blocks to read and figures."""
