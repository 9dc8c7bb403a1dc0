"""An audit as a summary for the terminal, as JSON, and as one page."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from vqalib.audit.findings import Findings, leaning
from vqalib.data.records import write_table
from vqalib.errors import VqalibError
from vqalib.storage import replacing, write_json

VERDICTS = {
    "towards": "The model leans towards the prior: it gives that answer more often than is right.",
    "against": "The model leans against the prior: it gives that answer less often than is right.",
    "neither": "The model gives the prior's answer about as often as that answer is right.",
}
PRIOR_ROWS = {
    "accuracy_of_the_prior": "accuracy of always giving it",
    "prior_is_right": "it is the majority answer",
    "model_gives_it": "the model gives it",
    "then_wrong": "and is then wrong",
    "accuracy_where_it_is_right": "accuracy where it is right",
    "accuracy_where_it_is_wrong": "accuracy where it is not",
}
RIVALS = {"blind": "blind run", "other": "other model"}
FILES = ("report.json", "report.html", "questions.csv")


@dataclass
class Section:
    title: str
    hint: str
    rows: dict[str, Any]
    signed: bool = False  # the rows are differences, in points


class Audit:
    def __init__(self, table: pd.DataFrame, name: str, prior_from: str, notes: list[str]) -> None:
        self.table = table  # a row for each question
        found = Findings(table).all()
        prior = found["prior"]
        prior |= {"from": prior_from, "leaning": leaning(prior["lean"])}
        self.findings: dict[str, Any] = {"predictions": name, "notes": notes, **found}
        lean = "The lean is {mean:+.1f} points ({low:.1f} to {high:.1f}).".format(**prior["lean"])
        self.verdict = f"{VERDICTS[prior['leaning']]} {lean}"

    def sections(self) -> Iterator[Section]:
        found = self.findings
        yield Section(
            "Accuracy",
            "By the benchmark's own rule.",
            {"all": found["accuracy"], **found["by_answer_type"]}
            | {f"the {RIVALS[k]}": found[k]["accuracy"] for k in RIVALS if k in found},
        )
        if "by_group" in found:
            rows = found.get("by_modality", {}) | found["by_group"]
            yield Section("By modality", "What a question needs: sound, frames or both.", rows)
        prior = found["prior"]
        yield Section(
            "The prior's answer",
            f"The commonest answer of each question type, in the {prior['from']} set.",
            {label: prior[key] for key, label in PRIOR_ROWS.items() if prior[key]},
        )
        yield Section(
            "Head and tail",
            "Questions whose right answer is common among their kind, and those where it is rare. "
            "A model that only guesses well is good on the head alone.",
            found["head_and_tail"],
        )
        if "vqa_ce" in found:
            hint = "On counterexamples, every shortcut that applies gives a wrong answer."
            yield Section("VQA-CE", hint, found["vqa_ce"])
        hints = {"blind": "What the image is worth.", "other": "On the same questions."}
        for name in (name for name in RIVALS if name in found):
            rows = {"all": found[name]["difference"], **found[name]["by_answer_type"]}
            yield Section(f"Gain over the {RIVALS[name]}", hints[name], rows, signed=True)
        yield Section(
            "Lost to wording",
            "What the model would gain if “There are two dogs” counted as “2”. An estimate.",
            {"all": found["wording"]["points_lost"]},
            signed=True,
        )

    def summary(self) -> str:
        found = self.findings
        worst = {entry["question_type"]: entry["accuracy"] for entry in found["worst"]}
        lines = [f"{found['predictions']}: percent, with 95% intervals", self.verdict]
        for section in (*self.sections(), Section("Worst question types", "", worst)):
            lines += ["", section.title] * bool(section.rows)
            for label, e in section.rows.items():
                label = "".join(filter(str.isprintable, label))  # no control codes in a terminal
                interval = f"({e['low']:.1f} to {e['high']:.1f})"
                lines.append(
                    f"  {label:<30} {e['mean']:6.2f}  {interval:<17} n = {e['questions']:,}"
                )
        return "\n".join([*lines, *(f"\nNote: {note}" for note in found["notes"])])

    def page(self) -> str:
        import jinja2

        text = (files("vqalib") / "audit" / "page.html").read_text(encoding="utf-8")
        template = jinja2.Template(text, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        return template.render(found=self.findings, verdict=self.verdict, sections=self.sections())

    def write(self, folder: str | Path) -> None:
        """report.json, report.html and questions.csv. An earlier audit there is replaced."""
        folder = Path(folder).expanduser()
        mark = folder / ".audit"
        if not mark.exists() and (taken := [name for name in FILES if (folder / name).exists()]):
            raise VqalibError(f"{folder} has a {taken[0]} that is not an audit's. Choose another.")
        folder.mkdir(parents=True, exist_ok=True)
        mark.touch()
        write_json(folder / "report.json", self.findings)
        with replacing(folder / "report.html") as scratch:
            scratch.write_text(self.page(), encoding="utf-8", errors="replace")
        asked = ("question_id", "question", "kind", "answer_type", "subset")
        columns = [c for c in (*asked, "answer", "prior_answer", "prediction") if c in self.table]
        columns += list(self.table.filter(like="score").columns.drop("unscored"))
        table = self.table[columns].rename(columns={"kind": "question_type"}).round(4)
        write_table(table, folder / "questions.csv")
