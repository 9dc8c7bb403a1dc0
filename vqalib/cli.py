"""The `vqalib` command: a thin layer over the Python functions.

Each command imports what it needs when it runs, so that `--help` and `score` start at once.
"""

import json
import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from vqalib.errors import VqalibError

app = typer.Typer(
    help="Learn, teach and reproduce debiasing in visual question answering.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

DATASETS = """toy, toy-av, vqa2-boxes, vqa-cp2, vqa-cp1, vqa2, gqa-ood, music-avqa, vqa-x, a-okvqa
or folder."""
Backbone = Annotated[
    str | None, Option(help="updn, san, ban, lxmert; visualbert or stg for clips.")
]
Preset = Annotated[str, Option(help="quick, lesson or paper.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Annotations = Annotated[list[Path], Option(help="The benchmark's annotations. Repeatable.")]
Predictions = Annotated[Path, Option(help="JSON, JSON Lines or CSV.")]
Official = Annotated[bool, Option("--official", help="As VQA's script, quirks too.")]
Subset = Annotated[bool, Option("--subset", help="Allow unanswered questions.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")
]


def parse_settings(pairs: list[str] | None, options: Collection[str]) -> dict[str, Any]:
    """The --set pairs. `options` are the function's own arguments, which are not settings."""
    settings = {}
    for pair in pairs or []:
        key, equals, value = (part.strip() for part in pair.partition("="))
        key = key.replace("-", "_")
        if not equals:
            raise VqalibError(f"--set needs KEY=VALUE, not {pair!r}.")
        if key in options:
            raise VqalibError(f"{key} is not a setting. See --help for the options.")
        settings[key] = value
    return settings


@app.command()
def prepare(
    dataset: Annotated[str, Argument(help=DATASETS)],
    source: Annotated[Path | None, Option(help="A folder with the official files.")] = None,
    seed: Annotated[int, Option(help="Seeds the generated data, or the split.")] = 0,
    settings: Settings = None,
) -> None:
    """Build a dataset. Later runs use the version prepared last."""
    import data_recipes

    given = parse_settings(settings, ("name", "source", "seed"))
    data = data_recipes.prepare(dataset, source, seed, **given)
    print(f"{data}\nin {data.folder}")


@app.command()
def train(
    out: Annotated[Path, Option(help="The run folder. The same command resumes it.")],
    dataset: str = "toy",
    method: Annotated[str, Option(help="A name, or your own file.py.")] = "baseline",
    backbone: Backbone = None,
    preset: Preset = "lesson",
    seed: int = 0,
    max_steps: Annotated[int | None, Option(help="Stop early, and evaluate.")] = None,
    device: Device = "auto",
    settings: Settings = None,
) -> None:
    """Train one method, then score it on each split with the right and with shuffled images."""
    import data_recipes
    from vqalib import training
    from vqalib.evaluation.typesetting import terminal

    options: dict[str, Any] = {
        "out": out,
        "backbone": backbone,
        "preset": preset,
        "seed": seed,
        "device": device,
    }
    given = parse_settings(settings, (*options, "data", "method", "quiet"))
    given |= {} if max_steps is None else {"max_steps": max_steps}
    run = training.train(data_recipes.current(dataset), method, **options, **given)
    if os.environ.get("RANK", "0") == "0":  # under torchrun, one process speaks for all
        print(terminal(run.metrics))


@app.command()
def compare(
    methods: Annotated[
        str, Option(help="Such as baseline,lmh,gge+order=tog,my_loss.py; or controls; or all.")
    ],
    out: Annotated[Path, Option(help="The runs and the report. The same command resumes.")],
    dataset: str = "toy",
    seeds: Annotated[int, Option(help="How many, from 0.")] = 3,
    backbone: Backbone = None,
    preset: Preset = "lesson",
    device: Device = "auto",
    processes: Annotated[int | None, Option(help="Runs at once. One a GPU, or a core.")] = None,
    settings: Settings = None,
) -> None:
    """Train several methods over several seeds, and write the table with paired intervals."""
    import data_recipes
    from vqalib import comparison

    options: dict[str, Any] = {
        "seeds": seeds,
        "backbone": backbone,
        "preset": preset,
        "device": device,
        "processes": processes,
    }
    given = parse_settings(settings, (*options, "data", "methods", "out", "quiet"))
    result = comparison.compare(data_recipes.current(dataset), methods, out, **options, **given)
    for table in filter(len, (result.scores, result.gains)):
        print(f"\n{table.to_string()}")
    print(f"\nThe full report is {result.folder / 'table.md'}")
    if result.failures:
        raise VqalibError(f"These runs failed, and are left out: {'; '.join(result.failures)}.")


@app.command()
def ask(
    run: Annotated[Path, Argument(help="A run folder.")],
    image: Path,
    question: str,
    method: Annotated[str | None, Option(help="The file of a method of your own.")] = None,
) -> None:
    """Answer a question about a new picture."""
    from vqalib.ask import ask
    from vqalib.training import Run

    print(", because ".join(ask(Run(run, method=method), image, question).values()))


@app.command()
def score(
    annotations: Annotations,
    predictions: Predictions,
    shuffled: Annotated[Path | None, Option(help="Predictions made on the wrong images.")] = None,
    official: Official = False,
    subset: Subset = False,
    as_json: AsJson = False,
) -> None:
    """Accuracy of a file of predictions, in percent."""
    from vqalib.evaluation.scoring import score_files
    from vqalib.evaluation.typesetting import terminal

    scores = score_files(
        annotations, predictions, shuffled=shuffled, official=official, subset=subset
    )
    if as_json:
        print(json.dumps(scores, indent=2))
    else:
        print(terminal({f"{scores['questions']:,} questions": scores}))


@app.command()
def audit(
    annotations: Annotations,
    predictions: Predictions,
    questions: Annotated[Path | None, Option(help="VQA's file of questions.")] = None,
    train: Annotated[Path | None, Option(help="Training annotations, for the prior.")] = None,
    train_questions: Annotated[Path | None, Option(help="Their questions.")] = None,
    blind: Annotated[Path | None, Option(help="Predictions made without the image.")] = None,
    other: Annotated[Path | None, Option(help="Another model's predictions.")] = None,
    counterexamples: Annotated[Path | None, Option(help="VQA-CE's list.")] = None,
    hard: Annotated[Path | None, Option(help="VQA-CE's other list.")] = None,
    out: Annotated[Path | None, Option(help="A folder for the page, the JSON and a CSV.")] = None,
    official: Official = False,
    subset: Subset = False,
    as_json: AsJson = False,
) -> None:
    """How much a model's predictions lean on the language prior."""
    from vqalib.audit import audit

    result = audit(
        annotations,
        predictions,
        questions=questions,
        train=train,
        train_questions=train_questions,
        blind=blind,
        other=other,
        counterexamples=counterexamples,
        hard=hard,
        official=official,
        subset=subset,
    )
    if out:
        result.write(out)
    where = f"The page is {out / 'report.html'}" if out else "Add --out DIR for the page."
    print(json.dumps(result.findings, indent=2) if as_json else f"{result.summary()}\n\n{where}")


@app.command()
def sheet(
    run: Annotated[Path, Argument(help="A run of s3c or post_hoc.")],
    out: Annotated[Path, Option(help="The CSV file to write.")],
    items: Annotated[int, Option(min=1)] = 200,
) -> None:
    """Write a sheet on which people can rate a run's explanations."""
    from vqalib.evaluation.ratings import FAULTS, RATINGS, write_sheet
    from vqalib.training import Run

    count = write_sheet(Run(run).predictions("test"), out, items)
    print(f"{out} has {count} explanations. Does each justify its answer?")
    print(f"rating: {', '.join(RATINGS)}\nfault, if any: {', '.join(FAULTS)}")


@app.command()
def ratings(sheets: Annotated[list[Path], Argument(help="One filled sheet a rater.")]) -> None:
    """Score the filled sheets, in percent."""
    from vqalib.evaluation.ratings import score_sheets

    print(json.dumps(score_sheets(sheets), indent=2))


@app.command()
def assignments(
    sources: Annotated[Path, Argument(help="A folder of notebooks in otter's format.")],
    out: Annotated[Path, Option(help="For handouts/, solutions/ and gradescope/.")],
) -> None:
    """Build the assignments, and check that each solution gets full marks."""
    from vqalib.course.build import build

    print(f"Built {', '.join(build(sources, out))}\nin {out}")


@app.command()
def grade(
    submissions: Annotated[Path, Argument(help="A folder of notebooks, zipped or not.")],
    built: Annotated[Path, Option(help="Where the assignments were built.")],
    out: Annotated[Path, Option(help="The CSV file to write.")],
    seconds: Annotated[int, Option(min=1, help="The time limit for one submission.")] = 300,
) -> None:
    """Grade a folder of submissions. This runs the students' code, with your rights."""
    from vqalib.course.grading import grade_folder

    table = grade_folder(submissions, built, out, seconds)
    for row in table[table["attention"] != ""].itertuples():
        print(f"{row.file!r}: {row.attention}")
    print(f"Graded {table['total'].count()} of {len(table)} files into {out}")


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # not all can show ±
    try:
        app(prog_name="vqalib")
    except (VqalibError, OSError) as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f'Error: {error}. Install the extras: pip install ".[lessons]"')
