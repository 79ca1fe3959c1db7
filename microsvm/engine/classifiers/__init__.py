"""One module for each `--classifier`; see `microsvm.engine.registry`."""
