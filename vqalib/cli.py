"""The `vqalib` command: a thin layer over the Python functions.

Each command imports what it needs when it runs, so that `--help` and `score` start at once.
"""

import json
import sys
from collections.abc import Collection, Mapping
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


def show_scores(splits: Mapping[str, Mapping[str, Any]]) -> None:
    import pandas as pd

    rows = {}
    for name, scores in splits.items():
        rows[name] = seeing = pd.Series({"all": scores["accuracy"], **scores["by_answer_type"]})
        if scores["shuffled_images"] is not None:
            shuffled = {"all": scores["shuffled_images"], **scores["shuffled_by_answer_type"]}
            rows[f"{name}, images shuffled"] = pd.Series(shuffled)
            rows[f"{name}, from looking"] = seeing - pd.Series(shuffled)
    print(pd.DataFrame(list(rows.values()), index=list(rows)).to_string(float_format="%.2f"))


@app.command()
def prepare(
    dataset: Annotated[str, Argument(help="toy or vqa2-boxes.")],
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
    method: str = "baseline",
    backbone: Annotated[str | None, Option(help="updn (the default), san, ban or lxmert.")] = None,
    preset: Annotated[str, Option(help="quick, lesson or paper.")] = "lesson",
    seed: int = 0,
    max_steps: Annotated[int | None, Option(help="Stop early, and evaluate.")] = None,
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    settings: Settings = None,
) -> None:
    """Train one method, then score it on each split with the right and with shuffled images."""
    import data_recipes
    from vqalib import training

    options: dict[str, Any] = {
        "out": out,
        "backbone": backbone,
        "preset": preset,
        "seed": seed,
        "device": device,
    }
    given = parse_settings(settings, (*options, "data", "method", "quiet"))
    given |= {} if max_steps is None else {"max_steps": max_steps}
    show_scores(training.train(data_recipes.current(dataset), method, **options, **given).metrics)


@app.command()
def score(
    annotations: Annotated[Path, Option(help="The benchmark's annotations file.")],
    predictions: Annotated[Path, Option(help="JSON, JSON Lines or CSV.")],
    shuffled: Annotated[Path | None, Option(help="Predictions made on the wrong images.")] = None,
    official: Annotated[bool, Option("--official", help="As VQA's script, quirks too.")] = False,
    subset: Annotated[bool, Option("--subset", help="Allow unanswered questions.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Accuracy of a file of predictions, in percent."""
    from vqalib.evaluation.scoring import score_files

    scores = score_files(
        annotations, predictions, shuffled=shuffled, official=official, subset=subset
    )
    if as_json:
        print(json.dumps(scores, indent=2))
    else:
        show_scores({f"{scores['questions']:,} questions": scores})


def main() -> None:
    try:
        app(prog_name="vqalib")
    except (VqalibError, OSError) as error:
        sys.exit(f"Error: {error}")
