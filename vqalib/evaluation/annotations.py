"""Read a benchmark's annotations into a question table."""

from pathlib import Path
from typing import Any

import pandas as pd

from vqalib.data.answers import as_text
from vqalib.errors import VqalibError
from vqalib.evaluation.predictions import check_unique
from vqalib.evaluation.records import parse_json, read_text


def read_annotations(path: Path) -> pd.DataFrame:
    """VQA's layout, with its header or, as in VQA-CP, as a bare list."""
    content = parse_json(read_text(path), path)
    records = content.get("annotations") if isinstance(content, dict) else content
    if not isinstance(records, list) or not records:
        raise VqalibError(f"{path} holds no list of annotations.")
    rows = []
    for number, record in enumerate(records, start=1):
        try:
            rows.append(vqa_row(record))
        except (KeyError, TypeError, AttributeError) as error:
            raise VqalibError(
                f"{path}: annotation {number} is not in VQA's layout, which has a question_id "
                'and answers like [{"answer": "yes"}, ...].'
            ) from error
    check_unique([row["question_id"] for row in rows], path)
    return pd.DataFrame(rows)


def vqa_row(record: dict[str, Any]) -> dict[str, Any]:
    people = record["answers"]
    if not people:
        raise KeyError("answers")
    return {
        "question_id": as_text(record["question_id"]),
        "answer_type": record.get("answer_type") or "unknown",
        "answers": [as_text(person.pop("answer")) for person in people],
        "records": people,  # what is left of each, by which the official script tells people apart
    }
