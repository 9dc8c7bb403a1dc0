"""Everything that decides a run's result, resolved from a preset and the user's settings."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from vqalib.data.prepared import Dataset
from vqalib.data.task import Task
from vqalib.errors import VqalibError, unknown
from vqalib.methods import METHODS, Method
from vqalib.models import BACKBONES
from vqalib.models.backbone import Backbone, ModelSettings
from vqalib.settings import Between, Count, Seed, Weight, check_names, convert, fill
from vqalib.storage import fingerprint

FORMAT = 1


@dataclass(frozen=True)
class TrainSettings:
    epochs: Count = 12
    max_steps: Count | None = None
    batch_size: Annotated[int, Between(2)] = 256
    optimiser: Literal["adamax", "adam"] = "adamax"
    learning_rate: Weight = 8e-3
    schedule: Literal["constant", "triangle", "rubi"] = "constant"
    clip: Weight = 0.25  # the largest norm of a gradient; 0 turns clipping off
    precision: Literal["auto", "float32", "bf16"] = "auto"  # auto is bf16 on a GPU that has it
    min_answer_count: Count = 9  # training questions that an answer needs to be a candidate


# The dataclasses' defaults are the `lesson` preset.
PRESETS: dict[str, dict[str, Any]] = {
    "quick": {"width": 32, "word_size": 16, "epochs": 1, "max_steps": 40},
    "lesson": {},
    "paper": {
        "width": 1024,
        "word_size": 300,
        "max_words": 14,
        "output_bias": 0.0,
        "epochs": 15,
        "batch_size": 512,
        "learning_rate": 2e-3,
    },
}


def resolve(
    data: Dataset,
    method: type[Method],
    backbone: str | None,
    preset: str,
    seed: int,
    given: Mapping[str, Any],
) -> dict[str, Any]:
    """The content of config.json. The user's settings outrank the backbone's, then the method's."""
    name = name_of(method)
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    if backbone is None:
        backbone = None if method.own_model else method.backbones[0]
    elif method.own_model:
        raise VqalibError(f"{name} brings its own model, so it cannot use the backbone {backbone}.")
    elif backbone not in BACKBONES:
        raise unknown("backbone", backbone, BACKBONES)
    elif backbone not in method.backbones:
        raise VqalibError(f"{name} runs on {', '.join(method.backbones)}, but not on {backbone}.")

    classes: tuple[Any, ...] = (TrainSettings, ModelSettings, method.Settings)
    check_names(given, *classes)
    for other, cls in BACKBONES.items():
        for key in cls.own_settings:
            if key in given and other != backbone:
                raise VqalibError(f"{key} is a setting of the {other} backbone only.")
    values = PRESETS[preset] | method.defaults(preset, fill(method.Settings, given))
    values |= model_class(method, backbone).presets.get(preset, {}) | dict(given)
    return {
        "format": FORMAT,
        "dataset": data.name,
        "data": {key: data.manifest.get(key) for key in ("version", "seed", "settings")},
        "method": name,
        "method_code": None if method in METHODS.values() else code_fingerprint(method),
        "backbone": backbone,
        "preset": preset,
        "seed": convert("seed", seed, Seed),
        "settings": {k: v for cls in classes for k, v in asdict(fill(cls, values)).items()},
    }


def method_class(method: str | type[Method]) -> type[Method]:
    if isinstance(method, type) and issubclass(method, Method):
        return method
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    return METHODS[method]


def name_of(method: type[Method]) -> str:
    return next((name for name, cls in METHODS.items() if cls is method), method.__name__)


def model_class(method: type[Method], backbone: str | None) -> type[Backbone]:
    return method.own_model or BACKBONES[str(backbone)]


def build(method: type[Method], config: Mapping[str, Any], task: Task) -> Method:
    """The untrained method that `config` describes."""
    sizes, own = (fill(cls, config["settings"]) for cls in (ModelSettings, method.Settings))
    return method(method.make_model(model_class(method, config["backbone"]), task, sizes, own), own)


def code_fingerprint(method: type[Method]) -> str:
    """Changes when a user edits their method's file or, in a notebook, the class's functions."""
    sources = []
    for cls in method.__mro__:
        if cls.__module__.split(".")[0] not in ("vqalib", "torch", "builtins"):
            for part in (inspect.getmodule(cls), *filter(inspect.isfunction, vars(cls).values())):
                with suppress(OSError, TypeError):  # a notebook is a module with no file
                    sources.append(inspect.getsource(part))  # type: ignore[arg-type]
    return fingerprint(sources)


def differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Such as "settings.epochs: 12 there, 20 here", for what the two configs both have."""
    found = []
    for key in (key for key in new if key in old):
        if isinstance(old[key], dict) and isinstance(new[key], dict):
            found += differences(old[key], new[key], f"{prefix}{key}.")
        elif old[key] != new[key]:
            found.append(f"{prefix}{key}: {old[key]} there, {new[key]} here")
    return found
