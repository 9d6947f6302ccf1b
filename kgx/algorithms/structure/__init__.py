"""Components, cores, triangles, weak spots and paths."""
