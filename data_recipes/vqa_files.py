"""VQA's pair of files, one with questions and one with annotations, as one table."""

from collections.abc import Mapping

import pandas as pd

from data_recipes.files import Found
from data_recipes.sources import Official
from data_recipes.tables import read_table
from vqalib.data.layouts import vqa_row
from vqalib.errors import VqalibError

VQA = "https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa"
COCO = "http://images.cocodataset.org/annotations/annotations_trainval2014.zip"
COLUMNS = ("question_id", "image_id", "question_type", "answer_type", "answers")
# A question's id is its image's id, times this, plus a counter.
ID_STEPS = {"VQA v2": 1000, "VQA v1": 10, "OK-VQA": 10}


def vqa2_files(*parts: str) -> dict[str, Official]:
    files = {}
    for part in parts:
        files[f"{part}_questions"] = Official(
            f"v2_OpenEnded_mscoco_{part}2014_questions.json",
            f"{VQA}/v2_Questions_{part.title()}_mscoco.zip",
        )
        files[f"{part}_annotations"] = Official(
            f"v2_mscoco_{part}2014_annotations.json",
            f"{VQA}/v2_Annotations_{part.title()}_mscoco.zip",
        )
    return files


def read_questions(file: Found, version: str) -> pd.DataFrame:
    fields = ("question_id", "image_id", "question")
    table = read_table(file, "questions", fields, lambda record: {f: record[f] for f in fields})
    check_ids(table, file, version)
    return table


def read_pair(files: Mapping[str, Found], part: str, version: str = "VQA v2") -> pd.DataFrame:
    """One row a question. The two files are in different orders, so they are joined by id."""
    questions, annotations = files[f"{part}_questions"], files[f"{part}_annotations"]
    texts = read_questions(questions, version).set_index("question_id")["question"]
    table = read_table(annotations, "annotations", COLUMNS, vqa_row)[list(COLUMNS)]
    check_ids(table, annotations, version)
    table["question"] = table["question_id"].map(texts)
    if len(lost := table["question_id"][table["question"].isna()]):
        raise VqalibError(
            f"{len(lost)} annotations in {annotations} have no question in {questions}, "
            f"e.g. {lost.iloc[0]}. Are both files from the same split of {version}?"
        )
    return table


def check_ids(table: pd.DataFrame, file: Found, version: str) -> None:
    """One number names different questions in v1 and v2, so a join across them would be wrong."""
    ids, images = (pd.to_numeric(table[c], errors="coerce") for c in ("question_id", "image_id"))
    if len(odd := table[ids // ID_STEPS[version] != images]):
        like = [name for name, step in ID_STEPS.items() if (ids // step == images).all()]
        raise VqalibError(
            f"{file} is not from {version}: question {odd['question_id'].iloc[0]} does not belong "
            f"to image {odd['image_id'].iloc[0]}." + (f" Its ids are {like[0]}'s." if like else "")
        )
    if version == "OK-VQA" and (ids % 10 < 3).mean() > 0.5:  # its own ids nearly all end in 5
        raise VqalibError(f"{file} is from VQA v1, whose files have the same names as OK-VQA's.")
    if len(repeated := ids[ids.duplicated()]):
        raise VqalibError(f"{file} repeats {len(repeated)} question ids, e.g. {repeated.iloc[0]}.")
    table["question_id"], table["image_id"] = ids, images
