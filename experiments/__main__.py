import os
import sys
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from typer import Argument, Option

from experiments import figure, report, runner
from experiments.studies import STUDIES
from vqalib.errors import unknown
from vqalib.storage import replacing

RESULTS = Path(__file__).parent.parent / "vqalib" / "results" / "runs"


def store(study: str, rows: list[dict[str, Any]]) -> None:
    """The study's other labels keep their rows."""
    table, file = pd.DataFrame(rows), RESULTS / f"{study}.csv"
    if file.exists():
        old = pd.read_csv(file)
        others = STUDIES[study].keys() - set(table["label"])
        table = pd.concat([old[old["label"].isin(others)], table])
    with replacing(file) as scratch:
        table = table.dropna(axis=1, how="all").sort_values(["dataset", "label", "seed"])
        table.to_csv(scratch, index=False)


def main(
    names: Annotated[
        list[str] | None, Argument(help="Studies, or labels of runs. All, if none.")
    ] = None,
    source: Annotated[Path | None, Option(help="The files for vqa2-boxes.")] = None,
    keep: Annotated[Path | None, Option(help="Keep the runs here, and resume them.")] = None,
    processes: int = os.cpu_count() or 1,
    pages: Annotated[bool, Option(help="Also rewrite the docs' tables and figure.")] = True,
) -> None:
    """Train the studies, and rewrite the stored rows of each as it finishes."""
    known = [*STUDIES, *(label for study in STUDIES.values() for label in study)]
    for name in set(names or ()).difference(known):
        raise unknown("study or label", name, known)
    wanted = {
        name: {label: e for label, e in study.items() if not names or {name, label} & set(names)}
        for name, study in STUDIES.items()
    }
    if failures := runner.run_studies(wanted, store, source, keep, processes):
        sys.exit(
            f"Failed: {'; '.join(failures)}. Their studies keep their old rows. "
            "With --keep, a rerun trains only what failed."
        )
    if pages:
        report.update()
        figure.draw()


if __name__ == "__main__":
    typer.run(main)
