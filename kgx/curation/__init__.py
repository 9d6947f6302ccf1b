"""Finding what is missing from a graph or wrong in it, and reviewing the findings."""

COMMANDS: dict[str, str] = {}
