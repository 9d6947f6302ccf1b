"""Components, cores, triangles and weak spots."""
