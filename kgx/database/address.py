"""Which server to use."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values

from kgx.core.errors import KgxError, UsageError

_PARTS = ("uri", "username", "password", "database")


@dataclass(frozen=True)
class Address:
    uri: str
    username: str = "neo4j"
    password: str | None = field(default=None, repr=False)
    database: str | None = None


def configured_address(given: Mapping[str, str | None], env_file: Path | None) -> Address | None:
    """Take each part from the arguments, else the file, else the environment. None means the local server."""
    layers = [{part: value for part, value in given.items() if value}]
    if env_file:
        if not env_file.is_file():
            raise KgxError(f"The settings file {env_file} does not exist.")
        layers.append(_parts(dotenv_values(env_file, interpolate=False, encoding="utf-8-sig")))
        if "uri" not in layers[0] | layers[1]:
            raise UsageError(
                f"{env_file} has no NEO4J_URI line. Add one, such as NEO4J_URI=neo4j://host:7687."
            )
    layers.append(_parts(os.environ))

    parts: dict[str, str] = {}
    for layer in layers:
        # One server's password must never be sent to another.
        if "uri" not in layer or parts.get("uri", layer["uri"]) == layer["uri"]:
            parts = layer | parts
    if "uri" not in parts:
        if parts:
            names = " and ".join(f"NEO4J_{part.upper()}" for part in parts)
            raise UsageError(
                f"NEO4J_URI is not set, but {names} is. Set it too, or unset all for the local server."
            )
        return None
    if "@" in parts["uri"]:
        raise UsageError("NEO4J_URI must not hold credentials. Use NEO4J_USERNAME and NEO4J_PASSWORD.")
    if not re.match(r"(bolt|neo4j)(\+s|\+ssc)?://", parts["uri"]):
        raise UsageError(f"{parts['uri']!r} is not a Neo4j address. Write it as neo4j://host:7687.")
    return Address(**parts)


def _parts(settings: Mapping[str, str | None]) -> dict[str, str]:
    found = {part: settings.get(f"NEO4J_{part.upper()}") for part in _PARTS}
    found["username"] = found["username"] or settings.get("NEO4J_USER")
    return {part: value for part, value in found.items() if value}
