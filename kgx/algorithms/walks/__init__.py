"""Random walks over nodes or triples, and the skip-gram that turns them into vectors."""
