"""Fill the tables of the docs from runs.csv. Each stands between two comments that name it."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from experiments.studies import DATASETS, STUDIES
from vqalib.evaluation import tables

ROOT = Path(__file__).parent.parent
PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md")
HEADLINE = [
    "baseline",
    "question_only",
    "inverse_prior",
    "logit_adjustment",
    "rubi",
    "lmh",
    "gge",
    "genb",
]
GAINS = ("val", "test", "test shuffled", "from looking")
PAIRS = {
    "methods": [
        *((method, "baseline, softmax") for method in ("logit_adjustment", "rubi")),
        *((method, "baseline") for method in ("rubi", "lmh", "gge", "gge, DQ tog", "genb")),
    ],
    "backbones": [
        (f"genb{on}", f"baseline{on}") for on in ("", " on san", " on ban", " on lxmert")
    ],
}


def markdown(table: pd.DataFrame) -> str:
    rows = [["", *table.columns], ["---", *["---:"] * table.shape[1]]]
    rows += [[label, *cells] for label, *cells in table.itertuples()]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


def runs(dataset: str, studies: Sequence[str]) -> pd.DataFrame:
    entries = (item for study in studies for item in STUDIES[study].items())
    return tables.stored(dataset, [label for label, e in entries if dataset in e.datasets])


def gain(dataset: str, label: str, over: str) -> pd.DataFrame:
    paired = tables.gains(tables.stored(dataset, [over, label]), over)
    return tables.over_seeds(paired, GAINS).set_axis([f"{dataset}: {label} − {over}"])


def render(kind: str, *words: str) -> pd.DataFrame:
    """The table for a comment such as "scores toy genb", "types toy genb" or "gains methods"."""
    if kind == "headline":
        return tables.over_seeds(tables.stored("vqa2-boxes", HEADLINE), GAINS)
    if kind == "scores":
        return tables.over_seeds(runs(words[0], words[1:]), [*tables.HEADLINE, "oracle test"])
    if kind == "types":
        splits = ("val", "test", "test shuffled", "balanced")
        means = tables.means(runs(words[0], words[1:])).map("{:.1f}".format)
        return pd.DataFrame({s: means[tables.by_type(s)].agg(" / ".join, axis=1) for s in splits})
    return pd.concat(gain(dataset, *pair) for dataset in DATASETS for pair in PAIRS[words[0]])


def filled(page: str) -> str:
    def fill(match: re.Match[str]) -> str:
        return f"<!-- table: {match[1]} -->\n{markdown(render(*match[1].split()))}\n<!-- end -->"

    return re.sub(r"<!-- table: (.*?) -->.*?<!-- end -->", fill, page, flags=re.DOTALL)


def update() -> None:
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8")
