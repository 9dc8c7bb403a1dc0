"""Read a file of predictions, and pair it with the questions."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from vqalib.data.answers import as_text
from vqalib.data.layouts import number_repeats
from vqalib.data.records import read_records
from vqalib.errors import VqalibError, listing

ID_NAMES = ("questionid", "qid")
ANSWER_NAMES = ("prediction", "answer")  # beside a prediction, an answer is the true one


def as_id(value: Any) -> str:
    """42, 42.0, "42" and "42.0" are one id."""
    text = as_text(value).strip()
    return re.sub(r"^(\d+)\.0+$", r"\1", text) if "." in text else text


def read_predictions(path: Path) -> pd.DataFrame:
    """`question_id` and `prediction`, both as text, and `predicted_explanation` if there is any."""
    records = read_records(path, "question_id,answer", ID_NAMES)
    pairs = [read_record(record, path, number) for number, record in enumerate(records, start=1)]
    if not any(answer.strip() for _, answer in pairs):
        raise VqalibError(f"Every answer in {path} is empty.")
    table = pd.DataFrame(pairs, columns=["question_id", "prediction"], dtype=object)
    if any("explanation" in record for record in records):
        table["predicted_explanation"] = [str(r.get("explanation") or "") for r in records]
    return table


def read_record(cells: dict[str, Any], path: Path, number: int) -> tuple[str, str]:
    found = []
    for wanted, names in (("question_id", ID_NAMES), ("answer", ANSWER_NAMES)):
        value = next((cells[name] for name in names if name in cells), None)
        if type(value) not in (str, int, float) or value != value:  # NaN is an empty cell
            raise VqalibError(
                f"{path}: prediction {number} has no {wanted} that is text or a number. "
                'Each should look like {"question_id": 42000, "answer": "yes"}.'
            )
        found.append(value)
    return as_id(found[0]), as_text(found[1])


def check_unique(ids: list[str], where: object) -> None:
    if repeated := [key for key, count in Counter(ids).items() if count > 1]:
        raise VqalibError(f"{where} repeats {listing(repeated)}.")


def with_predictions(questions: pd.DataFrame, path: Path, subset: bool = False) -> pd.DataFrame:
    """The scored questions with a `prediction` column. Only with `subset` may any go unanswered."""
    predictions, ids = read_predictions(path), questions["question_id"].tolist()
    known, given = set(ids), predictions["question_id"].tolist()
    if any("#" in key for key in ids):  # the annotations repeat ids, so they are paired in order
        given = number_repeats(given)
    # A spreadsheet drops the zeros with which some of GQA's ids start.
    shortened = {key.lstrip("0"): key for key in ids if key[:1] == "0" and key.isdigit()}
    given = [key if key in known else shortened.get(key, key) for key in given]
    check_unique(given, path)

    scored, answered = questions[~questions["unscored"]], set(given)
    faults = []
    if strangers := [key for key in given if key not in known]:
        faults.append(f"has {listing(strangers)} that the annotations lack")
    missing = [key for key in scored["question_id"].tolist() if key not in answered]
    if missing and (not subset or len(missing) == len(scored)):
        hint = "" if strangers or subset else "; pass --subset to score only the answered ones"
        faults.append(f"has no answer for {listing(missing)}{hint}")
    if faults:
        raise VqalibError(f"{path} {', and '.join(faults)}.")
    return scored.merge(predictions.assign(question_id=given), on="question_id")


def answers_to(paired: pd.DataFrame, questions: pd.DataFrame, path: Path) -> pd.Series:
    """A second file's predictions for the rows of `paired`, which came from `questions`."""
    other = with_predictions(questions, path, subset=True).set_index("question_id")["prediction"]
    answers = paired["question_id"].map(other)
    if missing := paired["question_id"][answers.isna()].tolist():
        raise VqalibError(f"{path} has no answer for {listing(missing)}.")
    return answers
