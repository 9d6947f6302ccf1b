"""PecanPy's walks and gensim's skip-gram, run in an environment of their own, since PecanPy needs NumPy 1.

Arguments: a CSR graph (.npz), a file for the vectors (.npy), and JSON with mode, p, q, walks, length and workers.
It prints the seconds taken, without compilation and without writing the corpus for gensim's fastest reader.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from gensim.models import Word2Vec
from numba.core.event import install_timer
from numba_progress import ProgressBar
from pecanpy import pecanpy


def main(graph_path, vectors_path, mode, p, q, walks, length, workers):
    graph = getattr(pecanpy, mode)(p=p, q=q, workers=workers)
    graph.read_npz(graph_path, weighted=True, implicit_ids=True)

    seconds, _ = seconds_of(graph.preprocess_transition_probs)
    starts = np.random.default_rng(0).permutation(np.tile(np.arange(graph.num_nodes, dtype=np.uint32), walks))
    steps = graph.get_has_nbrs(), graph.get_move_forward()
    with ProgressBar(total=len(starts), disable=True) as bar:
        walking, rows = seconds_of(
            lambda: graph._random_walks(len(starts), length - 1, 0, starts, *steps, bar)
        )
    corpus = Path(vectors_path).with_suffix(".txt")
    corpus.write_text("".join(" ".join(map(str, row[: row[-1]])) + "\n" for row in rows.tolist()))

    settings = {"vector_size": 128, "window": 10, "negative": 5, "min_count": 0, "sg": 1, "epochs": 1}
    training, model = seconds_of(lambda: Word2Vec(corpus_file=str(corpus), workers=workers, **settings))
    vectors = np.zeros((graph.num_nodes, 128), np.float32)
    vectors[list(map(int, model.wv.index_to_key))] = model.wv.vectors
    np.save(vectors_path, vectors)
    print(seconds + walking + training)


def seconds_of(work):
    """PecanPy compiles anew for each graph, so it cannot be warmed. The compiler's time is taken off instead."""
    started, compiling = time.perf_counter(), []
    with install_timer("numba:compiler_lock", compiling.append):
        returned = work()
    return time.perf_counter() - started - sum(compiling), returned


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], **json.loads(sys.argv[3]))
