"""GQA-OOD (Kervadec et al., 2021): train on balanced GQA, test on common and on rare answers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from data_recipes.benchmark import BenchmarkSettings, assemble, benchmark_inputs
from data_recipes.sources import Official
from data_recipes.tables import read_table, with_types
from vqalib.data.layouts import gqa_row
from vqalib.data.prepared import Contents

REVISION = 1
Settings = BenchmarkSettings
OOD = "https://raw.githubusercontent.com/gqa-ood/GQA-OOD/master/data"
FILES = {
    "train": Official(
        "train_balanced_questions.json",
        "https://downloads.cs.stanford.edu/nlp/data/gqa/questions1.2.zip",
    ),
    **{
        p: Official(f"ood_testdev_{p}.json", f"{OOD}/ood_testdev_{p}.json")
        for p in ("head", "tail")
    },
}


def inputs(settings: Settings, source: Path | None) -> dict[str, Any]:
    return benchmark_inputs(FILES, settings, source, images="gqa")


def build(settings: Settings, seed: int, files: Mapping[str, Any]) -> Contents:
    parts = []
    for name in FILES:
        table = read_table(files[name], None, ("question", "imageId", "answer"), gqa_row)
        labels = {"split": "train"} if name == "train" else {"split": "test", "subset": name}
        parts.append(table[~table.pop("unscored")].assign(**labels))
    return assemble(with_types(pd.concat(parts, ignore_index=True)), settings, seed, files)
