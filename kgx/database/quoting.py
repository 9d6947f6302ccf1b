"""The one way to put a name into the text of a query. Values always travel as parameters."""

from kgx.core.errors import UsageError


def quote(name: str) -> str:
    r"""Quote a label, type, property or index name.

    Cypher decodes `\u0060` before it reads backticks, so backslashes are written as escapes themselves.

    >>> print(quote("a`b"), quote(r"a\u0060"))
    `a``b` `a\u005Cu0060`
    """
    if not name or "\0" in name:
        raise UsageError(f"{name!r} cannot be a name in Neo4j, which must not be empty or hold NUL.")
    return "`" + name.replace("\\", "\\u005C").replace("`", "``") + "`"
