"""Split any questions so that the answers common in training are rare at test time."""

import numpy as np
import pandas as pd

from vqalib.data.answers import majority

IMAGE_SHARES = {"train": 0.68, "val": 0.07, "test": 0.15, "balanced": 0.10}
RARE = 9  # an answer given less often than this for a question type stays on the training side


def changing_priors(
    questions: pd.DataFrame, strength: float, test_strength: float, rng: np.random.Generator
) -> pd.DataFrame:
    """The questions that survive thinning, with a `split` column. No image is in two splits."""
    images = rng.permutation(np.unique(questions["image_id"]))
    ends = np.cumsum(list(IMAGE_SHARES.values())) * len(images)
    names = np.array(list(IMAGE_SHARES))[np.searchsorted(ends, np.arange(len(images)), "right")]
    questions = questions.assign(
        split=questions["image_id"].map(pd.Series(names, index=images)),
        answer=questions["answers"].map(majority),
    )

    # Each side keeps all questions with its own answers, and few with the other side's.
    pairs = pd.MultiIndex.from_frame(questions[["question_type", "answer"]])
    test_heavy = pairs.isin(test_heavy_answers(questions[questions["split"] == "train"]))
    in_test = questions["split"] == "test"
    lucky = rng.random(len(questions)) >= np.where(in_test, test_strength, strength)
    keep = (test_heavy == in_test) | lucky

    pool = questions["split"] == "balanced"
    kept = pd.concat([questions[keep & ~pool], balance(questions[pool], rng)])
    return kept.sort_values("question_id", ignore_index=True)


def test_heavy_answers(train: pd.DataFrame) -> pd.Index:
    """The second, fourth, sixth ... commonest answer of each question type."""
    counts = train.groupby(["question_type", "answer"]).size()
    rank = counts.groupby("question_type").rank(method="first", ascending=False)
    return counts.index[(rank % 2 == 0) & (counts >= RARE)]


def balance(
    pool: pd.DataFrame, rng: np.random.Generator, by: str = "question_type"
) -> pd.DataFrame:
    """Equally many questions for each common answer of a type, where it has at least two."""
    kept = [pool.iloc[:0]]
    for _, group in pool.groupby(by):
        counts = group["answer"].value_counts()
        common = counts[counts >= max(2, counts.max() / 4)]
        if len(common) > 1:
            candidates = group[group["answer"].isin(common.index)]
            kept.append(candidates.groupby("answer").sample(common.min(), random_state=rng))
    return pd.concat(kept)
