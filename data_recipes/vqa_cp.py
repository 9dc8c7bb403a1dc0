"""VQA-CP v1 and v2 (Agrawal et al., 2018): VQA, split anew so that the priors change."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from data_recipes.benchmark import BenchmarkSettings, assemble, benchmark_inputs
from data_recipes.sources import Official
from data_recipes.vqa_files import read_pair
from vqalib.data.prepared import Contents

SITE = "https://computing.ece.vt.edu/~aish/vqacp"
PARTS = ("train", "test")


class VqaCp:
    REVISION = 1
    Settings = BenchmarkSettings

    def __init__(self, version: int) -> None:
        self.version = version
        keys = [f"{part}_{kind}" for part in PARTS for kind in ("questions", "annotations")]
        names = {key: f"vqacp_v{version}_{key}.json" for key in keys}
        self.files = {key: Official(name, f"{SITE}/{name}") for key, name in names.items()}

    def inputs(self, settings: BenchmarkSettings, source: Path | None) -> dict[str, Any]:
        return benchmark_inputs(self.files, settings, source)

    def build(self, settings: BenchmarkSettings, seed: int, files: Mapping[str, Any]) -> Contents:
        parts = [read_pair(files, p, f"VQA v{self.version}").assign(split=p) for p in PARTS]
        return assemble(pd.concat(parts, ignore_index=True), settings, seed, files)
