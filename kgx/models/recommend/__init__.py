"""Recommenders on any relationship type from users to items."""
