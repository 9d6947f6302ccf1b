"""The module of each command that is a function of `(db, ...)`, and so also a method of `Database`."""

DATABASE_COMMANDS = {
    "enrich": "kgx.workflows.enrich",
    "load": "kgx.database.rdf.load",
    "export": "kgx.database.rdf.export",
    "delete": "kgx.database.rdf.delete",
    "schema": "kgx.database.rdf.schema",
    "names": "kgx.database.rdf.names",
    "find": "kgx.database.find",
    "query": "kgx.database.query",
    "report": "kgx.workflows.report",
    "worker": "kgx.workflows.worker",
    "drop": "kgx.database.results.drop",
}
