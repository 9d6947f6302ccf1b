"""One module per public data set, installed as kgx.loaders."""
