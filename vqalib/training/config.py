"""Everything that decides a run's result, resolved from a preset and the user's settings."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from vqalib.data.prepared import Dataset
from vqalib.data.task import Task
from vqalib.errors import VqalibError, unknown
from vqalib.methods import METHODS, Method
from vqalib.methods.own import code_fingerprint, from_file
from vqalib.models import BACKBONES
from vqalib.models.backbone import Backbone, ModelSettings
from vqalib.settings import Between, Count, Seed, Weight, check_names, convert, fill

FORMAT = 1


@dataclass(frozen=True)
class TrainSettings:
    epochs: Count = 12
    max_steps: Count | None = None
    batch_size: Annotated[int, Between(2)] = 256
    optimiser: Literal["adamax", "adam", "adamw"] = "adamax"
    learning_rate: Weight = 8e-3
    weight_decay: Weight = 0.0
    schedule: Literal["constant", "triangle", "rubi", "mccd", "stg"] = "constant"
    clip: Weight = 0.25  # the largest norm of a gradient; 0 turns clipping off
    precision: Literal["auto", "float32", "bf16"] = "auto"  # auto is bf16 on a GPU that has it
    group_by_image: bool = False  # an image's questions share a batch, and its projection
    compile: bool = False  # torch.compile the model for training
    min_answer_count: Count = 9  # training questions that an answer needs to be a candidate


# The settings that every method has. Their defaults are the `lesson` preset.
DEFAULTS = asdict(TrainSettings()) | asdict(ModelSettings())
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
    backbone = choose_backbone(data, method, backbone)
    model = model_class(method, backbone)
    classes: tuple[Any, ...] = (TrainSettings, ModelSettings, method.Settings)
    check_names(given, *classes)
    for key in given:
        owners = [other for other, cls in BACKBONES.items() if key in cls.own_settings]
        if owners and key not in model.own_settings:
            raise VqalibError(f"{key} is a setting of {' and '.join(owners)} only.")
    values = PRESETS[preset] | method.defaults(preset, fill(method.Settings, given))
    values |= model.presets.get(preset, {}) | dict(given)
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


def choose_backbone(data: Dataset, method: type[Method], backbone: str | None) -> str | None:
    name, has_sound = name_of(method), bool(data.audio_size)
    if method.own_model:
        if backbone:
            raise VqalibError(
                f"{name} brings its own model, so it cannot use the backbone {backbone}."
            )
        return None
    if backbone is None:
        suited = [other for other in method.backbones if BACKBONES[other].hears == has_sound]
        if has_sound and not suited:
            raise VqalibError(f"{name} has no backbone that can hear, and {data.name} has sound.")
        backbone = (suited or method.backbones)[0]
    if backbone not in BACKBONES:
        raise unknown("backbone", backbone, BACKBONES)
    if backbone not in method.backbones:
        raise VqalibError(f"{name} runs on {', '.join(method.backbones)}, but not on {backbone}.")
    if BACKBONES[backbone].hears and not has_sound:
        raise VqalibError(f"{name} on {backbone} needs sound, and {data.name} has none.")
    return backbone


def method_class(method: str | type[Method]) -> type[Method]:
    if isinstance(method, type) and issubclass(method, Method):
        return method
    if re.search(r"\.py(:\w+)?$", str(method)):
        return from_file(str(method))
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
