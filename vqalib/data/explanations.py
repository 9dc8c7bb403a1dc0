"""The texts that a model can learn to write: explanations, and captions."""

import pandas as pd
from pandas.api.types import is_list_like

from vqalib.data.prepared import Dataset


def explanations_of(questions: pd.DataFrame) -> list[list[str]]:
    """Each question's written explanations, which may be none."""
    if "explanations" in questions:
        return [list(t) if is_list_like(t) else [] for t in questions["explanations"]]
    if "explanation" in questions:
        return [[text] for text in questions["explanation"]]
    return [[] for _ in range(len(questions))]


def captions_of(data: Dataset, questions: pd.DataFrame) -> list[list[str]]:
    """The captions of each question's image. A generated scene is described from its objects."""
    images = data.images.loc[questions["image_id"].unique()]
    if "captions" in images:
        captions = images["captions"].map(list)
    elif "true_labels" in images:
        captions = images["true_labels"].map(describe)
    else:
        return [[] for _ in range(len(questions))]
    return list(captions[questions["image_id"]])


def describe(labels: list[str]) -> list[str]:
    """Captions such as "the cat is red beside the blue cup", one starting from each object."""
    pairs = [label.split() for label in labels]
    phrases = [(f"the {thing} is {color}", f"beside the {color} {thing}") for color, thing in pairs]
    return [
        " ".join(phrases[(start + i) % len(pairs)][i % 2] for i in range(4))
        for start in range(len(pairs))
    ]
