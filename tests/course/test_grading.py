import csv
import json
import shutil
import subprocess
import sys
import zipfile

import nbformat
import psutil
import pytest

from vqalib.course.build import build
from vqalib.course.grading import grade_folder
from vqalib.course.submissions import read_submission
from vqalib.errors import VqalibError

NAME = "02_rubi_and_gge.ipynb"


def changed(path, *pairs):
    """The text of a notebook, with some of its code replaced."""
    notebook = nbformat.read(path, 4)
    for old, new in pairs:
        [cell] = [cell for cell in notebook.cells if old in cell.source]
        cell.source = cell.source.replace(old, new)
    return nbformat.writes(notebook)


def submission(built, student, *pairs):
    return changed(built / "solutions" / NAME, ('student = ""', f"student = {student!r}"), *pairs)


def test_a_folder_as_students_fill_it(built, tmp_path):
    (folder := tmp_path / "in" / "late" / ".ipynb_checkpoints").mkdir(parents=True)
    (folder / "old.ipynb").write_text(submission(built, "s1"))
    folder = tmp_path / "in"
    hosted = json.loads(submission(built, "007"))  # as another service saves it
    hosted["metadata"] = {"kernelspec": {"name": "my-conda", "display_name": "mine"}}
    (folder / "a (1).IPYNB").write_text(json.dumps(hosted), encoding="utf-8-sig")
    broken = submission(built, "=1+1", ("def focal_loss(", "def focal_loss(("))
    with zipfile.ZipFile(folder / "b.zip", "w") as archive:
        archive.writestr("../work/b.ipynb", broken)
        archive.writestr("__MACOSX/work/._b.ipynb", "")
    (folder / "c.ipynb").write_text(submission(built, "s3")[:500])
    (folder / "d.pdf").write_text("")
    (folder / "late" / "e.ipynb").write_text(
        submission(built, " 007", ("label = label.detach()", ""))
    )

    out = tmp_path / "marks" / "grades.csv"
    command = [sys.executable, "-m", "vqalib", "grade", folder, "--built", built, "--out", out]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Graded 3 of 5 files" in done.stdout
    with out.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["file"] for row in rows] == [
        "a (1).IPYNB",
        "b.zip",
        "c.ipynb",
        "d.pdf",
        "late/e.ipynb",
    ]
    assert [row["student"] for row in rows] == ["007", "'=1+1", "", "", "007"]
    assert [row["total"] and float(row["total"]) for row in rows] == [65, 50, "", "", 45]
    assert (float(rows[1]["q1a"]), float(rows[4]["q3a"])) == (0, 0)
    assert "2 files have this student ID" in rows[0]["attention"]
    assert "damaged" in rows[2]["attention"] and "neither" in rows[3]["attention"]
    assert rows[4]["feedback"].startswith("q3a: Found")

    before = out.read_bytes()
    with pytest.raises(VqalibError, match="may hold your own marks"):
        grade_folder(folder, built, out)
    assert out.read_bytes() == before


def test_an_endless_loop_is_stopped_and_a_crash_is_named(built, tmp_path):
    (folder := tmp_path / "in").mkdir()
    note = tmp_path / "kernel"
    loop = (
        f"import os\nopen({str(note)!r}, 'w').write(str(os.getpid()))\nwhile True: pass\nseed = 0"
    )
    (folder / "a.ipynb").write_text(submission(built, "s1", ("seed = 0", loop)))
    [row] = grade_folder(folder, built, tmp_path / "a.csv", seconds=45).to_dict("records")
    assert "stopped after 45 seconds" in row["attention"] and row["total"] != 0
    kernel = int(note.read_text())
    assert not psutil.pid_exists(kernel) or psutil.Process(kernel).status() == psutil.STATUS_ZOMBIE

    (folder / "a.ipynb").write_text(submission(built, "s1", ("seed = 0", "import os; os._exit(1)")))
    [row] = grade_folder(folder, built, tmp_path / "b.csv").to_dict("records")
    assert "did not run to its end" in row["attention"]


@pytest.mark.parametrize(
    ("line", "wanted"),
    [("student = 12345", "12345"), ("student='a#b'  # me", "a#b"), ("student = me", "")],
)
def test_the_student_id_is_read_without_running_it(built, tmp_path, line, wanted):
    (tmp_path / "a.ipynb").write_text(changed(built / "handouts" / NAME, ('student = ""', line)))
    assert read_submission(tmp_path / "a.ipynb").student == wanted


def test_experiments_are_skipped_even_without_their_tags(built, tmp_path):
    notebook = nbformat.read(built / "solutions" / NAME, 4)
    for cell in notebook.cells:
        cell.metadata = {}
    nbformat.write(notebook, tmp_path / "a.ipynb")
    code = "".join(cell.source for cell in read_submission(tmp_path / "a.ipynb").notebook.cells)
    assert "def focal_loss" in code and "grader.train" not in code


def test_private_sources_build_and_a_wrong_solution_stops_the_build(sources, tmp_path):
    (private := tmp_path / "private").mkdir()
    (private / NAME).write_text(changed(sources / NAME, ("Allow two hours", "Due on Friday")))
    assert build(private, tmp_path / "out") == ["02_rubi_and_gge"]
    handout = tmp_path / "out" / "handouts" / NAME
    assert "Due on Friday" in handout.read_text(encoding="utf-8")

    (private / NAME).write_text(changed(sources / NAME, ("(1 - dial) * prior", "dial * prior")))
    with pytest.raises(VqalibError, match="does not get full marks. q1c"):
        build(private, tmp_path / "out")
    assert "Due on Friday" in handout.read_text(encoding="utf-8")


def test_mistaken_folders_are_refused(built, sources, tmp_path):
    with pytest.raises(VqalibError, match="not a folder with source notebooks"):
        build(tmp_path / "nowhere", tmp_path / "out")
    with pytest.raises(VqalibError, match="would overwrite the sources"):
        build(built / "solutions", built)
    shutil.copy(sources / NAME, tmp_path / "renamed.ipynb")
    with pytest.raises(VqalibError, match="needs `name: renamed`"):
        build(tmp_path, tmp_path / "out")
    with pytest.raises(VqalibError, match="no built assignments"):
        grade_folder(tmp_path, tmp_path, tmp_path / "grades.csv")
    with pytest.raises(VqalibError, match="not a folder with submissions"):
        grade_folder(tmp_path / "nowhere", built, tmp_path / "grades.csv")
