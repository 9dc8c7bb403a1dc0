"""Score a file of predictions against a file of annotations."""

from pathlib import Path
from typing import Any

from vqalib.evaluation.accuracy import question_scores, summarise
from vqalib.evaluation.annotations import read_annotations
from vqalib.evaluation.predictions import with_predictions


def score_files(
    annotations: str | Path,
    predictions: str | Path,
    *,
    shuffled: str | Path | None = None,
    official: bool = False,
    subset: bool = False,
) -> dict[str, Any]:
    """The same entry as a split has in metrics.json. `shuffled` was predicted on wrong images."""
    questions = with_predictions(read_annotations(Path(annotations)), Path(predictions), subset)
    scores, control = question_scores(questions, questions["prediction"], official), None
    if shuffled:
        blind = with_predictions(questions, Path(shuffled))
        control = question_scores(blind, blind["prediction"], official)
    return summarise(questions, scores, control)
