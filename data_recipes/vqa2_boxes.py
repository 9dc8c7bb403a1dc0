"""Real VQA v2 questions, with COCO's annotated objects standing in for a detector's regions.

This is not VQA-CP: the split is our own. The regions are ground truth, and carry no colour.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd

from data_recipes.changing_priors import changing_priors
from data_recipes.files import Found
from data_recipes.sources import Official, locate
from data_recipes.vqa_files import COCO, read_pair, vqa2_files
from vqalib.data.prepared import Contents
from vqalib.errors import VqalibError
from vqalib.settings import Between, Share

REVISION = 1
PARTS = ("train", "val")
FILES = vqa2_files(*PARTS) | {
    f"{part}_objects": Official(f"instances_{part}2014.json", COCO) for part in PARTS
}
REGIONS = 12  # the largest objects of an image


@dataclass(frozen=True)
class Settings:
    questions: Annotated[int, Between(300)] | None = 60_000  # drawn before thinning; "all" for all
    strength: Share = 0.8  # the share of the other side's questions that each side loses
    test_strength: Share | None = None  # that share for test, if it should differ


def inputs(settings: Settings, source: Path | None) -> dict[str, Found]:
    return locate(FILES, source)


def build(settings: Settings, seed: int, files: Mapping[str, Found]) -> Contents:
    rng = np.random.default_rng(seed)
    parts = [read_pair(files, part) for part in PARTS]
    questions = pd.concat(parts).sort_values("question_id", ignore_index=True)
    if settings.questions:
        shuffled = questions.sample(frac=1, random_state=rng)
        questions = shuffled.groupby("answer_type").head(settings.questions // 3)
    test_strength = settings.strength if settings.test_strength is None else settings.test_strength
    questions = changing_priors(questions, settings.strength, test_strength, rng)
    image_ids = np.unique(questions["image_id"])
    return Contents(questions, *read_regions([files[f"{p}_objects"] for p in PARTS], image_ids))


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
