"""Real VQA v2 questions, with COCO's annotated objects standing in for a detector's regions.

This is not VQA-CP: the split is our own. The regions are ground truth, and carry no colour.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd

from data_recipes.changing_priors import changing_priors
from data_recipes.sources import Found, Official
from vqalib.data.prepared import Contents
from vqalib.errors import VqalibError
from vqalib.settings import Between, Share

REVISION = 1
PARTS = ("train", "val")
VQA = "https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa"
COCO = "http://images.cocodataset.org/annotations/annotations_trainval2014.zip"
FILES = {
    f"{part}_{kind}": Official(name, url)
    for part in PARTS
    for kind, name, url in (
        (
            "questions",
            f"v2_OpenEnded_mscoco_{part}2014_questions.json",
            f"{VQA}/v2_Questions_{part.title()}_mscoco.zip",
        ),
        (
            "annotations",
            f"v2_mscoco_{part}2014_annotations.json",
            f"{VQA}/v2_Annotations_{part.title()}_mscoco.zip",
        ),
        ("objects", f"instances_{part}2014.json", COCO),
    )
}
REGIONS = 12  # the largest objects of an image


@dataclass(frozen=True)
class Settings:
    questions: Annotated[int, Between(300)] | None = 60_000  # drawn before thinning; "all" for all
    strength: Share = 0.8  # the share of the other side's questions that each side loses
    test_strength: Share | None = None  # that share for test, if it should differ


def build(settings: Settings, seed: int, files: Mapping[str, Found]) -> Contents:
    rng = np.random.default_rng(seed)
    parts = [read_questions(files[f"{p}_questions"], files[f"{p}_annotations"]) for p in PARTS]
    questions = pd.concat(parts).sort_values("question_id", ignore_index=True)
    if settings.questions:
        shuffled = questions.sample(frac=1, random_state=rng)
        questions = shuffled.groupby("answer_type").head(settings.questions // 3)
    test_strength = settings.strength if settings.test_strength is None else settings.test_strength
    questions = changing_priors(questions, settings.strength, test_strength, rng)
    image_ids = np.unique(questions["image_id"])
    return Contents(questions, *read_regions([files[f"{p}_objects"] for p in PARTS], image_ids))


def read_questions(questions: Found, annotations: Found) -> pd.DataFrame:
    """One row a question. The two files are in different orders, so they are joined by id."""
    records = questions.records("questions", ("question_id", "question"))
    texts = {record["question_id"]: record["question"] for record in records}
    columns = ("question_id", "image_id", "question_type", "answer_type", "answers")
    rows = []
    for record in annotations.records("annotations", columns):
        try:
            # Interned, the millions of "yes" are one string in memory.
            record["answers"] = [sys.intern(given["answer"]) for given in record["answers"]]
        except (KeyError, TypeError) as error:
            raise VqalibError(
                f"{annotations}: the answers of question {record['question_id']} are not "
                'a list like [{"answer": "yes"}, ...].'
            ) from error
        rows.append([record[column] for column in columns])
    table = pd.DataFrame(rows, columns=columns)
    table["question"] = table["question_id"].map(texts)
    if len(lost := table["question_id"][table["question"].isna()]):
        raise VqalibError(
            f"{len(lost)} annotations in {annotations} have no question in {questions}, "
            f"e.g. {lost.iloc[0]}. Are both files from VQA v2?"
        )
    return table


def read_regions(
    files: list[Found], image_ids: np.ndarray
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Each region's feature is its one-hot class, its box, and the log count of its class."""
    wanted = set(image_ids.tolist())
    names: dict[int, str] = {}
    sizes, objects = {}, defaultdict(list)
    for file in files:
        for image in file.records("images", ("id", "width", "height")):
            sizes[image["id"]] = (image["width"], image["height"])
        names |= {kind["id"]: kind["name"] for kind in file.records("categories", ("id", "name"))}
        for found in file.records("annotations", ("image_id", "category_id", "bbox")):
            if found["image_id"] in wanted and not found.get("iscrowd"):  # a crowd is no object
                objects[found["image_id"]].append((found["category_id"], *found["bbox"]))
    if unlisted := sorted(wanted - sizes.keys()):
        raise VqalibError(
            f"{len(unlisted)} images of the questions are not in {files[0]} or {files[1]}, "
            f"e.g. {unlisted[0]}. Are these COCO's 2014 annotations?"
        )

    column = {category: i for i, category in enumerate(sorted(names))}
    features = np.zeros((len(image_ids), REGIONS, len(column) + 5), np.float16)
    labels = []
    for row, image_id in enumerate(image_ids):
        width, height = sizes[image_id]
        counts = Counter(category for category, *_ in objects[image_id])
        largest = sorted(objects[image_id], key=lambda found: -found[3] * found[4])[:REGIONS]
        for slot, (category, x, y, w, h) in enumerate(largest):
            box = (x / width, y / height, (x + w) / width, (y + h) / height)
            features[row, slot, column[category]] = 1
            # Attention averages regions, and an average cannot count, so the feature must.
            features[row, slot, -5:] = (*box, np.log(counts[category]))
        labels.append([names[category] for category, *_ in largest])
    features[..., -5:-1] = features[..., -5:-1].clip(0, 1)
    images = pd.DataFrame({"image_id": image_ids, "regions": map(len, labels), "labels": labels})
    return images, {"features": features, "boxes": features[..., -5:-1]}
