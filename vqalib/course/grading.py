"""Grade a folder of submissions, each in a process of its own, with otter and without Docker."""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
import pandas as pd
import psutil
from tqdm import tqdm

from vqalib.course.submissions import Submission, files_in, plain_id, read_submission
from vqalib.data.records import write_table
from vqalib.errors import VqalibError
from vqalib.storage import read_json

SECONDS = 300  # our solutions take under twenty
FAILURE = re.compile(r"^\s*(?:AssertionError: |(?=\w+Error: ))(.+)", re.M)  # a check's message


@dataclass
class Mark:
    assignment: str = ""
    student: str = ""
    points: dict[str, float] = field(default_factory=dict)
    possible: float = 0
    feedback: str = ""
    problem: str = ""  # why it could not be graded

    @property
    def total(self) -> float:
        return sum(self.points.values())


def bundle_of(built: Path, assignment: str) -> Path:
    return built / "gradescope" / f"{assignment}.zip"


def grade_folder(
    submissions: str | Path, built: str | Path, out: str | Path, seconds: int = SECONDS
) -> pd.DataFrame:
    """One row for each file in `submissions`, by the bundles that `build` put in `built`.

    This runs the students' code, with your rights.
    """
    folder, built, out = (Path(path).expanduser() for path in (submissions, built, out))
    if out.exists():
        raise VqalibError(f"{out} exists, and may hold your own marks. Name another file.")
    if not any(built.glob("gradescope/*.zip")):
        raise VqalibError(f"{built} holds no built assignments. Run: make assignments")
    if not (paths := files_in(folder)):
        raise VqalibError(f"{folder} is not a folder with submissions.")
    out.parent.mkdir(parents=True, exist_ok=True)
    names = [path.relative_to(folder).as_posix() for path in paths]
    table = as_table(names, grade_all(paths, built, seconds))
    write_table(table, out)
    return table


def as_table(names: Sequence[str], marks: Sequence[Mark]) -> pd.DataFrame:
    """A file that could not be graded gets empty cells, which nobody can mistake for a 0."""
    owners = [(mark.assignment, plain_id(mark.student)) for mark in marks]
    counts, rows = Counter(owners), []
    for name, mark, owner in zip(names, marks, owners, strict=True):
        notes = [mark.problem]
        if mark.assignment and not mark.student:
            notes.append("No student ID is filled in.")
        elif mark.assignment and counts[owner] > 1:
            notes.append(f"{counts[owner]} files have this student ID.")
        row: dict[str, object] = {"file": name, "student": mark.student}
        row |= {"assignment": mark.assignment, "attention": " ".join(filter(None, notes))}
        if not mark.problem:
            row |= {"total": mark.total, "out of": mark.possible, **mark.points}
        rows.append(row | {"feedback": mark.feedback})
    questions = sorted({question for mark in marks for question in mark.points})
    columns = ["file", "student", "assignment", "total", "out of", *questions]
    return pd.DataFrame(rows, columns=[*columns, "attention", "feedback"])


def grade_all(paths: Sequence[Path], built: Path, seconds: int = SECONDS) -> list[Mark]:
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        marks = pool.map(lambda path: grade(path, built, seconds), paths)
        return list(tqdm(marks, "grading", len(paths), leave=False, disable=None))


def grade(path: Path, built: Path, seconds: int) -> Mark:
    mark = Mark()
    try:
        submission = read_submission(path)
        mark.assignment, mark.student = submission.assignment, submission.student
        if not (bundle := bundle_of(built, submission.assignment)).exists():
            raise VqalibError(f"{built} has no bundle for {submission.assignment}.")
        questions = run_otter(submission, bundle, seconds)
    except VqalibError as error:
        mark.problem = str(error)
        return mark
    mark.points = {question["name"]: question["score"] for question in questions}
    mark.possible = sum(question["max_score"] for question in questions)
    failures = {question["name"]: FAILURE.search(question["output"]) for question in questions}
    mark.feedback = " | ".join(f"{name}: {found[1]}" for name, found in failures.items() if found)
    return mark


def run_otter(submission: Submission, bundle: Path, seconds: int) -> list[dict]:
    """Each question's entry in Gradescope's results format."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        nbformat.write(submission.notebook, Path(scratch) / "submission.ipynb")
        command = [sys.executable, "-m", "otter", "run", "-a", bundle.resolve(), "submission.ipynb"]
        # A cache and temporary files of its own, so that a submission leaves nothing behind.
        own = dict.fromkeys(("VQALIB_HOME", "TMPDIR"), scratch) | {"OMP_NUM_THREADS": "1"}
        with (log := Path(scratch) / "log").open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = psutil.Popen(command, cwd=scratch, env=os.environ | own, **streams)
        try:
            process.wait(seconds)
        except psutil.TimeoutExpired as error:
            for running in [*process.children(recursive=True), process]:  # the kernel too
                with suppress(psutil.NoSuchProcess):
                    running.kill()
            process.wait()
            raise VqalibError(f"It was stopped after {seconds} seconds.") from error
        results = Path(scratch) / "results.json"
        entries = read_json(results)["tests"] if results.exists() else []
        if not (questions := [entry for entry in entries if "score" in entry]):
            last_line = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
            raise VqalibError(f"It did not run to its end. {last_line[:200]}")
        return questions
