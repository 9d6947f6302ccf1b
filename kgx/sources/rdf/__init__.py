"""Readers of the RDF formats."""
