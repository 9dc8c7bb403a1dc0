"""Carry out a run: from a method's name to a finished folder."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from vqalib.data.batches import examples_of
from vqalib.data.prepared import Dataset
from vqalib.data.task import Task
from vqalib.errors import VqalibError
from vqalib.fast import speed_up
from vqalib.fast.arithmetic import fast_arithmetic
from vqalib.fast.graphs import replaying
from vqalib.fast.images import FastStore
from vqalib.methods import Method
from vqalib.models.backbone import Backbone
from vqalib.runs.checkpoint import Resume, Save
from vqalib.runs.code import code_of
from vqalib.runs.devices import pick_device, seeded
from vqalib.runs.folders import cache_folder, check_same_run, locked
from vqalib.runs.held_out import HeldOut
from vqalib.runs.history import History
from vqalib.runs.own import Given, check_output
from vqalib.runs.plan import Plan, resolve
from vqalib.runs.progress import ShowProgress
from vqalib.runs.run import CHECKPOINT, Run
from vqalib.runs.team import Share, Team
from vqalib.storage import write_json
from vqalib.training.loop import Callback, fit
from vqalib.training.optimisers import Optimisers


def train(
    data: Dataset,
    method: Given[Method] = "baseline",
    *,
    out: str | Path | None = None,
    backbone: Given[Backbone] | None = None,
    preset: str = "lesson",
    seed: int = 0,
    device: str = "auto",
    callbacks: Sequence[Callback] = (),
    same_code: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Train a method, and score it on every held-out split.

    Args:
        data: the dataset, from `data_recipes.load`.
        method: a name such as `lmh`, a `Method` class, or a file of your own that defines one.
        out: the run's folder. An unfinished run there is resumed and a finished one is returned,
            unless its settings, data or code differ. By default runs are cached under VQALIB_HOME.
        backbone: a name such as `san`, a `Backbone` class, or a file. By default, the first that
            suits the method and the data, which for still images is UpDn.
        preset: the sizes and the schedule: `quick`, `lesson` or `paper`.
        seed: decides the first weights, the order of the batches and the dropout.
        device: `cpu`, `cuda` and the like. `auto` takes a GPU if there is one.
        callbacks: each `Callback` is called as training goes.
        same_code: vouches for a run from 0.3.0 in `out`, which has no record of its code.
        quiet: print no progress and no scores.
        **settings: those of the loop, the backbone or the method, such as `epochs=3`.

    Returns:
        The finished run, as it stands after its last epoch.
    """
    if not isinstance(data, Dataset):
        raise VqalibError(
            f"train() needs a dataset, such as data_recipes.load('toy'), not {data!r}."
        )
    plan, team = resolve(data, method, backbone, preset, seed, settings), Team(pick_device(device))
    config, code = plan.config, code_of_run(plan, callbacks)
    if out:
        folder = Path(out).expanduser()
    else:  # a user's own code may read files, or write them, so it is always run
        anew = bool(config["own"] or callbacks)
        folder = team.gather(cache_folder(config, [code, team.device.type], anew))[0]
    asked = ({"backbone": config["backbone"]} if backbone else {}) | settings
    speaks = team.leads and not quiet
    title, started = title_of(config, asked) if speaks else "", time.monotonic()

    # Two notebooks may want the same cached run: the second waits for the first.
    with locked(folder, wait=not out) if team.leads else nullcontext():
        check_same_run(folder, config, code, same_code)
        finished_before = team.gather((folder / "metrics.json").exists())[0]
        if not finished_before:
            with seeded(config["seed"], team.device):
                shown = [ShowProgress(title)] if speaks else []
                # A user's Python may count or change anything between steps, so it is always run.
                replay = team.size == 1 and not (config["own"] or callbacks)
                carry_out(plan, code, data, folder, team, [*callbacks, *shown], replay)
        team.gather(None)  # nobody opens the run before it is written

    run = Run(folder, data, plan.method, plan.model)
    if speaks:
        scores = ", ".join(f"{split} {part['accuracy']:.1f}" for split, part in run.metrics.items())
        took = "trained earlier" if finished_before else f"{time.monotonic() - started:.0f} s"
        print(f"{title}: {scores} ({took})", *run.notes, sep="\n  Note: ", flush=True)
    return run


def title_of(config: dict[str, Any], asked: dict[str, Any]) -> str:
    """What tells a run from its neighbours, as in "rubi (seed=1) on toy (strength=0.5)"."""
    from data_recipes import RECIPES  # here, since it takes long to import

    def named(name: str, values: dict[str, Any]) -> str:
        listed = ", ".join(f"{key}={value}" for key, value in values.items() if value is not None)
        return f"{name} ({listed})" if listed else name

    usual = getattr(RECIPES.get(config["dataset"]), "Settings", None)
    unusual = {
        key: value
        for key, value in (config["data"]["settings"] or {}).items()
        if isinstance(value, int | float) and value != getattr(usual, key, value)
    }
    title = named(config["method"], asked | {"seed": config["seed"] or None})
    return f"{title} on {named(config['dataset'], unusual)}" if unusual else title


def code_of_run(plan: Plan, callbacks: Sequence[Callback] = ()) -> dict[str, str]:
    return code_of(plan.method, plan.model, *map(type, callbacks), carry_out, Plan, Team, Dataset)


def carry_out(
    plan: Plan,
    code: dict[str, str],
    data: Dataset,
    folder: Path,
    team: Team,
    callbacks: Sequence[Callback],
    replay: bool,
) -> None:
    def write(name: str, content: Any, indent: int | None = 2) -> None:
        if team.leads:
            write_json(folder / name, content, indent)

    settings, seed, checkpoint = plan.training, plan.config["seed"], folder / CHECKPOINT
    resumed = team.gather(checkpoint.exists())[0]
    task = Task.load(folder / "task.json") if resumed else Task.of(data, settings.min_answer_count)
    method = plan.ready(data, task).to(team.device)
    store = FastStore(data, team.device, settings.group_by_image)
    examples = examples_of(data, method.training_questions(data), task, method.tokenize, store)
    sample = examples.batch(np.arange(min(6, len(examples))))
    if "backbone" in plan.config["own"]:
        check_output(method.model, sample.inputs)
    speed_up(method, sample.inputs)

    held_out = HeldOut(method, store, max(64, 2 * settings.batch_size), team)
    write("config.json", {**plan.config, "notes": method.notes + held_out.notes(), "code": code})
    if team.leads:
        task.save(folder / "task.json")

    optimisers, history = Optimisers(method, settings), History(held_out.monitor, team, checkpoint)
    shared = [Share(team, examples, optimisers, seed)] if team.size > 1 else []
    around = [Resume(checkpoint, team), *shared, history, *callbacks, Save(checkpoint, team)]
    graphs = replaying(method, optimisers, sample) if replay else nullcontext()
    with graphs, fast_arithmetic(method, settings, team.device):
        state = fit(method, examples, optimisers, seed, around)
        write("history.json", state.history)
        predictions, metrics = held_out.evaluate()

    for name, table in predictions.items():
        records = table.rename(columns=data.result_fields).to_dict("records")
        write(f"predictions/{name}.json", records, None)
    write("metrics.json", metrics)  # last: this file marks the run as finished
