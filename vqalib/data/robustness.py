"""Harder views of any table of questions: new wordings, head and tail, VQA-CE's subsets."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from vqalib.data.answers import as_text
from vqalib.errors import VqalibError

Rewriter = Callable[[str], Iterable[str]]


def reword(questions: pd.DataFrame, rewrite: Rewriter) -> pd.DataFrame:
    """A row for each new wording that `rewrite` gives; `original` keeps the old one.

    `rewrite` may be anything from `by_patterns` to a language model. The rows of one question
    share its id, and a question with no new wording stays as it is.
    """
    wordings = {
        old: [new for new in dict.fromkeys(rewrite(old)) if new != old] or [old]
        for old in questions["question"].unique()
    }
    many = [wordings[old] for old in questions["question"]]
    table = questions.assign(original=questions["question"], question=many)
    return table.explode("question", ignore_index=True)


def by_patterns(patterns: Mapping[str, Sequence[str]]) -> Rewriter:
    """From {"Where is the {x}?": ["The {x} is where?"]}, a rewriter that fills the braces."""
    # The longest first, or "Where is the {x}?" would claim "Where is the loudest sound?".
    readers = {
        re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.+?)", re.escape(old)): patterns[old]
        for old in sorted(patterns, key=len, reverse=True)
    }

    def rewrite(question: str) -> list[str]:
        for reader, wordings in readers.items():
            if match := re.fullmatch(reader, question, re.IGNORECASE):
                return [wording.format(**match.groupdict()) for wording in wordings]
        return []

    return rewrite


def head_or_tail(groups: pd.Series, answers: pd.Series, factor: float = 1.2) -> pd.Series:
    """Head, where an answer is over `factor` times as common as its group's average answer."""
    table = pd.DataFrame({"group": groups, "answer": answers})
    count = table.groupby(["group", "answer"])["answer"].transform("size")
    by_group = table.groupby("group")["answer"]
    mean = by_group.transform("size") / by_group.transform("nunique")
    # A nearly even yes/no group has no such answer. Its commonest is then the head.
    head = (count > factor * mean) | (count == count.groupby(table["group"]).transform("max"))
    return pd.Series(np.where(head, "head", "tail"), table.index)


def shortcut_subsets(ids: pd.Series, lists: Mapping[str, Iterable[object]]) -> pd.Series:
    """VQA-CE's name for each question. Easy is what is on neither of its two lists."""
    if lists.keys() != {"counterexamples", "hard"}:
        raise VqalibError("VQA-CE needs both of its lists, counterexamples.json and hard.json.")
    names = {as_text(key): name for name, keys in lists.items() for key in keys}
    subsets = ids.map(as_text).map(names)
    if subsets.isna().all():
        raise VqalibError("No question is on VQA-CE's lists, which are of VQA v2's val split.")
    return subsets.fillna("easy")
