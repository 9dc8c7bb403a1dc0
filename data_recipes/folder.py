"""A user's own data: a folder of images, and a table of questions about them."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from data_recipes.benchmark import ValShare
from data_recipes.changing_priors import changing_priors
from data_recipes.features import FeatureSettings, Photographs, keep_present, with_regions
from data_recipes.features.encoder import PHOTOGRAPHS
from data_recipes.files import Found, search
from data_recipes.tables import with_types, with_val
from vqalib.data.answers import as_text
from vqalib.data.prepared import Contents
from vqalib.data.records import read_records
from vqalib.errors import VqalibError, unknown
from vqalib.settings import Share

REVISION = 1
TABLE = r"questions\.(csv|tsv|json|jsonl)"
SPLITS = {name: name for name in ("train", "val", "test", "balanced")}
SPLITS |= {"training": "train", "testing": "test"}
SPLITS |= dict.fromkeys(("validation", "valid", "dev"), "val")


@dataclass(frozen=True)
class Settings(FeatureSettings):
    encoder: str = "facebook/dinov2-small"
    strength: Share = 0.8  # of the changing-priors split, if the table has no split column
    val_share: ValShare = 0.1  # of train's images, if its split column has no val


@dataclass(frozen=True)
class Table:
    path: Path
    questions: pd.DataFrame

    def checksum(self) -> str:
        return Found(self.path).checksum()


def inputs(settings: Settings, source: Path | None) -> dict[str, Any]:
    if source is None:
        raise VqalibError("folder needs --source: a folder with images and questions.csv.")
    tables = [path for path in sorted(source.iterdir()) if re.fullmatch(TABLE, path.name, re.I)]
    if len(tables) != 1:
        found = " and ".join(path.name for path in tables) or "none"
        raise VqalibError(
            f"{source} needs one questions.csv, .tsv, .json or .jsonl, and has {found}."
        )
    files = {f.path.relative_to(source).as_posix(): f for f in search(source, PHOTOGRAPHS)}
    table = Table(tables[0], read_questions(tables[0], list(files)))
    named = set(table.questions["image_id"])  # no other picture may change the version
    used = {name: file for name, file in files.items() if name in named}
    return {"table": table, "regions": Photographs(used, settings.encoder, settings.grid)}


def read_questions(path: Path, files: list[str]) -> pd.DataFrame:
    records = read_records(path, header="image,question,answer")
    rows = [read_row(record, f"{path}: row {n}") for n, record in enumerate(records, start=1)]
    questions = pd.DataFrame(rows).reset_index(names="question_id").assign(rule="exact")
    return questions.assign(image_id=match_images(questions["image_id"], files, path.parent))


def build(settings: Settings, seed: int, files: Mapping[str, Any]) -> Contents:
    table, photographs = files["table"], files["regions"].files
    questions = keep_present(table.questions, photographs, settings.drop_missing, "files")
    questions["answers"] = one_spelling(questions["answers"])

    if (unmarked := questions["split"] == "").all():
        typed, rng = with_types(questions.drop(columns="split")), np.random.default_rng(seed)
        questions = changing_priors(typed, settings.strength, settings.strength, rng)
    elif unmarked.any():
        first = questions["question_id"][unmarked].iloc[0] + 1
        raise VqalibError(
            f"{table.path}: row {first} has no split. Fill the whole column, or none of it."
        )
    else:
        if not (questions["split"] == "val").any():
            questions = with_val(questions, settings.val_share, seed)
        questions = with_types(questions)
    return with_regions(questions, files["regions"], settings.drop_missing)


def read_row(cells: dict[str, Any], where: str) -> dict[str, Any]:
    def text(name: str) -> str:
        value = cells.get(name)
        return "" if value is None or value != value else " ".join(as_text(value).split())

    many = cells.get("answers") or (isinstance(cells.get("answer"), list) and cells["answer"])
    answers = read_answers(many, where) if many else [text("answer")]
    row = {"image": str(cells.get("image") or "").strip(), "question": text("question")}
    for name, value in (row | {"answer": answers and all(answers)}).items():
        if not value:
            raise VqalibError(f"{where} has no {name}. The columns are image, question and answer.")
    if (split := text("split").lower()) and split not in SPLITS:
        raise VqalibError(f"{where}: {unknown('split', split, dict.fromkeys(SPLITS.values()))}")
    return {
        "image_id": row["image"],
        "question": row["question"],
        "answers": answers,
        "split": SPLITS.get(split, ""),
    }


def read_answers(given: Any, where: str) -> list[str]:
    """A list, or one as a table's cell holds it: ["red", "pink"], or red|pink, or red; pink."""
    if isinstance(given, str):
        listed = given.strip().startswith("[")
        spaced = re.sub(r"""(?<=[^\s,\[:{]['"])\s+(?=['"])""", ", ", given)  # NumPy has no commas
        try:
            given = ast.literal_eval(spaced.strip()) if listed else re.split("[|;]", given)
        except (ValueError, SyntaxError) as error:
            raise VqalibError(f'{where}: write its answers like ["red", "pink"].') from error
    given = given if isinstance(given, list) else [given]
    items = (item.get("answer") if isinstance(item, dict) else item for item in given)
    texts = (" ".join(as_text(item).split()) for item in items if item is not None)
    return list(filter(None, texts))


def match_images(names: pd.Series, files: list[str], source: Path) -> pd.Series:
    """Each name's file. Letter case, the folders before it and the ending may be left out."""
    known = defaultdict(set)
    for file in files:
        parts = PurePosixPath(file.lower()).parts
        for tail in ("/".join(parts[start:]) for start in range(len(parts))):
            known[tail].add(file)
            known[tail.rpartition(".")[0]].add(file)
    exact = set(files)

    def match(name: str) -> str:
        name = name.replace("\\", "/").removeprefix("./").removeprefix(f"{source.as_posix()}/")
        options = [name] if name in exact else sorted(known.get(name.lower(), [name]))
        if len(options) > 1:
            raise VqalibError(f"The image {name} could be {' or '.join(options[:3])}. Say which.")
        return options[0]

    return names.map({name: match(name) for name in names.unique()})


def one_spelling(answers: pd.Series) -> pd.Series:
    """Answers that differ only in letter case all take the commonest spelling."""
    spelling = {"yes": "yes", "no": "no"}
    for answer, _ in Counter(answer for given in answers for answer in given).most_common():
        spelling.setdefault(answer.lower(), answer)
    return answers.map(lambda given: [spelling[answer.lower()] for answer in given])
