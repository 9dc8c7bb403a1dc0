"""Rerun lessons from an empty cache and store their outputs: `python -m experiments.lessons 01`."""

import os
import sys
import tempfile
import time
from pathlib import Path

import nbformat
import papermill

NOTEBOOKS = Path(__file__).parent.parent / "notebooks"


def rerun(path: Path) -> None:
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["VQALIB_HOME"] = scratch
        # A lesson whose claims fail raises here, and its stored copy stays as it was.
        done = papermill.execute_notebook(path, Path(scratch) / path.name, progress_bar=False)
    done.metadata.pop("papermill")  # paths and times, which would change with every run
    for cell in done.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    nbformat.write(done, path)
    print(f"{path.name}: {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    for prefix in sys.argv[1:] or ["[0-9]"]:
        for lesson in sorted(NOTEBOOKS.glob(f"{prefix}*.ipynb")):
            rerun(lesson)
