"""Reading a part of the database as a Graph."""
