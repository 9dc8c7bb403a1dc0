"""On `toy` we know the scene, so we can ask what no overlap score can: is an explanation true?"""

import re
from collections import Counter

import pandas as pd

from data_recipes.toy.world import THINGS
from vqalib.data.prepared import Dataset


def claimed(explanation: str) -> Counter[str] | None:
    """The objects that it says are there, or None if it is not a sentence of that kind."""
    if not re.fullmatch(r"there is an? \w+ \w+( and an? \w+ \w+)*", explanation):
        return None
    return Counter(re.findall(r"\ban? (\w+ \w+)", explanation))


def is_true(explanation: str, labels: list[str]) -> bool:
    if absent := re.fullmatch(r"there is no (\w+) in the picture", explanation):
        return absent[1] in THINGS and all(label.split()[1] != absent[1] for label in labels)
    objects = claimed(explanation)
    return objects is not None and objects <= Counter(labels)


def judge(data: Dataset, predictions: pd.DataFrame) -> pd.DataFrame:
    """Four verdicts for each row of `Run.predictions`.

    true: all that it says is in the scene. right: it says what the written explanation says.
    only states the answer: it holds the model's answer as a word, and is not true.
    lucky: the answer is right, although the explanation is not true.
    """
    verdicts = []
    scenes = data.images["true_labels"][predictions["image_id"]]
    for row, labels in zip(predictions.itertuples(), scenes, strict=True):
        text = row.predicted_explanation
        true = is_true(text, list(labels))
        right = (claimed(text) or text) == (claimed(row.explanation) or row.explanation)
        states, earned = row.prediction in text.split(), row.prediction == row.answer
        verdicts.append((true, right, states and not true, earned and not true))
    names = ["true", "right", "only states the answer", "lucky"]
    return pd.DataFrame(verdicts, predictions.index, names)
