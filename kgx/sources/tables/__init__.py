"""Readers of CSV, TSV, space-separated and Parquet tables."""

from kgx.sources.tables.read import read_table

__all__ = ["read_table"]
