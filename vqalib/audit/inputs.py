"""Read an audit's files into one table, with a row for each question."""

from pathlib import Path

import numpy as np
import pandas as pd

from vqalib.audit.report import Audit
from vqalib.audit.wording import lenient_score
from vqalib.data.question_types import common_openings, types_of
from vqalib.data.records import parse_json, read_text
from vqalib.data.robustness import head_or_tail, shortcut_subsets
from vqalib.errors import VqalibError
from vqalib.evaluation.accuracy import question_scores
from vqalib.evaluation.annotations import Files, read_annotations, with_questions
from vqalib.evaluation.predictions import answers_to, with_predictions

File = str | Path | None
MOST_TEMPLATES = 100  # MUSIC-AVQA has 33. Beyond this they are rewordings, which train lacks.
KINDS = ("template", "group", "question_type")  # what a prior may be counted by, the best first


def audit(
    annotations: Files,
    predictions: str | Path,
    *,
    questions: File = None,
    train: File = None,
    train_questions: File = None,
    blind: File = None,
    other: File = None,
    counterexamples: File = None,
    hard: File = None,
    official: bool = False,
    subset: bool = False,
) -> Audit:
    """`train` gives the prior. `blind` saw no image, and `other` is another model."""
    if train_questions and not train:
        raise VqalibError("The training questions are of no use without the training annotations.")
    notes: list[str] = []
    training = read_training(train, train_questions) if train else None  # first: it is the largest
    known = read_annotations(annotations, official)
    known = with_questions(known, Path(questions)) if questions else known
    known["kind"], kinds = question_kinds(known, training, notes)
    if training is None:
        notes.append(
            "No training annotations were given, so the prior is the evaluated set's own. If its "
            "priors were shifted, as VQA-CP's are, that is not the prior which the model learned."
        )
    counted = known if training is None else training
    favourite = favourites(kinds, counted["answer"])
    known["prior_answer"] = known["kind"].map(favourite).fillna(favourite[None])
    if "subset" in known and known["subset"].eq("easy").any():  # a prepared vqa2 has VQA-CE's
        known["shortcuts"] = known.pop("subset")
    if not has(known, "subset"):
        heads = counted[head_or_tail(kinds, counted["answer"]) == "head"]
        pairs = pd.MultiIndex.from_arrays([known["kind"], known["answer"]])
        common = pairs.isin(pd.MultiIndex.from_arrays([kinds[heads.index], heads["answer"]]))
        known["subset"] = np.where(common, "head", "tail")
    named = {"counterexamples": counterexamples, "hard": hard}
    if lists := {name: read_ids(Path(file)) for name, file in named.items() if file}:
        known["shortcuts"] = shortcut_subsets(known["question_id"], lists)

    table = with_predictions(known, Path(predictions), subset)
    if left_out := (~known["unscored"]).sum() - len(table):
        notes.append(f"{left_out:,} questions have no prediction, and are left out.")
    table["score"] = question_scores(table, table["prediction"], official)
    table["lenient_score"] = list(map(lenient_score, table.itertuples()))
    for name, file in (("blind", blind), ("other", other)):
        if file:
            answers = answers_to(table, known, Path(file))
            table[f"{name}_score"] = question_scores(table, answers, official)
    return Audit(table, Path(predictions).name, "training" if train else "evaluated", notes)


def read_training(annotations: str | Path, questions: File) -> pd.DataFrame:
    table = read_annotations(annotations)
    for_the_prior = ["question_id", "question", "answer", "answer_type", *KINDS]
    table = table[table.columns.intersection(for_the_prior)]
    return with_questions(table, Path(questions)) if questions else table


def read_ids(path: Path) -> list[object]:
    ids = parse_json(read_text(path), path)
    if not isinstance(ids, list) or not all(isinstance(key, int | float | str) for key in ids):
        raise VqalibError(f"{path} should be a list of question ids, such as [262148000, ...].")
    return ids


def has(table: pd.DataFrame, column: str) -> bool:
    return column in table and bool(table[column].notna().all())


def question_kinds(
    evaluated: pd.DataFrame, training: pd.DataFrame | None, notes: list[str]
) -> tuple[pd.Series, pd.Series]:
    """What the prior is counted by, in both tables: the template, or else the question type."""
    both = (evaluated, evaluated if training is None else training)
    for column in KINDS:
        if all(has(table, column) for table in both):
            if column == "template" and evaluated[column].nunique() > MOST_TEMPLATES:
                continue
            return both[0][column], both[1][column]
    if not all(has(table, "question_type") or has(table, "question") for table in both):
        notes.append(
            "The files have neither question types nor the questions' words, so each answer type "
            "stands for one question type. Give the questions for a finer audit."
        )
        return both[0]["answer_type"], both[1]["answer_type"]
    notes.append("Question types were inferred from the questions' opening words.")
    typed = next((table["question_type"] for table in both if has(table, "question_type")), None)
    openings = common_openings(list(both[1]["question"])) if typed is None else set(typed)

    def kinds(table: pd.DataFrame) -> pd.Series:
        if has(table, "question_type"):
            return table["question_type"]
        return pd.Series(types_of(table["question"], openings), table.index)

    return kinds(both[0]), kinds(both[1])


def favourites(kinds: pd.Series, answers: pd.Series) -> dict[str | None, str]:
    """Each kind's commonest answer, and under None that of all. A tie goes by the alphabet."""
    counts = answers.groupby([kinds, answers]).size().sort_values(kind="stable", ascending=False)
    return dict(reversed(counts.index.tolist())) | {None: answers.mode()[0]}
