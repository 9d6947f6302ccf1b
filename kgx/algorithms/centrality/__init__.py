"""Which nodes matter most."""
