"""Records in a user's file: JSON, JSON Lines, or a table as a spreadsheet saves it."""

import csv
import gc
import io
import json
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from vqalib.errors import VqalibError
from vqalib.storage import replacing

MOST_BYTES = 2 * 2**30  # the largest benchmark file, VQA v2's training annotations, has 0.35 GB
NO_CONTENT = r"/$|(^|/)\.[^./]"  # folders, and the hidden files that macOS adds to an archive


def read_text(path: Path) -> str:
    """The text of a file, or of the one file in a zip archive, as the benchmarks publish theirs."""
    if not path.is_file():
        raise VqalibError(f"There is no file {path}.")
    try:
        if path.suffix.lower() != ".zip":
            check_size(path, path.stat().st_size)
            return path.read_bytes().decode("utf-8-sig")
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if not re.search(NO_CONTENT, m.filename)]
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


@contextmanager
def without_collector() -> Iterator[None]:
    """While millions of objects are made, Python's garbage collector would take half the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def parse_json(text: str, path: Path) -> Any:
    """One JSON value, or JSON Lines as a list."""
    try:
        with without_collector():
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


def read_records(
    path: Path, header: str, other_names: Collection[str] = ()
) -> list[dict[str, Any]]:
    """Each record of a list or a table, with its keys spelt by `plain`.

    `header` is an example of a table's header row. That row is found by the first name in it,
    or by one of `other_names`.
    """
    text = read_text(path)
    is_json = text.lstrip()[:1] in ("[", "{")
    records = parse_json(text, path) if is_json else parse_table(text, path, header, other_names)
    records = [records] if isinstance(records, dict) else records  # JSON Lines, one line long
    if not records:
        raise VqalibError(f"{path} holds no records.")
    cells = (record.items() if isinstance(record, dict) else () for record in records)
    return [{plain(key): value for key, value in pairs} for pairs in cells]


def parse_table(
    text: str, path: Path, example: str, other_names: Collection[str]
) -> list[dict[str, str]]:
    id_names = {plain(example.split(",")[0]), *other_names}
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
    raise VqalibError(f"{path} is not JSON, and has no header row such as {example}.")


def as_record(header: list[str], row: list[str], where: str) -> dict[str, str]:
    if "".join(row[len(header) :]).strip():
        raise VqalibError(
            f"{where} has more cells than the header. Put quotes around any text with a separator."
        )
    return dict(zip(header, row, strict=False))


def write_table(table: pd.DataFrame, path: Path) -> None:
    """A CSV file in which no text becomes a formula when a spreadsheet opens it."""

    def harmless(cell: Any) -> Any:
        risky = isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r"))
        return f"'{cell}" if risky else cell

    with replacing(path) as scratch:
        table.map(harmless).to_csv(scratch, index=False, encoding="utf-8")
