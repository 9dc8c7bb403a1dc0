import re
from pathlib import Path

import pytest

from experiments import report
from experiments.studies import SEEDS, STUDIES
from vqalib.evaluation import tables

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("page", report.PAGES, ids=lambda page: page.name)
def test_the_tables_are_those_of_the_stored_runs(page):
    text = page.read_text(encoding="utf-8")
    assert "<!-- table:" in text
    assert report.filled(text) == text


@pytest.mark.parametrize("study", STUDIES)
def test_every_run_of_a_study_is_stored(study):
    for label, entry in STUDIES[study].items():
        for dataset in entry.datasets:
            assert tuple(tables.stored(dataset, [label])["seed"]) == SEEDS


def test_the_example_of_a_new_method_trains():
    page = (ROOT / "docs" / "methods.md").read_text(encoding="utf-8")
    names = {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["run"].config["settings"]["amount"] == 0.8
    assert len(names["run"].history) == 1
