"""The `kgx db` commands."""

from kgx.core.errors import KgxError
from kgx.core.results import Summary
from kgx.database.server.local import USERNAME, LocalServer


def start(*, demo: bool = False) -> Summary:
    """Start the local server, creating it if there is none.

    Args:
        demo: Act on the demo's server.
    """
    LocalServer.default(demo=demo).start()
    return status(demo=demo)


def stop(*, demo: bool = False) -> Summary:
    """Stop the local server. Its data stays.

    Args:
        demo: Act on the demo's server.
    """
    LocalServer.default(demo=demo).stop()
    return status(demo=demo)


def status(*, demo: bool = False) -> Summary:
    """Say whether the local server runs, and where.

    Args:
        demo: Act on the demo's server.
    """
    server = LocalServer.default(demo=demo)
    process = server.process
    figures = {"running": process is not None, "created": server.exists, "home": str(server.home)}
    if process:
        figures |= {
            "neo4j": server.release.version,
            "uri": server.uri,
            "browser": server.browser_url,
            "pid": str(process.pid),
        }
    return Summary(figures)


def env(*, demo: bool = False) -> Summary:
    """Print the NEO4J_* lines, password included, with which other programs reach the local server.

    Args:
        demo: Act on the demo's server.
    """
    server = LocalServer.default(demo=demo)
    if not server.exists:
        raise KgxError(
            f"The local server has not been created. Run `{'kgx demo' if demo else 'kgx db start'}`."
        )
    # A start can move the server to other ports.
    server.start()
    settings = {
        "NEO4J_URI": server.uri,
        "NEO4J_USERNAME": USERNAME,
        "NEO4J_PASSWORD": server.password,
        "NEO4J_DATABASE": "neo4j",
    }
    return Summary(settings, sections={"": "\n".join(f"{name}={value}" for name, value in settings.items())})
