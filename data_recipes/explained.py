"""What the datasets with explanations share: a pool of questions without, and COCO's captions."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from data_recipes.features import FeatureSettings, Grid, find_regions, with_regions
from data_recipes.sources import Official, locate
from data_recipes.tables import with_types
from data_recipes.vqa_files import COCO
from vqalib.data.prepared import Contents

# COCO 2017 has the photographs of 2014 under the same ids, so these serve A-OKVQA too.
CAPTIONS = {f"{p}_captions": Official(f"captions_{p}2014.json", COCO) for p in ("train", "val")}


@dataclass(frozen=True)
class ExplainedSettings(FeatureSettings):
    encoder: str | None = "openai/clip-vit-base-patch16"
    grid: Grid = 1
    pool: bool = True  # add the questions that have no explanation
    captions: bool = True  # for the warm-up


def explained_inputs(
    own: Mapping[str, Official],
    pool: Mapping[str, Official],
    settings: ExplainedSettings,
    source: Path | None,
) -> dict[str, Any]:
    wanted = {**own, **(pool if settings.pool else {}), **(CAPTIONS if settings.captions else {})}
    return {**locate(wanted, source), "regions": find_regions(settings, source)}


def assemble(
    own: pd.DataFrame,
    pools: list[pd.DataFrame],
    settings: ExplainedSettings,
    files: Mapping[str, Any],
) -> Contents:
    """`own` has its splits marked. No image of val or test stays in train."""
    more = [pool.assign(split="train", explanations=[[]] * len(pool), rule="vqa") for pool in pools]
    questions = pd.concat([own, *more], ignore_index=True)
    if own["question_id"].map(type).eq(str).any():
        questions["question_id"] = questions["question_id"].astype(str)
    questions = questions.drop_duplicates(["split", "question_id"])  # VQA-X is part of its pool
    in_train = questions["split"] == "train"
    held_out = questions["image_id"].isin(questions["image_id"][~in_train])
    questions = questions[~(in_train & held_out)]
    contents = with_regions(questions, files["regions"], settings.drop_missing)
    contents = replace(contents, questions=with_types(contents.questions))
    if settings.captions:
        captions = defaultdict(list)
        for key in CAPTIONS:
            for record in files[key].records("annotations", ("image_id", "caption")):
                captions[str(record["image_id"])].append(record["caption"])
        contents.images["captions"] = [captions[image] for image in contents.images["image_id"]]
    return contents
