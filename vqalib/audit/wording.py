"""What a wordy answer would earn if a person read it: "There are two dogs" means 2."""

import re
from collections.abc import Collection
from typing import Any

from vqalib.data.answers import RULES, normalise

# A refusal, a hedge or a list is no answer, whatever words it holds.
EVASION = re.compile(
    r"\bor\b|\bno (idea|way|clue)\b|\b(not|un)\s?(sure|clear|possible|able)\b"
    r"|\b(cannot|can't|don't know|impossible)\b|^[^,]{1,20}(,[^,]{1,20}){2,}$",
    re.IGNORECASE,
)
DENIALS = {"not", "no", "isn't", "aren't", "without"}


def lenient_score(row: Any) -> float:
    """The row's score, or what the answer within its prediction earns, if that is more."""
    if row.score == 1:
        return 1.0
    words, answers = normalise(row.prediction).split(), list(map(normalise, row.answers))
    evades = EVASION.search(row.prediction)
    said = set() if evades else answers_within(words, answers, row.answer_type)
    credit = RULES[getattr(row, "rule", "vqa")].credit
    credits = (credit(answers.count(answer), len(answers)) for answer in {*said, " ".join(words)})
    return max(row.score, *credits)


def gives_answer(prediction: str, answer: str, answer_type: str, known: Collection[str]) -> bool:
    """A sentence gives the answer that it holds, unless it is a `known` answer of its own."""
    plain, wanted = normalise(prediction), normalise(answer)
    if plain == wanted or plain in known or EVASION.search(prediction):
        return plain == wanted
    return wanted in answers_within(plain.split(), [wanted], answer_type)


def answers_within(words: list[str], answers: list[str], answer_type: str) -> set[str]:
    if answer_type == "yes/no":
        verdicts = [word for word in words[:1] + words[-1:] if word in ("yes", "no")]
        return set(verdicts[:1])  # "Yes, there is no doubt", or "The answer is yes"
    if answer_type == "number":
        numbers = {word for word in words if word.isdigit()}
        if not numbers:
            return {"0"} if "no" in words else set()  # "There are no dogs"
        return {number for number in numbers if len(numbers) == 1 and stated([number], words)}
    return {answer for answer in set(answers) if answer and stated(answer.split(), words)}


def stated(answer: list[str], words: list[str]) -> bool:
    """Whether the words hold the answer, with no denial just before it."""
    return any(
        words[i : i + len(answer)] == answer and not DENIALS.intersection(words[max(0, i - 2) : i])
        for i in range(len(words))
    )
