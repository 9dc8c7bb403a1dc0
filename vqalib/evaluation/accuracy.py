"""VQA accuracy."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from vqalib.data.answers import normalise, soft_score, trim


def vqa_score(prediction: str, answers: Sequence[str]) -> float:
    """The credit, from 0 to 1, that the people's `answers` give a prediction."""
    matches = list(map(normalise, answers)).count(normalise(prediction))
    return soft_score(matches, len(answers))


def official_score(prediction: str, answers: Sequence[str], records: Sequence[object]) -> float:
    """The official script's score, quirks included.

    It normalises nothing when all people agree, so "Yes." earns 0 against ten "yes". And it leaves
    a person out by comparing `records`, the rest of each annotation, so twins go out together.
    """
    clean = normalise if len(set(map(trim, answers))) > 1 else trim
    people = list(zip(map(clean, answers), records, strict=True))
    guess = clean(prediction)
    matching = [person for person in people if person[0] == guess]
    others = (len(matching) - matching.count(person) for person in people)
    return sum(min(1, count / 3) for count in others) / len(people)


def question_scores(
    questions: pd.DataFrame, predictions: Iterable[str], official: bool = False
) -> pd.Series:
    """Each question's score, for predictions in the order of the table's rows."""
    pairs = zip(predictions, questions["answers"], strict=True)
    if official:
        triples = zip(pairs, questions["records"], strict=True)
        scores = [official_score(*pair, records) for pair, records in triples]
    else:
        scores = [vqa_score(*pair) for pair in pairs]
    return pd.Series(scores, index=questions.index, dtype=float)


def summarise(
    questions: pd.DataFrame, scores: pd.Series, shuffled: pd.Series | None = None
) -> dict[str, Any]:
    """One split's entry of metrics.json, in percent. `shuffled` was scored on wrong images."""

    def by_type(values: pd.Series) -> dict[str, float]:
        means = values.groupby(questions["answer_type"]).mean()
        return {name: percent(mean) for name, mean in means.sort_index().items()}

    return {
        "accuracy": percent(scores.mean()),
        "shuffled_images": None if shuffled is None else percent(shuffled.mean()),
        "by_answer_type": by_type(scores),
        "shuffled_by_answer_type": None if shuffled is None else by_type(shuffled),
        "questions": len(questions),
    }


def percent(share: float) -> float:
    return round(100 * float(share), 2)
