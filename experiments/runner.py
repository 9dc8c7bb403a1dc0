"""Train the studies' runs, one process a core, and collect a row for each."""

import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import data_recipes
from experiments.studies.entry import Entry
from vqalib.evaluation.tables import scores_of
from vqalib.runs.launcher import devices, launch
from vqalib.storage import read_json, write_json
from vqalib.training import train

loaded = cache(data_recipes.load)  # a worker's runs share the tables that it has read


def run_studies(
    studies: dict[str, dict[str, Entry]],
    store: Callable[[str, list[dict[str, Any]]], None],
    source: Path | None,
    keep: Path | None,
    processes: int,
) -> dict[str, str]:
    """Hands `store` each study's rows as soon as it has them all. Returns each failure's cause.

    The studies share one queue, so no core waits for the last run of a study.
    """
    with tempfile.TemporaryDirectory() as scratch:
        jobs, folders, study_of = {}, {}, {}
        for study, entries in studies.items():
            for entry, row in planned(entries):
                name = "{dataset}, {label}, seed {seed}".format(**row)
                out = (keep or Path(scratch)) / re.sub(r"\W+", "-", name)
                log = out.parent / "logs" / f"{out.name}.txt"
                jobs[name] = partial(one_row, row, entry, source, out), log
                folders[name], study_of[name] = out, study
        left = Counter(study_of.values())

        def finished(name: str) -> None:
            study = study_of[name]
            left[study] -= 1
            if not left[study]:
                runs = [folders[other] for other in jobs if study_of[other] == study]
                store(study, [read_json(folder / "row.json") for folder in runs])

        return launch(jobs, devices("cpu", processes), partial(print, flush=True), finished)


def planned(entries: dict[str, Entry]) -> Iterator[tuple[Entry, dict[str, Any]]]:
    """Each run's entry, and the start of its row."""
    for label, entry in entries.items():
        for dataset, seeds in entry.seeds.items():
            for seed in range(seeds):
                yield entry, {"dataset": dataset, "label": label, "seed": seed}


def one_row(row: dict[str, Any], entry: Entry, source: Path | None, out: Path, device: str) -> None:
    source = None if data_recipes.is_generated(row["dataset"]) else source
    data = loaded(row["dataset"], source, **entry.data_settings)
    run = train(data, entry.method, out=out, seed=row["seed"], device=device, **entry.settings)
    accuracy, error = run.reweighted_val()
    row |= scores_of(run) | {
        "val re-weighted": round(accuracy, 2),
        "standard error": round(error, 2),
    }
    write_json(out / "row.json", row | (entry.measure(run) if entry.measure else {}))
    print(f"test {run.accuracy('test'):.1f}")
