import os
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from typer import Argument, Option

from experiments import report, runner
from experiments.studies import STUDIES, Entry
from vqalib.errors import unknown
from vqalib.storage import replacing

RUNS = Path(__file__).parent.parent / "vqalib" / "results" / "runs.csv"


def main(
    studies: Annotated[list[str] | None, Argument(help="All of them, if none is named.")] = None,
    source: Annotated[Path | None, Option(help="The files for vqa2-boxes.")] = None,
    keep: Annotated[Path | None, Option(help="Keep the runs here, not in the cache.")] = None,
    processes: int = os.cpu_count() or 1,
) -> None:
    """Train the studies, then rewrite their rows of runs.csv and the tables of docs/results.md."""
    entries: dict[str, Entry] = {}
    for study in studies or STUDIES:
        if study not in STUDIES:
            raise unknown("study", study, STUDIES)
        entries |= STUDIES[study]
    table = pd.DataFrame(runner.rows(entries, source, keep, processes))
    if studies and RUNS.exists():
        old = pd.read_csv(RUNS)
        table = pd.concat([old[~old["label"].isin(list(entries))], table])
    with replacing(RUNS) as scratch:
        table.sort_values(["dataset", "label", "seed"]).to_csv(scratch, index=False)
    report.update()


if __name__ == "__main__":
    typer.run(main)
