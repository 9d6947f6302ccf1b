"""Finding what is missing from a graph or wrong in it, and reviewing the findings."""

COMMANDS = {
    "suggest": "kgx.curation.find",
    "suspects": "kgx.curation.find",
    "duplicates": "kgx.curation.find",
    "list": "kgx.curation.listing",
    "accept": "kgx.curation.decide",
    "reject": "kgx.curation.decide",
    "apply": "kgx.curation.decide",
    "undo": "kgx.curation.decide",
    "export": "kgx.curation.patch",
    "serve": "kgx.curation.page.server",
}
