"""What a wordy answer would earn if a person read it: "There are two dogs" means 2."""

import re
from typing import Any

from vqalib.data.answers import RULES, normalise

DENIALS = {"not", "no", "or", "isn't", "aren't", "without"}


def lenient_score(row: Any) -> float:
    """The row's score, or what the answer within its prediction earns, if that is more."""
    if row.score == 1:
        return 1.0
    words = normalise(row.prediction).split()
    answers = [normalise(answer) for answer in row.answers]
    if row.answer_type == "yes/no":
        said = {word for word in words if word in ("yes", "no")}
        said = {words[0]} if words[:1] in (["yes"], ["no"]) and "or" not in words[:2] else said
    elif row.answer_type == "number":
        said = {word for word in words if re.fullmatch(r"\d+", word)}
        said = said or ({"0"} if "no" in words else set())  # "There are no dogs"
    else:
        said = {answer for answer in set(answers) if answer and stated(answer.split(), words)}
    if row.answer_type in ("yes/no", "number") and len(said) > 1:
        said = set()  # "2 or 3" is a hedge, and no answer
    credit = RULES[getattr(row, "rule", "vqa")].credit
    return max(
        [row.score, *(credit(answers.count(a), len(answers)) for a in {*said, " ".join(words)})]
    )


def stated(answer: list[str], words: list[str]) -> bool:
    """Whether the words hold the answer, with no denial before it and no "or" after it."""
    return any(
        words[i : i + len(answer)] == answer
        and not DENIALS.intersection(words[max(0, i - 1) : i])
        and words[i + len(answer) : i + len(answer) + 1] != ["or"]
        for i in range(len(words))
    )
