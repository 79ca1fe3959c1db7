"""One module for each kind of `--select`; see `microsvm.engine.registry`."""
