"""How far a call or a sample can be trusted."""
