"""The command line, derived from the signatures of the functions that it calls."""
