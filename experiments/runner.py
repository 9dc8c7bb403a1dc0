"""Train the studies' runs, one process a core, and collect a row for each."""

import multiprocessing
import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import torch

import data_recipes
from experiments.studies import SEEDS, Entry
from vqalib.evaluation.tables import scores_of
from vqalib.training import train

Job = tuple[str, str, Entry, int]  # dataset, label, entry, seed


def rows(
    entries: dict[str, Entry], source: Path | None, keep: Path | None, processes: int
) -> Iterator[dict[str, Any]]:
    jobs = [(d, label, e, s) for label, e in entries.items() for d in e.datasets for s in SEEDS]
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(partial(one_row, source=source, keep=keep), jobs)


def one_row(job: Job, source: Path | None, keep: Path | None) -> dict[str, Any]:
    dataset, label, entry, seed = job
    torch.set_num_threads(1)  # rounding, and so every digit, depends on the number of threads
    source = None if data_recipes.is_generated(dataset) else source
    data = data_recipes.load(dataset, source, **entry.data_settings)
    out = keep and keep / dataset / re.sub(r"\W+", "-", f"{label} seed {seed}")
    run = train(data, entry.method, out=out, seed=seed, device="cpu", quiet=True, **entry.settings)
    print(f"{dataset}, {label}, seed {seed}: test {run.accuracy('test'):.1f}", flush=True)
    scores = scores_of(run) | (entry.measure(run) if entry.measure else {})
    return {"dataset": dataset, "label": label, "seed": seed, **scores}
