"""Turn the user's list of methods into runs, and refuse a mistake before anything trains."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from vqalib.data.prepared import Dataset
from vqalib.errors import VqalibError
from vqalib.models import BACKBONES
from vqalib.models.backbone import ModelSettings
from vqalib.settings import Between, check_names, convert
from vqalib.training.config import DEFAULTS, TrainSettings, method_class, name_of, resolve
from vqalib.training.folders import check_same_run

VQA_METHODS = (
    *("baseline", "question_only", "inverse_prior", "logit_adjustment"),
    *("rubi", "lmh", "gge", "genb", "css", "lmh_css", "dlr"),
)
CONTROLS = VQA_METHODS[:4]


@dataclass(frozen=True)
class Job:
    label: str
    method: str
    options: dict[str, Any]  # for `train`
    config: dict[str, Any]
    folder: Path

    @property
    def finished(self) -> bool:
        return (self.folder / "metrics.json").exists()

    def __str__(self) -> str:
        return f"{self.label}, seed {self.config['seed']}"


def parse(entry: str) -> tuple[str, dict[str, str]]:
    """An entry such as gge+order=tog is a method and settings of its own."""
    method, *pairs = re.split(r"\+(?=[a-z_]+=)", entry.strip())
    return method, dict(pair.split("=", 1) for pair in pairs)


def expand(methods: str | Sequence[str]) -> list[str]:
    names = methods.split(",") if isinstance(methods, str) else methods
    if not all(isinstance(name, str | Path) for name in names):
        raise VqalibError("Each run has a process of its own, so give your class's file: 'my.py'.")
    groups = {"all": (*VQA_METHODS, "baseline+loss=softmax"), "controls": CONTROLS}
    entries = [
        entry for n in names if (name := str(n).strip()) for entry in groups.get(name, [name])
    ]
    if not entries:
        raise VqalibError("Name at least one method.")
    return list(dict.fromkeys(entries))


def seed_list(seeds: int | Sequence[int]) -> list[int]:
    if isinstance(seeds, int | str):
        return list(range(convert("seeds", seeds, Annotated[int, Between(1, 1000)])))
    return list(dict.fromkeys(seeds)) or seed_list(0)


def plan(
    data: Dataset,
    methods: str | Sequence[str],
    seeds: int | Sequence[int],
    out: Path,
    backbone: str | None,
    preset: str,
    settings: Mapping[str, Any],
) -> list[Job]:
    """All methods with the first seed come first, so an early table has every row."""
    entries = [parse(entry) for entry in expand(methods)]
    classes = [method_class(method) for method, _ in entries]
    check_names(settings, TrainSettings, ModelSettings, *(cls.Settings for cls in classes))
    jobs: list[Job] = []
    for seed in seed_list(seeds):
        for (method, own), cls in zip(entries, classes, strict=True):
            # A setting goes to the methods that have it, and the backbone to those that take one.
            known = {*DEFAULTS, *(field.name for field in fields(cls.Settings))}
            if cls.own_model:
                known -= {key for b in BACKBONES.values() for key in b.own_settings}
                known |= set(cls.own_model.own_settings)
            given = {key: value for key, value in settings.items() if key in known} | own
            host = own.get("backbone") or (None if cls.own_model else backbone)
            given.pop("backbone", None)
            config = resolve(data, cls, host, preset, seed, given)
            label = ", ".join([name_of(cls), *(f"{key}={value}" for key, value in own.items())])
            folder = out / "runs" / re.sub(r"[^\w.-]+", "-", f"{label} seed {config['seed']}")
            if any(folder == job.folder for job in jobs):
                raise VqalibError(f"Two of the methods are called {label}. Rename one class.")
            check_same_run(folder, config)
            options = {"backbone": host, "preset": preset, "seed": config["seed"], **given}
            jobs.append(Job(label, method, options, config, folder))
    return jobs
