"""The simpler model that TransH, TransR and RESCAL start from, as TransR does in Lin et al. (2015)."""

from dataclasses import replace

from kgx.models.kge.learner import LinkLearner, new_learner
from kgx.models.kge.recipes import Recipe
from kgx.models.kge.scorers import Refinement
from kgx.models.kge.tables import Table

# A batch of one relation pulls all its entities the same way, so they need far shorter steps.
_ENTITY_RATE, _RELATION_CAUTION = 1 / 30, 16


def simpler_learner(learner: LinkLearner, seed: int) -> LinkLearner | None:
    """A learner of the simpler model on the same entities, if there is one."""
    scorer, table = learner.scorer, learner.entities
    if not isinstance(scorer, Refinement) or not isinstance(table, Table):
        return None
    if scorer.simpler().complex and learner.recipe.dim % 2:
        return None
    recipe = replace(learner.recipe, batch_size=Recipe.batch_size, relation_rate=1)
    if scorer.projects:
        recipe = replace(recipe, negatives=2 * recipe.negatives)
    shared = Table(table.values, table.rate, by_row=True)
    shared.squares = table.squares
    return new_learner(scorer.simpler(), learner.size, recipe, table.values.device, seed, lambda *_: shared)


def take_over(learner: LinkLearner, simpler: LinkLearner) -> None:
    """Give a learner the relations of its simpler model, and rates that do not undo what that learned."""
    assert isinstance(learner.scorer, Refinement) and isinstance(learner.entities, Table)
    learner.scorer.adopt(learner.relations.values, simpler.relations.values)
    learner.relations.squares[:] = simpler.relations.squares.mean(dim=1, keepdim=True)
    if learner.scorer.projects:
        learner.entities.rate = _ENTITY_RATE * learner.recipe.learning_rate
        learner.relations.squares *= _RELATION_CAUTION
