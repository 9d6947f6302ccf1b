"""From a graph to a table of findings. Nothing here sees a database."""
