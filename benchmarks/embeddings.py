"""Knowledge-graph embeddings beside PyKEEN, and the quality and scale figures of docs/embeddings.md."""

import json
import math
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
import psutil

import kgx
from benchmarks.harness import (
    DATA,
    PEERS,
    Comparison,
    Figure,
    benchmark,
    goal,
    run_measured,
    slow_benchmark,
    timed,
)

# Filtered test MRR to reach with the defaults, and with the best preset.
TARGETS = {
    "codex-s": {
        "transe": (0.34, 0.36),
        "rotate": (0.41, 0.45),
        "complex": (0.42, 0.465),
        "rescal": (0.39, 0.41),
    },
    "wn18rr": {
        "transe": (0.21, 0.23),
        "rotate": (0.45, 0.48),
        "distmult": (0.42, 0.45),
        "complex": (0.44, 0.48),
    },
    "fb15k-237": {
        "transe": (0.315, 0.335),
        "rotate": (0.32, 0.34),
        "distmult": (0.33, 0.35),
        "complex": (0.33, 0.355),
        "rescal": (0.32, 0.355),
        "transh": (0.30, None),
        "transr": (0.30, None),
        "hole": (0.30, None),
    },
}
HITS = {"transh": 0.49, "transr": 0.51, "hole": 0.49}
ACCURACY = 0.84
PEER_SECONDS = 40


@dataclass(frozen=True)
class PeerSettings:
    """PyKEEN's settings: Adam, with the self-adversarial loss unless `margin` is None, then cross-entropy."""

    dim: int
    rate: float
    negatives: int
    margin: float | None
    batch_size: int = 512


PEER_SETTINGS = {
    "rotate": PeerSettings(dim=128, rate=0.04, negatives=16, margin=None),
    "transe": PeerSettings(dim=128, rate=0.02, negatives=16, margin=None),
}


