"""Reading what students hand in."""

import ast
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

import nbformat

from vqalib.errors import VqalibError

MOST_BYTES = 100 * 2**20  # a handout with all its outputs has under 1 MB
CLUTTER = r"(^|/)(\.[^./]|__MACOSX/)"  # checkpoints, and what macOS adds


@dataclass
class Submission:
    assignment: str
    student: str
    notebook: nbformat.NotebookNode  # the code alone


def plain_id(student: object) -> str:
    return "".join(str(student).casefold().split())


def files_in(folder: Path) -> list[Path]:
    found = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return [p for p in found if not re.search(CLUTTER, p.relative_to(folder).as_posix())]


def read_submission(path: Path) -> Submission:
    """A notebook, or a zip archive with one. Its name and metadata do not matter."""
    try:
        cells = nbformat.reads(notebook_bytes(path).decode("utf-8-sig"), 4).cells
        code = [
            nbformat.v4.new_code_cell(cell.source, metadata={"tags": cell.metadata.get("tags", [])})
            for cell in cells
            # Experiments are tagged for otter to skip, but not every editor keeps tags.
            if cell.cell_type == "code" and not cell.source.startswith("# Experiment")
        ]
    except VqalibError:
        raise
    except Exception as error:  # nbformat raises whatever the damage happens to cause
        raise VqalibError("The file is damaged, or is no notebook.") from error
    text = "\n".join(cell.source for cell in code)
    if not (name := re.search(r"""^grader = Assignment\(\s*["']([\w-]+)["']""", text, re.M)):
        raise VqalibError("This is no handout: it lacks the line `grader = Assignment(...)`.")
    metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3"},  # not the student's own
        "otter": {"assignment_name": name[1]},
    }
    return Submission(
        name[1], student_in(text), nbformat.v4.new_notebook(cells=code, metadata=metadata)
    )


def student_in(code: str) -> str:
    """The last value that is given to `student` before the assignment starts."""
    values = re.findall(r"^student\s*=\s*(.*)", code.partition("grader = Assignment(")[0], re.M)
    try:
        return str(ast.literal_eval(values[-1])).strip()
    except (IndexError, ValueError, SyntaxError):
        return ""


def notebook_bytes(path: Path) -> bytes:
    if path.suffix.lower() == ".ipynb":
        check_size(path.stat().st_size)
        return path.read_bytes()
    if path.suffix.lower() != ".zip":
        raise VqalibError("This is neither a notebook (.ipynb) nor a zip archive.")
    with zipfile.ZipFile(path) as archive:
        members = [m for m in archive.infolist() if not re.search(CLUTTER, m.filename)]
        notebooks = [m for m in members if m.filename.lower().endswith(".ipynb")]
        if len(notebooks) != 1:
            raise VqalibError(f"The archive holds {len(notebooks)} notebooks. Unzip it.")
        check_size(notebooks[0].file_size)
        return archive.read(notebooks[0])


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise VqalibError(f"The notebook has {size / 2**20:.0f} MB, and the limit is 100 MB.")
