"""Finds the packages, which pyproject.toml cannot do for the two folders that are mapped into kgx."""

from setuptools import find_packages, setup

loaders = ["kgx.loaders", *(f"kgx.loaders.{name}" for name in find_packages("loaders"))]
setup(packages=[*find_packages(include=["kgx", "kgx.*"]), "kgx.cypher", *loaders])