class Race:
    """One data set, as both libraries take it."""

    def __init__(self, name: str) -> None:
        from kgx.core.convert.pyg import import_pyg
        from kgx.models.kge.ranking import Exam
        from kgx.models.kge.splits import facts_of
        from kgx.models.kge.triples import Size
        from kgx.models.training import choose_device

        os.environ.setdefault("PYSTOW_HOME", str(PEERS / "pystow"))
        import_pyg()
        choose_device("cpu")
        self.graph = kgx.read_graph(DATA / name)
        self.split, self.size = facts_of(self.graph), Size.of(self.graph)
        self.valid, self.test = (
            Exam(each, self.split.triples, self.size) for each in (self.split.valid, self.split.test)
        )

    def peer_model(self, name: str, settings: PeerSettings):
        from pykeen import losses, models, triples

        self.factory = triples.CoreTriplesFactory.create(
            _tensor(self.split.train), self.size.entities, self.size.relations
        )
        loss = losses.NSSALoss(margin=settings.margin) if settings.margin else losses.CrossEntropyLoss()
        shared = {"triples_factory": self.factory, "loss": loss, "random_seed": 0}
        if name == "rotate":
            return models.RotatE(embedding_dim=settings.dim // 2, **shared)
        return models.TransE(
            embedding_dim=settings.dim, scoring_fct_norm=2, entity_constrainer=None, **shared
        )

    def train_peer(self, name: str, settings: PeerSettings, seconds: float) -> tuple[float, float, float]:
        """PyKEEN's best validation MRR within the time, the seconds of training to it, and its test MRR."""
        import torch
        from pykeen.training import SLCWATrainingLoop

        model = self.peer_model(name, settings)
        loop = SLCWATrainingLoop(
            model=model,
            triples_factory=self.factory,
            optimizer=torch.optim.Adam(model.parameters(), settings.rate, fused=True),
            negative_sampler_kwargs={"num_negs_per_pos": settings.negatives},
            automatic_memory_optimization=False,
        )
        spent, epochs, checks = 0.0, 0, []
        while spent < seconds:
            epochs += 1
            started = time.perf_counter()
            loop.train(
                self.factory,
                epochs,
                settings.batch_size,
                continue_training=epochs > 1,
                use_tqdm=False,
                pin_memory=False,
            )
            spent += time.perf_counter() - started
            # The peer's rate falls over the second half of its time, as kgx's does.
            loop.optimizer.param_groups[0]["lr"] = settings.rate * min(1, 2 * (1 - spent / seconds))
            embedding = _as_embedding(name, model)
            checks.append((self.valid.mrr(embedding), spent, self.test.mrr(embedding)))
        return max(checks)

    def train_to(self, name: str, valid: float, test: float):
        """The shortest of kgx's default runs that reaches both of the peer's MRRs."""
        for epochs in (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48):
            model = kgx.train(name, self.graph, epochs=epochs, refit=False, device="cpu")
            if self.valid.mrr(model.embedding) >= valid and model.metrics["mrr"] >= test:
                return model
        raise RuntimeError(f"{name} did not reach PyKEEN's MRR of {valid:.3f}")


def _tensor(triples):
    import torch

    return torch.as_tensor(triples).long()


def _as_embedding(name: str, model):
    """PyKEEN's parameters in kgx's form, so that checking its progress costs it no time."""
    import torch

    from kgx.models.kge.embedding import Embedding
    from kgx.models.kge.models import scorer_named

    entities, relations = (
        each[0]().detach() for each in (model.entity_representations, model.relation_representations)
    )
    if name == "rotate":
        entities, relations = torch.cat([entities.real, entities.imag], dim=1), relations.angle()
    return Embedding(scorer_named(name), entities, torch.cat([relations, -relations]))


@benchmark
def training() -> Iterator[Comparison]:
    race = Race("codex-s")
    for name, settings in PEER_SETTINGS.items():
        valid, peer_seconds, test = race.train_peer(name, settings, PEER_SECONDS)
        kgx.train(name, race.graph, epochs=1, refit=False, device="cpu")
        model = race.train_to(name, valid, test)
        quality = (
            f"validation MRR {race.valid.mrr(model.embedding):.3f} against {valid:.3f}, "
            f"test {model.metrics['mrr']:.3f} against {test:.3f}"
        )
        job = f"Train {name} on CoDEx-S to the peer's best MRR"
        yield Comparison(job, "PyKEEN", model.summary["train_seconds"], peer_seconds, 20, quality)


@benchmark
def evaluation() -> Iterator[Comparison]:
    race = Race("codex-s")
    from pykeen.evaluation import RankBasedEvaluator

    from kgx.models.kge.ranking import Exam

    split = race.split
    for name in PEER_SETTINGS:
        model = race.peer_model(name, PeerSettings(dim=256, rate=0, negatives=0, margin=None))
        embedding = _as_embedding(name, model)

        def theirs(model=model, triples=split.test, batch_size=1) -> float:
            known = [_tensor(split.train), _tensor(split.valid)]
            results = RankBasedEvaluator().evaluate(
                model, _tensor(triples), batch_size, additional_filter_triples=known, use_tqdm=False
            )
            return results.get_metric("mr")

        def ours(embedding=embedding) -> float:
            return Exam(split.test, split.triples, race.size).ranks(embedding).mean()

        best = min(
            (2, 8, 32), key=lambda size: timed(partial(theirs, triples=split.test[:64], batch_size=size))[0]
        )
        peer_seconds, peer_rank = timed(partial(theirs, batch_size=best))
        seconds, rank = timed(ours, repeat=3, warm=True)
        quality = f"mean rank {rank:.2f} against {peer_rank:.2f}, on the same parameters"
        yield Comparison(
            f"Filtered evaluation of {name} on CoDEx-S", "PyKEEN", seconds, peer_seconds, 100, quality
        )


def _quality(preset: str, words: tuple[str, ...]) -> Iterator[dict[str, str]]:
    """Words name data sets or models. Where none of a kind is named, all of that kind run."""
    for data in [each for each in TARGETS if each in words] or TARGETS:
        graph = kgx.read_graph(DATA / data)
        false = DATA / data if data == "codex-s" else None
        for name, targets in TARGETS[data].items():
            wanted = targets[preset == "best"]
            if wanted is None or (name not in words and set(words) - set(TARGETS)):
                continue
            started = time.process_time()
            model = kgx.train(name, graph, preset=preset, refit=False, false_triples=false, device="cpu")
            mrr, hits, accuracy = (model.metrics[key] for key in ("mrr", "hits_at_10", "accuracy"))
            others = [goal(f"Hits@10 {HITS[name]}", hits >= HITS[name])] if name in HITS else []
            yield {
                "Model and data": f"`{name}` on {data}",
                "MRR": f"{mrr:.4f}",
                "Hits@10": f"{hits:.3f}",
                "Accuracy": f"{accuracy:.3f}" if false else "",
                "Baseline's MRR": f"{model.summary['baseline']['mrr']:.3f}",
                "CPU time": f"{time.process_time() - started:.0f} s",
                "Target": "; ".join(
                    [goal(f"MRR {wanted}", mrr >= wanted), *others]
                    + [goal(f"accuracy {ACCURACY}", accuracy >= ACCURACY)] * bool(false)
                ),
            }


@slow_benchmark
def quality(*words: str) -> Iterator[dict[str, str]]:
    yield from _quality("default", words)


@slow_benchmark
def best_quality(*words: str) -> Iterator[dict[str, str]]:
    yield from _quality("best", words)


@slow_benchmark
def bive() -> Iterator[Figure]:
    folder = DATA / "bive-dbhe"
    model = kgx.train("bive", kgx.read_graph(folder / "base"), links=folder / "meta", refit=False)
    for task, title in (
        ("triplet_mrr", "Triplet prediction"),
        ("conditional_mrr", "Conditional link prediction"),
    ):
        mrr, base = model.metrics[task], model.summary["base_model"][task]
        yield Figure(f"{title}, MRR", f"{mrr:.3f}", goal(f"above the base model's {base:.3f}", mrr > base))


@slow_benchmark
def scale() -> Iterator[dict[str, str]]:
    for entities in (100_000, 1_000_000):
        _, peak, output = run_measured("-m", "benchmarks.embeddings", entities)
        run = json.loads(output)
        allowed = run["state"] / 1e9 + 1
        yield {
            "Graph": f"{entities:,} entities, {10 * entities:,} triples",
            "CPU time of a step": f"{1000 * run['step']:.1f} ms",
            "Steps in an epoch": f"{run['steps']:,}",
            "Peak memory": f"{peak:.2f} GB",
            "Held before training": f"{run['before'] / 1e9:.2f} GB",
            "Target: parameters, optimiser and 1 GB": goal(f"{allowed:.2f} GB", peak <= allowed),
        }


def _generated_graph(entities: int):
    """Ten triples for each entity. Each relation leads from a group of 100 entities to a few of another group."""
    random = np.random.default_rng(0)
    heads = random.integers(entities, size=10 * entities, dtype=np.int32)
    relations = random.integers(50, size=len(heads), dtype=np.int32)
    tails = (heads // 100 + relations) % (entities // 100) * 100 + random.integers(
        10, size=len(heads), dtype=np.int32
    )
    nodes = pl.select(key=pl.int_range(entities).cast(pl.String))
    return kgx.Graph.build(nodes, heads, tails, relations, [f"r{each}" for each in range(50)])


def _train_at_scale(entities: int) -> dict[str, float]:
    """A whole run of one epoch, with its steps timed."""
    from kgx.models.kge.learner import LinkLearner

    figures, epoch = {}, LinkLearner.epoch

    def timed_epoch(learner, random, pace):
        started = time.process_time()
        loss = epoch(learner, random, pace)
        steps = math.ceil(learner.query_count / learner.recipe.batch_size)
        state = sum(tensor.nbytes for tensor in learner.state().values())
        figures.update(steps=steps, step=(time.process_time() - started) / steps, state=state)
        return loss

    kgx.train("rotate", _generated_graph(1000), epochs=1, holdout=0, device="cpu")
    LinkLearner.epoch = timed_epoch
    # A thousand test triples, since ranking goes block by block and more would only take longer.
    holdout = 100 / entities
    graph = _generated_graph(entities)
    figures["before"] = psutil.Process().memory_info().rss
    kgx.train("rotate", graph, epochs=1, holdout=holdout, refit=False, device="cpu")
    return figures


if __name__ == "__main__":
    print(json.dumps(_train_at_scale(int(sys.argv[1]))))
