"""VQA v2 (Goyal et al., 2017). Our test is its val, with VQA-CE's subsets if they are there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from data_recipes.benchmark import BenchmarkSettings, assemble, benchmark_inputs
from data_recipes.sources import Official
from data_recipes.vqa_files import VQA, read_pair, read_questions, vqa2_files
from vqalib.data.prepared import Contents
from vqalib.data.robustness import shortcut_subsets
from vqalib.errors import VqalibError

REVISION = 1
CE = "https://github.com/cdancette/detect-shortcuts/releases/download/v1.0"
LISTS = ("counterexamples", "hard")
FILES = vqa2_files("train", "val") | {
    name: Official(f"{name}.json", f"{CE}/{name}.json", optional=True) for name in LISTS
}
SERVER = Official(
    "v2_OpenEnded_mscoco_test2015_questions.json", f"{VQA}/v2_Questions_Test_mscoco.zip"
)


@dataclass(frozen=True)
class Settings(BenchmarkSettings):
    test_server: bool = False  # also answer test2015, which needs its features or photographs


def inputs(settings: Settings, source: Path | None) -> dict[str, Any]:
    files = FILES | ({"server": SERVER} if settings.test_server else {})
    return benchmark_inputs(files, settings, source)


def build(settings: Settings, seed: int, files: Mapping[str, Any]) -> Contents:
    train = read_pair(files, "train").assign(split="train")
    test = read_pair(files, "val").assign(split="test")
    if lists := {name: list(files[name].records(None, ())) for name in LISTS if name in files}:
        test["subset"] = shortcut_subsets(test["question_id"], lists)
    parts = [train, test]
    if settings.test_server:
        server = read_questions(files["server"], "VQA v2")
        parts.append(server.assign(split="server", answers=[[""]] * len(server)))

    contents = assemble(pd.concat(parts, ignore_index=True), settings, seed, files)
    if not settings.test_server:
        return contents
    asked = contents.questions["split"] == "server"
    if asked.sum() < len(server):
        raise VqalibError(
            "The test server wants every question, and some of its images are missing."
        )
    unlabelled = contents.questions.loc[asked, ["question_id", "image_id", "question"]]
    return replace(contents, questions=contents.questions[~asked], unlabelled=unlabelled)
