"""VQA-X (Park et al., 2018) in NLX-GPT's layout, with VQA v2's train split as the pool."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from data_recipes.explained import ExplainedSettings, assemble, explained_inputs
from data_recipes.sources import Official
from data_recipes.tables import read_table
from data_recipes.vqa_files import read_pair, vqa2_files
from vqalib.data.layouts import vqa_x_row
from vqalib.data.prepared import Contents

REVISION = 1
Settings = ExplainedSettings
DRIVE = "https://drive.google.com/drive/folders/16sJjeEQE2o23G-GGUi870ubXzJjdRDua"
FILES = {p: Official(f"vqaX_{p}.json", DRIVE, by_hand=True) for p in ("train", "val", "test")}


def inputs(settings: Settings, source: Path | None) -> dict[str, Any]:
    return explained_inputs(FILES, vqa2_files("train"), settings, source)


def build(settings: Settings, seed: int, files: Mapping[str, Any]) -> Contents:
    fields = ("question", "answers", "image_id", "explanation")
    own = pd.concat(read_table(files[p], None, fields, vqa_x_row).assign(split=p) for p in FILES)
    return assemble(own, [read_pair(files, "train")] if settings.pool else [], settings, files)
