"""`kgx predict`: questions to a saved model."""

from pathlib import Path

from kgx.core.errors import KgxError
from kgx.core.options import with_options
from kgx.core.results import Summary
from kgx.models.kge.questions import Question
from kgx.models.saving import load_model


@with_options
def predict(folder: Path, *, question: Question = Question()) -> Summary:
    """Complete a triple with a saved model.

    Give two of --head, --relation and --tail to rank the third, or all three to score the triple. Answers that
    the graph already holds are marked `known`.

    Args:
        folder: A model that `kgx train --save` wrote.
    """
    model = load_model(folder)
    if not hasattr(model, "predict"):
        raise KgxError(
            f"{folder} holds a {model.run.name} model, which does not predict links. "
            "Train one that does, such as rotate."
        )
    answers: Summary = model.predict(question=question)
    return answers
