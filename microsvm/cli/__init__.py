"""The command line. Command modules import numerical libraries only when they run, so `--help` is quick."""
