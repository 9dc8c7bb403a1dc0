"""Read a file of predictions, and pair it with the questions."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from vqalib.data.answers import as_text
from vqalib.errors import VqalibError
from vqalib.evaluation.records import parse_json, parse_table, plain, read_text

ID_NAMES = ("questionid", "qid")
ANSWER_NAMES = ("prediction", "answer")  # beside a prediction, an answer is the true one


def read_predictions(path: Path) -> dict[str, str]:
    """Each question id's predicted answer, both as text."""
    text = read_text(path)
    is_json = text.lstrip()[:1] in ("[", "{")
    records = parse_json(text, path) if is_json else parse_table(text, path, ID_NAMES)
    records = [records] if isinstance(records, dict) else records  # JSON Lines, one line long
    if not records:
        raise VqalibError(f"{path} holds no predictions.")
    pairs = [read_record(record, path, number) for number, record in enumerate(records, start=1)]
    if not any(answer.strip() for _, answer in pairs):
        raise VqalibError(f"Every answer in {path} is empty.")
    check_unique([key for key, _ in pairs], path)
    return dict(pairs)


def read_record(record: Any, path: Path, number: int) -> tuple[str, str]:
    cells = {plain(key): value for key, value in record.items()} if isinstance(record, dict) else {}
    found = []
    for wanted, names in (("question_id", ID_NAMES), ("answer", ANSWER_NAMES)):
        value = next((cells[name] for name in names if name in cells), None)
        if type(value) not in (str, int, float) or value != value:  # NaN is an empty cell
            raise VqalibError(
                f"{path}: prediction {number} has no {wanted} that is text or a number. "
                'Each should look like {"question_id": 42000, "answer": "yes"}.'
            )
        found.append(as_text(value))
    return re.sub(r"^(\d+)\.0+$", r"\1", found[0].strip()), found[1]


def check_unique(ids: list[str], path: Path) -> None:
    if repeated := [key for key, count in Counter(ids).items() if count > 1]:
        raise VqalibError(f"{path} repeats {listing(repeated)}.")


def listing(ids: list[str]) -> str:
    examples = ", ".join(map(repr, ids[:3])) + (", ..." if len(ids) > 3 else "")
    return f"{len(ids):,} question id{'s' * (len(ids) > 1)} ({examples})"


def with_predictions(questions: pd.DataFrame, path: Path, subset: bool = False) -> pd.DataFrame:
    """The questions with a `prediction` column. Only with `subset` may any go unanswered."""
    predictions, ids = read_predictions(path), questions["question_id"].tolist()
    known = set(ids)
    faults = []
    if strangers := [key for key in predictions if key not in known]:
        faults.append(f"has {listing(strangers)} that the annotations lack")
    if not subset and (missing := [key for key in ids if key not in predictions]):
        hint = "" if strangers else "; pass --subset to score only the answered ones"
        faults.append(f"has no answer for {listing(missing)}{hint}")
    if faults:
        raise VqalibError(f"{path} {', and '.join(faults)}.")
    paired = questions.assign(prediction=pd.array([predictions.get(key) for key in ids], object))
    return paired[paired["prediction"].notna()].reset_index(drop=True)
