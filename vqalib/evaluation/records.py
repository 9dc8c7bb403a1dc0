"""Records from a user's file: JSON, JSON Lines, or a table as a spreadsheet saves it."""

import csv
import io
import json
import zipfile
from collections.abc import Collection
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

from vqalib.errors import VqalibError

MOST_BYTES = 2 * 2**30  # the largest benchmark file, VQA v2's training annotations, has 0.35 GB


def read_text(path: Path) -> str:
    """The text of a file, or of the one file in a zip archive, as the benchmarks publish theirs."""
    if not path.is_file():
        raise VqalibError(f"There is no file {path}.")
    try:
        if path.suffix.lower() != ".zip":
            check_size(path, path.stat().st_size)
            return path.read_bytes().decode("utf-8-sig")
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if len(members) != 1:
                raise VqalibError(f"{path} holds {len(members)} files. Unzip it and name one.")
            check_size(path, members[0].file_size)
            return archive.read(members[0]).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise VqalibError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except zipfile.BadZipFile as error:
        raise VqalibError(f"{path} is damaged or cut short ({error}).") from error


def check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise VqalibError(f"{path} holds {size / 2**30:.1f} GB, and the limit is 2 GB.")


def parse_json(text: str, path: Path) -> Any:
    """One JSON value, or JSON Lines as a list."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise VqalibError(f"{path} is not valid JSON: {error}") from error
    values = []
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            values += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise VqalibError(f"{path}, line {number} is not valid JSON: {error.msg}") from error
    return values


@cache
def plain(name: str) -> str:
    """One spelling for "Question ID", "question_id" and "questionId"."""
    return "".join(filter(str.isalnum, name.lower()))


def parse_table(text: str, path: Path, id_names: Collection[str]) -> list[dict[str, str]]:
    """The rows below the header, which is the first row that has one of `id_names` as a cell."""
    lines = io.StringIO(text, newline="").readlines()
    try:
        for (start, line), separator in product(enumerate(lines[:50]), ",;\t|"):
            read = partial(csv.reader, delimiter=separator, skipinitialspace=True)
            header = next(read([line]), [])
            if len(header) > 1 and any(plain(cell) in id_names for cell in header):
                rows = read(lines[start:], strict=True)  # or an open quote would swallow rows
                return [
                    as_record(header, row, f"{path}, line {start + rows.line_num}")
                    for row in rows
                    if "".join(row).strip() and row != header
                ]
    except csv.Error as error:
        raise VqalibError(
            f"{path} cannot be read as a table ({error}). Check its quotes."
        ) from error
    raise VqalibError(f"{path} is not JSON, and has no header row such as question_id,answer.")


def as_record(header: list[str], row: list[str], where: str) -> dict[str, str]:
    if "".join(row[len(header) :]).strip():
        raise VqalibError(f"{where} has more cells than the header. Put its answer in quotes.")
    return dict(zip(header, row, strict=False))
