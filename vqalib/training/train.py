"""Carry out a run: from a method's name to a finished folder."""

import time
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from vqalib.data.batches import ImageStore, LabelledExamples
from vqalib.data.prepared import Dataset
from vqalib.data.task import Task
from vqalib.errors import VqalibError
from vqalib.methods import Method
from vqalib.models.question import WordVectors
from vqalib.settings import fill
from vqalib.storage import write_json
from vqalib.training.config import TrainSettings, build, method_class, resolve
from vqalib.training.devices import pick_device, seeded
from vqalib.training.folders import cache_folder, check_same_run
from vqalib.training.held_out import HeldOut
from vqalib.training.loop import fit
from vqalib.training.run import CHECKPOINT, Run
from vqalib.training.team import Team


def train(
    data: Dataset,
    method: str | type[Method] = "baseline",
    *,
    out: str | Path | None = None,
    backbone: str | None = None,
    preset: str = "lesson",
    seed: int = 0,
    device: str = "auto",
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Train `method`, and score it on every held-out split.

    `method` is a name, a `Method` subclass, or a file of your own that defines one.
    An unfinished run in `out` is resumed and a finished one is returned. Without `out`, runs are
    cached under VQALIB_HOME.
    """
    if not isinstance(data, Dataset):
        raise VqalibError(
            f"train() needs a dataset, such as data_recipes.load('toy'), not {data!r}."
        )
    cls, team = method_class(method), Team(pick_device(device))
    config = resolve(data, cls, backbone, preset, seed, settings)
    folder = Path(out).expanduser() if out else team.gather(cache_folder(config, team.device))[0]
    quiet = quiet or not team.leads
    given = {"backbone": backbone} | settings
    asked = ", ".join(f"{key}={value}" for key, value in given.items() if value is not None)
    title = config["method"] + (f" ({asked})" if asked else "")

    started = time.monotonic()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        # Two notebooks may want the same cached run: the second waits for the first.
        with FileLock(folder / ".lock", timeout=2 if out else -1) if team.leads else nullcontext():
            check_same_run(folder, config)
            finished_before = team.gather((folder / "metrics.json").exists())[0]
            if not finished_before:
                with seeded(config["seed"], team.device):
                    carry_out(cls, config, data, folder, team, title, quiet)
            team.gather(None)  # nobody opens the run before it is written
    except Timeout as error:
        raise VqalibError(f"Another process is training in {folder}.") from error

    run = Run(folder, data, cls)
    if not quiet:
        scores = ", ".join(f"{split} {part['accuracy']:.1f}" for split, part in run.metrics.items())
        took = "trained earlier" if finished_before else f"{time.monotonic() - started:.0f} s"
        print(f"{title}: {scores} ({took})", flush=True)
        for note in run.notes:
            print(f"  Note: {note}")
    return run


def carry_out(
    cls: type[Method],
    config: Mapping[str, Any],
    data: Dataset,
    folder: Path,
    team: Team,
    title: str,
    quiet: bool,
) -> None:
    def write(name: str, content: Any, indent: int | None = 2) -> None:
        if team.leads:
            write_json(folder / name, content, indent)

    settings = fill(TrainSettings, config["settings"])
    method = ready(cls, config, data, Task.of(data, settings.min_answer_count)).to(team.device)
    write("config.json", {**config, "notes": method.notes})
    if team.leads:
        method.task.save(folder / "task.json")

    store = ImageStore(data, team.device, settings.group_by_image)
    held_out = HeldOut(method, store, max(64, 2 * settings.batch_size), team)
    questions = data.split("train")
    tokens = method.tokenize(list(questions["question"]))
    examples = LabelledExamples(questions, tokens, store, method.task)
    seed, file = config["seed"], folder / CHECKPOINT
    history = fit(method, examples, settings, seed, file, held_out.monitor, team, title, quiet)
    write("history.json", history)

    predictions, metrics = held_out.evaluate()
    gqa = {"question_id": "questionId", "answer": "prediction"}  # as GQA's own scorer reads them
    for name, table in predictions.items():
        table = table.rename(columns=gqa) if data.name == "gqa-ood" else table
        write(f"predictions/{name}.json", table.to_dict("records"), None)
    write("metrics.json", metrics)  # last: this file marks the run as finished


def ready(cls: type[Method], config: Mapping[str, Any], data: Dataset, task: Task) -> Method:
    """The method before its first step: built, and with what it needs of the dataset."""
    method = build(cls, config, task)
    tables = [module for module in method.modules() if isinstance(module, WordVectors)]
    if tables and (vectors := data.word_vectors) is not None:
        if vectors.shape[1] == method.sizes.word_size:
            for table in tables:
                table.start_from(vectors)
        else:
            method.notes.append(f"GloVe was not used, since word_size is not {vectors.shape[1]}.")
    method.setup(data)
    return method
