"""Read any benchmark's annotations into a question table. The layout is told by its fields."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from vqalib.data import layouts
from vqalib.data.answers import RULES, majority
from vqalib.data.layouts import Row, answer_type, number_repeats
from vqalib.data.records import parse_json, read_text, without_collector
from vqalib.data.robustness import head_or_tail
from vqalib.errors import VqalibError, listing, unknown
from vqalib.evaluation.predictions import as_id, check_unique

Files = str | Path | Sequence[str | Path]
# A field that only this layout has, of those not yet ruled out -> its name and its reader.
LAYOUTS: dict[str, tuple[str, Callable[[Row], Row]]] = {
    "anser": ("MUSIC-AVQA", layouts.music_row),
    "imageId": ("GQA", layouts.gqa_row),
    "direct_answers": ("A-OKVQA", layouts.a_okvqa_row),
    "image_name": ("VQA-X", layouts.vqa_x_row),
    "answers": ("VQA", layouts.vqa_row),
}


def read_annotations(files: Files, official: bool = False) -> pd.DataFrame:
    """One table from one file or several, such as GQA-OOD's head and tail. Ids become text."""
    paths = [Path(files)] if isinstance(files, str | Path) else sorted(map(Path, files))
    with without_collector():
        parts = [with_membership(read_file(path, official), path) for path in paths]
    if len({part.attrs["layout"] for part in parts}) > 1:
        raise VqalibError("The annotation files are of different benchmarks.")
    table = pd.concat(parts, ignore_index=True)
    if parts[0].attrs["layout"] == "MUSIC-AVQA":
        table["question_id"] = number_repeats(table["question_id"])
        if "subset" not in table:
            table["subset"] = head_or_tail(table["group"], table["answer"])
    check_unique(table["question_id"].tolist(), " with ".join(map(str, paths)))
    return table


def list_of_records(content: Any, key: str, path: Path) -> list[Any]:
    """A bare list, the list under `key`, or an object from each question's id to its record."""
    if isinstance(content, dict) and key not in content and "question_id" not in content:
        keyed = all(isinstance(record, dict) for record in content.values())
        content = [r | {"question_id": i} for i, r in content.items()] if keyed else None
    elif isinstance(content, dict):
        content = content.get(key, [content])
    if not isinstance(content, list) or not content or not isinstance(content[0], dict):
        raise VqalibError(f"{path} holds no list of {key}.")
    return content


def read_file(path: Path, official: bool = False) -> pd.DataFrame:
    records = list_of_records(parse_json(read_text(path), path), "annotations", path)
    name, row_of = next((v for f, v in LAYOUTS.items() if f in records[0]), LAYOUTS["answers"])
    rows = []
    for number, record in enumerate(records, start=1):
        try:
            rows.append(row := row_of(record))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            example = ', which has a question_id and answers like [{"answer": "yes"}, ...]'
            raise VqalibError(
                f"{path}: annotation {number} is not in {name}'s layout{example * (name == 'VQA')}."
            ) from error
        row["question_id"] = as_id(row["question_id"])
        if (rule := row.get("rule", "vqa")) not in RULES:
            raise VqalibError(f"{path}: {unknown('rule', rule, RULES)}")
        row["answer"] = majority(row["answers"], RULES[rule])
        row["answer_type"] = row.get("answer_type") or answer_type(row["answer"])
        row.setdefault("unscored", False)
        if official and rule == "vqa":
            # What is left of each person's record, by which the official script tells them apart.
            row["records"] = record["answers"]
            for person in row["records"]:
                del person["answer"]
        records[number - 1] = None  # so that the file and the table are never both in memory
    table = pd.DataFrame(rows)
    table.attrs["layout"] = name
    return table


def with_membership(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """No field says head or tail in GQA-OOD or MUSIC-AVQA-R: the file's name does."""
    named = re.fullmatch(r"(.*[-_])(headtail|head|tail|all)(\.\w+)", path.name, re.IGNORECASE)
    if not named or table.attrs["layout"] not in ("GQA", "MUSIC-AVQA"):
        return table
    if named[2].lower() in ("head", "tail"):
        return table.assign(subset=named[2].lower())
    for part, rest in (("head", "tail"), ("tail", "head")):
        if (beside := path.with_name(f"{named[1]}{part}{named[3]}")).exists():
            keys = ["question_id", "answer"]
            inside = table.set_index(keys).index.isin(read_file(beside).set_index(keys).index)
            return table.assign(subset=[part if there else rest for there in inside])
    if named[2].lower() == "headtail":  # our own rule would give another split under the same names
        raise VqalibError(
            f"Put {named[1]}head{named[3]} beside {path}: it says which are the head."
        )
    return table


def with_questions(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Add the questions' words, which VQA keeps in a file of their own."""
    records = list_of_records(parse_json(read_text(path), path), "questions", path)
    try:
        texts = {as_id(record["question_id"]): str(record["question"]) for record in records}
    except (KeyError, TypeError) as error:
        raise VqalibError(f"{path}: each record needs a question_id and a question.") from error
    if missing := [key for key in table["question_id"].tolist() if key not in texts]:
        raise VqalibError(f"{path} has no question for {listing(missing)}.")
    return table.assign(question=table["question_id"].map(texts))
