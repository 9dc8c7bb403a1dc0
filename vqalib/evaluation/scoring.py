"""Score a file of predictions against a benchmark's annotations."""

from pathlib import Path
from typing import Any

from vqalib.evaluation.accuracy import question_scores, summarise
from vqalib.evaluation.annotations import Files, read_annotations
from vqalib.evaluation.explanations import score_explanations
from vqalib.evaluation.predictions import answers_to, with_predictions


def score_files(
    annotations: Files,
    predictions: str | Path,
    *,
    shuffled: str | Path | None = None,
    official: bool = False,
    subset: bool = False,
) -> dict[str, Any]:
    """The same entry as a split has in metrics.json. `shuffled` was predicted on wrong images."""
    known = read_annotations(annotations, official)
    questions = with_predictions(known, Path(predictions), subset)
    scores, control = question_scores(questions, questions["prediction"], official), None
    if shuffled:
        control = question_scores(questions, answers_to(questions, known, Path(shuffled)), official)
    result = summarise(questions, scores, control)
    if {"explanations", "predicted_explanation"} <= set(questions):
        result["explanations"] = score_explanations(questions.assign(score=scores))
    return result
