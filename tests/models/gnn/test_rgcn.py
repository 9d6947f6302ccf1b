from dataclasses import replace

import numpy as np
import pytest
import torch

import kgx
from kgx.core.errors import UsageError
from kgx.models.gnn.rgcn_encoder import RelationalEncoder, Shape
from kgx.models.kge.batches import Batches
from kgx.models.kge.recipes import Recipe
from kgx.models.kge.triples import Size
from tests.models.gnn.graphs import films


def test_a_step_passes_every_message_but_those_between_its_own_pairs():
    random, size = np.random.default_rng(0), Size(15, 3)
    triples = np.unique(random.integers(0, [15, 3, 15], (120, 3)).astype(np.int32), axis=0)
    encoder = RelationalEncoder(
        size, Shape(1, 1, 1, 0.0, None), Recipe(dim=4), torch.device("cpu"), torch.Generator()
    )
    encoder.use(triples)
    for batch in Batches(triples, size, np.ones(6, np.float32), 2, 0).shuffled(random, 16, 4):
        nodes, (block,) = encoder.blocks(batch, np.arange(15), random)
        passed = set(zip(nodes[block.pattern.rows], block.types, nodes[block.pattern.columns], strict=True))
        asked = {frozenset((head, tail)) for head, _, tail in triples[batch.triples]}
        others = [(head, kind, tail) for head, kind, tail in triples if frozenset((head, tail)) not in asked]
        assert passed == {*others, *((tail, kind + 3, head) for head, kind, tail in others)}


@pytest.mark.parametrize("options", [{}, {"bases": 4, "layers": 2, "neighbours": 3}, {"block_size": 4}])
def test_it_predicts_links_better_than_counting_and_answers_once_saved(options, shared_data, tmp_path):
    graph = kgx.read_graph(shared_data / "umls")
    model = kgx.train("rgcn", graph, dim=32, epochs=4, refit=False, save=tmp_path / "model", **options)
    assert model.metrics["mrr"] > model.summary["baseline"]["mrr"]
    head, relation, _ = graph.triples().row(0)
    answers = kgx.predict(tmp_path / "model", head=head, relation=relation).table
    assert answers.equals(model.predict(head=head, relation=relation).table) and answers["known"].any()


def test_the_best_preset_joins_members_that_each_pass_messages(monkeypatch):
    encoders = []
    use = RelationalEncoder.use
    monkeypatch.setattr(RelationalEncoder, "use", lambda *given: (encoders.append(given[0]), use(*given)))
    model = kgx.train("rgcn", films(), preset="best", epochs=1)
    assert len(set(encoders)) == 4 and model.summary["dim"] == 512


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bases": 2, "block_size": 2}, "not both"),
        ({"dim": 10, "block_size": 4}, "multiple of block_size"),
        ({"target": "genre", "negatives": 5}, "option of link prediction"),
        ({"features": ["genre"]}, "need --target"),
    ],
)
def test_options_at_odds_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        kgx.train("rgcn", films(), **options)


@pytest.mark.parametrize("block_size", [1, 2])
def test_a_step_in_place_equals_one_on_copied_rows(block_size, monkeypatch):
    monkeypatch.setattr("kgx.models.gnn.kernels._GRADIENTS_AT_ONCE", 12)
    random, size = np.random.default_rng(0), Size(15, 3)
    triples = np.unique(random.integers(0, [15, 3, 15], (60, 3)).astype(np.int32), axis=0)
    batch = next(Batches(triples, size, np.ones(6, np.float32), 2, 0).shuffled(random, 8, 4))
    shape, recipe = Shape(1, 1, block_size, 0.0, None), Recipe(dim=4, initial_scale=1)
    fused, plain = (
        RelationalEncoder(size, shape, recipe, torch.device("cpu"), torch.Generator()) for _ in range(2)
    )
    # Without a block size in its shape, an encoder copies the rows.
    plain._shape = replace(shape, block_size=None)
    for encoder in (fused, plain):
        encoder.use(triples)
        encoder.encode(batch, [np.array([2, 3, 7, 11])])[0].square().sum().backward()
        encoder.step(1.0)
    torch.testing.assert_close(fused.state(), plain.state())
