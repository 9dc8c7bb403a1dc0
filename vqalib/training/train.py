"""Train a method and evaluate it by the protocol."""

import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from filelock import FileLock, Timeout

from vqalib.data.batches import Examples, ImageStore, LabelledExamples
from vqalib.data.prepared import Dataset
from vqalib.data.task import Task
from vqalib.errors import VqalibError
from vqalib.evaluation.accuracy import question_scores, summarise
from vqalib.evaluation.protocol import shuffle_images
from vqalib.methods import Method
from vqalib.settings import fill
from vqalib.storage import fingerprint, home, read_json, write_json
from vqalib.training.config import TrainSettings, build, differences, method_class, resolve
from vqalib.training.devices import pick_device, seeded
from vqalib.training.loop import fit
from vqalib.training.predict import predict
from vqalib.training.run import CHECKPOINT, Run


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
    """Train `method`, a name or a `Method` subclass, and score it on every held-out split.

    An unfinished run in `out` is resumed and a finished one is returned. Without `out`, runs are
    cached under VQALIB_HOME.
    """
    if not isinstance(data, Dataset):
        raise VqalibError(
            f"train() needs a dataset, such as data_recipes.load('toy'), not {data!r}."
        )
    cls, where = method_class(method), pick_device(device)
    config = resolve(data, cls, backbone, preset, seed, settings)
    folder = Path(out).expanduser() if out else cache_folder(config, where)
    asked = ", ".join(
        f"{key}={value}"
        for key, value in ({"backbone": backbone} | settings).items()
        if value is not None
    )
    title = config["method"] + (f" ({asked})" if asked else "")

    started = time.monotonic()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        # Two notebooks may want the same cached run: the second waits for the first.
        with FileLock(folder / ".lock", timeout=0 if out else -1):
            check_same_run(folder, config)
            finished_before = (folder / "metrics.json").exists()
            if not finished_before:
                with seeded(config["seed"], where):
                    carry_out(cls, config, data, folder, where, title, quiet)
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
    device: torch.device,
    title: str,
    quiet: bool,
) -> None:
    settings = fill(TrainSettings, config["settings"])
    task = Task.of(data, settings.min_answer_count)
    method = build(cls, config, task)
    method.setup(data)
    method.to(device)
    write_json(folder / "config.json", {**config, "notes": method.notes})
    task.save(folder / "task.json")

    store = ImageStore(data, device)
    splits = {name: data.split(name) for name in data.splits}
    tokens = {name: method.tokenize(list(part["question"])) for name, part in splits.items()}

    def answer(split: str, questions: pd.DataFrame) -> pd.DataFrame:
        examples = Examples(questions, tokens[split], store)
        return predict(method, examples, 2 * settings.batch_size)

    def score(split: str, predictions: pd.DataFrame) -> pd.Series:
        return question_scores(splits[split], predictions["answer"])

    def monitor() -> dict[str, float]:
        # Test is recorded only to show what choosing an epoch on it would have gained.
        watched = ("val", "test") if method.scored_each_epoch else ()
        return {s: 100 * score(s, answer(s, splits[s])).mean() for s in watched}

    examples = LabelledExamples(splits.pop("train"), tokens["train"], store, task)
    history = fit(
        method, examples, settings, config["seed"], folder / CHECKPOINT, monitor, title, quiet
    )
    write_json(folder / "history.json", history)

    metrics = {}
    for split, questions in splits.items():
        seeing, shuffled = answer(split, questions), answer(split, shuffle_images(questions))
        for name, predictions in ((split, seeing), (f"{split}_shuffled", shuffled)):
            write_json(
                folder / "predictions" / f"{name}.json", predictions.to_dict("records"), None
            )
        metrics[split] = summarise(questions, score(split, seeing), score(split, shuffled))
    write_json(folder / "metrics.json", metrics)  # last: this file marks the run as finished


def check_same_run(folder: Path, config: Mapping[str, Any]) -> None:
    """Never write over another run, or over files that are not a run's."""
    file = folder / "config.json"
    old = read_json(file) if file.exists() else None
    if isinstance(old, dict) and {"format", "method", "settings"} <= old.keys():
        if changed := differences(old, config):
            raise VqalibError(
                f"{folder} holds another run ({'; '.join(changed)}). Choose another out folder."
            )
    elif any(not file.name.startswith(".") for file in folder.iterdir()):
        raise VqalibError(f"{folder} holds files that are not a run's. Choose another out folder.")


def cache_folder(config: Mapping[str, Any], device: torch.device) -> Path:
    """A cached result must never outlive the code that made it."""
    parent = home() / "runs" / config["dataset"]
    parent.mkdir(parents=True, exist_ok=True)
    if config["method_code"]:  # a user's method may call anything, so it is always trained anew
        return Path(tempfile.mkdtemp(prefix=f"{config['method']}-", dir=parent))
    # After an edit, the code that runs may be the old or, once reloaded, the new: name both.
    key = fingerprint([config, device.type, CODE_AT_IMPORT, library_code()])
    return parent / f"{config['method']}-{key}"


def library_code() -> str:
    """Changes when a student edits the library."""
    root = Path(__file__).parent.parent
    parts = ("data", "models", "methods", "training", "evaluation")
    files = sorted(file for part in parts for file in (root / part).glob("*.py"))
    return fingerprint([file.read_text(encoding="utf-8") for file in files])


CODE_AT_IMPORT = library_code()
