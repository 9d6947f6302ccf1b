"""The graphs on which algorithms are timed."""

import numpy as np
import polars as pl

from benchmarks.harness import DATA
from kgx import Graph

FILES = {
    "ca-grqc": ("ca-grqc/ca-GrQc.txt.gz", 0),
    "email-eu-core": ("email-eu-core/email-Eu-core.txt.gz", 0),
    "nethept": ("nethept/NetHEPT.txt.gz", 1),
    "slashdot": ("slashdot/soc-Slashdot0902.txt.gz", 0),
}


def _numbered(count, sources, targets, directed=True):
    """Keys are padded, so that a node's row is its number."""
    keys = pl.Series("key", np.arange(count)).cast(pl.String).str.zfill(len(str(count)))
    return Graph.build(keys.to_frame(), sources, targets, directed=directed)


def read_pairs(name, *, simple=False):
    """A SNAP-style list of pairs: as it is, or undirected without loops and repeats."""
    path, header_lines = FILES[name]
    ids, pairs = np.unique(
        np.loadtxt(DATA / path, np.int64, skiprows=header_lines, usecols=(0, 1)), return_inverse=True
    )
    if simple:
        pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0)
    return _numbered(len(ids), *pairs.T, directed=not simple)


def generated(nodes, relationships):
    """A directed graph with hubs, in which 70% of the relationships stay within groups of 500 nodes."""
    random = np.random.default_rng(0)
    sources = random.integers(nodes, size=relationships)
    near = sources // 500 * 500 + (500 * random.random(relationships) ** 2).astype(int)
    far = (nodes * random.random(relationships) ** 3).astype(int)
    targets = np.where(random.random(relationships) < 0.7, np.minimum(near, nodes - 1), far)
    # Shuffled, since in real data neighbours seldom have neighbouring keys.
    rows = random.permutation(nodes).astype(np.int32)
    return _numbered(nodes, rows[sources], rows[targets])
